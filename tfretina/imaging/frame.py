"""The working frame: the field of view cut out and brought to the scale that a model knows."""

from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.imaging.fov import FieldOfView

SIDE_MULTIPLE = 32
MARGIN = 8
"""Black pixels round the field's box. Without them, a sliver of surround at the edge looks like a vessel."""
RIM_PIXELS = 2
"""Blacked out too: resizing mixes the surround into them, and a white one would draw a vessel along the rim."""


def resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize to (height, width): bilinearly, after averaging 2x2 blocks while the image is twice too large."""
    while is_twice(image, shape):
        image = halved(image)
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_LINEAR)


def is_twice(image: np.ndarray, shape: tuple[int, int]) -> bool:
    return image.shape[0] >= 2 * shape[0] and image.shape[1] >= 2 * shape[1]


def halved(image: np.ndarray) -> np.ndarray:
    """Exact halving takes OpenCV's fast path. Any other area filter costs more than the network."""
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)


@dataclass(frozen=True)
class Frame:
    field: FieldOfView
    shape: tuple[int, int]
    """(height, width) that the field's box is resized to."""
    margin: int = 0
    keeps_surround: bool = False
    """Nothing is then blacked out, and there is no margin."""

    @classmethod
    def around(cls, field: FieldOfView, min_size: float, max_size: float, margin: int = MARGIN) -> "Frame":
        """Keep the field's own diameter, held between the two sizes, which include the margin. The maximum wins."""
        left, top, right, bottom = field.shown_box
        diameter = field.shown_diameter
        scale = min(max(diameter, min_size), max_size) / diameter
        height, width = (
            max(1, round(side * scale / SIDE_MULTIPLE)) * SIDE_MULTIPLE for side in (bottom - top, right - left)
        )
        return cls(field, (height - 2 * margin, width - 2 * margin), margin)

    @classmethod
    def square(cls, field: FieldOfView, size: int) -> "Frame":
        """The field's box, stretched to a square and otherwise left as it is."""
        return cls(FieldOfView.rectangle(field.shown_box, field.shape), (size, size), keeps_surround=True)

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.field.shown_box

    @property
    def window(self) -> tuple[slice, slice]:
        """Indexes the field's box in an array of the photo's size."""
        left, top, right, bottom = self.box
        return slice(top, bottom), slice(left, right)

    def field_mask(self) -> np.ndarray:
        """The field of view at `shape`, less its rim: uint8, 255 inside."""
        fraction_bits = 4
        corners = np.rint(self.point_to_frame(self.field.outline) * 2**fraction_bits).astype(np.int32)
        inside = cv2.fillPoly(np.zeros(self.shape, np.uint8), [corners], 255, shift=fraction_bits)
        return cv2.erode(inside, np.ones((2 * RIM_PIXELS + 1,) * 2, np.uint8), borderValue=0)

    def to_working(self, rgb: np.ndarray) -> np.ndarray:
        """A uint8 photo as the network sees it: cropped, resized, and black outside the field."""
        return self.box_to_working(rgb[self.window])

    def box_to_working(self, box: np.ndarray) -> np.ndarray:
        resized = resize(box, self.shape)
        if self.keeps_surround:
            return resized
        working = np.zeros((*np.add(self.shape, 2 * self.margin), *box.shape[2:]), box.dtype)
        cv2.copyTo(resized, self.field_mask(), self.without_margin(working))
        return working

    def without_margin(self, working: np.ndarray) -> np.ndarray:
        return working[self.margin :, self.margin :][: self.shape[0], : self.shape[1]]

    def to_photo(self, values: np.ndarray) -> np.ndarray:
        """A map of the working frame at the photo's size, 0 outside the field. One channel gives (H, W)."""
        if values.ndim == 3 and values.shape[2] > 1:
            return np.dstack([self.to_photo(channel) for channel in cv2.split(values)])
        photo = np.zeros(self.field.shape, values.dtype)
        box = photo[self.window]
        cv2.resize(self.without_margin(values), box.shape[::-1], dst=box, interpolation=cv2.INTER_LINEAR)
        np.multiply(box, self.field.mask[self.window], out=box)
        return photo

    def point_to_frame(self, points: np.ndarray) -> np.ndarray:
        """From (x, y) in the photo's pixels to those of `shape`, which lacks the margin."""
        return (points - self.box[:2] + 0.5) * self._scale - 0.5

    def point_to_photo(self, points: np.ndarray) -> np.ndarray:
        return ((points + 0.5) / self._scale - 0.5 + self.box[:2]).astype(np.float32)

    @property
    def _scale(self) -> np.ndarray:
        left, top, right, bottom = self.box
        return np.divide(self.shape[::-1], (right - left, bottom - top))
