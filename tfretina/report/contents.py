"""What the report holds of a table's rows, column by column."""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tfretina.tables import Column, Row

_HEADLINES = {
    "quality": "Quality",
    "usable_share": "Usable share",
    "crae_dd": "CRAE, disc diameters",
    "crve_dd": "CRVE, disc diameters",
    "avr": "AVR",
    "density": "Vessel density",
    "tortuosity": "Tortuosity",
    "fractal_dimension": "Fractal dimension",
    "arcade_angle_deg": "Arcade angle, °",
    "disc_diameter_px": "Disc diameter, px",
}
"""The figures that are shown unasked, and their labels. The others go by their columns' names."""
_FILES = ("thumbnail", "preview", "layers")
_STATES = {"true": "gradable", "false": "ungradable"}
_TABLE_DIGITS = 7


class Contents:
    def __init__(self, rows: Iterable[Row], columns: Mapping[str, Column]) -> None:
        self._columns = columns
        self._inputs: list[str] = []
        self._files: dict[str, list[str]] = {kind: [] for kind in _FILES}
        self._outcomes: dict[tuple[object, ...], int] = {}
        self._outcome_numbers: list[int] = []
        self._numbers: defaultdict[str, tuple[array, array]] = defaultdict(lambda: (array("I"), array("d")))
        for row in rows:
            self._add(row)
        self._names = [name for name in dict.fromkeys([*_HEADLINES, *columns, *self._numbers]) if name in self._numbers]

    def _add(self, row: Row) -> None:
        place = len(self._inputs)
        self._inputs.append(str(row["input"]).encode(errors="backslashreplace").decode())
        for kind, paths in self._files.items():
            paths.append(str(row.get(kind) or ""))
        state = _STATES.get(str(row.get("gradable")), "ungraded") if row["status"] == "ok" else "failed"
        outcome = (state, *(row.get(name) or "" for name in ("reason", "warnings", "laterality")))
        self._outcome_numbers.append(self._outcomes.setdefault(outcome, len(self._outcomes)))
        for name, value in row.items():
            if isinstance(value, float | int) and value == value:
                places, values = self._numbers[name]
                places.append(place)
                values.append(value)

    def texts(self) -> dict[str, Any]:
        """As data.js unpacks them."""
        about = ((name, self._columns.get(name, Column("", ""))) for name in self._names)
        return {
            "names": short_names(self._inputs),
            "files": self._files,
            "outcomes": list(self._outcomes),
            "outcomeNumbers": self._outcome_numbers,
            "figures": [[name, _HEADLINES.get(name), column.unit, column.definition] for name, column in about],
        }

    def figures(self) -> Iterator[bytes]:
        """Each as little-endian float32, with NaN where it is empty."""
        for name in self._names:
            places, values = map(np.asarray, self._numbers[name])
            column = np.full(len(self._inputs), np.nan, "<f4")
            column[places] = _as_in_table(values)
            yield column.tobytes()


def short_names(inputs: list[str]) -> list[str]:
    """Paths below the photos' common folder, so that the page does not show where its sender keeps them."""
    paths = [path.split(os.sep) for path in inputs]  # noqa: PTH206 - ten times as fast as Path
    common = os.path.commonprefix([parts[:-1] for parts in paths])  # noqa: RUF071
    if any(common):
        return ["/".join(parts[len(common) :]) for parts in paths]
    # Photos from unrelated places are told apart by the folder that they lie in.
    is_far = (os.path.isabs(path) or path.startswith(os.pardir + os.sep) for path in inputs)  # noqa: PTH117
    return ["/".join(filter(None, parts[-2:] if far else parts)) for parts, far in zip(paths, is_far, strict=True)]


def _as_in_table(values: np.ndarray) -> np.ndarray:
    """Rounded first, or float32 would make two figures equal that the table tells apart."""
    values = np.where(np.isfinite(values), values, np.nan)
    scale = 10 ** (_TABLE_DIGITS - 1 - np.floor(np.log10(np.abs(np.where(values == 0, 1, values)))))
    return np.rint(values * scale) / scale
