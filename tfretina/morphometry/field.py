"""The size of the field of view, which density and the relative figures refer to."""

from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.morphometry.masks import count_in, lies_in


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
        """From a bool mask that is not empty."""
        return cls(*_extent(fov), fov)

    @classmethod
    def estimated(cls, vessels: np.ndarray) -> "Field":
        """The smallest circle round the vessels, cut off by the frame."""
        (height, width), (diameter, longer_side, centre) = vessels.shape, _extent(vessels)
        half_chords = np.sqrt(np.maximum((diameter / 2) ** 2 - (np.arange(height) - centre.imag) ** 2, 0))
        spans = np.array([np.ceil(centre.real - half_chords), np.floor(centre.real + half_chords) + 1])
        return cls(diameter, longer_side, centre, None, (spans.clip(0, width) * (half_chords > 0))[..., None])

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
            return count_in(self._mask, region)
        assert self._row_spans is not None
        left, right = self._row_spans
        if region is None:
            return float((right - left).sum())
        columns = np.arange(region.shape[1])
        return float(np.count_nonzero(region & (columns >= left) & (columns < right)))


def _extent(mask: np.ndarray) -> tuple[float, int, complex]:
    """The diameter, the width and the centre of a mask that is not empty."""
    rows = np.flatnonzero(mask.any(axis=1))
    left = mask.argmax(axis=1)
    right = mask.shape[1] - 1 - cv2.flip(mask.view(np.uint8), 1).view(bool).argmax(axis=1)
    outline = np.concatenate([np.column_stack([side[rows], rows]) for side in (left, right)])
    hull = cv2.convexHull(outline.astype(np.int32))[:, 0] @ (1, 1j)
    # OpenCV's rounding follows the points' place and order, so flips and quarter turns are first made alike.
    middle = complex(hull.real.min() + hull.real.max(), hull.imag.min() + hull.imag.max()) / 2
    poses = [np.sort(side * turn) for side in (hull - middle, (hull - middle).conj()) for turn in (1, 1j, -1, -1j)]
    standard = min(range(8), key=lambda pose: poses[pose].view(float).tolist())
    centre, radius = cv2.minEnclosingCircle(poses[standard].astype(np.complex64).view(np.float32).reshape(-1, 2))
    offset = complex(*centre) / 1j ** (standard % 4)
    width = int(max(np.ptp(hull.real), np.ptp(hull.imag)))
    return 2 * radius + 1, width + 1, middle + (offset.conjugate() if standard > 3 else offset)  # to the outer edges
