"""The size of the field of view, which density and the relative figures refer to."""

import cv2
import numpy as np


def field_size(vessels: np.ndarray, fov: np.ndarray | None) -> tuple[float, float]:
    """Area and diameter in pixels. With no `fov`: the smallest circle round the vessels, cut by the frame."""
    (x, y), radius = _enclosing_circle(vessels if fov is None else fov)
    if fov is not None:
        return np.count_nonzero(fov), 2 * radius
    height, width = vessels.shape
    half_chords = np.sqrt(np.maximum(radius**2 - (np.arange(height) - y) ** 2, 0))
    left, right = np.ceil(x - half_chords).clip(0, width), (np.floor(x + half_chords) + 1).clip(0, width)
    return float((right - left)[half_chords > 0].sum()), 2 * radius


def _enclosing_circle(mask: np.ndarray) -> tuple[tuple[float, float], float]:
    rows = np.flatnonzero(mask.any(axis=1))
    left = mask.argmax(axis=1)
    right = mask.shape[1] - 1 - cv2.flip(mask.view(np.uint8), 1).view(bool).argmax(axis=1)
    outline = np.concatenate([np.column_stack([side[rows], rows]) for side in (left, right)])
    (x, y), radius = cv2.minEnclosingCircle(cv2.convexHull(outline.astype(np.int32)))
    # Half a pixel more reaches the pixels' edges. Rounding drops the float32 noise that depends on their order.
    return (round(x, 2), round(y, 2)), round(radius + 0.5, 2)
