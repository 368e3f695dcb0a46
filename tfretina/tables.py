"""Writing tables that are safe to open in a spreadsheet."""

import csv
import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from tfretina import __version__
from tfretina.files import replacing, write_atomically

Row = Mapping[str, object]

_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Column:
    unit: str
    definition: str
    source: str = ""


OUTCOME_COLUMNS = {
    "input": Column("", "The file."),
    "status": Column("", "`ok` or `failed`."),
    "reason": Column("", "Why it failed."),
    "warnings": Column("", "What is doubtful, separated by semicolons."),
}


def descriptions_of(table: Path) -> tuple[Path, Path]:
    """The names of a table's data dictionary and of the record of its method."""
    return table.with_suffix(".columns.csv"), table.with_suffix(".method.json")


def describe_table(table: Path, columns: Mapping[str, Column], method: Mapping[str, object]) -> None:
    dictionary, record = descriptions_of(table)
    write_atomically(record, json.dumps({"software": "tfretina", "version": __version__, **method}, indent=1) + "\n")
    rows = ({"column": name, **asdict(column)} for name, column in columns.items())
    with suppress(PermissionError):  # a spreadsheet has it open, and the next run writes it again
        write_csv(dictionary, ["column", "unit", "definition", "source"], rows)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Write UTF-8, one row at a time. Missing keys, None and NaN give empty cells; other keys are dropped."""
    with open_csv(path, columns) as write_rows:
        write_rows(rows)


@contextmanager
def open_csv(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[Row]], None]]:
    """Yield a function that appends rows. The file appears only if the block succeeds."""
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        yield lambda rows: writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def draft_name(table: Path) -> Path:
    """Where to write a table that `put_in_place` will move."""
    return table.with_name(f".new-{table.name}")


def spare_name(table: Path, number: int | str) -> Path:
    return table.with_name(f"{table.stem}.new-{number}{table.suffix}")


def put_in_place(table: Path, *, may_replace: bool = True) -> Path:
    """Move the draft to the table's name, or beside a table that cannot be replaced. Returns where it is."""
    if may_replace:
        with suppress(OSError):  # as on Windows, while a spreadsheet has the table open
            return draft_name(table).replace(table)
    spares = (spare_name(table, number) for number in itertools.count(1))
    return draft_name(table).rename(next(spare for spare in spares if not spare.exists()))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    if isinstance(value, str | Path) and str(value).lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
