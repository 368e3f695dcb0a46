"""All segments of a tree in flat arrays, and the part of them that lies in a class and a region."""

from dataclasses import dataclass

import numpy as np

from tfretina.morphometry.chains import join_runs
from tfretina.morphometry.pose import Pose
from tfretina.morphometry.runs import Runs
from tfretina.morphometry.shape import Profiles


@dataclass(frozen=True, eq=False)
class Lines:
    """Points are x + iy in the standard pose, where flips and quarter turns give figures equal to the last bit."""

    pose: Pose
    profiles: Profiles
    skeleton: np.ndarray
    skeleton_runs: Runs | None
    """Which of the skeleton's pixels are each segment's. None in a part, which cannot be divided again."""
    nodes: np.ndarray
    """(segments, 2), like the rest: a value for each end."""
    end_points: np.ndarray
    headings: np.ndarray
    is_free: np.ndarray
    """Whether the vessel itself ends there."""

    @property
    def longest_first(self) -> np.ndarray:
        return np.argsort(-self.profiles.runs.sum(self.profiles.lengths), kind="stable")

    @property
    def chords(self) -> np.ndarray:
        return np.where(self.nodes[:, 0] == self.nodes[:, 1], 0, np.abs(np.diff(self.end_points)[:, 0]))

    def part(self, vessel_class: np.ndarray | None, region: np.ndarray | None) -> "Lines | None":
        """The segments that lie mostly in the class, cut at the region's edge. None if nothing is left.

        Where only two are left at a node, as where an artery crosses a vein, they become one.
        """
        assert self.skeleton_runs is not None
        profiles, runs = self.profiles, self.profiles.runs
        in_class = 2 * self.skeleton_runs.sum(self._lies_in(vessel_class, self.skeleton)) > self.skeleton_runs.counts
        kept = runs.spread(in_class) & self._lies_in(region, profiles.points)
        skeleton = self.skeleton[self.skeleton_runs.spread(in_class) & self._lies_in(region, self.skeleton)]
        if not kept.any():
            return None

        before, after = runs.shifted(-1), runs.shifted(1)
        is_first, is_last = before == np.arange(len(kept)), after == np.arange(len(kept))
        first, last = np.flatnonzero(kept & (is_first | ~kept[before])), np.flatnonzero(kept & (is_last | ~kept[after]))
        segment = runs.spread(np.arange(len(runs)))[first]
        is_cut = ~np.column_stack([is_first[first], is_last[last]])
        # A point stands for the line as far as halfway to its neighbours, so that is where a cut falls.
        points = profiles.points
        end_points = np.column_stack([points[first] + points[before[first]], points[last] + points[after[last]]]) / 2
        nodes = self.nodes[segment]
        nodes[is_cut] = self.nodes.max() + 1 + np.arange(is_cut.sum())

        order, joined, ends = join_runs(nodes, np.column_stack([first, last]))
        values = (each[order] for each in (points, profiles.lengths, profiles.widths, profiles.curvatures))
        at_ends = (nodes, end_points, self.headings[segment], self.is_free[segment] & ~is_cut)
        return Lines(
            self.pose, Profiles(joined, *values), skeleton, None, *(each.reshape(-1)[ends] for each in at_ends)
        )

    def _lies_in(self, mask: np.ndarray | None, points: np.ndarray) -> np.ndarray:
        if mask is None:
            return np.ones(len(points), bool)
        x, y = np.rint(self.pose.to_mask(points).view(float)).astype(np.intp).reshape(-1, 2).T
        return mask[y.clip(0, mask.shape[0] - 1), x.clip(0, mask.shape[1] - 1)]
