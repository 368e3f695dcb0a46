"""results.csv: one row for each photo that an output folder holds."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tfretina.analysis import Segmenter
from tfretina.analysis.quality import QUALITY_COLUMNS
from tfretina.cohort.folder import SPARE_TABLES, TABLE_NAME, OutputFolder, file_of
from tfretina.cohort.ledger import Ledger, Record
from tfretina.cohort.settings import FILE_KINDS, Settings
from tfretina.tables import OUTCOME_COLUMNS, Column, describe_table, draft_name, put_in_place, write_csv

_PHOTO_COLUMNS = {
    "image_width_px": Column("pixels", "The width of the upright photo."),
    "image_height_px": Column("pixels", "The height of the upright photo."),
    "laterality": Column("", "The eye, from DICOM: L, R or B for both."),
    "microns_per_pixel": Column("microns", "The scale that was used, from DICOM or as given."),
    **QUALITY_COLUMNS,
}


def row_of(record: Record) -> dict[str, Any]:
    return record.row | {kind: file_of(record.name, kind) for kind in record.sizes}


def finished_rows(ledger: Ledger) -> Iterator[dict[str, Any]]:
    return (row_of(record) for record in ledger if record.row)


def write_table(
    ledger: Ledger, folder: OutputFolder, segmenter: Segmenter, settings: Settings
) -> tuple[Path, Counter[str]]:
    """Returns the table's path, and the number of its rows by the version of tfretina that made them."""
    kinds, measured, versions = settings.file_kinds, settings.measure, Counter[str]()
    present: set[str] = set()
    for record in ledger:
        kinds.update(record.sizes)
        present.update(record.row)
        measured |= record.measured
        versions[record.version] += bool(record.row)
    files = {kind: Column("", "The file's path, relative to this folder.") for kind in FILE_KINDS if kind in kinds}
    columns = OUTCOME_COLUMNS | files | _PHOTO_COLUMNS
    if measured:
        from tfretina.morphometry import ALL_COLUMNS, SUMMARY_COLUMNS

        columns |= {name: each for name, each in ALL_COLUMNS.items() if name in present or name in SUMMARY_COLUMNS}
    table = folder.path / TABLE_NAME
    write_csv(draft_name(table), list(columns), finished_rows(ledger))
    if measured:
        describe_table(table, columns, _method(segmenter, settings, versions))

    def may_replace(old: Path) -> bool:
        """A table that says anything that the new one does not is set aside first."""
        try:
            return not old.exists() or _has_every_line(draft_name(table), old) or folder.set_aside(old.name)
        except OSError:
            return False

    for spare in filter(may_replace, list(folder.path.glob(SPARE_TABLES))):
        with suppress(OSError):
            spare.unlink()
    return put_in_place(table, may_replace=may_replace(table)), versions


def _method(segmenter: Segmenter, settings: Settings, versions: Counter[str]) -> dict[str, Any]:
    networks = {
        role: {
            "network": card.network,
            "working_size_px": [card.min_size, card.max_size],
            "precision": "float32" if card.quantization == "none" else card.quantization,
            "trained_on": [each.public_name for each in card.training_sets],
        }
        for role, card in segmenter.card.by_role.items()
    }
    return {
        "command": "predict",
        "rows_by_version": +versions,
        "model": {"sha256": segmenter.digest, "networks": networks},
        "settings": {name: getattr(settings, name) for name in ("flips", "screen", "microns_per_pixel")},
    }


def _has_every_line(table: Path, other: Path) -> bool:
    with table.open("rb") as lines, other.open("rb") as wanted:
        # Both are in the same order, so each search goes on from the last.
        return all(line in lines for line in wanted)
