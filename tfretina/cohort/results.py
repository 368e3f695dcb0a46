"""results.csv: one row for each photo that an output folder holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfretina.analysis.quality import QUALITY_COLUMNS
from tfretina.cohort.folder import TABLE_NAME, OutputFolder, file_of
from tfretina.cohort.ledger import Ledger, Record
from tfretina.cohort.plan import location_of
from tfretina.cohort.settings import FILE_KINDS, Settings
from tfretina.tables import write_csv

_OUTCOME_COLUMNS = ["input", "status", "reason", "warnings"]
_PHOTO_COLUMNS = ["image_width_px", "image_height_px", "laterality", "microns_per_pixel", *QUALITY_COLUMNS]


def row_of(record: Record) -> dict[str, Any]:
    # A path as it was typed in another working folder would name the wrong file.
    typed = record.row["input"]
    shown = typed if location_of(typed) == record.photo else record.photo
    return record.row | {"input": shown} | {kind: file_of(record.name, kind) for kind in record.sizes}


def finished_rows(ledger: Ledger) -> Iterator[dict[str, Any]]:
    return (row_of(record) for record in ledger if "mask" in record.sizes or record.row.get("status") == "failed")


def write_table(ledger: Ledger, folder: OutputFolder, settings: Settings) -> int:
    """Returns the number of rows. The table before it is set aside if it says anything that this one does not."""
    present, count = set(settings.file_kinds), 0
    for row in finished_rows(ledger):
        present.update(row)
        count += 1
    columns = [*_OUTCOME_COLUMNS, *(kind for kind in FILE_KINDS if kind in present), *_PHOTO_COLUMNS]
    if settings.measure or "density" in present:
        from tfretina.morphometry import SUMMARY_COLUMNS

        columns += SUMMARY_COLUMNS
    table, fresh = folder.path / TABLE_NAME, folder.path / f".new-{TABLE_NAME}"
    write_csv(fresh, columns, finished_rows(ledger))
    if table.exists() and not _has_every_line(fresh, table):
        folder.set_aside(TABLE_NAME)
    fresh.replace(table)
    return count


def _has_every_line(table: Path, other: Path) -> bool:
    with table.open("rb") as lines, other.open("rb") as wanted:
        # Both are in the same order, so each search goes on from the last.
        return all(line in lines for line in wanted)
