"""Reading labels, masks and probability maps, however they were saved."""

import io
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from tfretina.errors import TfretinaError

MASK_SUFFIXES = frozenset({".png", ".gif", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".ppm", ".pgm", ".pbm", ".webp"})  # fmt: skip
_HIGHEST_CLASS = 15
_SAMPLED_PIXELS = 128 * 128


def read_mask(path: str | PathLike[str]) -> np.ndarray:
    """The (H, W) bool foreground of a picture file. See `decode_mask`."""
    return _read(path, decode_mask)


def read_probability(path: str | PathLike[str]) -> np.ndarray:
    """The (H, W) float32 map, 0 to 1, in a picture of 1, 8 or 16 bits or of floats."""
    return _read(path, _decode_probability)


def decode_mask(content: bytes) -> np.ndarray:
    """Foreground is what is nearer the brightest level than the darkest, or any class from 1 to 15."""
    return _foreground(_decode_levels(content))


def _foreground(levels: np.ndarray) -> np.ndarray:
    if levels.dtype == bool:
        return levels
    if levels.dtype.kind == "f" and levels.max() <= 1:
        return levels >= 0.5
    darkest, brightest = levels.min().item(), levels.max().item()
    if darkest == brightest:
        return np.full(levels.shape, brightest == 1 or brightest > 127)
    return levels > (darkest if brightest <= _HIGHEST_CLASS else (darkest + brightest) // 2)


def _decode_probability(content: bytes) -> np.ndarray:
    levels = _decode_levels(content)
    if levels.dtype.kind == "f":
        if not (levels.min() >= 0 and levels.max() <= 1):
            raise TfretinaError("Its values do not all lie between 0 and 1. Save probabilities, not logits.")
        return levels
    brightest = levels.max()
    white = 1 if brightest <= 1 else 255 if brightest <= 255 else 65535
    return np.divide(levels, white, dtype=np.float32)


def _read(path: str | PathLike[str], decode: Callable[[bytes], np.ndarray]) -> np.ndarray:
    try:
        return decode(Path(path).read_bytes())
    except (OSError, TfretinaError) as error:
        raise TfretinaError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _decode_levels(content: bytes) -> np.ndarray:
    """One upright (H, W) channel."""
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
    return _brightest_channel(np.asarray(picture if picture.mode == mode else picture.convert(mode)))


def _brightest_channel(pixels: np.ndarray) -> np.ndarray:
    """Unlike grey, this keeps pure red or blue vessels bright."""
    red, green, blue, *alpha = cv2.split(pixels)
    levels = cv2.max(cv2.max(red, green), blue)
    if alpha and alpha[0].min() < alpha[0].max():
        drawn_in_black = not cv2.min(levels, alpha[0]).any() and alpha[0].mean() < 128
        return alpha[0] if drawn_in_black else cv2.multiply(levels, alpha[0], scale=1 / 255)
    _refuse_photo(pixels)
    return levels


def _refuse_photo(pixels: np.ndarray) -> None:
    """A mask is mostly grey or mostly one colour, even as a JPEG. A photo is neither."""
    step = max(1, round((pixels.shape[0] * pixels.shape[1] / _SAMPLED_PIXELS) ** 0.5))
    sample = pixels[::step, ::step, :3].reshape(-1, 3)
    coloured = sample[np.ptp(sample, axis=1) > 32]
    if len(coloured) > 0.4 * len(sample):
        counts = np.unique(coloured @ (1, 1 << 8, 1 << 16), return_counts=True)[1]
        if counts.max() < 0.25 * len(coloured):
            raise TfretinaError("It is a colour photo, not a mask. Give white vessels on black.")
