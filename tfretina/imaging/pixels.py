"""Bringing any array of pixels to 8-bit RGB."""

import cv2
import numpy as np

from tfretina.errors import TfretinaError

MAX_MEGAPIXELS = 80
MAX_SIDE = 30_000


def check_size(width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 1e6 or max(width, height) > MAX_SIDE:
        raise TfretinaError(
            f"The picture is too large: {width}x{height} pixels, and the limit is {MAX_MEGAPIXELS} megapixels "
            f"and {MAX_SIDE} a side. Scale it down."
        )


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Turn grey, RGB or RGBA of any depth into contiguous (H, W, 3) uint8. Alpha is ignored.

    Floats run from 0 to 1 or, if they go well past 1, count as whole numbers.
    """
    pixels = np.asarray(pixels)
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or channels > 4 or not pixels.size or pixels.dtype.kind not in "buif":
        raise TfretinaError(
            "A photo must be an array of numbers shaped (height, width) or (height, width, channels), with up to "
            f"4 channels. This is {pixels.dtype} shaped {pixels.shape}."
        )
    check_size(pixels.shape[1], pixels.shape[0])
    pixels = np.atleast_3d(pixels)
    pixels = np.ascontiguousarray(_eight_bits(pixels[..., :3] if channels > 2 else pixels[..., 0]))
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def _eight_bits(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind != "u":
        lowest, highest = float(pixels.min()), float(pixels.max())
        if not -0.1 * highest <= lowest <= highest < np.inf:
            raise TfretinaError(
                "The photo holds negative, infinite or NaN values. Pass it as it was read, not normalised."
            )
        if pixels.dtype.kind != "i" and highest < 2:
            pixels = pixels * np.float32(255)
        pixels = (pixels + np.float32(0.5)).clip(0, 65535).astype(np.uint16)
    # Cameras put 10, 12 or 14 bits in 16 and seldom say so. Text or a margin may still be drawn at 65535.
    sample = pixels[::3, ::3]
    peak = int(np.where(sample == 65535, 0, sample).max())
    spare_bits = max(0, (peak.bit_length() + 1) // 2 * 2 - 8) if peak > 280 else 0
    return np.minimum(pixels >> spare_bits, 255).astype(np.uint8)
