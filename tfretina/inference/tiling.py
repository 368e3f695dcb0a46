"""Applying a network tile by tile, or to mirror images."""

import itertools
from collections.abc import Callable

import numpy as np

Outputs = dict[str, np.ndarray]
"""By name: float32 (H, W, C) for maps and points, and (C,) for scores."""
Predictor = Callable[[np.ndarray], Outputs]
"""Takes uint8 (H, W, C): RGB, then any further inputs."""


def _spans(length: int, size: int, stride: int) -> list[slice]:
    last = max(length - size, 0)
    return [slice(start, start + size) for start in [*range(0, last, stride), last]]


def predict_tiled(predict: Predictor, image: np.ndarray, size: int, stride: int) -> Outputs:
    """The mean over square tiles, `stride` apart; the last of each row and column ends at the edge."""
    tiles = list(itertools.product(*(_spans(length, size, stride) for length in image.shape[:2])))
    totals: Outputs = {}
    count = np.zeros((*image.shape[:2], 1), np.float32)
    for tile in tiles:
        count[tile] += 1
        for name, values in predict(image[tile]).items():
            is_map = values.ndim == 3
            if name not in totals:
                totals[name] = np.zeros((*image.shape[:2], values.shape[2]) if is_map else values.shape, np.float32)
            totals[name][tile if is_map else ...] += values
    return {name: total / (count if total.ndim == 3 else len(tiles)) for name, total in totals.items()}


def predict_flipped(predict: Predictor, image: np.ndarray) -> Outputs:
    """Each output four times, along a new first axis: for the image and its mirror images, each turned back."""
    runs = {axes: predict(np.flip(image, axes)) for axes in ((), (0,), (1,), (0, 1))}
    return {
        name: np.stack([np.flip(run[name], axes if values.ndim == 3 else ()) for axes, run in runs.items()])
        for name, values in runs[()].items()
    }
