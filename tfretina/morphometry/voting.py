"""One class along a vessel and through its crossings, from a network's verdict on each pixel.

Short pieces of the tree gather the evidence of their pixels and pass it on to each other, by belief propagation.
What a piece learns is added to its pixels' own log-odds. The constants were fitted on training photos.
"""

import numpy as np

from tfretina.errors import TfretinaError
from tfretina.morphometry.lines import Lines
from tfretina.morphometry.pieces import Pieces, cut, find_links
from tfretina.morphometry.tree import VesselTree

_CELLS, _PIECES = 330, 30
"""Both across the field, so that the work hardly grows with the picture."""
_EVIDENCE = 0.16
"""Of a piece's mean log-odds. It is small because a network's errors on neighbouring pieces are much alike."""
_ROUNDS = 14
_MOST_SHIFT = 3.0
"""In log-odds: a pixel of which the network is 95% sure keeps its class."""


def vote(tree: VesselTree, artery: np.ndarray) -> np.ndarray:
    """The (H, W) bool part of `tree.mask` that is artery. The rest of it is vein.

    >>> arteries = vote(tree := trace(mask, fov), artery / (artery + vein))

    Args:
        artery: (H, W), the probability of artery against vein, which uint8 holds from 0 to 255. It is read only where
            the mask has a vessel.
    """
    if np.shape(artery) != tree.mask.shape:
        raise TfretinaError(
            f"The probability is shaped {np.shape(artery)}, and must be {tree.mask.shape} like the mask."
        )
    artery = np.ascontiguousarray(artery)
    certain = np.float32(255 if artery.dtype == np.uint8 else 1)
    if tree.lines is None or tree.fov is None:
        return tree.mask & (artery >= certain / 2)
    cell = max(round(tree.fov.diameter / _CELLS), 1)
    longest = tree.fov.diameter / _PIECES
    pieces = cut(tree.lines, longest, step=0.7 * cell)  # a wider mesh would miss cells when it is turned
    samples = tree.lines.pose.to_indices(pieces.samples)
    log_odds, dissent = _pooled(pieces, artery.take(samples) / certain, tree.mask.take(samples))
    # A wide vessel has more pixels, but the network errs on all of them together.
    weights = _EVIDENCE * pieces.lengths / longest * np.sqrt(0.01 * tree.fov.diameter / pieces.widths)
    beliefs = _propagated(tree.lines, pieces, weights * log_odds)
    # Pixels that disagree with confidence are an artery and a vein side by side, and are left to the network.
    shifts = _MOST_SHIFT * np.tanh(beliefs / 1.5) * np.exp(-0.7 * dissent)

    pixels = np.flatnonzero(tree.mask)
    sample_cells, pixel_cells = (_cells(each, tree.mask.shape, cell) for each in (samples, pixels))
    counts = np.bincount(sample_cells)
    covered = np.flatnonzero(counts > 0)
    thresholds = np.full(max(len(counts), pixel_cells.max() + 1), 0.5, np.float32)
    totals = np.bincount(sample_cells, pieces.sample_runs.spread(shifts))
    thresholds[covered] = 1 / (1 + np.exp(totals[covered] / counts[covered]))
    arteries = np.zeros(tree.mask.shape, bool)
    arteries.reshape(-1)[pixels] = artery.take(pixels) >= (certain * thresholds).take(pixel_cells)
    return arteries


def _pooled(pieces: Pieces, probabilities: np.ndarray, is_vessel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's mean log-odds, and how much of its samples' log-odds cancels out in that."""
    probabilities = np.where(is_vessel, probabilities, np.float32(0.5)).clip(0.002, 0.998)
    log_odds, runs = np.log(probabilities / (1 - probabilities)), pieces.sample_runs
    counts = np.maximum(runs.sum(is_vessel), 1)
    means = runs.sum(log_odds) / counts
    return means, runs.sum(np.abs(log_odds)) / counts - np.abs(means)


def _propagated(lines: Lines, pieces: Pieces, evidence: np.ndarray) -> np.ndarray:
    """Each piece's evidence with that of the others, as half the log-odds of artery."""
    pairs, strengths = find_links(lines, pieces)
    receivers, couplings = np.ascontiguousarray(pairs.T), np.tanh(strengths)
    beliefs, messages = evidence, np.zeros(receivers.shape)
    for _ in range(_ROUNDS):
        messages = np.arctanh(couplings * np.tanh(beliefs[receivers] - messages)[::-1])
        beliefs = evidence + np.bincount(receivers.reshape(-1), messages.reshape(-1), len(evidence))
    return beliefs


def _cells(pixels: np.ndarray, shape: tuple[int, ...], cell: int) -> np.ndarray:
    """From flat indices in the mask to those in a grid of square cells."""
    y = pixels // shape[1]
    return y // cell * (shape[1] // cell + 1) + (pixels - y * shape[1]) // cell
