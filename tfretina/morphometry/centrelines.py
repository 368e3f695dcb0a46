"""From skeleton pixels to centre lines and widths that lie between the pixels.

A skeleton zigzags, wanders near its ends and bends towards every branch. So each point moves to the middle of
its cross-section, the stretches near ends are dropped, and the ends are found anew from what is left.
"""

from dataclasses import dataclass

import numpy as np

from tfretina.morphometry.graph import SkeletonGraph
from tfretina.morphometry.rays import reach
from tfretina.morphometry.runs import Runs

_TANGENT_SPAN = 5
_HEADING_POINTS = 5
_FANS = np.exp(1j * np.radians([(-14, -5, 5, 14), (-90, -80, 80, 90), (-50, -40, 40, 50)]))
"""Rays towards a tip's front, sides and corners."""


@dataclass(frozen=True)
class Centrelines:
    """One run of points, x + iy, for each segment of the graph, with the vessel's width at each."""

    points: np.ndarray
    widths: np.ndarray
    runs: Runs
    has_width: np.ndarray
    """False for a segment so short that all its cross-sections run into other vessels."""
    headings: np.ndarray
    """(segments, 2): the unit direction in which a segment leaves each of its ends. NaN if too short to tell."""


def find_centrelines(graph: SkeletonGraph, image: np.ndarray) -> Centrelines:
    pixels, runs = graph.pixels, graph.runs
    normals = 1j * _unit(pixels[runs.shifted(_TANGENT_SPAN)] - pixels[runs.shifted(-_TANGENT_SPAN)])
    # Slid a little to and fro, so that the cuts through a diagonal vessel do not all meet the same pixel corners.
    pixels = pixels + 1j * normals * np.where(runs.place % 2, 0.35, -0.35)
    left, right = reach(image, pixels, np.array([normals, -normals]))
    # The skeleton is medial, so a lopsided cross-section has run into another vessel.
    is_even = np.abs(left - right) < 2 + 0.3 * (left + right)
    widths = np.where(is_even, left + right, 2 * np.minimum(left, right))
    centres = pixels + normals * is_even * (left - right) / 2
    calibres = runs.sum(widths) / runs.counts

    trusted = is_even & _clear_of_ends(graph, calibres)
    has_width = runs.sum(trusted) > 0
    trusted[(runs.first + runs.counts // 2)[~has_width]] = True
    centres, widths, kept = centres[trusted], widths[trusted], Runs(runs.sum(trusted))

    anchors = centres[kept.ends]
    headings = _headings(centres, kept, calibres, fallback=np.diff(pixels[runs.ends]))
    end_widths = _end_widths(widths, kept)
    ends = _junction_points(graph, anchors, headings)
    free, ring = graph.arms == 1, graph.arms[:, 0] == 2
    ends[free] = _tips(image, anchors[free], -headings[free], end_widths[free] / 2)
    ends[ring] = anchors[ring, :1]

    slots = (kept.ends + np.array([0, 1])).reshape(-1)
    points, widths = np.insert(centres, slots, ends.flat), np.insert(widths, slots, end_widths.flat)
    headings[kept.counts < _HEADING_POINTS] = np.nan
    return Centrelines(points, widths, Runs(kept.counts + 2), has_width, headings)


def _clear_of_ends(graph: SkeletonGraph, calibres: np.ndarray) -> np.ndarray:
    runs, arms, lengths = graph.runs, graph.arms, graph.lengths
    at_tip = np.minimum(0.8 * calibres + 1, lengths / 3)[:, None]
    at_junction = graph.radii[graph.ends] + calibres[:, None] / 2 + 1
    margins = np.select([arms == 1, arms > 2], [at_tip, at_junction])
    along = np.cumsum(runs.steps(graph.pixels))
    bounds = along[runs.ends] + margins * (1, -1)
    return (along >= runs.spread(bounds[:, 0])) & (along <= runs.spread(bounds[:, 1]))


def _headings(centres: np.ndarray, runs: Runs, calibres: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    spans = np.minimum(np.maximum(2 * calibres, 12).astype(int), runs.counts - 1)[:, None]
    chords = centres[runs.ends + spans * (1, -1)] - centres[runs.ends]
    return _unit(np.where(runs.counts[:, None] >= _HEADING_POINTS, chords, fallback * (1, -1)))


def _end_widths(widths: np.ndarray, runs: Runs) -> np.ndarray:
    inward = np.minimum(np.arange(8)[:, None], runs.counts - 1)[..., None] * (1, -1)
    return widths[runs.ends + inward].mean(axis=0)


def _junction_points(graph: SkeletonGraph, anchors: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """For each segment end, the point nearest to the axes of all the arms at its node."""
    nodes, normals = graph.nodes, 1j * headings

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(nodes), complex)
        np.add.at(sums, graph.ends, values)
        return sums

    # Least squares: a * shift + b * conj(shift) = c. The 0.02 holds the node still when the arms are parallel.
    a, b = total(np.full(normals.shape, 0.5)) + 0.02, total(normals**2 / 2)
    c = total(normals * ((anchors - nodes[graph.ends]) * normals.conj()).real)
    shifts = (a * c - b * c.conj()) / (a**2 - np.abs(b) ** 2)
    shifts = _unit(shifts) * np.minimum(np.abs(shifts), 1.5 * graph.radii)
    return (nodes + shifts)[graph.ends]


def _tips(image: np.ndarray, anchors: np.ndarray, outward: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """A vessel ends at the centre of a round tip, and at the edge of one that is cut square."""
    for _ in range(2):  # follow a bend: step up to the tip, then back to the middle of the vessel
        ahead = anchors + outward * np.maximum(reach(image, anchors, outward) - 1.3 * radii - 1, 0)
        left, right = reach(image, ahead, np.array([[1j], [-1j]]) * outward)
        ahead += 1j * outward * np.clip((left - right) / 2, -radii, radii)
        anchors, outward = ahead, _unit(ahead - anchors + 3 * outward)
    centres = anchors + outward * (reach(image, anchors, outward) - radii)
    front, sides, corners = reach(image, centres, outward * _FANS[..., None]).mean(axis=1)
    # A round tip is as far from its centre at the corners as elsewhere, and a square one a quarter further.
    bulge = 2 * corners / np.maximum(front + sides, 1) - 1
    return centres + outward * (front - radii * np.clip((0.16 - bulge) / 0.08, 0, 1))


def _unit(vectors: np.ndarray) -> np.ndarray:
    sizes = np.abs(vectors)
    return np.divide(vectors, sizes, out=np.ones_like(vectors), where=sizes > 0)
