"""Length, width and curvature along the centre lines, smoothed on the scale of each vessel's width."""

from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.morphometry.centrelines import Centrelines
from tfretina.morphometry.runs import Runs

_POINTS_PER_WIDTH = 8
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


def find_profiles(lines: Centrelines) -> Profiles:
    along = np.cumsum(lines.runs.steps(lines.points))
    along += lines.runs.spread(np.arange(len(lines.runs)))  # a gap between segments keeps them apart
    start, stop = along[lines.runs.ends].T
    spacings = np.maximum(lines.runs.sum(lines.widths) / lines.runs.counts / _POINTS_PER_WIDTH, 1)
    runs = Runs(np.ceil((stop - start) / spacings).astype(int) + 2)
    spacings = np.maximum(stop - start, 1e-6) / (runs.counts - 1)
    at = runs.spread(start) + runs.place * runs.spread(spacings)
    rough = np.interp(at, along, lines.points)

    points, gentle = _smooth(rough, runs)
    steps = runs.steps(points)
    widths = _running_mean(np.interp(at, along, lines.widths), runs)
    widths[~runs.spread(lines.has_width)] = np.nan
    # The links to a segment's ends are guessed, and smoothing straightens what lies near them.
    traced = along[lines.runs.ends + np.array([1, -1])] + _CURVATURE_MARGIN * spacings[:, None] * (1, -1)
    curvatures = _curvatures(gentle, runs.spread(spacings))
    curvatures[(at < runs.spread(traced[:, 0])) | (at > runs.spread(traced[:, 1]))] = np.nan
    return Profiles(runs, points, (steps + np.roll(steps, -1)) / 2, widths, curvatures)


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
    return [cv2.sepFilter2D(as_image, -1, kernel, np.ones(1)).view(complex).flat[inner] for kernel in _KERNELS]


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


_KERNELS = [_kernel(_LENGTH_SIGMA), _kernel(_CURVATURE_SIGMA)]
_PADDING = len(_KERNELS[1]) // 2
