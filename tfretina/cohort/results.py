"""results.csv: one row for each photo that an output folder holds."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tfretina.analysis.quality import QUALITY_COLUMNS
from tfretina.cohort.folder import SPARE_TABLES, TABLE_NAME, OutputFolder, file_of
from tfretina.cohort.ledger import Ledger, Record
from tfretina.cohort.settings import FILE_KINDS, Settings
from tfretina.tables import draft_name, put_in_place, write_csv

_OUTCOME_COLUMNS = ["input", "status", "reason", "warnings"]
_PHOTO_COLUMNS = ["image_width_px", "image_height_px", "laterality", "microns_per_pixel", *QUALITY_COLUMNS]


def row_of(record: Record) -> dict[str, Any]:
    return record.row | {kind: file_of(record.name, kind) for kind in record.sizes}


def finished_rows(ledger: Ledger) -> Iterator[dict[str, Any]]:
    return (row_of(record) for record in ledger if record.row)


def write_table(ledger: Ledger, folder: OutputFolder, settings: Settings) -> tuple[Path, Counter[str]]:
    """Returns the table's path, and the number of its rows by the version of tfretina that made them."""
    kinds, measured, versions = settings.file_kinds, settings.measure, Counter[str]()
    for record in ledger:
        kinds.update(record.sizes)
        measured |= record.measured
        versions[record.version] += bool(record.row)
    columns = [*_OUTCOME_COLUMNS, *(kind for kind in FILE_KINDS if kind in kinds), *_PHOTO_COLUMNS]
    if measured:
        from tfretina.morphometry import SUMMARY_COLUMNS

        columns += SUMMARY_COLUMNS
    table = folder.path / TABLE_NAME
    write_csv(draft_name(table), columns, finished_rows(ledger))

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


def _has_every_line(table: Path, other: Path) -> bool:
    with table.open("rb") as lines, other.open("rb") as wanted:
        # Both are in the same order, so each search goes on from the last.
        return all(line in lines for line in wanted)
