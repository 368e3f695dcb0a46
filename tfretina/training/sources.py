"""One labelled photo, made ready to cut samples from."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.data.example import Example
from tfretina.errors import TfretinaError
from tfretina.imaging.fov import FieldOfView
from tfretina.imaging.frame import Frame, resize
from tfretina.inference.network import frame_for, network_input
from tfretina.kinds import KINDS
from tfretina.training.array_file import ArrayFile, Stored
from tfretina.training.recipe import Recipe

RIM_SHARE = 0.08
"""A mask that leaves out less of the field than this only trims its rim, which must be learnt as background."""
CLOSE_UP_DETAIL = 2
"""A whole picture is stored this many times as large as the network sees it."""


@dataclass(frozen=True)
class StoredMap:
    channels: list[Stored]
    unknown: Stored
    is_hard: bool


@dataclass(frozen=True)
class Source:
    """A photo at its own scale or the working scale, whichever is smaller."""

    photo: Stored
    field: Stored
    inputs: list[Stored]
    labels: dict[str, StoredMap | np.ndarray]
    """Points are in these pixels."""
    zoom: float
    """From these pixels to the working frame's."""


def labels_of(example: Example, names: list[str]) -> dict[str, np.ndarray]:
    """Those of the named labels that the example has, checked against their kinds."""
    labels = {name: np.asarray(label) for name in names if (label := example.label(name)) is not None}
    for name, label in labels.items():
        kind = KINDS[name]
        channels = (kind.channel_count,) if kind.channels or kind.form == "score" else ()
        shape = {"map": (*example.image.shape[:2], *channels), "point": (2,), "score": channels}[kind.form]
        if label.shape != shape:
            raise TfretinaError(f"The {name} label of {example.id} has shape {label.shape}, and must have {shape}.")
        if kind.form != "point" and ((label < 0) | (label > 1)).any():
            raise TfretinaError(f"The {name} label of {example.id} must be bool, or hold values from 0 to 1.")
    return labels


def store(
    example: Example,
    labels: Mapping[str, np.ndarray],
    field: FieldOfView,
    inputs: list[np.ndarray],
    recipe: Recipe,
    arrays: ArrayFile,
) -> Source:
    if recipe.view == "picture":
        frame, zoom = _with_some_surround(field, CLOSE_UP_DETAIL * recipe.max_size), 1.0
    else:
        working = frame_for(recipe.view, field, recipe.min_size, recipe.max_size)
        box = example.image[working.window].shape[:2]
        zoom = max(1.0, max(working.shape) / max(box))
        # A small photo is enlarged while its patches are cut: one interpolation blurs less than two.
        frame = Frame(field, box if zoom > 1 else working.shape)
    seen = frame.field.mask
    unlabelled = field.mask & ~example.fov
    if recipe.view == "picture" or np.count_nonzero(unlabelled) < RIM_SHARE * np.count_nonzero(field.mask):
        unlabelled[:] = False

    def plane(values: np.ndarray) -> Stored:
        levels = np.rint(values[frame.window] * np.float32(255)).astype(np.uint8)
        return arrays.add(resize(levels, frame.shape))

    def stored(name: str, label: np.ndarray) -> StoredMap | np.ndarray:
        if KINDS[name].form != "map":
            return frame.point_to_frame(label) if KINDS[name].form == "point" else label
        channels, unknown, is_hard = np.moveaxis(np.atleast_3d(label), 2, 0), unlabelled, True
        if label.dtype != bool:
            unknown, is_hard = unknown | np.isnan(channels).any(axis=0), not ((label > 0) & (label < 1)).any()
            channels = np.nan_to_num(channels)
        return StoredMap([plane(channel * seen) for channel in channels], plane(unknown), is_hard)

    image = network_input(frame, example.image[frame.window], inputs)
    return Source(
        photo=arrays.add(image[..., :3]),
        field=plane(field.mask) if recipe.view == "picture" else arrays.add(frame.field_mask()),
        inputs=[arrays.add(channel) for channel in cv2.split(image)[3:]],
        labels={name: stored(name, label) for name, label in labels.items()},
        zoom=zoom,
    )


def _with_some_surround(field: FieldOfView, most_pixels: int) -> Frame:
    wider = field.widened(0.05)
    left, top, right, bottom = wider.box
    scale = min(1, most_pixels / field.diameter)
    return Frame(wider, (round((bottom - top) * scale) or 1, round((right - left) * scale) or 1), keeps_surround=True)
