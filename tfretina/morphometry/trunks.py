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
    """Where vessels cross nine circles. Both arrays are (circles, vessels), and 0 where one does not cross."""

    directions: np.ndarray
    """From the centre, as x + iy of length 1."""
    widths: np.ndarray


def _crossings(lines: Lines, centre: complex, inner: float, outer: float) -> Crossings:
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
    circles, places = np.nonzero(crosses)
    directions = np.zeros((len(radii), len(widths)), complex)
    directions[circles, stretch_of[places]] = offsets[band[places]] / distances[band[places]]
    return Crossings(directions, np.where(directions != 0, widths, 0))


def ring_crossings(vessels: np.ndarray, disc: Disc, usable: np.ndarray | None) -> Crossings:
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
        return Crossings(*np.zeros((2, len(_CIRCLES), 0)))
    return _crossings(lines, disc.centre - complex(left, top), inner, outer)


def ring_share(fov: Field, disc: Disc, usable: np.ndarray | None, towards: complex | None = None) -> float:
    """How much of the ring, or of its half in a direction, lies in the usable part of the field of view."""
    directions = _ROUND if towards is None else _ROUND[: len(_ROUND) // 2] * towards * -1j
    radii = np.interp(_CIRCLES, (0, 1), RING)[:, None] * disc.diameter / 2
    points = disc.centre + radii * directions
    return float((fov.contains(points) & (usable is None or lies_in(usable, points))).mean())


def equivalent(
    circles: Crossings, branching: float, most: int, fewest: int, towards: complex | None = None
) -> tuple[float, int]:
    """The central equivalent of the `most` widest vessels, or NaN with under `fewest`; and how many were found.

    Each is the median over the circles. `towards` keeps the half of each circle that faces that way.
    """
    widths = circles.widths * ((circles.directions / towards).real > 0) if towards else circles.widths
    counts = np.count_nonzero(widths, axis=1)
    found = int(np.median(counts))
    if found < fewest:
        return np.nan, found
    used = min(found, most)
    return float(np.median(_knudtson(np.sort(widths[counts >= used])[:, -used:], branching))), found


def _knudtson(widths: np.ndarray, branching: float) -> np.ndarray:
    """Along the last axis, join the widest with the narrowest until one is left. A middle one waits a round."""
    while pairs := widths.shape[-1] // 2:
        widths = np.sort(widths)
        joined = branching * np.hypot(widths[..., :pairs], widths[..., ::-1][..., :pairs])
        widths = np.concatenate([joined, widths[..., pairs:-pairs]], axis=-1)
    return widths[..., 0]


def arcade_angle(lines: Lines, disc: Disc, fovea: complex) -> float:
    """In degrees, at the disc, between the widest temporal vessel on either side of the fovea. NaN without both."""
    axis = fovea - disc.centre
    if abs(axis) < disc.diameter:
        return np.nan
    circles = _crossings(lines, disc.centre, *np.multiply(_ARCADE_BAND, abs(axis)))
    bearings = np.angle(circles.directions / axis, deg=True) * np.array([1, -1])[:, None, None]
    widths = circles.widths * ((bearings > 0) & (bearings < 90))
    has_both = widths.any(axis=2).all(axis=0)
    if 2 * has_both.sum() <= len(_CIRCLES):
        return np.nan
    angles = np.take_along_axis(bearings, widths.argmax(axis=2, keepdims=True), axis=2).sum(axis=0)
    return float(np.median(angles[has_both]))
