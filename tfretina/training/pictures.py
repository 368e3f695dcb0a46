"""Pictures of a run and of a network's inner maps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np
from matplotlib.figure import Figure

from tfretina.data.example import Example
from tfretina.errors import TfretinaError
from tfretina.files import replacing
from tfretina.imaging.drawing import error_map
from tfretina.imaging.fov import find_fov
from tfretina.imaging.frame import Frame, resize
from tfretina.inference.card import ModelCard
from tfretina.kinds import KINDS
from tfretina.models.contract import named_outputs, predict
from tfretina.models.layers import side_outputs
from tfretina.training.run_folder import scores_in


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)


def _draw_panels(panels: dict[str, np.ndarray], columns: int, inches: float, path: Path) -> None:
    """Maps are drawn from 0 (black) to 1 (white)."""
    rows = -(-len(panels) // columns)
    height, width = next(iter(panels.values())).shape[:2]
    figure = Figure((columns * inches, rows * (inches * height / width + 0.4)), layout="tight")
    for place, (title, image) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        shown = resize(image, (max(1, round(100 * inches * height / width)), round(100 * inches)))
        axes.imshow(shown, cmap="gray", vmin=0, vmax=1)
        axes.set_title(title, parse_math=False)
        axes.set_axis_off()
    _save(figure, path)


def draw_curves(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure((9, 3.5), layout="tight")
    losses, scores = figure.subplots(1, 2)
    steps = [row["step"] for row in history]
    losses.plot(steps, [row["loss"] for row in history], marker="o")
    for name in scores_in(history[0]) if history else ():
        scores.plot(steps, [scores_in(row)[name] for row in history], marker="o", label=name.replace("_", " "))
        scores.legend()
    for axes, title in ((losses, "Training loss"), (scores, "Validation")):
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
    _save(figure, path)


def draw_validation(example: Example, outputs: Mapping[str, Any], card: ModelCard, path: Path) -> None:
    """The photo with the points found (crosses) and labelled (rings), then each map and its errors."""
    photo, panels = example.image.copy(), {}
    size, thickness = max(photo.shape) // 40, max(photo.shape) // 300 + 1
    for output in card.outputs:
        kind, values = KINDS.get(output.name), outputs[output.name]
        label = example.label(output.name) if kind else None
        if output.kind == "point":
            if values is not None:
                cv2.drawMarker(photo, np.rint(values).astype(int).tolist(), (255,) * 3, 0, 2 * size, thickness)
            if label is not None:
                cv2.circle(photo, np.rint(label).astype(int).tolist(), size, (0, 255, 220), thickness)
        elif kind and output.kind == "map":
            values = np.atleast_3d(values) * (outputs[kind.within][..., None] >= 0.5 if kind.within in outputs else 1)
            for channel, name in enumerate(kind.channels or [kind.name]):
                found = panels[name] = values[..., channel].astype(np.float32)
                if label is not None:
                    errors = error_map(found >= 0.5, np.atleast_3d(label)[..., channel] >= 0.5)
                    panels[f"{name}: found (white), missed (blue), invented (orange)"] = errors
    _draw_panels({f"Photo {example.id}": photo, **panels}, 3, 6, path)


def draw_inner_maps(network: keras.Model, card: ModelCard, rgb: np.ndarray, path: Path) -> None:
    """As Figure 5 of either paper: BSCN's side outputs, or the three U-Nets' last activations."""
    sides = side_outputs(network)
    if not sides:
        raise TfretinaError(f"A {card.network} network has no side outputs. Give a run of bscn or inception.")
    working = Frame.around(find_fov(rgb), card.min_size, card.max_size).to_working(rgb)
    tensors = {name: layer.output for name, layer in sides.items()} | {"vessels": named_outputs(network)["vessels"]}
    maps = {name: values[..., 0] for name, values in predict(keras.Model(network.input, tensors), working).items()}
    panels = {}
    for name, layer in sides.items():
        bright = max(np.quantile(maps[name], 0.999), 1e-6)
        panels[name.replace("_", " ")] = (1 + np.tanh(maps[name] / 2)) / 2 if layer.is_logit else maps[name] / bright
    _draw_panels({**panels, "Photo": working, "Output": maps["vessels"]}, 5, 3.6, path)
