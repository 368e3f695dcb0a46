"""The box-counting dimension."""

import numpy as np

_FINEST_GRID = 128
_GRIDS = 5
"""From 128 down to 8 boxes across the field, so that the scales are the same for every camera."""
_TURNS = np.exp(0.5j * np.pi * (np.arange(6) + 0.5) / 6).astype(np.complex64)


def fractal_dimension(points: np.ndarray, diameter: float) -> float:
    """Of points, x + iy, in a field of this diameter. NaN without points, or if boxes get smaller than a pixel."""
    if diameter < _FINEST_GRID or not points.size:
        return np.nan
    scaled = ((points - points.mean()) * (_FINEST_GRID / diameter)).astype(np.complex64)
    side = 2 * _FINEST_GRID + 2**_GRIDS
    occupied = np.zeros((len(_TURNS), side, side), bool)
    for number, (grid, turn) in enumerate(zip(occupied, _TURNS, strict=True)):
        # Each grid is turned and shifted differently: a single one favours its own axes.
        boxes = ((scaled * turn).view(np.float32) + (side / 2 + 2.7 * number)).astype(np.intp)
        grid.reshape(-1)[boxes[1::2] * side + boxes[::2]] = True
    counts = []
    for _ in range(_GRIDS):
        counts.append(np.count_nonzero(occupied))
        occupied = occupied[:, ::2] | occupied[:, 1::2]
        occupied = occupied[..., ::2] | occupied[..., 1::2]
    return -np.polyfit(np.arange(_GRIDS), np.log2(counts), 1)[0]
