"""Reading points and scores from a points.csv, as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from tfretina.errors import TfretinaError
from tfretina.kinds import KINDS, Kind

_PHOTO_COLUMNS = ("image", "photo", "file", "filename", "file_name", "image_name", "name", "id")
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")


@dataclass(frozen=True)
class Row:
    place: str
    """The file and the line, for messages."""
    photo: str
    values: dict[str, np.ndarray]


def read_points(path: Path, problems: list[str]) -> list[Row]:
    """The rows that name a photo. What is wrong with the file or with a row is added to `problems`."""
    try:
        # Another encoding does no harm in columns that are not read.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        delimiter, header, lines = _split_table(text)
        kinds = _kinds_in(header)
    except (OSError, csv.Error, TfretinaError) as error:
        problems.append(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}")
        return []
    photo_column = next(column for column in _PHOTO_COLUMNS if column in header)
    cells = {line: dict(zip(header, row, strict=False)) for line, row in lines.items()}
    numbers = [row.get(column, "") for row in cells.values() for kind in kinds for column in _columns(kind)]
    decimal_mark = _decimal_mark(numbers, delimiter)
    rows = []
    for line, row in cells.items():
        place, photo, values = f"{path}, line {line}", row.get(photo_column, "").removeprefix("'"), {}
        try:
            if any(lines[line][len(header) :]):
                raise TfretinaError("it has more cells than the header. Put quotes around a cell with a comma.")
            for kind in kinds:
                if (value := _value(kind, row, decimal_mark)) is not None:
                    values[kind.name] = value
            if values and not photo:
                raise TfretinaError(f"the cell under {photo_column} is empty.")
        except TfretinaError as error:
            problems.append(f"{place}: {error}")
        if photo:
            rows.append(Row(place, photo, values))
    return rows


def _columns(kind: Kind) -> list[str]:
    column = kind.column or kind.name
    parts = ("x", "y") if kind.form == "point" else kind.channels
    return [_column_name(f"{column}_{part}") for part in parts] or [_column_name(column)]


def _column_name(cell: str) -> str:
    """`Fovea X (px)` is `fovea_x`."""
    return "_".join(re.findall(r"[^\W_]+", cell.casefold())).removesuffix("_px")


def _split_table(text: str) -> tuple[str, list[str], dict[int, list[str]]]:
    """The delimiter, the header, and the later rows by line. Titles, comments and repeated headers are passed over."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows: Iterator[list[str]] = ([cell.strip() for cell in row] for row in reader)
        for row in rows:
            header = [_column_name(cell) for cell in row]
            if sum(map(bool, header)) > 1 and set(header) & set(_PHOTO_COLUMNS):
                lines = ((reader.line_num, later) for later in rows)
                return delimiter, header, {n: later for n, later in lines if later != row and not _is_comment(later)}
    raise TfretinaError(f"no line has the headings {_expected()}. Add them, and save the table as CSV UTF-8.")


def _is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith("# ")


def _tabulated_kinds() -> list[Kind]:
    return [kind for kind in KINDS.values() if kind.form != "map"]


def _expected() -> str:
    return "image and some of " + ", ".join(column for kind in _tabulated_kinds() for column in _columns(kind))


def _kinds_in(header: list[str]) -> list[Kind]:
    known = [column for kind in _tabulated_kinds() for column in _columns(kind)]
    kinds = [kind for kind in _tabulated_kinds() if set(_columns(kind)) & set(header)]
    others = [column for column in header if column not in known]
    for column in known:
        if header.count(column) > 1:
            raise TfretinaError(f"it has two columns called {column}. Remove one.")
        if column not in header and (close := get_close_matches(column, others, 1, 0.8)):
            raise TfretinaError(f"it has a column {close[0]}, but no {column}. Correct the heading.")
    if not kinds or any(column not in header for kind in kinds for column in _columns(kind)):
        raise TfretinaError(f"its headings are {', '.join(header)}. They must be {_expected()}, with x and y in pairs.")
    return kinds


def _decimal_mark(cells: list[str], delimiter: str) -> str:
    """What `1,234` and `1.234` must have in them to be decimals. Empty if the table does not show it."""
    marks = {mark for cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell) for mark in re.findall("[.,]", cell)[-1:]}
    if not marks and delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else ""


def _value(kind: Kind, row: dict[str, str], decimal_mark: str) -> np.ndarray | None:
    cells = {column: row.get(column, "") for column in _columns(kind)}
    if all(cell.casefold() in _EMPTY for cell in cells.values()):
        return None
    value = np.array([_number(kind, column, cell, decimal_mark) for column, cell in cells.items()], np.float32)
    given = " and ".join(f"{column} is {cell}" for column, cell in cells.items())
    if kind.form == "score" and not ((value >= 0) & (value <= 1)).all():
        raise TfretinaError(f"{given}, but a score lies between 0 and 1.")
    if kind.form == "point" and (value <= 1).all():
        raise TfretinaError(f"{given}. Give pixels, not shares of the side, and leave an unknown point empty.")
    return value


def _number(kind: Kind, column: str, cell: str, decimal_mark: str) -> float:
    text = re.sub(r"[\s'\u2019]", "", cell.casefold()).replace("\u2212", "-")
    if kind.form == "score":
        text = re.sub("%$", "e-2", _TRUTHS.get(text, text))
    if _MAYBE_THOUSANDS.fullmatch(text) and not (decimal_mark and decimal_mark in text):
        raise TfretinaError(f"{column} is {cell}, which may be thousands or decimals. Save it with one decimal place.")
    if "," in text and "." in text:
        text = text.replace(min(",.", key=text.index), "")
    if not _NUMBER.fullmatch(text := text.replace(",", ".")):
        raise TfretinaError(f"{column} is {repr(cell) if cell else 'empty'}, which is not a number.")
    return float(text)
