"""Working out what a run has left to do, and what each photo's files are called."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from tfretina.cohort.folder import TABLE_NAME, OutputFolder, file_of, holds_results
from tfretina.cohort.ledger import Ledger, Record
from tfretina.cohort.settings import FILE_KINDS, Settings
from tfretina.errors import TfretinaError, UsageError
from tfretina.imaging.inputs import find_files
from tfretina.imaging.photos import PHOTO_SUFFIXES, UNREADABLE_SUFFIXES, may_be_photo
from tfretina.report import REPORT_NAME

_SUFFIXES = PHOTO_SUFFIXES | UNREADABLE_SUFFIXES
_OUTPUT_SUFFIXES = tuple(suffix for _, suffix in FILE_KINDS.values())
_LONGEST_STEM = 200
"""Bytes. File systems allow 255, and a name still gets a prefix and suffixes."""


def find_photos(paths: list[Path], out: Path) -> tuple[list[str], int]:
    """The photos, and the number of other files that were passed over."""
    for path in paths:
        location = Path(os.path.realpath(path))
        if any(holds_results(folder) and folder.parent == out.resolve() for folder in (location, *location.parents)):
            raise UsageError(f"{path} is among the results in {out}. Choose another output folder.")
    passed_over = 0

    def also(path: Path) -> bool:
        nonlocal passed_over
        wanted = may_be_photo(path)
        passed_over += not wanted and path.name not in (TABLE_NAME, REPORT_NAME)
        return wanted

    def skip_folder(folder: Path) -> bool:
        return holds_results(folder) or (out.exists() and folder.samefile(out))

    photos = [str(path) for path in find_files(paths, _SUFFIXES, also=also, skip_folder=skip_folder)]
    if not photos:
        raise TfretinaError(
            f"No photos found in {', '.join(map(str, paths)) or 'an empty list'}. tfretina reads JPEG, PNG, TIFF, "
            "BMP, PPM, WebP, HEIC and DICOM files, in subfolders too. Unpack archives first."
        )
    return photos, passed_over


def location_of(photo: str) -> str:
    """The same however the path was typed. Two links to one file stay two photos."""
    folder, name = os.path.split(photo)
    return os.path.join(os.path.realpath(folder), name)  # noqa: PTH118


def retire_outdated(ledger: Ledger, folder: OutputFolder, recipe: str) -> None:
    """Set aside the files of changed photos and other recipes, and any file changed since it was written."""
    for record in ledger:
        if record.source != _source(record.photo, recipe):
            outdated = list(FILE_KINDS)
            ledger.remove(record)
        else:
            outdated = [
                kind for kind, size in record.sizes.items() if folder.size_of(file_of(record.name, kind)) != size
            ]
            if outdated:
                record.sizes = {kind: size for kind, size in record.sizes.items() if kind not in outdated}
                ledger.save(record)
        for kind in outdated:
            folder.set_aside(file_of(record.name, kind))
    if folder.set_aside_in:
        folder.set_aside(TABLE_NAME)
        folder.set_aside(REPORT_NAME)
    ledger.commit()


def enrol(
    photos: list[str], paths: list[Path], ledger: Ledger, folder: OutputFolder, recipe: str
) -> Iterator[tuple[str, Record]]:
    """Yield each photo's record. A new one gets a name that mirrors its place under the inputs' common folder."""

    def is_free(name: str) -> bool:
        return not ledger.has_name(name) and all(folder.size_of(file_of(name, kind)) is None for kind in FILE_KINDS)

    root = _common_folder(paths)
    for photo in photos:
        location = location_of(photo)
        try:
            record = ledger[location]
        except KeyError:
            record = Record(location, next(filter(is_free, _names(Path(photo), root))), _source(location, recipe))
            ledger.save(record)
        yield photo, record


def is_done(record: Record, settings: Settings) -> bool:
    """Failed photos are tried again: the fault may have passed."""
    measured = "density" in record.row
    return settings.file_kinds <= record.sizes.keys() and (measured or not settings.measure)


def _source(photo: str, recipe: str) -> str:
    try:
        status = Path(photo).stat()
    except OSError:
        return recipe
    # Copying tools restore the modification time, but cannot restore the change time.
    return f"{recipe} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _common_folder(paths: list[Path]) -> str | None:
    try:
        return os.path.commonpath([os.path.abspath(path if path.is_dir() else path.parent) for path in paths])  # noqa: PTH100
    except ValueError:  # they are on different drives
        return None


def _names(photo: Path, root: str | None) -> Iterator[str]:
    place = Path(os.path.abspath(photo.parent))  # noqa: PTH100 - links stay as the user sees them
    stem, suffix = (photo.stem, photo.suffix[1:]) if photo.suffix.lower() in _SUFFIXES else (photo.name, "")
    while len(os.fsencode(stem)) > _LONGEST_STEM:
        stem = stem[:-1]
    # A folder called "a.png" would be in the way of the mask of "a.jpg".
    folders = place.relative_to(root or place.anchor).parts
    name = "/".join([*(part + "_" * part.lower().endswith(_OUTPUT_SUFFIXES) for part in folders), stem])
    name = name.encode(errors="replace").decode().replace("?", "_")  # so that a UTF-8 table can spell it
    yield name
    if suffix:
        yield f"{name}_{suffix}"
    yield from (f"{name}_{number}" for number in itertools.count(2))
