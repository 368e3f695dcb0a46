"""A tree cut into short pieces, and how likely two that meet are to be of one class."""

from dataclasses import dataclass

import numpy as np

from tfretina.morphometry.chains import find_groups
from tfretina.morphometry.lines import Lines
from tfretina.morphometry.runs import Runs

_ALONG = 4.0
_AT_FORK = np.array([0.4, 0.4, 2.0])
_AT_CROSSING = np.array([-0.45, 0.25, 2.0])
"""By how many of two arms are each other's best continuation. Vessels that cross are mostly an artery and a vein."""
_MOST_ARMS = 6


@dataclass(frozen=True)
class Pieces:
    runs: Runs
    """Which pieces are each segment's."""
    lengths: np.ndarray
    widths: np.ndarray
    samples: np.ndarray
    """Points, x + iy in the standard pose, that cover the pieces from wall to wall."""
    sample_runs: Runs


def cut(lines: Lines, longest: float, step: float) -> Pieces:
    """Into pieces of at most this length, with samples about a `step` apart."""
    profiles, runs = lines.profiles, lines.profiles.runs
    lengths = runs.sum(profiles.lengths)
    pieces = Runs((lengths / longest).astype(int) + 1)
    sections_each = (lengths / pieces.counts / step).astype(int) + 1
    sections, by_piece = Runs(pieces.counts * sections_each), Runs(pieces.spread(sections_each))
    at = sections.spread(runs.first) + (sections.place + 0.5) * sections.spread((runs.counts - 1) / sections.counts)
    before = at.astype(int)
    forward = profiles.points[before + 1] - profiles.points[before]
    centres = profiles.points[before] + (at - before) * forward
    widths = np.nan_to_num(profiles.widths[before], nan=2 * step)

    across = Runs((widths / step).astype(int) + 3)
    sideways = 1j * step * np.sign(forward)
    samples = across.spread(centres - sideways * (across.counts - 1) / 2) + across.place * across.spread(sideways)
    widths = np.maximum(by_piece.sum(widths) / by_piece.counts, 1)
    return Pieces(pieces, pieces.spread(lengths / pieces.counts), widths, samples, Runs(by_piece.sum(across.counts)))


def find_links(lines: Lines, pieces: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 2) pairs of pieces that meet, and for each, half the log-odds that they are of one class."""
    ends, arms = _ends_that_meet(lines, pieces)
    chords = np.diff(lines.end_points) * (1, -1)
    headings = np.where(np.isnan(lines.headings), np.sign(chords), lines.headings).take(ends)
    pairs = pieces.runs.ends.take(ends)
    mismatch = np.abs(np.diff(np.log(pieces.widths[pairs]))[:, 0])
    fit = -(headings[:, 0] * headings[:, 1].conj()).real - mismatch / 2
    best = np.full(lines.nodes.size, -np.inf)
    np.maximum.at(best, ends, fit[:, None])
    choices = (best[ends] == fit[:, None]).sum(axis=1)
    at_crossing = np.where(choices == 2, np.maximum(_AT_CROSSING[2] - 1.5 * mismatch, 0), _AT_CROSSING[choices])
    strengths = np.select([arms < 4, arms == 4], [_AT_FORK[choices], at_crossing], at_crossing / 2)

    later = np.flatnonzero(pieces.runs.place)
    return np.vstack([pairs, later[:, None] - (1, 0)]), np.append(strengths, np.full(len(later), _ALONG))


def _ends_that_meet(lines: Lines, pieces: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of flat indices in `lines.nodes`, and how many arms their junction has."""
    # A shallow crossing is traced as two forks and a short segment that both vessels share.
    widest = np.zeros(lines.nodes.max() + 1)
    np.maximum.at(widest, lines.nodes, pieces.widths[pieces.runs.ends])
    is_shared = (np.bincount(lines.nodes.reshape(-1))[lines.nodes] == 3).all(axis=1)
    is_shared &= pieces.runs.sum(pieces.lengths) < 2 * widest[lines.nodes].min(axis=1)
    junctions = find_groups(lines.nodes[is_shared], len(widest))[lines.nodes].reshape(-1)

    ends = np.flatnonzero(~is_shared.repeat(2))
    ends = ends[np.argsort(junctions[ends], kind="stable")]
    pairs = np.vstack([np.column_stack([ends[:-apart], ends[apart:]]) for apart in range(1, _MOST_ARMS)])
    pairs = pairs[junctions[pairs[:, 0]] == junctions[pairs[:, 1]]]
    return pairs, np.bincount(junctions[ends])[junctions[pairs[:, 0]]]
