"""All the figures of one eye: of its vessels together, of arteries and veins, and round the disc and the fovea."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from tfretina.errors import TfretinaError, UsageError
from tfretina.imaging.scale import check_scale
from tfretina.morphometry import trunks
from tfretina.morphometry.band import find_band
from tfretina.morphometry.calibres import find_calibres, with_chances
from tfretina.morphometry.columns import CLASSES, EQUIVALENTS, ZONE_FIGURES, ZONES, columns_for, in_units
from tfretina.morphometry.disc import Disc, find_disc
from tfretina.morphometry.field import Field
from tfretina.morphometry.masks import as_mask
from tfretina.morphometry.measurements import Measurements, as_row, scales_of, summarise_part
from tfretina.morphometry.parts import find_parts
from tfretina.morphometry.tree import VesselTree, trace

LEAST_RING_SHARE = 0.5
WHOLE_RING_SHARE = 0.95


class _Crossings(NamedTuple):
    directions: np.ndarray
    """(circles, vessels), as in `Band`."""
    widths: np.ndarray
    chances: np.ndarray
    """Both are (classes, vessels)."""


def measure(
    mask: np.ndarray | VesselTree,
    fov: np.ndarray | None = None,
    microns_per_pixel: float | None = None,
    *,
    arteries: np.ndarray | None = None,
    veins: np.ndarray | None = None,
    disc: np.ndarray | None = None,
    fovea: Sequence[float] | np.ndarray | None = None,
    usable: np.ndarray | None = None,
    photo: np.ndarray | None = None,
    artery_probability: np.ndarray | None = None,
    zones: bool = False,
) -> Measurements:
    """Measure a mask of vessels. Each further argument adds the columns that need it.

    >>> measure(arteries | veins, fov, arteries=arteries, veins=veins, disc=disc).summary["avr"]

    Args:
        mask, fov: as `trace` takes them, or else the tree that it gave, with no `fov`. All masks have one size.
        microns_per_pixel: fills the columns in microns, unless no eye can have that scale.
        arteries, veins: masks, which may share the pixels of crossings.
        disc: a mask of the optic disc.
        fovea: (x, y) in pixels.
        usable: a mask of the part of the field to measure in. Relative sizes still refer to the whole field.
        photo: uint8 (H, W, 3) RGB. CRAE and CRVE then take their widths from it, and follow its focus less.
        artery_probability: uint8 (H, W), of artery against vein, from 0 to 255. A vessel of doubtful class then counts
            in part towards both CRAE and CRVE.
        zones: add figures for the standard zones round the disc and the fovea.

    Raises:
        TfretinaError: if a mask has another size, or holds shades of grey.
    """
    if (arteries is None) != (veins is None):
        raise UsageError("Give both the arteries and the veins, or neither.")
    if zones and disc is None:
        raise UsageError("The zones are measured in disc diameters, so they need a disc.")
    if isinstance(mask, VesselTree) and fov is not None:
        raise UsageError("A tree keeps the field of view that it was traced in. Leave `fov` out.")
    check_scale(microns_per_pixel)
    tree = mask if isinstance(mask, VesselTree) else trace(mask, fov)
    shape = tree.mask.shape
    usable = None if usable is None else as_mask(usable, "usable part", shape)
    given = zip(CLASSES, (arteries, veins), strict=True)
    classes = {name: as_mask(each, f"{name} mask", shape) for name, each in given if each is not None}
    disc_mask = None if disc is None else as_mask(disc, "disc mask", shape)
    photo = None if photo is None else _as_bytes(photo, "photo", "uint8 RGB", (*shape, 3))
    if artery_probability is not None:
        artery_probability = _as_bytes(artery_probability, "artery probability", "uint8", shape)
    macula = None if fovea is None else _as_point(fovea)
    circle, doubt = find_disc(disc_mask, tree.fov) if disc_mask is not None and tree.fov else (None, "")

    by_prefix = {"": None} | {f"{name}_": vessels for name, vessels in classes.items()}
    parts = dict(zip(by_prefix, find_parts(tree, by_prefix.values(), usable), strict=True))
    results = {prefix: summarise_part(tree, part, microns_per_pixel, circle) for prefix, part in parts.items()}
    figures = {prefix + name: value for prefix, each in results.items() for name, value in each.summary.items()}
    warnings = [results[""].warning, doubt]
    if circle and tree.fov:
        scales = scales_of(tree.fov, microns_per_pixel, circle)[0]
        figures |= {"disc_x_px": circle.centre.real, "disc_y_px": circle.centre.imag}
        figures["disc_diameter_px"] = circle.diameter
        if macula is not None:
            figures |= in_units({"disc_fovea_distance": abs(macula - circle.centre)}, scales)
            for prefix, part in parts.items():
                if part.lines:
                    figures[f"{prefix}arcade_angle_deg"] = trunks.arcade_angle(part.lines, circle, macula)
        if classes:
            lines, radii = parts[""].lines, np.multiply(trunks.RING, circle.diameter / 2)
            if ring := lines and find_band(lines, circle.centre, *radii):
                calibres = find_calibres(ring, tree.mask, classes.values(), photo)
                crossings = _Crossings(ring.directions, *with_chances(ring, calibres, artery_probability))
            else:
                crossings = _Crossings(np.zeros((1, 0)), *np.zeros((2, len(classes), 0)))
            share, side = trunks.ring_share(tree.fov, circle, usable), _temporal_side(tree.fov, usable, circle, macula)
            equivalents, doubts = _equivalents(crossings, share, side, scales)
            figures, warnings = figures | equivalents, warnings + doubts
        for zone, region in _zones(shape, usable, circle, macula) if zones else ():
            figures[f"{zone}_usable_share"] = min(1, tree.fov.area(region) / _area_of(zone, circle))
            for prefix, part in zip(by_prefix, find_parts(tree, by_prefix.values(), region), strict=True):
                summary = summarise_part(tree, part, None, circle).summary
                figures |= {f"{zone}_{prefix}{column}": summary[column] for column in ZONE_FIGURES}
    columns = columns_for(classes=bool(classes), disc=disc is not None, zones=zones)
    return replace(results[""], summary=as_row(columns, figures), warning="; ".join(filter(None, warnings)))


def _as_point(point: Sequence[float] | np.ndarray) -> complex:
    values = np.asarray(point, float)
    if values.shape != (2,) or not np.isfinite(values).all():
        raise TfretinaError(f"The fovea must be two numbers, x and y, not {point}.")
    return complex(*values)


def _as_bytes(values: np.ndarray, name: str, kind: str, shape: tuple[int, ...]) -> np.ndarray:
    values = np.ascontiguousarray(values)
    if values.shape != shape or values.dtype != np.uint8:
        raise TfretinaError(f"The {name} must be {kind} shaped {shape}, not {values.dtype} {values.shape}.")
    return values


def _temporal_side(fov: Field, usable: np.ndarray | None, disc: Disc, fovea: complex | None) -> complex | None:
    """Its direction from the disc, if that is known and its half of the ring is usable."""
    # A disc whose ring leaves the field is taken to lie beside a centred macula.
    axis = (fov.centre if fovea is None else fovea) - disc.centre
    if abs(axis) <= disc.diameter or (fovea is None and trunks.ring_share(fov, disc, None) >= WHOLE_RING_SHARE):
        return None
    return axis / abs(axis) if trunks.ring_share(fov, disc, usable, axis / abs(axis)) > 0.9 else None


def _equivalents(crossings: _Crossings, share: float, temporal: complex | None, scales: dict) -> tuple[dict, list[str]]:
    """CRAE, CRVE and AVR, on the whole ring and on its temporal half, and the warnings."""
    warnings = [f"only {share:.0%} of the ring round the disc is usable"] * (share < WHOLE_RING_SHARE)
    figures: dict = {"ring_usable_share": share}
    sizes = dict.fromkeys((name + form for name in EQUIVALENTS.values() for form in ("", "_temporal")), np.nan)
    for (name, column), widths, chances in zip(EQUIVALENTS.items(), crossings.widths, crossings.chances, strict=True):
        branching = trunks.BRANCHING[name]
        value, found = trunks.equivalent(widths, chances * (crossings.directions != 0), branching, most=6, fewest=3)
        sizes[column], figures[f"ring_{name}_count"] = value if share >= LEAST_RING_SHARE else np.nan, found
        if found < 6:
            warnings.append(f"{column.upper()} needs six vessels, and {found} were found")
        if temporal:
            in_half = chances * ((crossings.directions / temporal).real > 0)
            sizes[f"{column}_temporal"] = trunks.equivalent(widths, in_half, branching, most=2, fewest=2)[0]
    ratios = {f"avr{form}": sizes[f"crae{form}"] / sizes[f"crve{form}"] for form in ("", "_temporal")}
    return figures | ratios | in_units(sizes, scales), warnings


def _zones(
    shape: tuple[int, ...], usable: np.ndarray | None, disc: Disc, fovea: complex | None
) -> list[tuple[str, np.ndarray]]:
    regions = []
    for name, zone in ZONES.items():
        if (centre := fovea if zone.is_round_fovea else disc.centre) is not None:
            region, bits = np.zeros(shape, np.uint8), 4
            at = round(centre.real * 2**bits), round(centre.imag * 2**bits)
            for radius, value in ((zone.outer, 1), (zone.inner, 0))[: 1 + bool(zone.inner)]:
                cv2.circle(region, at, round((radius * disc.diameter / 2 - 0.5) * 2**bits), value, -1, shift=bits)
            regions.append((name, region.view(bool) if usable is None else region.view(bool) & usable))
    return regions


def _area_of(zone: str, disc: Disc) -> float:
    return np.pi * (ZONES[zone].outer ** 2 - ZONES[zone].inner ** 2) * (disc.diameter / 2) ** 2
