"""The size of the field of view, which density and the relative figures refer to."""

from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.morphometry.masks import lies_in
from tfretina.morphometry.pose import Pose


@dataclass(frozen=True, eq=False)
class Field:
    diameter: float
    """Of the smallest circle round it."""
    width: int
    """The longer side of its box."""
    centre: complex
    """Of that circle, as x + iy."""
    _mask: np.ndarray | None
    _row_spans: np.ndarray | None = None
    """(2, H, 1): where each row enters and leaves a field that has no mask."""

    @classmethod
    def given(cls, fov: np.ndarray) -> "Field":
        pose = Pose.of(fov)
        centre, radius = _enclosing_circle(pose)
        return cls(2 * radius, pose.longer_side, centre, fov)

    @classmethod
    def estimated(cls, vessels: Pose, height: int, width: int) -> "Field":
        """The smallest circle round the vessels, cut off by the frame."""
        centre, radius = _enclosing_circle(vessels)
        half_chords = np.sqrt(np.maximum(radius**2 - (np.arange(height) - centre.imag) ** 2, 0))
        spans = np.array([np.ceil(centre.real - half_chords), np.floor(centre.real + half_chords) + 1])
        return cls(2 * radius, vessels.longer_side, centre, None, (spans.clip(0, width) * (half_chords > 0))[..., None])

    def contains(self, points: np.ndarray) -> np.ndarray:
        """For points x + iy, which may lie outside the frame."""
        if self._mask is not None:
            return lies_in(self._mask, points)
        assert self._row_spans is not None
        x, y = np.rint([points.real, points.imag]).astype(np.intp)
        rows = y.clip(0, self._row_spans.shape[1] - 1)
        left, right = self._row_spans[:, rows, 0]
        return (rows == y) & (x >= left) & (x < right)

    def area(self, region: np.ndarray | None = None) -> float:
        """In pixels, of the whole field or of its part inside a bool mask."""
        if self._mask is not None:
            return float(np.count_nonzero(self._mask if region is None else self._mask & region))
        assert self._row_spans is not None
        left, right = self._row_spans
        if region is None:
            return float((right - left).sum())
        columns = np.arange(region.shape[1])
        return float(np.count_nonzero(region & (columns >= left) & (columns < right)))


def _enclosing_circle(pose: Pose) -> tuple[complex, float]:
    rows = np.flatnonzero(pose.image.view(bool).any(axis=1))
    left = pose.image.view(bool).argmax(axis=1)
    right = pose.image.shape[1] - 1 - cv2.flip(pose.image, 1).view(bool).argmax(axis=1)
    outline = np.concatenate([np.column_stack([side[rows], rows]) for side in (left, right)])
    centre, radius = cv2.minEnclosingCircle(cv2.convexHull(outline.astype(np.int32)))
    return complex(pose.to_mask(np.array(complex(*centre)))), radius + 0.5  # to the pixels' outer edges
