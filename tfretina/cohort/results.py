"""results.csv and the report: one row for each photo that an output folder holds."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tfretina.analysis import Segmenter
from tfretina.cohort.columns import table_columns
from tfretina.cohort.folder import SPARE_TABLES, TABLE_NAME, OutputFolder, file_of
from tfretina.cohort.ledger import Ledger, Record
from tfretina.cohort.settings import Settings
from tfretina.report import write_report
from tfretina.tables import describe_table, draft_name, put_in_place, write_csv


def row_of(record: Record) -> dict[str, Any]:
    return record.row | {kind: file_of(record.name, kind) for kind in record.sizes}


class Results:
    """The ledger as it stands."""

    def __init__(self, ledger: Ledger, folder: OutputFolder, segmenter: Segmenter, settings: Settings) -> None:
        self._ledger, self._folder = ledger, folder
        self.versions = Counter[str]()
        """The number of rows by the version of tfretina that made them."""
        kinds, measured, zones = settings.file_kinds, settings.measure, settings.zones
        for record in ledger:
            kinds.update(record.sizes)
            measured |= record.measured
            zones |= record.has_zones
            self.versions[record.version] += bool(record.row)
        self._columns = table_columns(kinds, measured=measured, zones=zones)
        self._method = _method(segmenter, settings, self.versions)

    def write_table(self) -> Path:
        """Returns where the table is."""
        table = self._folder.path / TABLE_NAME
        write_csv(draft_name(table), list(self._columns), self._rows())
        describe_table(table, self._columns, self._method)

        def may_replace(old: Path) -> bool:
            """A table that says anything that the new one does not is set aside first."""
            try:
                return not old.exists() or _has_every_line(draft_name(table), old) or self._folder.set_aside(old.name)
            except OSError:
                return False

        for spare in filter(may_replace, list(self._folder.path.glob(SPARE_TABLES))):
            with suppress(OSError):
                spare.unlink()
        return put_in_place(table, may_replace=may_replace(table))

    def write_report(self) -> Path:
        return write_report(self._folder.path, self._rows(), self._columns, self._method)

    def _rows(self) -> Iterator[dict[str, Any]]:
        return (row_of(record) for record in self._ledger if record.row)


def _method(segmenter: Segmenter, settings: Settings, versions: Counter[str]) -> dict[str, Any]:
    borrowed = {f"{role} (the default model's)": network.card for role, network in segmenter.borrowed.items()}
    networks = {
        role: {
            "network": card.network,
            "working_size_px": [card.min_size, card.max_size],
            "precision": "float32" if card.quantization == "none" else card.quantization,
            "trained_on": [each.public_name for each in card.training_sets],
        }
        for role, card in (borrowed | segmenter.card.by_role).items()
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
