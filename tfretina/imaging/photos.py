"""Reading a photo, however it was saved, as upright 8-bit RGB."""

import importlib.util
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from tfretina.errors import TfretinaError

PHOTO_SUFFIXES = frozenset(
    [
        ".jpg",
        ".jpeg",
        ".png",
        ".tif",
        ".tiff",
        ".bmp",
        ".ppm",
        ".pgm",
        ".gif",
        ".webp",
        ".heic",
        ".heif",
        ".dcm",
    ]
)


@dataclass(frozen=True)
class Photo:
    rgb: np.ndarray
    laterality: str | None = None
    microns_per_pixel: float | None = None


def read_photo(path: str | PathLike[str]) -> Photo:
    try:
        return decode_photo(Path(path).read_bytes())
    except (OSError, TfretinaError) as error:
        raise TfretinaError(f"Cannot read {path}: {error}") from error


def decode_photo(content: bytes) -> Photo:
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags) if content else None
    if pixels is None:
        raise TfretinaError("The file is not a picture.")
    return Photo(as_rgb(pixels))


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    pixels = np.atleast_3d(pixels)
    if pixels.dtype != np.uint8:
        pixels = np.rint(pixels * (255 / max(pixels.max(), 1))).astype(np.uint8)
    return np.ascontiguousarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]])


def sample_photo_path() -> Path:
    """The public-domain fundus photo that scikit-image ships."""
    spec = importlib.util.find_spec("skimage")
    assert spec and spec.origin
    return Path(spec.origin).parent / "data" / "retina.jpg"
