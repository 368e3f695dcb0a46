"""Length, width and curvature along the centre lines, smoothed on the scale of each vessel's width."""

from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.morphometry.centrelines import Centrelines
from tfretina.morphometry.runs import Runs

_POINTS_PER_WIDTH = 5
_LENGTH_SIGMA, _CURVATURE_SIGMA = 3.0, 6.0
"""In points. Curvature, a second derivative, needs more smoothing to be rid of the pixel grid."""
_CURVATURE_MARGIN = 8
"""Points at each end where smoothing straightens the line."""


@dataclass(frozen=True)
class Profiles:
    """Evenly spaced points along each segment. NaN marks what cannot be measured."""

    runs: Runs
    points: np.ndarray
    lengths: np.ndarray
    """The length of centre line that each point stands for."""
    widths: np.ndarray
    curvatures: np.ndarray


def find_profiles(lines: Centrelines) -> Profiles:
    along = np.cumsum(lines.runs.steps(lines.points))
    along += lines.runs.spread(np.arange(len(lines.runs)))  # a gap between segments keeps them apart
    start, stop = along[lines.runs.ends].T
    spacings = np.maximum(lines.runs.sum(lines.widths) / lines.runs.counts / _POINTS_PER_WIDTH, 1)
    runs = Runs(np.ceil((stop - start) / spacings).astype(int) + 2)
    at = runs.spread(start) + runs.place * runs.spread((stop - start) / (runs.counts - 1))
    rough = np.interp(at, along, lines.points)

    points, gentle = _smooth(rough, runs)
    steps = runs.steps(points)
    widths = _running_mean(np.interp(at, along, lines.widths), runs)
    widths[~runs.spread(lines.has_width)] = np.nan
    return Profiles(runs, points, (steps + np.roll(steps, -1)) / 2, widths, _curvatures(gentle, runs))


def _smooth(points: np.ndarray, runs: Runs) -> list[np.ndarray]:
    """Filter each run with both kernels. Runs go on as their point reflections, so their ends stay in place."""
    padded = Runs(runs.counts + 2 * _PADDING)
    last = padded.spread(runs.counts - 1)
    laps, place = np.divmod(padded.place - _PADDING + last, 2 * last)
    place -= last
    origins = padded.spread(points[runs.first])
    offsets = np.sign(place) * (points[padded.spread(runs.first) + np.abs(place)] - origins)
    extended = origins + offsets + laps * padded.spread(2 * (points[runs.last] - points[runs.first]))
    inner = runs.spread(padded.first + _PADDING) + runs.place
    as_image = extended.view(float).reshape(1, -1, 2)
    return [
        cv2.sepFilter2D(as_image, -1, kernel, np.ones(1)).view(complex).flat[inner] for kernel in _KERNELS
    ]


def _running_mean(values: np.ndarray, runs: Runs) -> np.ndarray:
    low, high = runs.shifted(-3), runs.shifted(3) + 1
    totals = np.append(0, np.cumsum(values))
    return (totals[high] - totals[low]) / (high - low)


def _curvatures(points: np.ndarray, runs: Runs) -> np.ndarray:
    before, after = points - np.roll(points, 1), np.roll(points, -1) - points
    turns, lengths = np.angle(after * before.conj()), (np.abs(before) + np.abs(after)) / 2
    from_end = np.minimum(runs.place, runs.spread(runs.counts - 1) - runs.place)
    measurable = (from_end >= _CURVATURE_MARGIN) & (lengths > 0)
    return np.divide(turns, lengths, out=np.full(len(points), np.nan), where=measurable)


def _kernel(sigma: float) -> np.ndarray:
    """Weights of a Gaussian-weighted parabola fit: unlike a plain blur, it does not shrink a bend."""
    offsets = np.arange(-int(4 * sigma), int(4 * sigma) + 1)
    roots = np.exp(-((offsets / sigma) ** 2) / 4)
    return np.linalg.pinv(np.vander(offsets, 3) * roots[:, None])[-1] * roots


_KERNELS = [_kernel(_LENGTH_SIGMA), _kernel(_CURVATURE_SIGMA)]
_PADDING = len(_KERNELS[1]) // 2
