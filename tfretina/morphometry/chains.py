"""Ordering a graph's edges into chains, without recursion or a Python step for each edge."""

import numpy as np

from tfretina.morphometry.runs import Runs


def find_chains(edges: np.ndarray) -> tuple[np.ndarray, Runs]:
    """Split (E, 2) edges into the longest chains that pass only through nodes with two edges.

    A chain is a run of darts: dart d leaves node `edges.flat[d]` along edge `d // 2`, and `d ^ 1` comes back.
    A ring is opened at its lowest node.
    """
    tails = edges.reshape(-1)
    darts = np.arange(len(tails))
    back = darts ^ 1
    heads = tails[back]
    passable = np.bincount(tails) == 2
    # Of the two darts that leave such a node, the way on is their sum less the way back.
    onward = np.bincount(tails, darts).astype(np.intp)[heads] - back

    def walk(values: np.ndarray, combine: np.ufunc) -> tuple[np.ndarray, np.ndarray]:
        return _follow(np.where(passable[heads], onward, darts), values, combine)

    final, remaining = walk(passable[heads].astype(np.int32), np.add)
    on_ring = passable[heads[final]]
    if on_ring.any():
        passable[walk(heads, np.minimum)[1][on_ring]] = False
        final, remaining = walk(passable[heads].astype(np.int32), np.add)
    forward = np.flatnonzero(final < final[back])
    sizes = np.bincount(final[forward])
    ordered = np.empty_like(forward)
    ordered[np.cumsum(sizes)[final[forward]] - 1 - remaining[forward]] = forward
    return ordered, Runs(sizes[sizes > 0])


def join_runs(edges: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, Runs, np.ndarray]:
    """Join the runs of items along `edges` that meet two at a node. `bounds` has each one's first and last index.

    Returns the items' indices in their new order, the joined runs, and the flat indices in `edges` of their ends.
    """
    darts, chains = find_chains(edges)
    pieces = Runs(np.diff(bounds)[darts // 2, 0] + 1)
    order = pieces.spread(bounds.flat[darts]) + pieces.spread(1 - 2 * (darts % 2)) * pieces.place
    return order, Runs(chains.sum(pieces.counts)), darts[chains.ends] ^ (0, 1)


def find_groups(edges: np.ndarray, node_count: int) -> np.ndarray:
    """For each node, the lowest node that it is connected to."""
    groups = np.arange(node_count)
    while (np.diff(pairs := groups[edges]) != 0).any():
        np.minimum.at(groups, pairs.max(axis=1), pairs.min(axis=1))
        groups, _ = _follow(groups, groups, np.minimum)
    return groups


def _follow(successors: np.ndarray, values: np.ndarray, combine: np.ufunc) -> tuple[np.ndarray, np.ndarray]:
    """Where following `successors` ends, and the values combined on the way. Each round doubles the leap."""
    for _ in range(len(successors).bit_length()):
        values = combine(values, values.take(successors))
        successors, previous = successors.take(successors), successors
        if np.array_equal(successors, previous):
            break
    return successors, values
