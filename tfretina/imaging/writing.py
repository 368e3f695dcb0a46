"""Saving pictures."""

from pathlib import Path

import cv2
import numpy as np

from tfretina.files import write_atomically


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Save atomically, in the suffix's format: bool as 1 bit, floats in 0..1 as 8 bits, colour as RGB."""
    options = []
    if pixels.dtype == bool:
        pixels, options = pixels.view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1]
    elif pixels.dtype.kind == "f":
        pixels = cv2.convertScaleAbs(pixels, alpha=255)
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    write_atomically(path, cv2.imencode(path.suffix, pixels, options)[1].tobytes())
