"""Pictures of masks. What is to be painted is first set out as marks: a uint8 plane of the numbers below."""

import cv2
import numpy as np

VESSEL, ARTERY, VEIN, LANDMARK, LEFT_OUT, LEFT_OUT_EDGE = range(1, 7)
PALETTE = np.array(
    [
        (0, 0, 0, 0),
        (0, 255, 220, 204),
        (255, 0, 30, 230),
        (0, 90, 255, 230),
        (130, 255, 0, 255),
        (190, 140, 255, 70),
        (190, 140, 255, 255),
    ],
    np.uint8,
)
"""RGBA by mark. The report's legend repeats the colours."""
# Blue and orange stay apart for colour-blind readers.
MISSED_COLOUR = (86, 180, 233)
INVENTED_COLOUR = (230, 120, 0)

_BY_BYTE = np.pad(PALETTE, ((0, 256 - len(PALETTE)), (0, 0)))[:, None]
_PAINT = np.rint(_BY_BYTE[..., :3] * (_BY_BYTE[..., 3:] / 255)).astype(np.uint8)
_SHOWING = np.repeat(255 - _BY_BYTE[..., 3:], 3, axis=2)
_BAND_ROWS = 256


def overlay(rgb: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Paint marks on the photo. A bool mask stands for vessels."""
    painted = np.empty(rgb.shape, np.uint8)
    for band in (slice(top, top + _BAND_ROWS) for top in range(0, len(rgb), _BAND_ROWS)):  # to save memory
        paint, showing = (cv2.applyColorMap(marks[band].view(np.uint8), table) for table in (_PAINT, _SHOWING))
        painted[band] = cv2.add(cv2.multiply(rgb[band], showing, scale=1 / 255), paint)
    return painted


def mark_area(marks: np.ndarray, area: np.ndarray, mark: int) -> None:
    np.copyto(marks, mark, where=area)


def mark_left_out(marks: np.ndarray, left_out: np.ndarray, line_width: int) -> None:
    mark_area(marks, left_out, LEFT_OUT)
    _mark_outline(marks, left_out, LEFT_OUT_EDGE, line_width)


def mark_landmarks(marks: np.ndarray, disc: np.ndarray, fovea: np.ndarray | None, line_width: int) -> None:
    """The disc's outline, and a cross on the fovea."""
    _mark_outline(marks, disc, LANDMARK, line_width)
    if fovea is not None:
        cv2.drawMarker(
            marks, (round(fovea[0]), round(fovea[1])), LANDMARK, cv2.MARKER_CROSS, 16 * line_width, line_width
        )


def _mark_outline(marks: np.ndarray, area: np.ndarray, mark: int, line_width: int) -> None:
    outlines = cv2.findContours(area.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.drawContours(marks, outlines, -1, mark, line_width)


def av_map(arteries: np.ndarray, veins: np.ndarray) -> np.ndarray:
    """RGB, in the colours of a label: arteries red, veins blue."""
    colours = np.zeros((*arteries.shape, 3), np.uint8)
    mark_area(colours[..., 0], arteries, 255)
    mark_area(colours[..., 2], veins, 255)
    return colours


def error_map(mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """RGB: vessels found are white, missed ones blue, invented ones orange, the rest black."""
    palette = np.array([(0, 0, 0), INVENTED_COLOUR, MISSED_COLOUR, (255, 255, 255)], np.uint8)
    return palette.take(mask + truth * np.uint8(2), axis=0)
