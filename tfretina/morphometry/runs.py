"""Many sequences of different lengths in one flat array, so that NumPy handles all vessels in one call."""

from functools import cached_property

import numpy as np


class Runs:
    """The layout of a flat array that holds `counts[0]` items of the first run, then those of the next."""

    def __init__(self, counts: np.ndarray) -> None:
        self.counts = counts
        self.first = np.cumsum(counts) - counts
        self.last = self.first + counts - 1
        self.ends = np.column_stack([self.first, self.last])

    @cached_property
    def place(self) -> np.ndarray:
        """Each item's position in its run."""
        return np.arange(self.counts.sum()) - self.spread(self.first)

    def __len__(self) -> int:
        return len(self.counts)

    def spread(self, per_run: np.ndarray) -> np.ndarray:
        """Give each item its run's value."""
        return per_run.repeat(self.counts, axis=0)

    def sum(self, per_item: np.ndarray) -> np.ndarray:
        """No run may be empty."""
        return np.add.reduceat(per_item, self.first)

    def shifted(self, by: np.ndarray | int) -> np.ndarray:
        """For each item the index of the one `by` further on, held inside its run."""
        return np.clip(np.arange(self.counts.sum()) + by, self.spread(self.first), self.spread(self.last))

    def steps(self, points: np.ndarray) -> np.ndarray:
        """Each point's distance from the one before it in its run; 0 for the first."""
        steps = np.abs(np.diff(points, prepend=0))
        steps[self.first] = 0
        return steps
