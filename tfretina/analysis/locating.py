"""Where the retina is in a picture. The overview network tells what is retina, and the pixels give its exact edge."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from tfretina.imaging.fov import FieldOfView, find_fov, largest_outline
from tfretina.imaging.frame import Frame
from tfretina.inference.network import PhotoOutputs, Prediction

SMALLEST_SHARE = 0.01
"""Of the picture."""
LEAST_OVERLAP = {True: 0.85, False: 0.93}
"""Between the retina and an outline that is trusted, by whether that is a camera's rim."""
CROP_STEPS = 96
"""Of the grid that a crop lies on, across the retina."""


def locate_field(rgb: np.ndarray, outputs: PhotoOutputs, crop_as_apps: bool) -> FieldOfView:
    """`outputs` are those for all of `rgb`."""
    with ThreadPoolExecutor(1) as beside:  # the network releases the GIL
        looking = beside.submit(outputs.prediction, "retina")
        exact, picture = find_fov(rgb), looking.result()
    retina = picture.working["retina"][..., 0] >= 0.5
    if retina.mean() < SMALLEST_SHARE:
        return exact
    field = _outlined(rgb, exact, retina, picture)
    return replace(field, crop=_crop(field, retina)) if crop_as_apps else field


def _crop(field: FieldOfView, retina: np.ndarray) -> tuple[int, int, int, int]:
    """The retina's box on a coarse grid, which the web page finds too. One pixel's shift changes 4% of a mask."""
    outline, sides = largest_outline(retina), np.array(field.shape[::-1])
    start, end = outline.min(axis=0), outline.max(axis=0) + 1
    step = np.ceil((end - start) / CROP_STEPS)
    edges = np.array([np.floor(start / step) - 1, np.ceil(end / step) + 1]) * step * sides / len(retina)
    start, end = np.floor(edges + 0.5).clip(0, sides).astype(int)
    (left, top), (right, bottom) = np.minimum(start, field.box[:2]).tolist(), np.maximum(end, field.box[2:]).tolist()
    return left, top, right, bottom


def _outlined(rgb: np.ndarray, exact: FieldOfView, retina: np.ndarray, picture: Prediction) -> FieldOfView:
    if _agrees(exact, retina, picture.frame):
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
