"""The figures of one mask. docs/measurements.md defines each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from tfretina.errors import TfretinaError
from tfretina.imaging.scale import check_scale, choose_scale
from tfretina.imaging.skeleton import thin
from tfretina.morphometry.centrelines import find_centrelines
from tfretina.morphometry.field import estimated_field, given_field
from tfretina.morphometry.fractal import fractal_dimension
from tfretina.morphometry.gaps import close_gaps
from tfretina.morphometry.network import Network, trace
from tfretina.morphometry.pose import Pose
from tfretina.morphometry.rays import MAX_SIDE
from tfretina.morphometry.runs import Runs
from tfretina.morphometry.shape import Profiles, find_profiles

_PERCENTILES = {"width_p10": 0.1, "width_median": 0.5, "width_p90": 0.9}
_SUMMARY_SIZES = ["length", "width_mean", "width_sd", *_PERCENTILES]
_SEGMENT_SIZES = ["length", "chord", "width_mean", "width_sd"]
_CURVATURE = "tortuosity_curvature"
_MIN_DIAMETER = 16
_MAX_DENSITY = 0.7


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
    """The figures of the whole mask, by the names in SUMMARY_COLUMNS."""
    warning: str = ""
    """Why the mask has no figures but its density, or none in microns, if so."""
    _segment_table: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def segments(self) -> list[Figures]:
        """One row for each vessel segment, longest first, by the names in SEGMENT_COLUMNS."""
        rows = zip(*(values.tolist() for values in self._segment_table.values()), strict=True)
        return [_row(SEGMENT_COLUMNS, dict(zip(self._segment_table, row, strict=True))) for row in rows]


def measure(mask: np.ndarray, fov: np.ndarray | None = None, microns_per_pixel: float | None = None) -> Measurements:
    """Measure an (H, W) mask of vessels inside an (H, W) field of view. Both are bool, or hold 0 and one value.

    With no `fov`, the field is the smallest circle that holds every vessel, cut off by the frame.
    """
    check_scale(microns_per_pixel)
    vessels, fov = _checked(mask, fov)
    vessel_area = np.count_nonzero(vessels)
    if not vessel_area:
        return Measurements(_row(SUMMARY_COLUMNS, {"density": 0.0}), "the mask shows no vessels")
    pose = Pose.of(vessels)
    area, diameter = estimated_field(pose, *vessels.shape) if fov is None else given_field(fov)
    if diameter < _MIN_DIAMETER:
        return Measurements(_row(SUMMARY_COLUMNS, {}), "the mask shows too little to measure")
    overall = {"density": vessel_area / area, "fov_diameter_px": diameter}
    if overall["density"] > _MAX_DENSITY:
        warning = "the mask is mostly solid: vessels must be white on black"
        return Measurements(_row(SUMMARY_COLUMNS, overall), warning)

    close_gaps(pose.image)
    image = pose.image * np.uint8(255)
    thin(pose.image)
    network = trace(pose.image, image)
    if network is None:
        return Measurements(_row(SUMMARY_COLUMNS, overall), "the mask shows specks, blots or a mesh, not vessels")
    lines = find_centrelines(network, image)
    profiles = find_profiles(lines)

    field_width = max(cv2.boundingRect((vessels if fov is None else fov).view(np.uint8))[2:])
    scale, warnings = choose_scale(field_width, microns_per_pixel)
    scales = [1.0, 1 / diameter, scale or np.nan]
    summary = overall | _whole_tree(profiles, network, scales) | _junctions(network, lines.headings)
    summary["fractal_dimension"] = fractal_dimension(network.pixels, diameter)
    table = _segment_table(profiles, network, pose, scales)
    return Measurements(_row(SUMMARY_COLUMNS, summary), "; ".join(warnings), table)


def _checked(mask: np.ndarray, fov: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    vessels = _as_bool(mask, "mask")
    if fov is None:
        return vessels, None
    fov = _as_bool(fov, "field of view")
    if fov.shape != vessels.shape:
        sizes = [f"{array.shape[1]}x{array.shape[0]}" for array in (vessels, fov)]
        raise TfretinaError(f"The mask is {sizes[0]} and its field of view {sizes[1]}: they must be one size.")
    if not fov.any():
        raise TfretinaError("The field of view is empty: it must be white inside and black outside.")
    return vessels & fov, fov


def _as_bool(array: np.ndarray, name: str) -> np.ndarray:
    array = np.asarray(array)
    if array.ndim != 2 or not 0 < min(array.shape) <= max(array.shape) <= MAX_SIDE:
        raise TfretinaError(f"The {name} must be an (H, W) array with sides up to {MAX_SIDE}, not {array.shape}.")
    if array.dtype != bool and ((array != 0) & (array != array.max())).any():
        raise TfretinaError(f"The {name} holds shades of grey. Threshold it first, as in `probability > 0.5`.")
    # Pillow's bool arrays hold 255 for true, and the bytes are read as numbers from here on.
    return np.not_equal(array.view(np.uint8) if array.dtype == bool else array, 0, order="C")


def _whole_tree(profiles: Profiles, network: Network, scales: list[float]) -> dict:
    runs, lengths = profiles.runs, profiles.lengths
    arcs, chords = runs.sum(lengths), _chords(profiles, network)
    everything = Runs(runs.counts.sum(keepdims=True))
    sizes = {name: values[0] for name, values in _along(profiles, everything).items()}
    known = ~np.isnan(profiles.widths)
    if known.any():
        shares = list(_PERCENTILES.values())
        widths = np.quantile(profiles.widths[known], shares, weights=lengths[known], method="inverted_cdf")
        sizes |= zip(_PERCENTILES, widths, strict=True)
    tortuosity = _ratio(arcs[chords > 0].sum(), chords[chords > 0].sum())
    return {"tortuosity": tortuosity, "segments": len(runs), **_in_units(sizes, scales)}


def _segment_table(profiles: Profiles, network: Network, pose: Pose, scales: list[float]) -> dict:
    sizes = _along(profiles, profiles.runs) | {"chord": _chords(profiles, network)}
    start, end = pose.to_mask(profiles.points[profiles.runs.ends]).T
    table = {
        **{"start_x_px": start.real, "start_y_px": start.imag, "end_x_px": end.real, "end_y_px": end.imag},
        "free_ends": (network.arms == 1).sum(axis=1),
        "tortuosity": _ratio(sizes["length"], sizes["chord"]),
        **_in_units(sizes, scales),
    }
    order = np.argsort(-sizes["length"], kind="stable")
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


def _chords(profiles: Profiles, network: Network) -> np.ndarray:
    chords = np.abs(np.diff(profiles.points[profiles.runs.ends])[:, 0])
    return np.where(network.ends[:, 0] == network.ends[:, 1], 0, chords)


def _junctions(network: Network, headings: np.ndarray) -> dict:
    arms = np.bincount(network.ends.reshape(-1))
    counts = {
        "junctions": (arms >= 3).sum(),
        "bifurcations": (arms == 3).sum(),
        "crossings": (arms > 3).sum(),
    }
    at_fork = network.arms == 3
    forks = headings[at_fork][np.argsort(network.ends[at_fork])].reshape(-1, 3)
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
