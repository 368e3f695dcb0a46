"""Vessels drawn from formulas, with their true measurements. The benchmark uses them too."""

from dataclasses import dataclass

import cv2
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

    def truth(self, width):
        """By column. None for the tortuosity of a ring, and for the curvature of straight lines."""
        chords = sum(abs(curve[-1] - curve[0]) for curve in self.curves)
        turning = sum(np.abs(np.diff(np.unwrap(np.angle(np.diff(curve))))).sum() for curve in self.curves)
        return {
            "length_px": self.length,
            "tortuosity": self.length / chords if chords > 1e-6 else None,
            "width_mean_px": width,
            "tortuosity_curvature_per_px": turning / self.length if turning > 1e-3 else None,
        }

    def draw(self, width, degrees=0.0):
        """The pixels whose centres lie within half the width of a curve."""
        points = np.concatenate(self.curves) * np.exp(1j * np.radians(degrees))
        points = points.view(float).reshape(-1, 2)
        points += width + np.array([10.23, 10.37]) - points.min(axis=0)
        mask = np.zeros((points.max(axis=0) + width + 10).astype(int)[::-1], np.uint8)
        mask[tuple(points.astype(int).T[::-1])] = 1
        near = np.argwhere(cv2.dilate(mask, np.ones((int(width) + 5,) * 2)))
        distances, nearest = KDTree(points).query(near[:, ::-1], distance_upper_bound=width / 2)
        in_cap = np.isin(nearest, (0, len(points) - 1)) & self.square_ends
        mask[tuple(near.T)] = np.isfinite(distances) & ~in_cap
        return mask > 0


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
