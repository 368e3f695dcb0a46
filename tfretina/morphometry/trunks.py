"""Figures of the largest vessels, where they cross circles round the optic disc."""

from dataclasses import dataclass

import numpy as np

from tfretina.morphometry.disc import Disc
from tfretina.morphometry.field import Field
from tfretina.morphometry.lines import Lines
from tfretina.morphometry.masks import lies_in
from tfretina.morphometry.tree import trace

RING = 2, 3
"""In disc radii from its centre."""
BRANCHING = {"artery": 0.88, "vein": 0.95}
"""Knudtson's coefficients."""
_CIRCLES = (np.arange(9) + 0.5) / 9
_ARCADE_BAND = 0.5, 0.9
"""As shares of the way from the disc to the fovea."""
_ROUND = np.exp(2j * np.pi * (np.arange(360) + 0.5) / 360)


@dataclass(frozen=True)
class Crossings:
    """The vessels that cross one circle, each once."""

    directions: np.ndarray
    """From the centre, as x + iy of length 1."""
    widths: np.ndarray


def _crossings(lines: Lines, centre: complex, inner: float, outer: float) -> list[Crossings]:
    """For nine circles between two radii. A vessel is a stretch of a segment in that band, and has its mean width."""
    profiles, runs = lines.profiles, lines.profiles.runs
    offsets = lines.pose.to_mask(profiles.points) - centre
    distances = np.abs(offsets)
    band = np.flatnonzero((distances >= inner) & (distances <= outer))
    # Two trunks that meet in the disc are one segment, which enters the ring twice.
    stretch_of = np.cumsum((runs.place[band] == 0) | (np.diff(band, prepend=-2) > 1))
    lengths = np.bincount(stretch_of, profiles.lengths[band])
    widths = np.bincount(stretch_of, profiles.widths[band] * profiles.lengths[band]) / np.maximum(lengths, 1e-9)
    following = np.minimum(band + 1, runs.last[np.searchsorted(runs.last, band)])
    radii = inner + _CIRCLES[:, None] * (outer - inner)
    crosses = ((distances[band] < radii) != (distances[following] < radii)) & (widths[stretch_of] > 0)
    found = []
    for places in map(np.flatnonzero, crosses):
        places = places[np.diff(stretch_of[places], prepend=0) > 0]
        found.append(Crossings(offsets[band[places]] / distances[band[places]], widths[stretch_of[places]]))
    return found


def ring_crossings(vessels: np.ndarray, disc: Disc, usable: np.ndarray | None) -> list[Crossings]:
    """The class is traced alone, so an artery that touches a vein keeps its width."""
    inner, outer = np.multiply(RING, disc.diameter / 2)
    reach = outer + disc.diameter / 2
    left, top = (max(0, round(middle - reach)) for middle in (disc.centre.real, disc.centre.imag))
    box = np.s_[top : max(0, round(disc.centre.imag + reach)), left : max(0, round(disc.centre.real + reach))]
    near = vessels[box]
    lines = trace(near, np.ones(near.shape, bool)).lines if near.size else None
    if lines and usable is not None:
        lines = lines.part(None, usable[box])
    if lines is None:
        return []
    return _crossings(lines, disc.centre - complex(left, top), inner, outer)


def ring_share(fov: Field, disc: Disc, usable: np.ndarray | None, towards: complex | None = None) -> float:
    """How much of the ring, or of its half in a direction, lies in the usable part of the field of view."""
    directions = _ROUND if towards is None else _ROUND[: len(_ROUND) // 2] * towards * -1j
    radii = np.interp(_CIRCLES, (0, 1), RING)[:, None] * disc.diameter / 2
    points = disc.centre + radii * directions
    return float((fov.contains(points) & (usable is None or lies_in(usable, points))).mean())


def equivalent(
    circles: list[Crossings], branching: float, most: int, fewest: int, towards: complex | None = None
) -> tuple[float, int]:
    """The central equivalent of the `most` widest vessels, or NaN with under `fewest`; and how many were found.

    Each is the median over the circles. `towards` keeps the half of each circle that faces that way.
    """
    widths = [each.widths[(each.directions / towards).real > 0] if towards else each.widths for each in circles]
    found = int(np.sort([len(each) for each in widths])[len(widths) // 2]) if widths else 0
    if found < fewest:
        return np.nan, found
    used = min(found, most)
    values = [_knudtson(np.sort(each)[-used:], branching) for each in widths if len(each) >= used]
    return float(np.median(values)), found


def _knudtson(widths: np.ndarray, branching: float) -> float:
    """Join the widest with the narrowest, and so on, until one is left. A middle one waits for the next round."""
    while len(widths) > 1:
        widths, pairs = np.sort(widths), len(widths) // 2
        widths = np.append(branching * np.hypot(widths[:pairs], widths[::-1][:pairs]), widths[pairs:-pairs])
    return float(widths[0])


def arcade_angle(lines: Lines, disc: Disc, fovea: complex) -> float:
    """In degrees, at the disc, between the widest temporal vessel on either side of the fovea. NaN without both."""
    axis = fovea - disc.centre
    if abs(axis) < disc.diameter:
        return np.nan
    angles = []
    for circle in _crossings(lines, disc.centre, *np.multiply(_ARCADE_BAND, abs(axis))):
        bearings = np.angle(circle.directions / axis, deg=True)
        sides = [(sign * bearings > 0) & (sign * bearings < 90) for sign in (1, -1)]
        if all(side.any() for side in sides):
            angles.append(sum(abs(bearings[side][circle.widths[side].argmax()]) for side in sides))
    return float(np.median(angles)) if 2 * len(angles) > len(_CIRCLES) else np.nan
