"""Where the retina is in a picture. The overview network tells what is retina, and the pixels give its exact edge."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from tfretina.imaging.fov import FieldOfView, find_fov, largest_outline
from tfretina.imaging.frame import Frame
from tfretina.inference.network import PhotoOutputs

SMALLEST_SHARE = 0.01
"""Of the picture."""
SMALL_FIELD = 0.3
"""Under this share, a field whose rim was not found gets a closer look."""
LEAST_OVERLAP = {True: 0.85, False: 0.93}
"""Between the retina and an outline that is trusted, by whether that is a camera's rim."""
CROP_STEPS = 96
"""Of the grid from which the retina's edges are sought, across the retina."""
CROP_MARGIN = 0.015


def locate_field(rgb: np.ndarray, outputs: PhotoOutputs, crop_as_apps: bool) -> FieldOfView:
    """`outputs` are those for all of `rgb`."""
    with ThreadPoolExecutor(1) as beside:  # the network releases the GIL
        looking = beside.submit(outputs.prediction, "retina")
        exact, picture = find_fov(rgb), looking.result()
    retina = picture.working["retina"][..., 0] >= 0.5
    if retina.mean() < SMALLEST_SHARE:
        return exact
    field = exact if _agrees(exact, retina, picture.frame) else _outlined(rgb, outputs, retina, picture.frame)
    # Where a closer look has shed some clutter, the first look's crop would be too wide.
    is_shared = crop_as_apps and (field is exact or _agrees(field, retina, picture.frame))
    return replace(field, crop=_crop(rgb, field, retina)) if is_shared else field


def _crop(rgb: np.ndarray, field: FieldOfView, retina: np.ndarray) -> tuple[int, int, int, int]:
    """A box that the web page finds too, and that no margin moves. One pixel's shift changes 4% of a mask."""
    outline, sides = largest_outline(retina), np.array(field.shape[::-1])
    start, end = outline.min(axis=0), outline.max(axis=0) + 1
    step, cell = np.ceil((end - start) / CROP_STEPS), sides / len(retina)
    on_grid = np.array([np.floor(start / step) - 1, np.ceil(end / step) + 1]) * step * cell
    edges = np.floor(on_grid + 0.5).clip(0, sides).astype(int)
    (left, top), (right, bottom) = edges
    box, depths = rgb[top:bottom, left:right], np.ceil(3 * step * cell).astype(int)
    for axis, lines in enumerate([box, box.swapaxes(0, 1)]):
        middle = lines[len(lines) * 2 // 5 : len(lines) * 3 // 5 + 1]
        edges[0, axis] += start[axis] > 0 and _first_edge(middle[:, : depths[axis]])
        edges[1, axis] -= end[axis] < len(retina) and _first_edge(middle[:, ::-1][:, : depths[axis]])
    margin = int(CROP_MARGIN * np.ptp(edges, axis=0).max())
    start, end = np.minimum(edges[0] - margin, field.box[:2]), np.maximum(edges[1] + margin, field.box[2:])
    (left, top), (right, bottom) = np.clip([start, end], 0, sides).tolist()
    return left, top, right, bottom


def _first_edge(lines: np.ndarray) -> int:
    """How far along these lines of pixels the first strong step in colour lies."""
    if min(lines.shape) == 0 or lines.shape[1] == 1:
        return 0
    red, green, blue = cv2.split(cv2.absdiff(lines[:, 1:], lines[:, :-1]))
    steps = np.append(0, (red.astype(np.int16) + green + blue).max(axis=0))
    return int(np.argmax(2 * steps >= steps.max()))


def _outlined(rgb: np.ndarray, outputs: PhotoOutputs, retina: np.ndarray, frame: Frame) -> FieldOfView:
    rough = _traced(retina, frame)
    if retina.mean() < SMALL_FIELD:
        closer = outputs.within(rough.widened(0.03))
        compact = _without_tendrils(closer.prediction("retina").working["retina"][..., 0] >= 0.5)
        # Without both landmarks, trimming might only pick the part of another picture that is most like a retina.
        if compact.any() and all(closer.get(name) is not None for name in ("disc_centre", "fovea")):
            retina, frame = compact, closer.prediction("retina").frame
            rough = _traced(retina, frame)
    # A small field's rim is found only from close by.
    left, top, right, bottom = rough.widened(0.1).box
    close = find_fov(rgb[top:bottom, left:right])
    close = replace(close, outline=close.outline + np.array([left, top], np.float32), shape=rough.shape)
    return close if close.has_rim and _agrees(close, retina, frame) else rough


def _traced(retina: np.ndarray, frame: Frame) -> FieldOfView:
    outline, size, shape = largest_outline(retina), len(retina), frame.field.shape
    outline = np.where(outline == 0, -1, np.where(outline == size - 1, size, outline))  # out to the picture's edge
    return FieldOfView(frame.point_to_photo(outline).clip(0, np.array(shape[::-1], np.float32) - 1), shape)


def _without_tendrils(mask: np.ndarray) -> np.ndarray:
    """An opening by a large disc. A field is plump, and the clutter that is taken for it is not."""
    radius = 0.2 * np.sqrt(np.count_nonzero(mask))
    core = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5) > radius
    return mask & (cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5) <= radius + 1)


def _agrees(field: FieldOfView, retina: np.ndarray, frame: Frame) -> bool:
    corners = np.rint(frame.point_to_frame(field.outline)).astype(np.int32)
    inside = cv2.fillPoly(np.zeros(retina.shape, np.uint8), [corners], 1).view(bool)
    return bool((inside & retina).sum() >= LEAST_OVERLAP[field.has_rim] * (inside | retina).sum())
