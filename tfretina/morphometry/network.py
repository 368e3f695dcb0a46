"""From a skeleton's pixels to vessel segments that run between junctions and free ends."""

from dataclasses import dataclass, replace

import numpy as np

from tfretina.imaging.skeleton import NEIGHBOURS, neighbour_codes
from tfretina.morphometry.chains import find_chains, find_groups
from tfretina.morphometry.rays import inscribed_radius
from tfretina.morphometry.runs import Runs

_SPECKLE_SHARE = 0.3
"""A skeleton with more junctions, ends and lone pixels than this is noise."""
_MAX_PIXELS = 1_000_000
"""The skeleton of an 8-megapixel label has under a tenth of this."""


@dataclass(frozen=True)
class Network:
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


def trace(skeleton: np.ndarray, image: np.ndarray) -> Network | None:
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
    network = _from_edges(np.concatenate(edges), columns + 1j * rows, image)
    network = _without_spurs(_with_merged_junctions(_without_spurs(network)))
    return network if len(network.runs) else None


def _from_edges(edges: np.ndarray, points: np.ndarray, image: np.ndarray) -> Network:
    darts, chains = find_chains(edges)
    visited = np.insert(edges.flat[darts], chains.last + 1, edges.flat[darts[chains.last] ^ 1])
    runs = Runs(chains.counts + 1)
    at_ends, ends = np.unique(visited[runs.ends], return_inverse=True)
    nodes = points[at_ends]
    return Network(points[visited], runs, ends.reshape(-1, 2), nodes, inscribed_radius(image, nodes))


def _without_spurs(network: Network) -> Network:
    """Drop the twigs that thinning grows towards every bump in a wall, and what is left of dots."""
    is_twig = network.arms.min(axis=1) == 1
    is_short = network.lengths < 1.5 * network.radii[network.ends].max(axis=1) + 2
    return _keep(network, ~(is_twig & is_short))


def _with_merged_junctions(network: Network) -> Network:
    """Thinning makes two forks of a crossing, and a loop of a pinhole. Forks that overlap become one node."""
    overlap = 1.3 * network.radii[network.ends].sum(axis=1) + 1
    gaps = np.abs(np.diff(network.nodes[network.ends])[:, 0])
    inner = (network.arms.min(axis=1) > 2) & (gaps < overlap) & (network.lengths < 2 * overlap)
    groups = find_groups(network.ends[inner], len(network.nodes))
    centres, radii = np.zeros_like(network.nodes), np.zeros_like(network.radii)
    np.add.at(centres, groups, network.nodes / np.bincount(groups)[groups])
    np.maximum.at(radii, groups, network.radii)
    ends = groups[network.ends]
    inner |= (ends[:, 0] == ends[:, 1]) & (network.arms[:, 0] > 2) & (network.lengths < 4 * radii[ends[:, 0]])
    return _keep(replace(network, ends=ends, nodes=centres, radii=radii), ~inner)


def _keep(network: Network, kept: np.ndarray) -> Network:
    """Keep some segments, and join those that now meet two at a node."""
    ends, pixel_ends = network.ends[kept], network.runs.ends[kept]
    darts, chains = find_chains(ends)
    pieces = Runs(network.runs.counts[kept][darts // 2])
    order = pieces.spread(pixel_ends.flat[darts]) + pieces.spread(1 - 2 * (darts % 2)) * pieces.place
    joined_ends = ends.reshape(-1)[darts[chains.ends] ^ (0, 1)]
    return replace(network, pixels=network.pixels[order], runs=Runs(chains.sum(pieces.counts)), ends=joined_ends)


def _links() -> np.ndarray:
    """For each neighbour code, the neighbours to link to: a diagonal one only if no side leads there."""
    codes = np.arange(256, dtype=np.uint8)
    sides = codes & 0b01010101
    return codes & ~(sides << 1 | sides >> 1 | sides << 7)


_LINKS = _links()
