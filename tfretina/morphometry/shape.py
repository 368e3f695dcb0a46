"""Length, width and curvature along the centre lines, smoothed on the scale of each vessel and of the field."""

from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.morphometry.centrelines import Centrelines
from tfretina.morphometry.runs import Runs

_POINTS_PER_WIDTH = 8
_POINTS_PER_FIELD, _FINEST_SPACING = 330, 0.85
"""For curvature. Smoothed over a fixed number of pixels, a larger picture of one eye would show more bends."""
_LENGTH_SIGMA, _CURVATURE_SIGMA = 3.0, 6.0
"""In points. Curvature, a second derivative, needs more smoothing to be rid of the pixel grid."""
_CURVATURE_MARGIN = 4


@dataclass(frozen=True)
class Profiles:
    """Evenly spaced points along each segment. NaN marks what cannot be measured."""

    runs: Runs
    points: np.ndarray
    lengths: np.ndarray
    """The length of centre line that each point stands for."""
    widths: np.ndarray
    curvatures: np.ndarray


def find_profiles(lines: Centrelines, field_diameter: float) -> Profiles:
    along = np.cumsum(lines.runs.steps(lines.points))
    along += lines.runs.spread(np.arange(len(lines.runs)))  # a gap between segments keeps them apart
    bounds = along[lines.runs.ends]
    by_width = lines.runs.sum(lines.widths) / lines.runs.counts / _POINTS_PER_WIDTH
    runs, at, _ = _evenly(bounds, np.maximum(by_width, 1))
    points = _smooth(np.interp(at, along, lines.points), runs, _LENGTH_KERNEL)
    steps = runs.steps(points)
    widths = _running_mean(np.interp(at, along, lines.widths), runs)
    widths[~runs.spread(lines.has_width)] = np.nan

    by_field = max(field_diameter / _POINTS_PER_FIELD, _FINEST_SPACING)
    bend_runs, bend_at, spacings = _evenly(bounds, np.maximum(by_width, by_field))
    gentle = _smooth(np.interp(bend_at, along, lines.points), bend_runs, _CURVATURE_KERNEL)
    curvatures = np.interp(at, bend_at, _curvatures(gentle, bend_runs.spread(spacings)))
    # The links to a segment's ends are guessed, and smoothing straightens what lies near them.
    traced = along[lines.runs.ends + np.array([1, -1])] + _CURVATURE_MARGIN * spacings[:, None] * (1, -1)
    curvatures[(at < runs.spread(traced[:, 0])) | (at > runs.spread(traced[:, 1]))] = np.nan
    return Profiles(runs, points, (steps + np.roll(steps, -1)) / 2, widths, curvatures)


def _evenly(bounds: np.ndarray, most: np.ndarray) -> tuple[Runs, np.ndarray, np.ndarray]:
    """Places from each start to its stop, at most so far apart: their runs, the places, and each run's spacing."""
    start, stop = bounds.T
    runs = Runs(np.ceil((stop - start) / most).astype(int) + 2)
    spacings = np.maximum(stop - start, 1e-6) / (runs.counts - 1)
    return runs, runs.spread(start) + runs.place * runs.spread(spacings), spacings


def _smooth(points: np.ndarray, runs: Runs, kernel: np.ndarray) -> np.ndarray:
    """Filter each run. Runs go on as their point reflections, so their ends stay in place."""
    padding = len(kernel) // 2
    padded = Runs(runs.counts + 2 * padding)
    last = padded.spread(runs.counts - 1)
    laps, place = np.divmod(padded.place - padding + last, 2 * last)
    place -= last
    origins = padded.spread(points[runs.first])
    offsets = np.sign(place) * (points[padded.spread(runs.first) + np.abs(place)] - origins)
    extended = origins + offsets + laps * padded.spread(2 * (points[runs.last] - points[runs.first]))
    inner = runs.spread(padded.first + padding) + runs.place
    as_image = extended.view(float).reshape(1, -1, 2)
    return cv2.sepFilter2D(as_image, -1, kernel, np.ones(1)).view(complex)[0, inner, 0]


def _running_mean(values: np.ndarray, runs: Runs) -> np.ndarray:
    low, high = runs.shifted(-3), runs.shifted(3) + 1
    totals = np.append(0, np.cumsum(values))
    return (totals[high] - totals[low]) / (high - low)


def _curvatures(points: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    before, after = points - np.roll(points, 1), np.roll(points, -1) - points
    # At a hairpin the smoothed points bunch up, and one of them would outweigh the whole tree.
    return np.angle(after * before.conj()) / np.maximum(np.abs(before + after) / 2, 0.8 * spacings)


def _kernel(sigma: float) -> np.ndarray:
    """Weights of a Gaussian-weighted parabola fit: unlike a plain blur, it does not shrink a bend."""
    offsets = np.arange(-int(4 * sigma), int(4 * sigma) + 1)
    roots = np.exp(-((offsets / sigma) ** 2) / 4)
    return np.linalg.pinv(np.vander(offsets, 3) * roots[:, None])[-1] * roots


_LENGTH_KERNEL, _CURVATURE_KERNEL = _kernel(_LENGTH_SIGMA), _kernel(_CURVATURE_SIGMA)
