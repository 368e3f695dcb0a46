"""Applying any image-to-map function tile by tile, or to mirror images."""

import itertools
from collections.abc import Callable

import numpy as np

from tfretina.inference.card import ModelCard

Predictor = Callable[[np.ndarray], np.ndarray]
"""From uint8 RGB (H, W, 3) to float32 (H, W)."""


def _spans(length: int, size: int, stride: int) -> list[slice]:
    last = max(length - size, 0)
    return [slice(start, start + size) for start in [*range(0, last, stride), last]]


def predict_tiled(predict: Predictor, image: np.ndarray, size: int, stride: int) -> np.ndarray:
    """The mean over square tiles, `stride` apart; the last of each row and column ends at the edge."""
    total, count = np.zeros((2, *image.shape[:2]), np.float32)
    for tile in itertools.product(*(_spans(length, size, stride) for length in image.shape[:2])):
        total[tile] += predict(image[tile])
        count[tile] += 1
    return total / count


def predict_frame(predict: Predictor, image: np.ndarray, card: ModelCard) -> np.ndarray:
    """In one pass or in tiles, as the model asks."""
    if card.tile_size and card.tile_stride:
        return predict_tiled(predict, image, card.tile_size, card.tile_stride)
    return predict(image)


def predict_flipped(predict: Predictor, image: np.ndarray) -> np.ndarray:
    """(4, H, W): the maps of the image and its three mirror images, each turned back."""
    return np.stack([np.flip(predict(np.flip(image, axes)), axes) for axes in ((), (0,), (1,), (0, 1))])
