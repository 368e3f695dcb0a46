"""All segments of a tree in flat arrays, and the part of them that lies in a class and a region."""

from dataclasses import dataclass
from functools import cached_property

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

    @cached_property
    def skeleton_pixels(self) -> np.ndarray:
        """As flat indices in the mask."""
        return self.pose.to_indices(self.skeleton)

    @cached_property
    def _point_pixels(self) -> np.ndarray:
        return self.pose.to_indices(self.profiles.points)

    def part(self, vessel_class: np.ndarray | None, region: np.ndarray | None) -> "Lines | None":
        """The segments that lie mostly in the class, cut at the region's edge. None if nothing is left.

        Where only two are left at a node, as where an artery crosses a vein, they become one.
        """
        assert self.skeleton_runs is not None
        profiles, runs = self.profiles, self.profiles.runs
        if vessel_class is None and region is None:
            return self
        in_class = np.ones(len(runs), bool)
        if vessel_class is not None:
            in_class = 2 * self.skeleton_runs.sum(vessel_class.take(self.skeleton_pixels)) > self.skeleton_runs.counts
        kept, in_skeleton = runs.spread(in_class), self.skeleton_runs.spread(in_class)
        if region is not None:
            kept &= region.take(self._point_pixels)
            in_skeleton &= region.take(self.skeleton_pixels)
        if not kept.any():
            return None

        goes_on = np.append(kept[:-1] & kept[1:], False)
        goes_on[runs.last] = False
        first, last = np.flatnonzero(kept & ~np.roll(goes_on, 1)), np.flatnonzero(kept & ~goes_on)
        segment = np.searchsorted(runs.last, first)
        bounds = np.column_stack([first, last])
        is_cut = bounds != runs.ends[segment]
        # A point stands for the line as far as halfway to its neighbours, so that is where a cut falls.
        points = profiles.points
        end_points = (points[bounds] + points[bounds + is_cut * (-1, 1)]) / 2
        nodes = self.nodes[segment]
        nodes[is_cut] = self.nodes.max() + 1 + np.arange(is_cut.sum())

        order, joined, ends = join_runs(nodes, bounds)
        values = (each[order] for each in (points, profiles.lengths, profiles.widths, profiles.curvatures))
        at_ends = (nodes, end_points, self.headings[segment], self.is_free[segment] & ~is_cut)
        at_joined_ends = (each.reshape(-1)[ends] for each in at_ends)
        return Lines(self.pose, Profiles(joined, *values), self.skeleton[in_skeleton], None, *at_joined_ends)
