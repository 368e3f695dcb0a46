"""Which photos a run is given, and what their files are called."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from tfretina.cohort.folder import DESCRIPTIONS, SPARE_TABLES, TABLE_NAME
from tfretina.cohort.settings import FILE_KINDS
from tfretina.errors import TfretinaError, UsageError
from tfretina.imaging.inputs import find_files, is_own_output
from tfretina.imaging.photos import PHOTO_SUFFIXES, UNREADABLE_SUFFIXES, may_be_photo
from tfretina.report import REPORT_NAME

_SUFFIXES = PHOTO_SUFFIXES | UNREADABLE_SUFFIXES
_OUTPUT_SUFFIXES = tuple(suffix for _, suffix in FILE_KINDS.values())
_OWN_FILES = (TABLE_NAME, SPARE_TABLES, REPORT_NAME, *DESCRIPTIONS)
_LONGEST_STEM = 200
"""Bytes. File systems allow 255, and a name still gets a prefix and suffixes."""


def find_photos(paths: list[Path], out: Path) -> tuple[list[str], int]:
    """The photos, and the number of other files that were passed over."""
    for path in paths:
        location = Path(os.path.realpath(path))
        if any(is_own_output(folder) and folder.parent == out.resolve() for folder in (location, *location.parents)):
            raise UsageError(f"{path} is among the results in {out}. Choose another output folder.")
    passed_over = 0

    def also(path: Path) -> bool:
        nonlocal passed_over
        wanted = may_be_photo(path)
        passed_over += not wanted and not any(map(path.match, _OWN_FILES))
        return wanted

    photos = [str(path) for path in find_files(paths, _SUFFIXES, also=also)]
    if not photos:
        raise TfretinaError(
            f"No photos found in {', '.join(map(str, paths)) or 'an empty list'}. tfretina reads JPEG, PNG, TIFF, "
            "BMP, PPM, WebP, HEIC and DICOM files, in subfolders too. Unpack archives first."
        )
    return photos, passed_over


def common_folder(paths: list[Path]) -> str | None:
    try:
        return os.path.commonpath([os.path.abspath(path if path.is_dir() else path.parent) for path in paths])  # noqa: PTH100
    except ValueError:  # they are on different drives
        return None


def names_for(photo: Path, root: str | None) -> Iterator[str]:
    """Names for a photo's files, the best first. They mirror its place under the inputs' common folder."""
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
