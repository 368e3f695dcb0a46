"""The optic disc, seen close up, and the side of the eye."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from tfretina.imaging.fov import FieldOfView
from tfretina.imaging.frame import resize
from tfretina.inference.network import PhotoOutputs

if TYPE_CHECKING:
    from tfretina.morphometry.disc import Disc

CLOSE_UP = 2.8
"""The side of the second look, in disc diameters."""


@dataclass(frozen=True)
class DiscPatch:
    field: FieldOfView
    window: tuple[slice, slice]
    inside: np.ndarray
    """bool: the disc, in that window of the photo."""

    def mask(self) -> np.ndarray:
        mask = np.zeros(self.field.shape, bool)
        mask[self.window] = self.inside
        return mask

    def circle(self) -> "Disc | None":
        from tfretina.morphometry.disc import find_disc
        from tfretina.morphometry.field import Field

        disc = find_disc(self.inside, Field.given(self.field.mask[self.window]))[0]
        return disc and replace(disc, centre=disc.centre + complex(self.window[1].start, self.window[0].start))


def look_at_disc(outputs: PhotoOutputs, field: FieldOfView) -> DiscPatch | None:
    """None unless the network sees a disc both in the field and close up."""
    far, threshold, centre = outputs.prediction("disc"), outputs.threshold("disc"), outputs["disc_centre"]
    if centre is None:
        return None
    outline = _outline_nearest(far.frame.point_to_frame(centre), far.in_box("disc") >= 0.25)
    if outline is None:
        return None
    outline = far.frame.point_to_photo(outline)
    sides = np.minimum(max(16, CLOSE_UP * np.ptp(outline, axis=0).max()), field.shape[::-1])
    corner = np.clip((outline.min(axis=0) + outline.max(axis=0) - sides) / 2, 0, field.shape[::-1] - sides)
    close = outputs.within(FieldOfView.rectangle((*corner, *corner + sides), field.shape)).prediction("disc")
    seen = field.mask[close.frame.window]
    found = (resize(close.in_box("disc"), seen.shape) >= threshold) & seen
    outline = _outline_nearest(centre - close.frame.field.box[:2], found)
    if outline is None:
        return None
    return DiscPatch(field, close.frame.window, _filled(outline, seen) & seen)


def _filled(outline: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A whole disc becomes the ellipse of its centre, area and slant. Vessels and atrophy fray the network's edge."""
    inside, moments = np.zeros(seen.shape, np.uint8), cv2.moments(outline)
    x, y = (outline[:, None] + [(0, 1), (2, 1), (1, 0), (1, 2)]).T
    if not moments["m00"] or not np.pad(seen, 1)[y, x].all():
        return cv2.fillPoly(inside, [outline], 1).view(bool)
    spreads, axes = np.linalg.eigh([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    sides = 2 * np.sqrt(spreads / np.sqrt(spreads.prod()) * moments["m00"] / np.pi)
    centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    return cv2.ellipse(inside, (centre, sides, np.degrees(np.arctan2(*axes[::-1, 0]))), 1, -1).view(bool)


def _outline_nearest(point: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
    """Of the part that holds the point or lies beside it. An exudate elsewhere may be as bright, and larger."""
    outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    depths = [cv2.pointPolygonTest(outline, point.tolist(), True) for outline in outlines]
    return outlines[depths.index(max(depths))][:, 0] if depths and max(depths) > -0.03 * len(mask) else None


def side_of(disc: "Disc | None", fovea: np.ndarray | None) -> str | None:
    """In an upright photo of a right eye, the disc lies to the right of the fovea."""
    if disc is None or fovea is None:
        return None
    offset = disc.centre - complex(*fovea)
    return ("R" if offset.real > 0 else "L") if abs(offset.real) > max(abs(offset.imag), disc.diameter) else None
