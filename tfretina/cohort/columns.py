"""The columns of results.csv, in its order."""

from collections.abc import Collection

from tfretina.analysis.quality import QUALITY_COLUMNS
from tfretina.cohort.settings import FILE_KINDS
from tfretina.morphometry.columns import ALL_COLUMNS, columns_for
from tfretina.tables import OUTCOME_COLUMNS, Column

_VERDICT = {
    "reason": Column("", "Why it failed, or why it is ungradable and what to do."),
    "gradable": Column("", "`true` if the photo is good enough to be measured, else `false`."),
    "quality": Column("score", "From 0 to 1: how sure the network is, on average, that the field is usable."),
    "usable_share": Column("share", "The part of the field of view in which vessels could be seen."),
    "laterality": Column("", "The eye: L, R, or B for both. It is the DICOM file's, or else told from the picture."),
}
_HEADLINES = ("crae_px", "crve_px", "avr", "density", "tortuosity", "fractal_dimension", "arcade_angle_deg")
_PHOTO = {
    **{name: ALL_COLUMNS[name] for name in ("disc_x_px", "disc_y_px", "disc_diameter_px")},
    "fovea_x_px": Column("pixels", "The fovea, from the left."),
    "fovea_y_px": Column("pixels", "The fovea, from the top."),
    "image_width_px": Column("pixels", "The width of the upright photo."),
    "image_height_px": Column("pixels", "The height of the upright photo."),
    "microns_per_pixel": Column("microns", "The scale that was used, from DICOM or as given."),
    **QUALITY_COLUMNS,
}


def table_columns(file_kinds: Collection[str], *, measured: bool, zones: bool) -> dict[str, Column]:
    """They follow from what was asked for, and never from what was found."""
    files = {kind: Column("", "The file's path, relative to this folder.") for kind in FILE_KINDS if kind in file_kinds}
    figures = columns_for(classes=True, disc=True, zones=zones) if measured else {}
    headlines = {name: figures[name] for name in _HEADLINES if measured}
    return OUTCOME_COLUMNS | _VERDICT | headlines | _PHOTO | files | figures
