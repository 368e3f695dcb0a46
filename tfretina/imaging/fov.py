"""Finding the field of view: the part of the picture that shows the retina."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class FieldOfView:
    outline: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> "FieldOfView":
        contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        outline = cv2.convexHull(max(contours, key=cv2.contourArea))
        return cls(outline[:, 0].astype(np.float32), mask.shape)

    @cached_property
    def box(self) -> tuple[int, int, int, int]:
        left, top, width, height = cv2.boundingRect(np.rint(self.outline).astype(np.int32))
        return left, top, left + width, top + height

    @property
    def diameter(self) -> int:
        left, top, right, bottom = self.box
        return max(right - left, bottom - top)

    @cached_property
    def mask(self) -> np.ndarray:
        mask = np.zeros(self.shape, np.uint8)
        cv2.fillPoly(mask, [np.rint(self.outline).astype(np.int32)], 1)
        return mask.view(bool)


def find_fov(rgb: np.ndarray) -> FieldOfView:
    red = rgb[..., 0].astype(np.int16)
    inside = np.abs(red - int(np.median(red[[4, 4, -5, -5], [4, -5, 4, -5]]))) > 20
    return FieldOfView.from_mask(inside if inside.any() else ~inside)
