"""Finding the vessel wall, to a fraction of a pixel. Points and directions are complex numbers, x + iy."""

from itertools import pairwise

import cv2
import numpy as np

MAX_SIDE = 32_000
"""OpenCV's `remap` takes neither a larger picture nor more rays at a time."""

_COMPASS = np.exp(2j * np.pi * np.arange(12) / 12)


def reach(image: np.ndarray, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """How far each ray goes until the uint8 image of 0 and 255, interpolated, falls to half.

    The arguments broadcast. Directions have length 1. A ray that starts outside a vessel gives 0.
    """
    rays = np.array(np.broadcast_arrays(origins, directions), np.complex64)
    batches = np.split(rays.reshape(2, -1), range(MAX_SIDE, rays[0].size, MAX_SIDE), axis=1)
    return np.concatenate([_march(image, *batch) for batch in batches]).reshape(rays.shape[1:])


def inscribed_radius(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    return reach(image, points[:, None], _COMPASS).min(axis=1)


def _march(image: np.ndarray, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
    distances = np.zeros(len(origins))
    active = np.arange(len(origins))
    start, stride = 0, 6
    while active.size:
        along = np.arange(start, start + stride + 1, dtype=np.float32)[:, None]
        xy = along * directions[active].view(np.float32) + origins[active].view(np.float32)
        values = cv2.remap(image, xy.reshape(stride + 1, -1, 2), None, cv2.INTER_LINEAR)
        inside = _leading_count(values > 127)
        ended = np.flatnonzero((inside > 0) & (inside <= stride))
        before, after = values[inside[ended] - 1, ended], values[inside[ended], ended]
        distances[active[ended]] = start + inside[ended] - 1.5 + before / 255 + after / 255
        active = active[inside > stride]
        start, stride = start + stride, min(2 * stride, 96)
    return distances


def _leading_count(flags: np.ndarray) -> np.ndarray:
    """How many rows each column stays true for. Row by row is several times faster than `argmin`."""
    for above, row in pairwise(flags):
        row &= above
    return flags.view(np.uint8).sum(axis=0, dtype=np.uint8).astype(np.intp)
