"""The brushes of the photo generator: smooth noise, spots and vessels, placed by position on the retina."""

from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.data.synthetic_trees import STEP, Vessel

_SAMPLE_SPACING = 0.7
"""In pixels: points this close together, at any angle, leave no pixel out."""


@dataclass(frozen=True)
class Canvas:
    """A square of `size` pixels. The retina's point z lies at the pixel `size / 2 + (z - centre) * zoom`."""

    rng: np.random.Generator
    size: int
    centre: complex
    zoom: complex

    @property
    def scale(self) -> float:
        """Pixels from the disc to the fovea."""
        return abs(self.zoom)

    def pixel(self, point: np.ndarray | complex) -> np.ndarray:
        return np.asarray((self.size - 1) / 2 * (1 + 1j) + (point - self.centre) * self.zoom)

    def blank(self) -> np.ndarray:
        return np.zeros((self.size, self.size), np.float32)

    def distance(self, point: complex, stretch: float = 1) -> np.ndarray:
        """Each pixel's distance from a point, with the vertical part divided by `stretch`."""
        at, axis = complex(self.pixel(point)), np.arange(self.size, dtype=np.float32)
        across, down = (axis - at.real) / self.scale, (axis - at.imag) / (self.scale * stretch)
        return np.sqrt(across**2 + down[:, None] ** 2)

    def noise(self, grain: float, stretch: float = 1) -> np.ndarray:
        """Smooth noise with a spread near 1, whose blobs are `grain` high and `stretch` times as wide."""
        cells = np.clip(self.size / (self.scale * grain * np.array([1, stretch])), 2, self.size).astype(int)
        knots = self.rng.standard_normal(tuple(cells), np.float32)
        return cv2.resize(knots, (self.size, self.size), interpolation=cv2.INTER_CUBIC)

    def blur(self, layer: np.ndarray, sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(layer, (0, 0), max(sigma * self.scale, 0.3))

    def scatter(self, count: int | np.integer, around: complex, spread: float) -> np.ndarray:
        return around + self.rng.normal(0, spread, (count, 2)) @ (1, 1j)

    def spots(self, points: np.ndarray, radius: float, elongation: float = 1) -> np.ndarray:
        """Ragged blots of mixed size and strength, from 0 to 1. Long ones point at the disc, as nerves do."""
        layer = np.zeros((self.size, self.size), np.uint8)
        corners = np.exp(2j * np.pi * np.arange(9) / 9)
        shapes = corners * self.rng.uniform(0.6, 1.3, (len(points), 9))
        shapes = (shapes.real * elongation + 1j * shapes.imag) * np.exp(1j * np.angle(points))[:, None]
        shapes *= radius * self.rng.lognormal(0, 0.55, (len(points), 1))
        outlines = self.pixel(points[:, None] + shapes)[..., None].view(float)
        for outline in np.rint(16 * outlines).astype(np.int32):
            cv2.fillPoly(layer, [outline], int(self.rng.integers(100, 256)), shift=4)
        return self.blur(layer * np.float32(1 / 255), min(0.3 * radius, 0.008))

    def draw_vessels(self, vessels: list[Vessel], reflex: float) -> tuple[np.ndarray, np.ndarray]:
        """How much light the vessels take, from 0 to about 1, and the pixels whose centres lie on one."""
        pixels, offsets, radii = self._cross_sections(vessels)
        width = 2 * radii / self.scale
        cover = np.clip(np.minimum(radii + 0.5 - offsets, 2 * radii), 0, 1)
        roundness = 1 - 0.5 * np.minimum(offsets / (radii + 0.3), 1) ** 2
        gleam = reflex * np.clip(width / 0.012 - 1, 0, 1) * np.exp(-((offsets / (0.35 * radii)) ** 2))
        shade, label = self.blank(), np.zeros((self.size, self.size), bool)
        depth = cover * roundness * (1 - gleam) * np.minimum(width / 0.027, 1.2) ** 0.6
        np.maximum.at(shade.reshape(-1), pixels, depth.astype(np.float32))
        label.reshape(-1)[pixels[offsets <= np.maximum(radii, 0.55)]] = True
        return shade, label

    def _cross_sections(self, vessels: list[Vessel]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The flat indices of the pixels near vessels, their distances from the axis, and the radii there."""
        tracks = np.concatenate([self._track(vessel) for vessel in vessels], axis=1)
        tracks = tracks[:, np.abs(tracks[0] - self.size / 2 * (1 + 1j)) < 0.53 * self.size]
        reach = np.ceil((tracks[2].real + 0.8) / _SAMPLE_SPACING).astype(int)
        counts = 2 * reach + 1
        points, normals, radii = np.repeat(tracks, counts, axis=1)
        across = np.arange(len(points)) - np.repeat(np.cumsum(counts) - reach - 1, counts)
        near = np.rint((points + normals * (across * _SAMPLE_SPACING)).view(float))
        offsets = np.abs(((near.view(complex) - points) * normals.conj()).real)
        pixels = near.clip(0, self.size - 1).astype(int)
        return pixels[1::2] * self.size + pixels[::2], offsets, radii.real

    def _track(self, vessel: Vessel) -> np.ndarray:
        """Rows of position, unit normal and radius in pixels, at points close enough to paint from."""
        count = len(vessel.points)
        at = np.linspace(0, count - 1, int(1.3 * count * STEP * self.scale / _SAMPLE_SPACING) + 2)
        points = self.pixel(vessel.points)
        rows = (points, 1j * np.gradient(points), vessel.widths * self.scale / 2)
        track = np.array([np.interp(at, np.arange(count), row) for row in rows])
        track[1] /= np.abs(track[1])
        return track
