"""The measurements' columns: their names, units, definitions and sources."""

from dataclasses import dataclass

from tfretina.tables import Column

CLASSES = ("artery", "vein")
EQUIVALENTS = {"artery": "crae", "vein": "crve"}
CURVATURE = "tortuosity_curvature"
_VASCX, _PVBM = "VascX (github.com/Eyened/retinalysis-vascx)", "PVBM (github.com/aim-lab/PVBM)"
_KNUDTSON = "Knudtson et al. 2003, Current Eye Research 27(3):143"


@dataclass(frozen=True)
class Zone:
    """Its radii are in disc radii."""

    inner: float
    outer: float
    is_round_fovea: bool = False

    def __str__(self) -> str:
        return f"from {self.inner} to {self.outer} disc radii from the {'fovea' if self.is_round_fovea else 'disc'}"


ZONES = {"zone_b": Zone(2, 3), "zone_c": Zone(2, 5), "macula": Zone(0, 3, is_round_fovea=True)}
ZONE_FIGURES = ("density", "length_dd", "width_mean_dd", "tortuosity")

_UNITS = {"px": "pixels", "relative": "field diameters", "um": "microns", "dd": "disc diameters"}
_WITHOUT_DISC = ("px", "relative", "um")
_FIGURES = {
    "density": Column("share", "Vessel pixels over all pixels, in the usable part of the field of view.", _VASCX),
    "tortuosity": Column("ratio", "The segments' summed lengths over their summed end-to-end distances.", _VASCX),
    "fractal_dimension": Column("", "The skeleton's box-counting dimension, from 8 to 128 boxes across.", _PVBM),
    "segments": Column("count", "Stretches of vessel between junctions or free ends."),
    "junctions": Column("count", "Places where three or more segments meet.", _PVBM),
    "bifurcations": Column("count", "Junctions of three segments."),
    "crossings": Column("count", "Junctions of four or more segments."),
    "branch_angle_mean_deg": Column("degrees", "The mean angle between the two branches of a bifurcation.", _VASCX),
    "branch_angle_sd_deg": Column("degrees", "The standard deviation of the angle between the branches.", _VASCX),
}
_SIZES = {
    "length": ("The summed length of the centre lines.", _PVBM),
    "width_mean": ("The mean width from wall to wall, weighted by length.", _VASCX),
    "width_sd": ("The standard deviation of the width, weighted by length.", _VASCX),
    "width_p10": ("The 10th percentile of the width, weighted by length.", _VASCX),
    "width_median": ("The median width, weighted by length.", _VASCX),
    "width_p90": ("The 90th percentile of the width, weighted by length.", _VASCX),
    CURVATURE: ("The mean absolute curvature of the centre lines.", _VASCX),
}
_RING = "between two and three disc radii from the disc's centre"
_CALIBRES = {
    "crae": (f"The central retinal artery equivalent of the six widest arteries {_RING}.", _KNUDTSON),
    "crve": (f"The central retinal vein equivalent of the six widest veins {_RING}.", _KNUDTSON),
    "crae_temporal": ("As CRAE, from the two widest arteries in the ring's temporal half.", _KNUDTSON),
    "crve_temporal": ("As CRVE, from the two widest veins in the ring's temporal half.", _KNUDTSON),
}
_RING_FIGURES = {
    "avr": Column("ratio", "CRAE over CRVE.", _KNUDTSON),
    "avr_temporal": Column("ratio", "The temporal CRAE over the temporal CRVE."),
    "ring_usable_share": Column("share", f"How much of the ring {_RING} is in view and usable."),
    "ring_artery_count": Column("count", "The arteries that cross the ring."),
    "ring_vein_count": Column("count", "The veins that cross the ring."),
}
_DISC_FIGURES = {
    "disc_x_px": Column("pixels", "The disc's centre, from the left."),
    "disc_y_px": Column("pixels", "The disc's centre, from the top."),
    "disc_diameter_px": Column("pixels", "The diameter of a circle with the disc's area."),
}
_ARCADE = Column("degrees", "The angle at the disc between the widest vessel above the fovea and that below.", _VASCX)


def _name(size: str, unit: str) -> str:
    return f"{size}_per_{unit}" if size == CURVATURE and unit != "relative" else f"{size}_{unit}"


def in_units(sizes: dict, scales: dict[str, float]) -> dict:
    """Figures in pixels, under their column names in each unit. `scales` gives the size of a pixel by unit."""
    return {
        _name(size, unit): value / scale if size == CURVATURE else value * scale
        for unit, scale in scales.items()
        for size, value in sizes.items()
    }


def _sized(sizes: dict[str, tuple[str, str]], units: tuple[str, ...]) -> dict[str, Column]:
    return {
        _name(size, unit): Column("1/" * (size == CURVATURE) + _UNITS[unit], *about)
        for unit in units
        for size, about in sizes.items()
    }


def _restricted(prefix: str, to: str, columns: dict[str, Column]) -> dict[str, Column]:
    return {
        f"{prefix}_{name}": Column(column.unit, f"{column.definition} Only {to}.", column.source)
        for name, column in columns.items()
    }


def columns_for(*, classes: bool = False, disc: bool = False, zones: bool = False) -> dict[str, Column]:
    """The columns that `measure` gives with these inputs, in the order of the table."""
    units = tuple(_UNITS) if disc else _WITHOUT_DISC
    sizes = _sized(_SIZES, units) | ({"arcade_angle_deg": _ARCADE} if disc else {})
    diameter = {"fov_diameter_px": Column("pixels", "The diameter of the smallest circle round the field of view.")}
    columns = _sized(_CALIBRES, ("px",)) | _RING_FIGURES | _sized(_CALIBRES, units) if classes and disc else {}
    if disc:
        distance = {"disc_fovea_distance": ("From the disc's centre to the fovea.", _VASCX)}
        columns |= _DISC_FIGURES | _sized(distance, units)
    columns |= _FIGURES | diameter | sizes
    kinds = {"artery": "arteries", "vein": "veins"} if classes else {}
    for name, plural in kinds.items():
        columns |= _restricted(name, plural, _FIGURES | sizes)
    for name, zone in ZONES.items() if zones else ():
        columns[f"{name}_usable_share"] = Column("share", f"How much of the zone {zone} is in view and usable.")
        in_zone = {figure: columns[figure] for figure in ZONE_FIGURES}
        columns |= _restricted(name, str(zone), in_zone)
        for kind, plural in kinds.items():
            columns |= _restricted(f"{name}_{kind}", f"{plural} {zone}", in_zone)
    return columns


SUMMARY_COLUMNS = list(columns_for())
ALL_COLUMNS = columns_for(classes=True, disc=True, zones=True)
SEGMENT_COLUMNS = [
    *("segment", "start_x_px", "start_y_px", "end_x_px", "end_y_px", "free_ends", "tortuosity"),
    *(_name(size, unit) for unit in _WITHOUT_DISC for size in ("length", "chord", "width_mean", "width_sd", CURVATURE)),
]
