"""Measuring mask files from any tool into tables: one row for each file, whatever happens to it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import cv2

from tfretina.data.naming import PhotoIndex
from tfretina.errors import TfretinaError, UsageError
from tfretina.imaging.inputs import find_files
from tfretina.imaging.labels import MASK_SUFFIXES, read_mask
from tfretina.imaging.scale import check_scale
from tfretina.morphometry.measurements import SEGMENT_COLUMNS, SUMMARY_COLUMNS, Measurements, measure
from tfretina.tables import Row, draft_name, open_csv, put_in_place

_MASK_COLUMNS = ["input", "status", "reason", "warnings", "fov", *SUMMARY_COLUMNS]
_SEGMENT_COLUMNS = ["input", *SEGMENT_COLUMNS]
_BATCH = 64
"""How far the threads may run ahead of the writing."""


class FieldMasks:
    """Which field-of-view mask goes with a vessel mask: one file for all, or its namesake in a folder."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self.files = _find_masks([source])
        self._by_stem = {file.with_suffix(""): file for file in self.files}
        self._index = PhotoIndex(file.with_suffix("") for file in self.files)

    def find(self, mask: Path) -> Path:
        if not self._source.is_dir():
            return self._source
        matches = self._index.find(mask.with_suffix(""))
        if len(matches) != 1:
            raise TfretinaError(f"{len(matches)} files in {self._source} are named after this mask. One must be.")
        return self._by_stem[Path(matches[0])]


@dataclass(frozen=True)
class MaskFiles:
    paths: list[Path]
    fields: FieldMasks | None
    microns_per_pixel: float | None

    @classmethod
    def find(cls, paths: Sequence[Path], fov: Path | None, microns_per_pixel: float | None) -> "MaskFiles":
        """Search files and folders. The field-of-view masks are not measured, even if they lie among them."""
        check_scale(microns_per_pixel)
        fields = FieldMasks(fov) if fov else None
        taken = {file.resolve() for file in fields.files} if fields else set()
        masks = [path for path in _find_masks(paths) if path.resolve() not in taken]
        if not masks:
            raise UsageError("--fov takes in all the masks. Give it the field-of-view masks alone.")
        return cls(masks, fields, microns_per_pixel)

    def tabulate(self, table: Path, segment_table: Path | None, on_row: Callable[[Row], None]) -> dict[Path, Path]:
        """Write the tables, and return where each went. They replace earlier ones of their kind, and no other file."""
        if segment_table and segment_table.resolve() == table.resolve():
            raise UsageError("The table of segments needs a file of its own.")
        tables = {table: _MASK_COLUMNS} | ({segment_table: _SEGMENT_COLUMNS} if segment_table else {})
        may_replace = {path: _may_replace(path, columns) for path, columns in tables.items()}
        with ExitStack() as stack:
            write = {path: stack.enter_context(open_csv(draft_name(path), tables[path])) for path in tables}
            for row, result in self._results():
                write[table]([row | result.summary])
                if segment_table:
                    write[segment_table](row | segment for segment in result.segments)
                on_row(row)
        return {path: put_in_place(path, may_replace=may_replace[path]) for path in tables}

    def _results(self) -> Iterator[tuple[dict, Measurements]]:
        with ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), 8)) as pool:
            for start in range(0, len(self.paths), _BATCH):
                yield from pool.map(self._measure, self.paths[start : start + _BATCH])

    def _measure(self, path: Path) -> tuple[dict, Measurements]:
        try:
            mask = read_mask(path)
            fov = self.fields.find(path) if self.fields else None
            result = measure(mask, read_mask(fov) if fov else None, self.microns_per_pixel)
        except (TfretinaError, MemoryError) as error:
            return {"input": path, "status": "failed", "reason": str(error) or "Out of memory."}, Measurements({})
        return {"input": path, "status": "ok", "warnings": result.warning, "fov": fov or "estimated"}, result


def _find_masks(paths: Sequence[Path]) -> list[Path]:
    if found := find_files(paths, MASK_SUFFIXES):
        return found
    raise TfretinaError(f"No masks in {', '.join(map(str, paths))}. Looked for {' '.join(sorted(MASK_SUFFIXES))}.")


def _may_replace(path: Path, columns: list[str]) -> bool:
    if path.suffix.lower() != ".csv":
        raise UsageError(f"The name of a table ends in .csv, and {path} does not.")
    try:
        with path.open("rb") as file:
            header = file.readline().rstrip()
    except FileNotFoundError:
        return True
    except PermissionError:  # some programs lock a file against reading too
        return False
    if header not in (b"", ",".join(columns).encode()):
        raise TfretinaError(f"{path} holds something else, and is left as it is. Choose another name.")
    return True
