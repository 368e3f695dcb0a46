"""Measuring mask files from any tool into tables: one row for each file, whatever happens to it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from tfretina.data.example_files import bullet_list
from tfretina.data.naming import PhotoIndex
from tfretina.data.points import read_points
from tfretina.errors import TfretinaError, UsageError
from tfretina.imaging.inputs import find_files
from tfretina.imaging.labels import MASK_SUFFIXES, read_label, read_mask
from tfretina.imaging.photos import PHOTO_SUFFIXES
from tfretina.imaging.scale import check_scale
from tfretina.morphometry.columns import ALL_COLUMNS, SEGMENT_COLUMNS, columns_for
from tfretina.morphometry.eye import measure
from tfretina.morphometry.measurements import Measurements
from tfretina.tables import OUTCOME_COLUMNS, Column, Row, describe_table, draft_name, open_csv, put_in_place

_FILE_COLUMNS = OUTCOME_COLUMNS | {"fov": Column("", "The field-of-view mask that was used, or `estimated`.")}
_SEGMENT_COLUMNS = ["input", *SEGMENT_COLUMNS]
_BATCH = 64
"""How far the threads may run ahead of the writing."""


class Namesakes:
    """Which further mask goes with a vessel mask: one file for all, or its namesake in a folder."""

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


class Foveas:
    """The foveas in a points.csv, by the mask that is named after the row's photo."""

    def __init__(self, table: Path) -> None:
        problems: list[str] = []
        self._points: dict[PurePosixPath, np.ndarray | None] = {}
        for row in read_points(table, problems):
            name = PurePosixPath(row.photo.replace("\\", "/"))
            name = name.with_suffix("") if name.suffix.lower() in PHOTO_SUFFIXES else name
            problems += [f"{row.place}: {row.photo} has two rows."] * (name in self._points)
            self._points[name] = row.values.get("fovea")
        if problems:
            raise TfretinaError(f"Fix these rows of {table}:{bullet_list(problems)}")
        self._table, self._index = table, PhotoIndex(self._points)

    def find(self, mask: Path) -> np.ndarray | None:
        matches = self._index.find(mask.with_suffix(""))
        if len(matches) != 1:
            raise TfretinaError(f"{len(matches)} rows of {self._table} are named like this mask. One must be.")
        return self._points[PurePosixPath(matches[0])]


@dataclass(frozen=True)
class MaskFiles:
    paths: list[Path]
    fields: Namesakes | None
    microns_per_pixel: float | None
    has_classes: bool
    discs: Namesakes | None
    foveas: Foveas | None
    usable_parts: Namesakes | None
    zones: bool

    @classmethod
    def find(
        cls,
        paths: Sequence[Path],
        fov: Path | None,
        microns_per_pixel: float | None,
        av: bool = False,
        disc: Path | None = None,
        points: Path | None = None,
        usable: Path | None = None,
        zones: bool = False,
    ) -> "MaskFiles":
        """Search files and folders. The further masks are not measured, even if they lie among them."""
        check_scale(microns_per_pixel)
        if (points or zones) and not disc:
            raise UsageError("--points and --zones need --disc.")
        fields, discs, parts = (Namesakes(source) if source else None for source in (fov, disc, usable))
        taken = {file.resolve() for each in (fields, discs, parts) if each for file in each.files}
        masks = [path for path in _find_masks(paths) if path.resolve() not in taken]
        if not masks:
            raise UsageError("--fov, --disc or --usable takes in all the masks. Give each only the masks of its kind.")
        if disc and not disc.is_dir() and len(masks) > 1:
            raise UsageError("Each eye has a disc of its own. Give --disc a folder of masks named like the others.")
        return cls(masks, fields, microns_per_pixel, av, discs, Foveas(points) if points else None, parts, zones)

    def tabulate(self, table: Path, segment_table: Path | None, on_row: Callable[[Row], None]) -> dict[Path, Path]:
        """Write the tables, and return where each went. They replace earlier ones of their kind, and no other file."""
        if segment_table and segment_table.resolve() == table.resolve():
            raise UsageError("The table of segments needs a file of its own.")
        figures = columns_for(classes=self.has_classes, disc=bool(self.discs), zones=self.zones)
        tables = {table: [*_FILE_COLUMNS, *figures]} | ({segment_table: _SEGMENT_COLUMNS} if segment_table else {})
        may_replace = {path: _may_replace(path, columns) for path, columns in tables.items()}
        with ExitStack() as stack:
            write = {path: stack.enter_context(open_csv(draft_name(path), tables[path])) for path in tables}
            for row, result in self._results():
                write[table]([row | result.summary])
                if segment_table:
                    write[segment_table](row | segment for segment in result.segments)
                on_row(row)
        settings = {"microns_per_pixel": self.microns_per_pixel, "av": self.has_classes, "zones": self.zones}
        settings["usable"] = bool(self.usable_parts)
        describe_table(table, _FILE_COLUMNS | figures, {"command": "measure", "settings": settings})
        return {path: put_in_place(path, may_replace=may_replace[path]) for path in tables}

    def _results(self) -> Iterator[tuple[dict, Measurements]]:
        with ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), 8)) as pool:
            for start in range(0, len(self.paths), _BATCH):
                yield from pool.map(self._measure, self.paths[start : start + _BATCH])

    def _measure(self, path: Path) -> tuple[dict, Measurements]:
        try:
            fov = self.fields.find(path) if self.fields else None
            arteries, veins = np.moveaxis(read_label(path, 2) >= 0.5, 2, 0) if self.has_classes else (None, None)
            result = measure(
                read_mask(path),
                read_mask(fov) if fov else None,
                self.microns_per_pixel,
                arteries=arteries,
                veins=veins,
                disc=read_mask(self.discs.find(path)) if self.discs else None,
                fovea=self.foveas.find(path) if self.foveas else None,
                usable=read_mask(self.usable_parts.find(path)) if self.usable_parts else None,
                zones=self.zones,
            )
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
    # A table with other measurements is of the same kind, but not one to which someone has added columns.
    names = header.decode(errors="replace").split(",")
    if header and (names[:2] != columns[:2] or not set(names) <= {*columns, *ALL_COLUMNS}):
        raise TfretinaError(f"{path} holds something else, and is left as it is. Choose another name.")
    return True
