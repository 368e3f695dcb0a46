"""The optic disc as a circle."""

from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.morphometry.field import Field

_LEAST_OUTLINE = 0.4
"""The share of its outline that a disc must show for a circle to be fitted."""


@dataclass(frozen=True)
class Disc:
    centre: complex
    """x + iy."""
    diameter: float


def find_disc(mask: np.ndarray, fov: Field) -> tuple[Disc | None, str]:
    """The circle with the centre and the area of the mask's largest part, or why there is none."""
    rows = np.flatnonzero(mask.any(axis=1))  # several times faster than OpenCV's search of the whole frame
    if not rows.size:
        return None, "the disc is not in view"
    band = mask[rows[0] : rows[-1] + 1].view(np.uint8)
    outlines = cv2.findContours(band, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(0, rows[0]))[0]
    outline = max(outlines, key=cv2.contourArea)
    left, top, width, height = cv2.boundingRect(outline)
    filled = cv2.fillPoly(np.zeros((height, width), np.uint8), [outline], 1, offset=(-left, -top))
    moments = cv2.moments(filled, binaryImage=True)
    centre = complex(left + moments["m10"] / moments["m00"], top + moments["m01"] / moments["m00"])
    disc = Disc(centre, 2 * (moments["m00"] / np.pi) ** 0.5)
    if disc.diameter < 6 or disc.diameter > 0.6 * fov.diameter:
        return None, f"the disc mask is {disc.diameter:.0f} pixels wide, which fits no disc in this field"

    points = outline[:, 0] @ (1, 1j)
    beyond = points + 2 * np.exp(1j * np.angle(points - centre))
    is_own_edge = fov.contains(beyond) | ~fov.contains(points)  # a mask may reach past the field
    is_own_edge &= (beyond.real > -1) & (beyond.imag > -1) & (beyond.real < mask.shape[1]) & (beyond.imag < len(mask))
    if is_own_edge.mean() > 0.9:
        return disc, ""
    if is_own_edge.mean() < _LEAST_OUTLINE:
        return None, "too little of the disc is in view"
    return _circle_through(points[is_own_edge]), "the disc is cut off, so its size is estimated"


def _circle_through(points: np.ndarray) -> Disc:
    terms = np.column_stack([2 * points.real, 2 * points.imag, np.ones(len(points))])
    x, y, rest = np.linalg.lstsq(terms, np.abs(points) ** 2)[0]
    return Disc(complex(x, y), 2 * (rest + x * x + y * y) ** 0.5 + 1)  # to the pixels' outer edges
