"""From a skeleton's pixels to vessel segments that run between junctions and free ends."""

from dataclasses import dataclass, replace

import numpy as np

from tfretina.imaging.skeleton import NEIGHBOURS, neighbour_codes
from tfretina.morphometry.chains import find_chains, find_groups, join_runs
from tfretina.morphometry.rays import inscribed_radius
from tfretina.morphometry.runs import Runs

_SPECKLE_SHARE = 0.3
"""A skeleton with more junctions, ends and lone pixels than this is noise."""
_MAX_PIXELS = 1_000_000
"""The skeleton of an 8-megapixel label has under a tenth of this."""


@dataclass(frozen=True)
class SkeletonGraph:
    """Segments as runs of skeleton pixels, x + iy, and the nodes at their ends."""

    pixels: np.ndarray
    runs: Runs
    ends: np.ndarray
    """(segments, 2) node numbers."""
    nodes: np.ndarray
    radii: np.ndarray
    """Each node's distance from the nearest wall."""

    @property
    def arms(self) -> np.ndarray:
        """(segments, 2): how many segment ends meet at each end. 1 is a free end, and 2 closes a ring."""
        return np.bincount(self.ends.reshape(-1))[self.ends]

    @property
    def lengths(self) -> np.ndarray:
        return self.runs.sum(self.runs.steps(self.pixels))


def find_graph(skeleton: np.ndarray, image: np.ndarray) -> SkeletonGraph | None:
    """Trace the skeleton (0 and 1) of an image (0 and 255). None if it is specks or a mesh, and not lines."""
    indices = np.flatnonzero(skeleton.view(bool))
    if len(indices) > _MAX_PIXELS:
        return None
    steps = NEIGHBOURS @ (1, skeleton.shape[1])
    links = _LINKS[neighbour_codes(skeleton.reshape(-1), indices, steps)]
    if np.mean(np.bitwise_count(links) != 2) > _SPECKLE_SHARE:
        return None
    edges = []
    for bit in np.flatnonzero(steps > 0):
        linked = np.flatnonzero(links & np.uint8(1 << bit))
        edges.append(np.column_stack([linked, np.searchsorted(indices, indices[linked] + steps[bit])]))
    rows, columns = np.divmod(indices, skeleton.shape[1])
    graph = _from_edges(np.concatenate(edges), columns + 1j * rows, image)
    graph = _without_spurs(_with_merged_junctions(_without_spurs(graph)))
    return graph if len(graph.runs) else None


def _from_edges(edges: np.ndarray, points: np.ndarray, image: np.ndarray) -> SkeletonGraph:
    darts, chains = find_chains(edges)
    visited = np.insert(edges.flat[darts], chains.last + 1, edges.flat[darts[chains.last] ^ 1])
    runs = Runs(chains.counts + 1)
    at_ends, ends = np.unique(visited[runs.ends], return_inverse=True)
    nodes = points[at_ends]
    return SkeletonGraph(points[visited], runs, ends.reshape(-1, 2), nodes, inscribed_radius(image, nodes))


def _without_spurs(graph: SkeletonGraph) -> SkeletonGraph:
    """Drop the twigs that thinning grows towards every bump in a wall, and what is left of dots."""
    is_twig = graph.arms.min(axis=1) == 1
    is_short = graph.lengths < 1.5 * graph.radii[graph.ends].max(axis=1) + 2
    return _keep(graph, ~(is_twig & is_short))


def _with_merged_junctions(graph: SkeletonGraph) -> SkeletonGraph:
    """Thinning makes two forks of a crossing, and a loop of a pinhole. Forks that overlap become one node."""
    overlap = 1.3 * graph.radii[graph.ends].sum(axis=1) + 1
    gaps = np.abs(np.diff(graph.nodes[graph.ends])[:, 0])
    inner = (graph.arms.min(axis=1) > 2) & (gaps < overlap) & (graph.lengths < 2 * overlap)
    groups = find_groups(graph.ends[inner], len(graph.nodes))
    centres, radii = np.zeros_like(graph.nodes), np.zeros_like(graph.radii)
    np.add.at(centres, groups, graph.nodes / np.bincount(groups)[groups])
    np.maximum.at(radii, groups, graph.radii)
    ends = groups[graph.ends]
    inner |= (ends[:, 0] == ends[:, 1]) & (graph.arms[:, 0] > 2) & (graph.lengths < 4 * radii[ends[:, 0]])
    return _keep(replace(graph, ends=ends, nodes=centres, radii=radii), ~inner)


def _keep(graph: SkeletonGraph, kept: np.ndarray) -> SkeletonGraph:
    """Keep some segments, and join those that now meet two at a node."""
    ends = graph.ends[kept]
    order, runs, joined_ends = join_runs(ends, graph.runs.ends[kept])
    return replace(graph, pixels=graph.pixels[order], runs=runs, ends=ends.reshape(-1)[joined_ends])


def _links() -> np.ndarray:
    """For each neighbour code, the neighbours to link to: a diagonal one only if no side leads there."""
    codes = np.arange(256, dtype=np.uint8)
    sides = codes & 0b01010101
    return codes & ~(sides << 1 | sides >> 1 | sides << 7)


_LINKS = _links()
