"""The vessels between two circles, and where they cross nine circles in between."""

from dataclasses import dataclass

import numpy as np

from tfretina.morphometry.lines import Lines
from tfretina.morphometry.runs import Runs

CIRCLES = (np.arange(9) + 0.5) / 9
"""As shares of the way across a band."""


@dataclass(frozen=True)
class Band:
    """A vessel is here a stretch of a segment that stays in the band."""

    runs: Runs
    points: np.ndarray
    """x + iy in the mask."""
    normals: np.ndarray
    widths: np.ndarray
    """Each vessel's mean."""
    directions: np.ndarray
    """(circles, vessels): from the centre to where they cross, as x + iy of length 1. 0 where they do not."""


def find_band(lines: Lines, centre: complex, inner: float, outer: float) -> Band | None:
    profiles, runs = lines.profiles, lines.profiles.runs
    points = lines.pose.to_mask(profiles.points)
    distances = np.abs(points - centre)
    inside = np.flatnonzero((distances >= inner) & (distances <= outer) & (profiles.widths > 0))
    if not inside.size:
        return None
    first, last = runs.ends[np.searchsorted(runs.last, inside)].T
    # Two trunks that meet in the disc are one segment, which enters the ring twice.
    vessel_of = np.cumsum((inside == first) | (np.diff(inside, prepend=-2) > 1)) - 1
    vessels, lengths = Runs(np.bincount(vessel_of)), profiles.lengths[inside]
    widths = vessels.sum(profiles.widths[inside] * lengths) / np.maximum(vessels.sum(lengths), 1e-9)
    before, after = np.maximum(inside - 1, first), np.minimum(inside + 1, last)
    normals = 1j * np.sign(points[after] - points[before])

    radii = inner + CIRCLES[:, None] * (outer - inner)
    circles, places = np.nonzero((distances[inside] < radii) != (distances[after] < radii))
    directions = np.zeros((len(CIRCLES), len(vessels)), complex)
    directions[circles, vessel_of[places]] = np.sign(points[inside[places]] - centre)
    return Band(vessels, points[inside], normals, widths, directions)
