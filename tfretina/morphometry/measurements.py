"""The figures of a vessel tree. docs/measurements.md defines each."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from tfretina.imaging.scale import check_scale, choose_scale
from tfretina.morphometry.columns import CURVATURE, SEGMENT_COLUMNS, SUMMARY_COLUMNS, columns_for, in_units
from tfretina.morphometry.disc import Disc
from tfretina.morphometry.field import Field
from tfretina.morphometry.fractal import fractal_dimension
from tfretina.morphometry.lines import Lines
from tfretina.morphometry.masks import as_mask
from tfretina.morphometry.parts import Part, find_parts
from tfretina.morphometry.runs import Runs
from tfretina.morphometry.shape import Profiles
from tfretina.morphometry.tree import VesselTree

_PERCENTILES = {"width_p10": 0.1, "width_median": 0.5, "width_p90": 0.9}
_WITH_DISC_UNITS = [name for name in columns_for(disc=True) if not name.startswith(("disc_", "arcade_"))]

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Measurements:
    """What cannot be measured is None."""

    summary: Figures
    """By the names in `ALL_COLUMNS`, which defines each."""
    warning: str = ""
    """Why figures are missing or less sure, if so."""
    _segment_table: Callable[[], dict[str, np.ndarray]] = field(default=dict, repr=False, compare=False)

    @cached_property
    def segments(self) -> list[Figures]:
        """One row for each vessel segment, longest first, by the names in SEGMENT_COLUMNS."""
        table = self._segment_table()
        rows = zip(*(values.tolist() for values in table.values()), strict=True)
        return [as_row(SEGMENT_COLUMNS, dict(zip(table, row, strict=True))) for row in rows]


def summarise(
    tree: VesselTree,
    vessel_class: np.ndarray | None = None,
    region: np.ndarray | None = None,
    microns_per_pixel: float | None = None,
    disc: Disc | None = None,
) -> Measurements:
    """The figures of a tree, or of a part of it.

    >>> summarise(trace(mask, fov), vessel_class=arteries, region=ring).summary["width_mean_px"]

    Args:
        vessel_class: a mask of some of the vessels. A segment counts, whole, if most of it lies there.
        region: a mask of the place to measure in. Segments are cut at its edge.
        microns_per_pixel: fills the columns in microns. An impossible scale does not, and gives a warning.
        disc: adds the sizes in disc diameters, and tells the trunk from the branches at each bifurcation.
    """
    check_scale(microns_per_pixel)
    vessel_class = None if vessel_class is None else as_mask(vessel_class, "class", tree.mask.shape)
    region = None if region is None else as_mask(region, "region", tree.mask.shape)
    return summarise_part(tree, find_parts(tree, [vessel_class], region)[0], microns_per_pixel, disc)


def summarise_part(tree: VesselTree, part: Part, microns_per_pixel: float | None, disc: Disc | None) -> Measurements:
    columns = _WITH_DISC_UNITS if disc else SUMMARY_COLUMNS
    summary = {"density": part.density, "fov_diameter_px": tree.fov.diameter if tree.fov else np.nan}
    if tree.fov is None or part.lines is None:
        return Measurements(as_row(columns, summary), tree.warning or "the part to be measured holds no vessels")

    scales, warnings = scales_of(tree.fov, microns_per_pixel, disc)
    summary |= _all_segments(part.lines, scales) | _junctions(part.lines, disc)
    summary["fractal_dimension"] = fractal_dimension(part.lines.skeleton, tree.fov.diameter)
    return Measurements(as_row(columns, summary), "; ".join(warnings), partial(_segment_table, part.lines, scales))


def scales_of(fov: Field, microns_per_pixel: float | None, disc: Disc | None) -> tuple[dict[str, float], list[str]]:
    """The size of a pixel in each unit, and why the scale in microns is not used, if so."""
    microns, warnings = choose_scale(fov.width, microns_per_pixel)
    scales = {"px": 1.0, "relative": 1 / fov.diameter, "um": microns or np.nan}
    return scales | ({"dd": 1 / disc.diameter} if disc else {}), warnings


def _all_segments(lines: Lines, scales: dict[str, float]) -> dict:
    profiles = lines.profiles
    runs, lengths = profiles.runs, profiles.lengths
    arcs, chords = runs.sum(lengths), lines.chords
    everything = Runs(runs.counts.sum(keepdims=True))
    sizes = {name: values[0] for name, values in _along(profiles, everything).items()}
    known = np.flatnonzero(~np.isnan(profiles.widths))
    if known.size:
        order = known[np.argsort(profiles.widths[known])]
        below = np.cumsum(lengths[order])
        places = order[np.searchsorted(below, below[-1] * np.array(list(_PERCENTILES.values())))]
        sizes |= zip(_PERCENTILES, profiles.widths[places], strict=True)
    tortuosity = _ratio(arcs[chords > 0].sum(), chords[chords > 0].sum())
    return {"tortuosity": tortuosity, "segments": len(runs), **in_units(sizes, scales)}


def _segment_table(lines: Lines, scales: dict[str, float]) -> dict:
    sizes = _along(lines.profiles, lines.profiles.runs) | {"chord": lines.chords}
    start, end = lines.pose.to_mask(lines.end_points).T
    table = {
        **{"start_x_px": start.real, "start_y_px": start.imag, "end_x_px": end.real, "end_y_px": end.imag},
        "free_ends": lines.is_free.sum(axis=1),
        "tortuosity": _ratio(sizes["length"], sizes["chord"]),
        **in_units(sizes, scales),
    }
    order = lines.longest_first
    return {"segment": np.arange(len(order)) + 1} | {name: values[order] for name, values in table.items()}


def _along(profiles: Profiles, runs: Runs) -> dict[str, np.ndarray]:
    """Each run's length, and its means by length over the points where a value is known."""

    def mean(values: np.ndarray) -> np.ndarray:
        known = ~np.isnan(values)
        return _ratio(runs.sum(np.where(known, values * profiles.lengths, 0)), runs.sum(known * profiles.lengths))

    width = mean(profiles.widths)
    return {
        "length": runs.sum(profiles.lengths),
        "width_mean": width,
        "width_sd": np.sqrt(mean((profiles.widths - runs.spread(width)) ** 2)),
        CURVATURE: mean(np.abs(profiles.curvatures)),
    }


def _junctions(lines: Lines, disc: Disc | None) -> dict:
    arms = np.bincount(lines.nodes.reshape(-1))
    counts = {
        "junctions": (arms >= 3).sum(),
        "bifurcations": (arms == 3).sum(),
        "crossings": (arms > 3).sum(),
    }
    at_fork = arms[lines.nodes] == 3
    order = np.argsort(lines.nodes[at_fork])
    forks = lines.headings[at_fork][order].reshape(-1, 3)
    # For each arm, the angle between the other two.
    opposite = np.abs(np.angle(np.roll(forks, 1, axis=1) * np.roll(forks, 2, axis=1).conj(), deg=True))
    angles = opposite.min(axis=1)
    if disc:  # the trunk is the arm that points most nearly at the disc
        places = lines.pose.to_mask(lines.end_points[at_fork][order].reshape(-1, 3))
        headings = lines.pose.to_mask(forks) - lines.pose.origin
        trunk = (headings * np.conj(disc.centre - places)).real.argmax(axis=1)
        angles = np.where(np.isnan(angles), np.nan, opposite[np.arange(len(trunk)), trunk])
    angles = angles[~np.isnan(angles)]
    if not angles.size:
        return counts
    spread = angles.std(ddof=1) if len(angles) > 1 else np.nan
    return counts | {"branch_angle_mean_deg": angles.mean(), "branch_angle_sd_deg": spread}


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


def as_row(columns: Iterable[str], values: Mapping) -> Figures:
    numbers = {column: np.asarray(values.get(column, np.nan)).item() for column in columns}
    return {name: None if value is None or math.isnan(value) else value for name, value in numbers.items()}
