"""Reading a photo, however it was saved, as upright 8-bit RGB."""

import importlib.util
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tfretina.errors import TfretinaError
from tfretina.imaging.pixels import PHOTO_LIMIT, as_rgb

__all__ = ["PHOTO_SUFFIXES", "Photo", "as_rgb", "decode_photo", "picture_size", "read_photo", "sample_photo_path"]

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".pnm"}
    | {".webp", ".heic", ".heif", ".avif", ".jp2", ".j2k", ".dcm", ".dicom"}
)
UNREADABLE_SUFFIXES = frozenset(
    {".dng", ".nef", ".cr2", ".cr3", ".arw", ".orf", ".raf", ".rw2", ".e2e", ".fda", ".fds", ".jxl", ".psd"}
)
"""Raw and makers' formats. Some would open as a TIFF and give only their preview."""
MAX_FILE_MEGABYTES = 500


class UnreadablePhotoError(TfretinaError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"Cannot read {self.path}. {self.reason}"


@dataclass(frozen=True, eq=False)
class Photo:
    rgb: np.ndarray
    """Upright (H, W, 3) uint8."""
    laterality: str | None = None
    """`L`, `R` or `B` for both, where the file says."""
    microns_per_pixel: float | None = None
    """As the file states it, which may be a placeholder."""


def read_photo(path: str | os.PathLike[str]) -> Photo:
    """The format is told by the content, not by the suffix."""
    path = Path(path)
    try:
        if path.suffix.lower() in UNREADABLE_SUFFIXES:
            raise TfretinaError("tfretina does not read this format. Export the photo as PNG, TIFF or JPEG.")
        if path.stat().st_size > MAX_FILE_MEGABYTES * 1e6:
            raise TfretinaError(f"The file is too large: the limit is {MAX_FILE_MEGABYTES} MB. Scale it down.")
        if not path.is_file():
            raise TfretinaError("It is a folder that cannot be searched, or not an ordinary file.")
        with path.open("rb") as file:
            return _decode(file)
    except OSError as error:
        raise UnreadablePhotoError(path, f"{error.strerror}.") from error
    except TfretinaError as error:
        raise UnreadablePhotoError(path, str(error)) from error


def decode_photo(content: bytes) -> Photo:
    return _decode(io.BytesIO(content))


def picture_size(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    """The upright width and height of a photo or a mask, from its header alone. None if they cannot be read."""
    if not Path(path).is_file():
        return None
    try:
        with Path(path).open("rb") as file:
            if _is_dicom(_start(file)):
                from tfretina.imaging.dicom import dicom_size

                return dicom_size(file)
            from tfretina.imaging.decoding import header_size

            return header_size(file)
    except Exception:  # each library fails in ways of its own, and reading the file will give the reason
        return None


def _decode(file: BinaryIO) -> Photo:
    # Imported on use: pydicom alone would double the start-up time.
    if not (start := _start(file)):
        raise TfretinaError("The file is empty. Copy or export it again.")
    if _is_dicom(start):
        from tfretina.imaging.dicom import decode_dicom

        return Photo(*decode_dicom(file))
    from tfretina.imaging.decoding import decode_picture

    picture = decode_picture(file, PHOTO_LIMIT)
    return Photo(as_rgb(picture.pixels, picture.white))


def _start(file: BinaryIO) -> bytes:
    start = file.read(132)
    file.seek(0)
    return start


def may_be_photo(path: Path) -> bool:
    """For a file whose suffix says nothing: DICOM files are often named by a number alone."""
    if path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            start = _start(file)
    except OSError:
        return not path.suffix
    return _is_dicom(start) or (not path.suffix and start.startswith((b"\xff\xd8\xff", b"\x89PNG", b"II*\0")))


def _is_dicom(start: bytes) -> bool:
    # Old exports lack the preamble, and begin with one of the first tags of group 8.
    return start[128:132] == b"DICM" or (start[:2] == b"\x08\x00" and start[3:4] == b"\x00")


def sample_photo_path() -> Path:
    """The public-domain fundus photo that scikit-image ships, found without the cost of importing it."""
    spec = importlib.util.find_spec("skimage")
    if spec is None or spec.origin is None:
        raise TfretinaError("The sample photo comes with scikit-image. Run: pip install scikit-image")
    return Path(spec.origin).parent / "data" / "retina.jpg"
