"""Thinning a mask to lines one pixel wide, in time that grows with its vessels and not with its frame.

The method is algorithm A1 of Guo and Hall (1989), doi:10.1145/62065.62074.
"""

import cv2
import numpy as np

NEIGHBOURS = np.array([(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)])
"""The (x, y) steps to a pixel's eight neighbours, anticlockwise from the east."""

_STAYS, _WAITS, _GOES = range(3)


def skeletonize(mask: np.ndarray) -> np.ndarray:
    """The (H, W) bool skeleton of an (H, W) bool mask: 8-connected, with the same parts and holes."""
    padded = np.pad(np.asarray(mask, bool), 1).view(np.uint8)
    thin(padded)
    return padded[1:-1, 1:-1].astype(bool)


def thin(image: np.ndarray) -> None:
    """Thin, in place, a contiguous uint8 image of 0 and 1 whose border is 0."""
    pixels = image.reshape(-1)
    steps = NEIGHBOURS @ (1, image.shape[1])
    buried = cv2.erode(image, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).view(bool).reshape(-1)
    exposed = np.flatnonzero(pixels.view(bool) ^ buried)
    turn = idle = 0
    while idle < 2:
        fates = _FATES[turn].take(neighbour_codes(pixels, exposed, steps))
        removed = exposed.compress(fates == _GOES)
        pixels[removed] = 0
        layers = [exposed.compress(fates == _WAITS)]
        for step in steps[::2]:
            beside = removed + step
            layers.append(beside.compress(buried.take(beside)))
            buried[layers[-1]] = False
        exposed = np.concatenate(layers)
        turn, idle = 1 - turn, 0 if removed.size else idle + 1


def neighbour_codes(pixels: np.ndarray, indices: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each flat index a byte whose bit k is the pixel, 0 or 1, that lies `steps[k]` further on."""
    first = indices + steps.min()
    codes = np.zeros(len(indices), np.uint8)
    for step in steps[::-1] - steps.min():
        codes += codes
        codes += pixels[step:].take(first)
    return codes


def _fates() -> np.ndarray:
    """For each of the two turns and each neighbour code, what becomes of the pixel."""
    codes = np.arange(256, dtype=np.uint8)
    bits = np.unpackbits(codes[:, None], axis=1, bitorder="little").astype(bool)
    side, corner = bits[:, ::2], bits[:, 1::2]
    next_side = np.roll(side, -1, axis=1)
    keeps_connection = (~side & (corner | next_side)).sum(axis=1) == 1
    neighbours = np.minimum((side | corner).sum(axis=1), (corner | next_side).sum(axis=1))
    simple = keeps_connection & (neighbours >= 2) & (neighbours <= 3)
    turns = [np.roll(bits, shift, axis=1).T for shift in (0, 4)]
    removable = np.array([simple & ~((x[1] | x[2] | ~x[7]) & x[0]) for x in turns])
    # Neighbours only ever go. A pixel that no loss of neighbours makes removable need not be looked at again.
    at_risk = (codes[removable.any(axis=0)] & ~codes[:, None] == 0).any(axis=1)
    return np.select([removable, at_risk], [_GOES, _WAITS], _STAYS).astype(np.uint8)


_FATES = _fates()
