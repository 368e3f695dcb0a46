"""Checking the arrays that users pass as masks, and looking points up in them."""

import cv2
import numpy as np

from tfretina.errors import TfretinaError
from tfretina.morphometry.rays import MAX_SIDE


def as_mask(array: np.ndarray, name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """An array that holds 0 and one value, as contiguous bools. `shape` is that of its vessel mask."""
    array = np.asarray(array)
    if array.ndim != 2 or not 0 < min(array.shape) <= max(array.shape) <= MAX_SIDE:
        raise TfretinaError(f"The {name} must be an (H, W) array with sides up to {MAX_SIDE}, not {array.shape}.")
    if shape and array.shape != shape:
        sizes = [f"{width}x{height}" for height, width in (shape, array.shape)]
        raise TfretinaError(f"The mask is {sizes[0]} and its {name} {sizes[1]}: they must be one size.")
    if array.dtype != bool and ((array != 0) & (array != array.max())).any():
        raise TfretinaError(f"The {name} holds shades of grey. Threshold it first, as in `probability > 0.5`.")
    # Pillow's bool arrays hold 255 for true, and the bytes are read as numbers from here on.
    if array.dtype == bool and array.flags.c_contiguous and array.view(np.uint8).max() <= 1:
        return array
    return np.not_equal(array.view(np.uint8) if array.dtype == bool else array, 0, order="C")


def lies_in(mask: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For points x + iy. One that lies outside the frame is in no mask."""
    x, y = np.rint([points.real, points.imag]).astype(np.intp)
    rows, columns = y.clip(0, mask.shape[0] - 1), x.clip(0, mask.shape[1] - 1)
    return mask[rows, columns] & (rows == y) & (columns == x)


def count_in(mask: np.ndarray, region: np.ndarray | None) -> float:
    """The pixels of a bool mask, or those inside another, without an array for their overlap."""
    return cv2.norm(mask.view(np.uint8), cv2.NORM_L1, None if region is None else region.view(np.uint8))
