"""Where the retina is in a picture. The overview network tells what is retina, and the pixels give its exact edge."""

from dataclasses import replace

import cv2
import numpy as np

from tfretina.imaging.fov import FieldOfView, find_fov, largest_outline
from tfretina.imaging.frame import Frame
from tfretina.inference.network import Prediction

SMALLEST_SHARE = 0.01
"""Of the picture."""
LEAST_OVERLAP = {True: 0.85, False: 0.93}
"""Between the retina and an outline that is trusted, by whether that is a camera's rim."""


def locate_field(rgb: np.ndarray, picture: Prediction) -> FieldOfView:
    """`picture` is what the overview network gave for all of `rgb`."""
    exact, retina = find_fov(rgb), picture.working["retina"][..., 0] >= 0.5
    if retina.mean() < SMALLEST_SHARE or _agrees(exact, retina, picture.frame):
        return exact
    outline, size = largest_outline(retina), len(retina)
    outline = np.where(outline == 0, -1, np.where(outline == size - 1, size, outline))  # out to the picture's edge
    rough = FieldOfView(
        picture.frame.point_to_photo(outline).clip(0, np.array(exact.shape[::-1], np.float32) - 1), exact.shape
    )
    # A small field's rim is found only from close by.
    left, top, right, bottom = rough.widened(0.1).box
    close = find_fov(rgb[top:bottom, left:right])
    close = replace(close, outline=close.outline + np.array([left, top], np.float32), shape=exact.shape)
    return close if close.has_rim and _agrees(close, retina, picture.frame) else rough


def _agrees(field: FieldOfView, retina: np.ndarray, frame: Frame) -> bool:
    corners = np.rint(frame.point_to_frame(field.outline)).astype(np.int32)
    inside = cv2.fillPoly(np.zeros(retina.shape, np.uint8), [corners], 1).view(bool)
    return bool((inside & retina).sum() >= LEAST_OVERLAP[field.has_rim] * (inside | retina).sum())
