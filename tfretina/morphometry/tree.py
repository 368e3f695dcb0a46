"""From a mask to its vessel tree."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tfretina.errors import TfretinaError
from tfretina.imaging.skeleton import thin
from tfretina.morphometry.centrelines import find_centrelines
from tfretina.morphometry.field import Field
from tfretina.morphometry.gaps import close_gaps
from tfretina.morphometry.graph import find_graph
from tfretina.morphometry.lines import Lines
from tfretina.morphometry.masks import as_mask
from tfretina.morphometry.pose import Pose
from tfretina.morphometry.shape import find_profiles

_MIN_DIAMETER = 16
_MAX_DENSITY = 0.7


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of vessel between junctions or free ends, in the mask's pixels."""

    points: np.ndarray
    """(N, 2): x and y along the centre line. The centre of the top left pixel is (0, 0)."""
    widths: np.ndarray
    """(N,), or NaN throughout if every cross-section runs into another vessel."""
    nodes: tuple[int, int]
    """Numbers for the first and the last point. Segments that meet share one."""


@dataclass(frozen=True, eq=False)
class VesselTree:
    """What `trace` makes of a mask, and `summarise` takes."""

    mask: np.ndarray = field(repr=False)
    """bool (H, W): the vessels inside the field of view."""
    warning: str = ""
    """Why the tree has no segments, if so."""
    fov: Field | None = field(default=None, repr=False)
    lines: Lines | None = field(default=None, repr=False)

    @cached_property
    def segments(self) -> list[Segment]:
        """Longest first, like the rows of `Measurements.segments`."""
        if self.lines is None:
            return []
        profiles, runs = self.lines.profiles, self.lines.profiles.runs
        points = self.lines.pose.to_mask(profiles.points).view(float).reshape(-1, 2)
        parts = (np.split(values, runs.first[1:]) for values in (points, profiles.widths))
        segments = list(map(Segment, *parts, map(tuple, self.lines.nodes.tolist())))
        return [segments[index] for index in self.lines.longest_first]


def trace(mask: np.ndarray, fov: np.ndarray | None = None) -> VesselTree:
    """Trace an (H, W) mask of vessels inside an (H, W) field of view. Both are bool, or hold 0 and one value.

    With no `fov`, the field is the smallest circle that holds every vessel, cut off by the frame.

    >>> trace(mask, fov).segments[0].points
    """
    vessels = as_mask(mask, "mask")
    if fov is None:
        vessels = vessels.copy()
    else:
        fov = as_mask(fov, "field of view", vessels.shape)
        if not fov.any():
            raise TfretinaError("The field of view is empty: it must be white inside and black outside.")
        vessels = vessels & fov
    if not vessels.any():
        return VesselTree(vessels, "the mask shows no vessels")
    extent = Field.estimated(vessels) if fov is None else Field.given(fov)
    if extent.diameter < _MIN_DIAMETER:
        return VesselTree(vessels, "the mask shows too little to measure")
    if np.count_nonzero(vessels) / extent.area() > _MAX_DENSITY:
        return VesselTree(vessels, "the mask is mostly solid: vessels must be white on black", extent)

    pose, skeleton = Pose.of(vessels)
    close_gaps(skeleton)
    image = skeleton * np.uint8(255)
    thin(skeleton)
    graph = find_graph(skeleton, image)
    if graph is None:
        return VesselTree(vessels, "the mask shows specks, blots or a mesh, not vessels", extent)
    centrelines = find_centrelines(graph, image)
    profiles = find_profiles(centrelines, extent.diameter)
    tips = profiles.points[profiles.runs.ends]
    lines = Lines(pose, profiles, graph.pixels, graph.runs, graph.ends, tips, centrelines.headings, graph.arms == 1)
    return VesselTree(vessels, "", extent, lines)
