"""Pictures of a run and of a network's inner maps."""

from pathlib import Path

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
from tfretina.models.layers import side_outputs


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
    titles = {"loss": "Training loss", "validation_dice": "Validation Dice"}
    for axes, (column, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        axes.plot([row["step"] for row in history], [row[column] for row in history], marker="o")
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
    _save(figure, path)


def draw_validation(example: Example, probability: np.ndarray, path: Path) -> None:
    assert example.vessels is not None
    panels = {
        example.id: example.image,
        "Probability": probability,
        "Found (white), missed (blue), invented (orange)": error_map(probability >= 0.5, example.vessels),
    }
    _draw_panels(panels, 3, 6, path)


def draw_inner_maps(network: keras.Model, card: ModelCard, rgb: np.ndarray, path: Path) -> None:
    """As Figure 5 of either paper: BSCN's side outputs, or the three U-Nets' last activations."""
    sides = side_outputs(network)
    if not sides:
        raise TfretinaError(f"A {card.network} network has no side outputs. Give a run of bscn or inception.")
    working = Frame.around(find_fov(rgb), card.min_size, card.max_size).to_working(rgb)
    outputs = keras.Model(network.inputs[0], [*sides.values(), *network.outputs])(working[None].astype(np.float32))
    *inner, probability = (keras.ops.convert_to_numpy(output)[0, :, :, 0] for output in outputs)
    if card.network == "bscn":
        shown = [(1 + np.tanh(logits / 2)) / 2 for logits in inner]
    else:
        shown = [activation / max(np.quantile(activation, 0.999), 1e-6) for activation in inner]
    panels = {name.replace("_", " "): image for name, image in zip(sides, shown, strict=True)}
    _draw_panels({**panels, "Photo": working, "Output": probability}, 5, 3.6, path)
