"""Reading labels, masks and probability maps, however they were saved."""

import io
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from tfretina.errors import TfretinaError

MASK_SUFFIXES = frozenset({".png", ".gif", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".ppm", ".pgm", ".pbm", ".webp"})
_MOST_CLASS_LEVELS = 4
_HIGHEST_CLASS = 15
_GREY_TOLERANCE = 32
_SAMPLED_PIXELS = 128 * 128


def read_mask(path: str | PathLike[str]) -> np.ndarray:
    """The (H, W) bool foreground of a picture file. See `decode_mask`."""
    return _read(path, decode_mask)


def read_label(path: str | PathLike[str], channels: int = 1) -> np.ndarray:
    """A map as `tfretina.kinds.Kind` describes it. Two channels are red and blue; green is both, white unknown."""
    if channels == 1:
        return read_mask(path)
    red, green, blue = np.moveaxis(_read(path, _decode)[..., :3] > 127, -1, 0)
    white = red & green & blue
    classes = np.dstack([(red | green) & ~white, (blue | green) & ~white])
    if not white.any() or white.mean() > 0.5:
        return classes
    return np.where(white[..., None], np.float32("nan"), classes)


def read_probability(path: str | PathLike[str]) -> np.ndarray:
    """The (H, W) float32 map, 0 to 1, in a picture of 1, 8 or 16 bits or of floats."""
    return _read(path, _decode_probability)


def decode_mask(content: bytes) -> np.ndarray:
    """Foreground is what is nearer the brightest level than the darkest or, in a map of classes, any class."""
    pixels = _decode(content)
    _refuse_photo(pixels)
    return _foreground(_levels(pixels))


def _foreground(levels: np.ndarray) -> np.ndarray:
    if levels.dtype == bool:
        return levels
    if levels.dtype.kind == "f" and levels.max() <= 1:
        return levels >= 0.5
    darkest, brightest = levels.min().item(), levels.max().item()
    if darkest == brightest:
        return np.full(levels.shape, brightest == 1 or brightest > 127)
    if brightest <= _HIGHEST_CLASS:
        return levels > darkest
    # Arteries, veins and crossings may each have a grey of their own.
    if brightest - darkest > _HIGHEST_CLASS and _count_levels(levels) <= _MOST_CLASS_LEVELS:
        return levels > darkest + _HIGHEST_CLASS
    return levels > (darkest + brightest) // 2


def _count_levels(levels: np.ndarray) -> int:
    if levels.dtype != np.uint8:
        return len(np.unique(levels))
    return cv2.countNonZero(cv2.calcHist([levels], [0], None, [256], [0, 256]))


def _decode_probability(content: bytes) -> np.ndarray:
    pixels = _decode(content)
    levels = _levels(pixels)
    if pixels.ndim == 3 and cv2.absdiff(levels, cv2.min(pixels[..., 0], pixels[..., 2])).max() > _GREY_TOLERANCE:
        if _count_levels(levels) > _MOST_CLASS_LEVELS:
            raise TfretinaError("It is in colour, like a photo, overlay or heat map. Save the map in grey.")
        levels = _foreground(levels)
    if levels.dtype.kind == "f":
        if not (levels.min() >= 0 and levels.max() <= 1):
            raise TfretinaError("Its values do not all lie between 0 and 1. Save probabilities, not logits.")
        return levels
    brightest = levels.max()
    white = 1 if brightest <= 1 else 255 if levels.dtype == np.uint8 or brightest == 255 else 65535
    return np.divide(levels, white, dtype=np.float32)


def _read(path: str | PathLike[str], decode: Callable[[bytes], np.ndarray]) -> np.ndarray:
    try:
        return decode(Path(path).read_bytes())
    except (OSError, TfretinaError) as error:
        raise TfretinaError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _decode(content: bytes) -> np.ndarray:
    """Upright: (H, W), RGB or RGBA."""
    from PIL import Image, ImageOps

    try:
        picture: Image.Image = Image.open(io.BytesIO(content))
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
    except Image.DecompressionBombError as error:
        raise TfretinaError(f"The picture has over {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels.") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise TfretinaError("The file is damaged or is not a picture.") from error
    if picture.mode == "1":
        return np.asarray(picture).view(np.uint8) > 0  # Pillow's True is the byte 255
    if picture.mode != "P" and len(picture.getbands()) == 1:
        return np.asarray(picture)
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def _levels(pixels: np.ndarray) -> np.ndarray:
    """The brightest channel which, unlike grey, keeps pure red or blue vessels bright."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue, *alpha = cv2.split(pixels)
    levels = cv2.max(cv2.max(red, green), blue)
    if alpha and alpha[0].min() < alpha[0].max():
        drawn_in_black = not cv2.min(levels, alpha[0]).any() and alpha[0].mean() < 128
        return alpha[0] if drawn_in_black else cv2.multiply(levels, alpha[0], scale=1 / 255)
    return levels


def _refuse_photo(pixels: np.ndarray) -> None:
    """Even as a JPEG, a mask lies mostly at the two ends of its range. A photo lies between them."""
    step = max(1, round((pixels.shape[0] * pixels.shape[1] / _SAMPLED_PIXELS) ** 0.5))
    sample = np.atleast_3d(pixels)[::step, ::step, :3].astype(np.float32)
    sample -= sample.min(axis=(0, 1))
    between = (sample > 0.1 * sample.max()) & (sample < 0.9 * sample.max())
    if between.mean(axis=(0, 1)).max() > 0.4 and len(np.unique(sample)) > 3 * _MOST_CLASS_LEVELS:
        raise TfretinaError("It is a photo, not a mask. Give white vessels on black.")
