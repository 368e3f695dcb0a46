"""The field of view: the part of the picture that shows the retina."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from tfretina.errors import TfretinaError
from tfretina.imaging.rim import find_rim

FLOOD_SIZE = 768
FLOOD_TOLERANCES = (6, 12, 24)


@dataclass(frozen=True, eq=False)
class FieldOfView:
    outline: np.ndarray
    """An (N, 2) float32 polygon through the outermost pixel centres: x and y in the photo's pixels."""
    shape: tuple[int, int]
    """The photo's height and width."""
    has_rim: bool = False
    """Whether the round edge of a camera's aperture was seen."""
    given_mask: np.ndarray | None = field(default=None, repr=False)
    crop: tuple[int, int, int, int] | None = None
    """What the networks are shown, if that is more than the box."""
    span: float = 1.0
    """Under 1 for a close-up: its share of a usual field's width, and so of a network's largest working size."""

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> "FieldOfView":
        """A known field. `.mask` stays exactly this; the outline is that of its largest part."""
        mask = np.ascontiguousarray(mask, bool)
        if not mask.any():
            raise TfretinaError("The field-of-view mask is empty. It must be white where the retina is.")
        return cls(largest_outline(mask), mask.shape, given_mask=mask)

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "FieldOfView":
        return cls.rectangle((0, 0, shape[1], shape[0]), shape)

    @classmethod
    def rectangle(cls, box: Iterable[float], shape: tuple[int, ...]) -> "FieldOfView":
        """The part of the picture that lies in a box, given like `.box`."""
        height, width = shape
        left, top, right, bottom = np.clip(np.rint(list(box)) - (0, 0, 1, 1), 0, (width - 1, height - 1) * 2)
        return cls(np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float32), (height, width))

    def widened(self, share: float) -> "FieldOfView":
        """The box, with this share of the diameter added on each side."""
        return self.rectangle(self.box + share * self.diameter * np.array([-1, -1, 1, 1]), self.shape)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, the last two exclusive."""
        left, top, width, height = cv2.boundingRect(self._corners)
        return left, top, left + width, top + height

    @property
    def diameter(self) -> int:
        """The longer side of the box."""
        return _longer_side(self.box)

    @property
    def shown_box(self) -> tuple[int, int, int, int]:
        return self.crop or self.box

    @property
    def shown_diameter(self) -> int:
        return _longer_side(self.shown_box)

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) bool."""
        if self.given_mask is not None:
            return self.given_mask
        return cv2.fillPoly(np.zeros(self.shape, np.uint8), [self._corners], 1).view(bool)

    @property
    def _corners(self) -> np.ndarray:
        return np.rint(self.outline).astype(np.int32)


def _longer_side(box: tuple[int, int, int, int]) -> int:
    left, top, right, bottom = box
    return max(right - left, bottom - top)


def find_fov(rgb: np.ndarray) -> FieldOfView:
    """Find the field in an (H, W, 3) uint8 photo, without tabs and burnt-in text. It is never empty."""
    height, width = rgb.shape[:2]
    rgb = np.ascontiguousarray(rgb)
    outline = rim = find_rim(rgb)
    if outline is None:
        outline = _outline_within_surround(rgb)
        left, top, across, down = cv2.boundingRect(outline.astype(np.int32))
        # A whole photo on a page or a screen has a surround of its own.
        if across * down < 0.9 * width * height:
            rim = find_rim(np.ascontiguousarray(rgb[top : top + down, left : left + across]))
        if rim is not None:
            outline = rim.clip(0, [across - 1, down - 1]) + np.array([left, top])
    outline = outline.clip(0, [width - 1, height - 1]).astype(np.float32)
    return FieldOfView(outline, (height, width), has_rim=rim is not None)


def _outline_within_surround(rgb: np.ndarray) -> np.ndarray:
    """For crops, montages and other shapes: all but the plain areas that reach a corner and end sharply."""
    stride = -(-max(rgb.shape) // FLOOD_SIZE)
    small = np.ascontiguousarray(rgb[::stride, ::stride])
    height, width = small.shape[:2]
    inside = np.ones((height, width), bool)
    for x, y in [(0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1)]:
        if inside[y, x]:
            inside &= ~_plain_area(small, (x, y))
    outline = largest_outline(inside) if inside.any() else None
    if outline is None or cv2.contourArea(outline) < 0.02 * inside.size:
        return FieldOfView.whole(rgb.shape[:2]).outline
    return np.where(outline == [width - 1, height - 1], rgb.shape[1::-1], outline * stride)


def _plain_area(rgb: np.ndarray, seed: tuple[int, int]) -> np.ndarray:
    """A flood that hardly grows when its tolerance doubles has met an edge. On the retina it keeps growing."""
    is_black = rgb[seed[::-1]].max() < FLOOD_TOLERANCES[0]  # then it is no retina, however softly it ends
    last_area = 0
    for tolerance in FLOOD_TOLERANCES:
        flooded = np.zeros((rgb.shape[0] + 2, rgb.shape[1] + 2), np.uint8)
        flags = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
        area = cv2.floodFill(rgb.copy(), flooded, seed, 0, [tolerance] * 3, [tolerance] * 3, flags)[0]
        if (area < 1.05 * last_area or (is_black and last_area)) and 16 < area < 0.98 * rgb[..., 0].size:
            plain = flooded[1:-1, 1:-1]
            # Smooth retina that a vessel fences off has the colour of the rest.
            if np.abs(np.subtract(cv2.mean(rgb, plain), cv2.mean(rgb, 1 - plain))).max() > 1.5 * tolerance:
                return plain > 0
        last_area = area
    return np.zeros(rgb.shape[:2], bool)


def largest_outline(mask: np.ndarray) -> np.ndarray:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(contours, key=cv2.contourArea)[:, 0].astype(np.float32)
