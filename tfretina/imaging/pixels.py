"""Arrays of pixels: their limits, their depth, and bringing any of them to 8-bit RGB."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.errors import TfretinaError

_STRIP_PIXELS = 1 << 20
# By EXIF orientation, after 5 to 8 have been transposed.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
TRANSPOSED = (5, 6, 7, 8)


@dataclass(frozen=True)
class SizeLimit:
    megapixels: int
    side: int

    def check(self, width: int, height: int) -> None:
        if width * height > self.megapixels * 1e6 or max(width, height) > self.side:
            raise TfretinaError(
                f"The picture is too large: {width}x{height} pixels, and the limit is {self.megapixels} megapixels "
                f"and {self.side} a side. Scale it down."
            )


PHOTO_LIMIT = SizeLimit(megapixels=80, side=30_000)
MASK_LIMIT = SizeLimit(megapixels=400, side=32_000)


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: np.ndarray
    """Upright grey (H, W), RGB or RGBA, at the file's own depth."""
    white: int | None = None
    """The value of white, where the file states one of its own, such as 4095 in 16 bits."""
    is_jpeg: bool = False


def as_rgb(pixels: np.ndarray, white: int | None = None) -> np.ndarray:
    """Turn grey, RGB or RGBA of any depth into contiguous (H, W, 3) uint8. Alpha is ignored.

    Floats run from 0 to 1 or, if they go well past 1, count as whole numbers. For `white`, see `Picture`.
    """
    pixels = np.asarray(pixels)
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or channels > 4 or not pixels.size or pixels.dtype.kind not in "buif":
        raise TfretinaError(
            "A photo must be an array of numbers shaped (height, width) or (height, width, channels), with up to "
            f"4 channels. This is {pixels.dtype} shaped {pixels.shape}."
        )
    PHOTO_LIMIT.check(pixels.shape[1], pixels.shape[0])
    pixels = np.atleast_3d(pixels)
    if channels == 4 and pixels.dtype == np.uint8:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)  # many times faster than a slice's copy
    pixels = np.ascontiguousarray(_eight_bits(pixels[..., :3] if channels > 2 else pixels[..., 0], white))
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def _eight_bits(pixels: np.ndarray, stated_white: int | None) -> np.ndarray:
    if pixels.dtype == np.uint8 and stated_white is None:
        return pixels
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = _sixteen_bits(pixels)
    steps = np.arange(1 << 16) * 256 // (_white(pixels, stated_white) + 1)
    return by_strips(steps.clip(max=255).astype(np.uint8).take, pixels)


def _sixteen_bits(pixels: np.ndarray) -> np.ndarray:
    lowest, highest = float(pixels.min()), float(pixels.max())
    if not -0.1 * highest <= lowest <= highest < np.inf:
        raise TfretinaError("The photo holds negative, infinite or NaN values. Pass it as it was read, not normalised.")
    if pixels.dtype.kind == "u":
        scale = 1 / (1 << max(0, int(highest).bit_length() - 16))
    else:
        scale = 255 if pixels.dtype.kind != "i" and _peak(pixels) < 2 else 1
    return by_strips(lambda strip: (strip * np.float32(scale) + 0.5).clip(0, 65535).astype(np.uint16), pixels)


def _white(pixels: np.ndarray, stated: int | None) -> int:
    """Cameras put 10, 12 or 14 bits in 16 and seldom say so."""
    peak = int(_peak(pixels))
    if stated and peak <= stated:
        return stated
    return (1 << (peak.bit_length() + 1) // 2 * 2) - 1 if peak > 280 else 255


def _peak(pixels: np.ndarray) -> float:
    """The brightest value, apart from hot pixels and columns, and text or a margin that is drawn at 65535."""
    step = max(1, max(pixels.shape) // 512)
    sample = np.atleast_3d(pixels[::step, ::step]).astype(np.float32)
    sample[sample == 65535] = 0
    brightest = np.maximum.reduce(list(np.moveaxis(sample, 2, 0)))
    return float(np.quantile(cv2.erode(brightest, np.ones((3, 3), np.uint8)), 0.999))


def inverted(picture: Picture) -> Picture:
    """For grey that is stored with white as zero."""
    pixels = picture.pixels
    if pixels.dtype.kind != "u":
        return Picture(pixels.max() - pixels)
    # The black surround has the highest value, so 65535 counts here.
    white = 65535 if np.count_nonzero(pixels == 65535) > 0.1 * pixels.size else _white(pixels, picture.white)
    return Picture(by_strips(lambda strip: white - strip.clip(max=white), pixels), picture.white)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation, in place where that can be done."""
    if orientation in TRANSPOSED:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, _FLIPS[orientation], dst=pixels) if orientation in _FLIPS else pixels


def by_strips(convert: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> np.ndarray:
    """Convert some rows at a time, so that the intermediate arrays of a large picture stay small."""
    return join_strips(lambda top, bottom: convert(pixels[top:bottom]), pixels.shape[1], len(pixels))


def join_strips(make: Callable[[int, int], np.ndarray], width: int, height: int) -> np.ndarray:
    """The picture whose rows from `top` to `bottom` are `make(top, bottom)`."""
    rows = max(1, _STRIP_PIXELS // width)
    first = make(0, min(rows, height))
    whole = np.empty((height, *first.shape[1:]), first.dtype)
    whole[:rows] = first
    for top in range(rows, height, rows):
        whole[top : top + rows] = make(top, min(top + rows, height))
    return whole
