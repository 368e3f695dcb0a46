"""Mending hairlines. Resizing or rotating a mask breaks its one-pixel vessels into dashes."""

import cv2
import numpy as np

from tfretina.imaging.skeleton import NEIGHBOURS, neighbour_codes


def close_gaps(image: np.ndarray) -> None:
    """Set one pixel beside each hairline's tip, if that joins it to more vessel.

    The image is contiguous uint8 0 and 1, with an empty border two pixels wide.
    """
    pixels, steps = image.reshape(-1), NEIGHBOURS @ (1, image.shape[1])
    crowding = cv2.boxFilter(image, -1, (3, 3), normalize=False)
    tips = np.flatnonzero(image.view(bool) & (crowding <= 2))
    beside = tips[:, None] + np.append(steps[::2], steps[1::2])
    joins = _JOINS[neighbour_codes(pixels, beside.reshape(-1), steps)].reshape(beside.shape)
    joins &= pixels[beside] == 0
    pixels[beside[np.arange(len(tips)), joins.argmax(axis=1)][joins.any(axis=1)]] = 1


def _joins(code: int) -> bool:
    """Whether the neighbours in this code form two or more groups that do not touch."""
    patch = np.zeros((3, 3), np.uint8)
    patch[tuple(NEIGHBOURS.T + 1)] = code >> np.arange(8) & 1
    return cv2.connectedComponents(patch)[0] > 2


_JOINS = np.array([_joins(code) for code in range(256)])
