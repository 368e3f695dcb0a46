"""The figures of a vessel tree. docs/measurements.md defines each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tfretina.imaging.scale import check_scale, choose_scale
from tfretina.morphometry.fractal import fractal_dimension
from tfretina.morphometry.lines import Lines
from tfretina.morphometry.masks import as_mask
from tfretina.morphometry.runs import Runs
from tfretina.morphometry.shape import Profiles
from tfretina.morphometry.tree import VesselTree, trace

_PERCENTILES = {"width_p10": 0.1, "width_median": 0.5, "width_p90": 0.9}
_SUMMARY_SIZES = ["length", "width_mean", "width_sd", *_PERCENTILES]
_SEGMENT_SIZES = ["length", "chord", "width_mean", "width_sd"]
_CURVATURE = "tortuosity_curvature"


def _columns(sizes: list[str], unit: str, curvature_unit: str) -> list[str]:
    return [*(f"{name}_{unit}" for name in sizes), f"{_CURVATURE}_{curvature_unit}"]


_UNITS = [("px", "per_px"), ("relative", "relative"), ("um", "per_um")]
SUMMARY_COLUMNS = [
    *("density", "tortuosity", "fractal_dimension", "segments", "junctions", "bifurcations", "crossings"),
    *("branch_angle_mean_deg", "branch_angle_sd_deg", "fov_diameter_px"),
    *(column for units in _UNITS for column in _columns(_SUMMARY_SIZES, *units)),
]
SEGMENT_COLUMNS = [
    *("segment", "start_x_px", "start_y_px", "end_x_px", "end_y_px", "free_ends", "tortuosity"),
    *(column for units in _UNITS for column in _columns(_SEGMENT_SIZES, *units)),
]

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Measurements:
    """What cannot be measured is None."""

    summary: Figures
    """The figures of all the vessels together, by the names in SUMMARY_COLUMNS."""
    warning: str = ""
    """Why the mask has no figures but its density, or none in microns, if so."""
    _segment_table: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def segments(self) -> list[Figures]:
        """One row for each vessel segment, longest first, by the names in SEGMENT_COLUMNS."""
        rows = zip(*(values.tolist() for values in self._segment_table.values()), strict=True)
        return [_row(SEGMENT_COLUMNS, dict(zip(self._segment_table, row, strict=True))) for row in rows]


def measure(mask: np.ndarray, fov: np.ndarray | None = None, microns_per_pixel: float | None = None) -> Measurements:
    """Measure a whole mask of vessels: `trace`, which describes `mask` and `fov`, and then `summarise`."""
    return summarise(trace(mask, fov), microns_per_pixel=microns_per_pixel)


def summarise(
    tree: VesselTree,
    vessel_class: np.ndarray | None = None,
    region: np.ndarray | None = None,
    microns_per_pixel: float | None = None,
) -> Measurements:
    """The figures of a tree, or of a part of it.

    >>> summarise(trace(mask, fov), vessel_class=arteries, region=ring).summary["width_mean_px"]

    Args:
        vessel_class: a mask of some of the vessels. A segment counts, whole, if most of it lies there.
        region: a mask of the place to measure in. Segments are cut at its edge.
        microns_per_pixel: fills the columns in microns. An impossible scale does not, and gives a warning.
    """
    check_scale(microns_per_pixel)
    vessels = tree.mask
    if vessel_class is not None:
        vessel_class = as_mask(vessel_class, "class", vessels.shape)
        vessels = vessels & vessel_class
    if region is not None:
        region = as_mask(region, "region", vessels.shape)
        vessels = vessels & region
    if tree.fov is None:
        return Measurements(_row(SUMMARY_COLUMNS, {} if tree.mask.any() else {"density": 0.0}), tree.warning)
    diameter = tree.fov.diameter
    summary = {"density": np.count_nonzero(vessels) / (tree.fov.area(region) or np.nan), "fov_diameter_px": diameter}
    lines = tree.lines
    if lines and (vessel_class is not None or region is not None):
        lines = lines.part(vessel_class, region)
    if lines is None:
        return Measurements(_row(SUMMARY_COLUMNS, summary), tree.warning or "the class or the region holds no vessels")

    scale, warnings = choose_scale(tree.fov.width, microns_per_pixel)
    scales = [1.0, 1 / diameter, scale or np.nan]
    summary |= _all_segments(lines, scales) | _junctions(lines)
    summary["fractal_dimension"] = fractal_dimension(lines.skeleton, diameter)
    return Measurements(_row(SUMMARY_COLUMNS, summary), "; ".join(warnings), _segment_table(lines, scales))


def _all_segments(lines: Lines, scales: list[float]) -> dict:
    profiles = lines.profiles
    runs, lengths = profiles.runs, profiles.lengths
    arcs, chords = runs.sum(lengths), lines.chords
    everything = Runs(runs.counts.sum(keepdims=True))
    sizes = {name: values[0] for name, values in _along(profiles, everything).items()}
    known = ~np.isnan(profiles.widths)
    if known.any():
        shares = list(_PERCENTILES.values())
        widths = np.quantile(profiles.widths[known], shares, weights=lengths[known], method="inverted_cdf")
        sizes |= zip(_PERCENTILES, widths, strict=True)
    tortuosity = _ratio(arcs[chords > 0].sum(), chords[chords > 0].sum())
    return {"tortuosity": tortuosity, "segments": len(runs), **_in_units(sizes, scales)}


def _segment_table(lines: Lines, scales: list[float]) -> dict:
    sizes = _along(lines.profiles, lines.profiles.runs) | {"chord": lines.chords}
    start, end = lines.pose.to_mask(lines.end_points).T
    table = {
        **{"start_x_px": start.real, "start_y_px": start.imag, "end_x_px": end.real, "end_y_px": end.imag},
        "free_ends": lines.is_free.sum(axis=1),
        "tortuosity": _ratio(sizes["length"], sizes["chord"]),
        **_in_units(sizes, scales),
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
        _CURVATURE: mean(np.abs(profiles.curvatures)),
    }


def _junctions(lines: Lines) -> dict:
    arms = np.bincount(lines.nodes.reshape(-1))
    counts = {
        "junctions": (arms >= 3).sum(),
        "bifurcations": (arms == 3).sum(),
        "crossings": (arms > 3).sum(),
    }
    at_fork = arms[lines.nodes] == 3
    forks = lines.headings[at_fork][np.argsort(lines.nodes[at_fork])].reshape(-1, 3)
    angles = np.abs(np.angle(forks * np.roll(forks, 1, axis=1).conj(), deg=True)).min(axis=1)
    angles = angles[~np.isnan(angles)]
    if not angles.size:
        return counts
    spread = angles.std(ddof=1) if len(angles) > 1 else np.nan
    return counts | {"branch_angle_mean_deg": angles.mean(), "branch_angle_sd_deg": spread}


def _in_units(sizes: dict, scales: list[float]) -> dict:
    """Figures in pixels, under their column names in each unit."""
    columns: dict = {}
    for (unit, curvature_unit), scale in zip(_UNITS, scales, strict=True):
        columns |= {f"{name}_{unit}": value * scale for name, value in sizes.items() if name != _CURVATURE}
        columns[f"{_CURVATURE}_{curvature_unit}"] = sizes[_CURVATURE] / scale
    return columns


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


def _row(columns: list[str], values: Mapping) -> Figures:
    numbers = (np.asarray(values.get(column, np.nan)).item() for column in columns)
    return {name: None if math.isnan(value) else value for name, value in zip(columns, numbers, strict=True)}
