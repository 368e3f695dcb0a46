"""Vessels drawn from formulas, with their true length, width and tortuosity. The benchmark uses them too."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

T = np.linspace(0, 1, 4000)


@dataclass(frozen=True)
class Shape:
    """Curves are dense arrays of x + iy. They meet only at their ends, so that each is one segment."""

    curves: tuple[np.ndarray, ...]
    square_ends: bool = False

    @property
    def length(self):
        return sum(np.abs(np.diff(curve)).sum() for curve in self.curves)

    @property
    def tortuosity(self):
        chords = sum(abs(curve[-1] - curve[0]) for curve in self.curves)
        return self.length / chords if chords > 1e-6 else None

    @property
    def curvature(self):
        steps = [np.diff(curve) for curve in self.curves]
        return sum(np.abs(np.angle(step[1:] / step[:-1])).sum() for step in steps) / self.length

    def draw(self, width, degrees=0.0):
        """The pixels whose centres lie within half the width of a curve."""
        points = np.concatenate(self.curves) * np.exp(1j * np.radians(degrees))
        points += (width + 10.23 - points.real.min()) + 1j * (width + 10.37 - points.imag.min())
        y, x = np.mgrid[: int(points.imag.max() + width + 10), : int(points.real.max() + width + 10)]
        tree = KDTree(np.column_stack([points.real, points.imag]))
        distances, nearest = tree.query(np.dstack([x, y]), distance_upper_bound=width / 2)
        mask = np.isfinite(distances)
        return mask & (nearest > 0) & (nearest < len(points) - 1) if self.square_ends else mask


def star(*degrees):
    return Shape(tuple(160 * T * np.exp(1j * np.radians(angle)) for angle in degrees))


def spiral(turns, pitch):
    angles = 2 * np.pi * np.linspace(1, 1 + turns, 3000 * turns)
    return Shape((pitch * angles / (2 * np.pi) * np.exp(1j * angles),))


SHAPES = {
    "line, round ends": Shape((400 * T + 0j,)),
    "line, square ends": Shape((400 * T + 0j,), square_ends=True),
    "half circle": Shape((130 * np.exp(1j * np.pi * T),)),
    "ring": Shape((90 * np.exp(2j * np.pi * T),)),
    "gentle wave": Shape((400 * T + 20j * np.sin(4 * np.pi * T),)),
    "tight wave": Shape((400 * T + 25j * np.sin(8 * np.pi * T),)),
    "spiral": spiral(3, 40),
    "fork of 40°": star(180, 20, -20),
    "fork of 80°": star(180, 30, -50),
    "side branch": star(180, 0, 60),
    "crossing of 50°": star(0, 50, 180, 230),
}
