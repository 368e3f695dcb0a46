"""Figures of the largest vessels, where they cross circles round the optic disc."""

import numpy as np

from tfretina.morphometry.band import CIRCLES, find_band
from tfretina.morphometry.disc import Disc
from tfretina.morphometry.field import Field
from tfretina.morphometry.lines import Lines
from tfretina.morphometry.masks import lies_in

RING = 2, 3
"""In disc radii from its centre."""
BRANCHING = {"artery": 0.88, "vein": 0.95}
"""Knudtson's coefficients."""
_OF_CIRCLES = np.linspace(0.4, 0.8, 5)
"""The quantiles whose mean is taken. Every crossing hides a trunk from a circle or two, so more of them read low."""
_ARCADE_BAND = 0.5, 0.9
"""As shares of the way from the disc to the fovea."""
_ROUND = np.exp(2j * np.pi * (np.arange(360) + 0.5) / 360)


def ring_share(fov: Field, disc: Disc, usable: np.ndarray | None, towards: complex | None = None) -> float:
    """How much of the ring, or of its half in a direction, lies in the usable part of the field of view."""
    directions = _ROUND if towards is None else _ROUND[: len(_ROUND) // 2] * towards * -1j
    radii = np.interp(CIRCLES, (0, 1), RING)[:, None] * disc.diameter / 2
    points = disc.centre + radii * directions
    return float((fov.contains(points) & (usable is None or lies_in(usable, points))).mean())


def equivalent(widths: np.ndarray, chances: np.ndarray, branching: float, most: int, fewest: int) -> tuple[float, int]:
    """The central equivalent of the `most` widest vessels, or NaN with under `fewest`; and how many were found.

    `chances` is (circles, vessels): that a vessel crosses a circle and is of the class.
    """
    counts = np.rint(chances.sum(axis=1))
    found = int(np.median(counts))
    if found < fewest:
        return np.nan, found
    used = min(found, most)
    widest = np.array([_widest(widths, each, used) for each in chances[counts >= used]])
    return float(np.quantile(_knudtson(widest, branching), _OF_CIRCLES).mean()), found


def _widest(widths: np.ndarray, chances: np.ndarray, count: int) -> np.ndarray:
    """The widest vessels fill `count` places in turn. One of doubtful class takes only that share of a place."""
    order = np.argsort(-widths)
    places, totals = (np.append(0, each[order].cumsum()) for each in (chances, chances * widths))
    return np.diff(np.interp(np.arange(count + 1), places, totals))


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
    band = find_band(lines, disc.centre, *np.multiply(_ARCADE_BAND, abs(axis)))
    if band is None or abs(axis) < disc.diameter:
        return np.nan
    bearings = np.angle(band.directions / axis, deg=True) * np.array([1, -1])[:, None, None]
    widths = band.widths * ((band.directions != 0) & (bearings > 0) & (bearings < 90))
    has_both = widths.any(axis=2).all(axis=0)
    if 2 * has_both.sum() <= len(CIRCLES):
        return np.nan
    angles = np.take_along_axis(bearings, widths.argmax(axis=2, keepdims=True), axis=2).sum(axis=0)
    return float(np.median(angles[has_both]))
