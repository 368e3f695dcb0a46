"""The size of the field of view, which density and the relative figures refer to."""

import cv2
import numpy as np

from tfretina.morphometry.pose import Pose


def given_field(fov: np.ndarray) -> tuple[float, float]:
    """The area of a bool mask, and the diameter of the smallest circle round it."""
    return float(np.count_nonzero(fov)), 2 * _enclosing_circle(Pose.of(fov))[1]


def estimated_field(vessels: Pose, height: int, width: int) -> tuple[float, float]:
    """The area inside the frame, and the diameter, of the smallest circle round the vessels."""
    centre, radius = _enclosing_circle(vessels)
    half_chords = np.sqrt(np.maximum(radius**2 - (np.arange(height) - centre.imag) ** 2, 0))
    left, right = np.ceil(centre.real - half_chords), np.floor(centre.real + half_chords) + 1
    return (right.clip(0, width) - left.clip(0, width))[half_chords > 0].sum(), 2 * radius


def _enclosing_circle(pose: Pose) -> tuple[complex, float]:
    rows = np.flatnonzero(pose.image.view(bool).any(axis=1))
    left = pose.image.view(bool).argmax(axis=1)
    right = pose.image.shape[1] - 1 - cv2.flip(pose.image, 1).view(bool).argmax(axis=1)
    outline = np.concatenate([np.column_stack([side[rows], rows]) for side in (left, right)])
    centre, radius = cv2.minEnclosingCircle(cv2.convexHull(outline.astype(np.int32)))
    return complex(pose.to_mask(np.array(complex(*centre)))), radius + 0.5  # to the pixels' outer edges
