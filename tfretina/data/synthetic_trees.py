"""Growing the vessel trees of a generated fundus photo.

A point is a complex number on the retina: the optic disc is at 0 and the fovea at 1.
"""

from dataclasses import dataclass

import cv2
import numpy as np

STEP = 0.012
"""The distance between a vessel's points."""

_TRUNKS = ((74, -12, 2.2), (122, 105, 1.9))
"""The temporal arcade and the nasal trunk: first heading and last heading in degrees, and length."""
_LENGTH_PER_AREA = 4.3
_AVASCULAR_RADIUS = 0.2
_FLOW_EXPONENT = 0.38


@dataclass(frozen=True)
class Vessel:
    """From the place where it leaves its parent, or the disc, to its tip."""

    points: np.ndarray
    widths: np.ndarray


def grow_tree(
    rng: np.random.Generator, centre: complex, radius: float, coarseness: float, calibre: float
) -> list[Vessel]:
    """A tree that supplies the circle in view. A coarser one has fewer and wider vessels."""
    waviness = rng.uniform(0.12, 0.3) * (2 if rng.random() < 0.15 else 1)
    origin = complex(*rng.normal((-0.02, 0), 0.02))
    paths = [_trunk(rng, origin, side, *trunk, waviness) for trunk in _TRUNKS for side in (1, -1)]
    forks = [-1] * len(paths)
    points = np.concatenate(paths)
    headings = np.concatenate([_headings(path) for path in paths])
    targets = _targets(rng, centre, 1.08 * radius)
    gaps = np.abs(targets[:, None] - points[::4]).min(axis=1)
    wanted = len(points) / 3 + _LENGTH_PER_AREA * np.pi * radius**2 / coarseness / STEP
    while len(points) < wanted:
        target = targets[np.argmax(gaps * rng.uniform(0.1, 1, len(gaps)))]
        reach = target - points
        # Cheapest for a branch that leaves at about 60 degrees, downstream.
        cost = 2 * np.abs(reach) - (reach * headings.conj()).real
        # The upper and lower halves of the retina meet along the line through the fovea, and rarely cross it.
        cost += 0.6 * ((points.imag * target.imag < 0) & (points.real > 0.2))
        fork = int(np.argmin(cost))
        path = _branch(rng, points[fork], target, headings[fork], waviness)
        paths.append(path)
        forks.append(fork)
        points, headings = np.append(points, path), np.append(headings, _headings(path))
        gaps = np.minimum(gaps, np.abs(targets[:, None] - path[::-4]).min(axis=1))
    return _taper(paths, forks, 0.0147 * calibre * coarseness**1.1)


def _targets(rng: np.random.Generator, centre: complex, radius: float) -> np.ndarray:
    points = centre + radius * np.sqrt(rng.random(500)) * np.exp(2j * np.pi * rng.random(500))
    return points[np.abs(points - 1) > _AVASCULAR_RADIUS]


def _trunk(
    rng: np.random.Generator,
    origin: complex,
    side: int,
    first: float,
    last: float,
    length: float,
    waviness: float,
) -> np.ndarray:
    count = int(length / STEP)
    first, last = side * np.radians(rng.normal((first, last), (9, 10)))
    angles = first + (last - first) * np.linspace(0, 1, count) ** rng.uniform(0.65, 1)
    angles += waviness * (_wander(rng, count, 12) + 0.4 * _wander(rng, count, 4))
    return origin + STEP * np.cumsum(np.exp(1j * angles))


def _branch(
    rng: np.random.Generator, start: complex, end: complex, parent_heading: complex, waviness: float
) -> np.ndarray:
    count = max(int(abs(end - start) / STEP), 4)
    bend = rng.normal(0, 0.5) - 0.5 * np.angle((end - start) / parent_heading)
    angles = bend * np.linspace(1, -1, count)
    angles += waviness * (1.3 * _wander(rng, count, 7) + _wander(rng, count, 3))
    walk = np.append(0, np.cumsum(np.exp(1j * angles)))
    return start + walk * (end - start) / walk[-1]


def _wander(rng: np.random.Generator, count: int, period: int) -> np.ndarray:
    knots = rng.normal(size=(1, count // period + 2))
    return cv2.resize(knots, (count, 1), interpolation=cv2.INTER_CUBIC)[0]


def _headings(path: np.ndarray) -> np.ndarray:
    steps = np.diff(path, append=2 * path[-1] - path[-2])
    return steps / np.abs(steps)


def _taper(paths: list[np.ndarray], forks: list[int], calibre: float) -> list[Vessel]:
    """Width follows the length of vessel that a point feeds, as a power, after Murray's law."""
    ends = np.cumsum([len(path) for path in paths])
    drawn_off = np.full(ends[-1], STEP)
    vessels = []
    for path, fork, end in reversed(list(zip(paths, forks, ends, strict=True))):
        fed = np.cumsum(drawn_off[end - len(path) : end][::-1])[::-1]
        if fork >= 0:
            drawn_off[fork] += fed[0]
        vessels.append(Vessel(path, calibre * (fed + 0.08) ** _FLOW_EXPONENT))
    return vessels
