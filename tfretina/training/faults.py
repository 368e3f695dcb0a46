"""Spoiling a whole photo in known ways, which tells exactly where vessels can still be seen, and why not.

Each fault adds harm. At a harm of 1, a part of the photo is on the edge of being usable.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from tfretina.training import backdrops
from tfretina.training.degradations import clouds

COARSE = 64
"""The side of the maps of light and harm, which are smooth."""
LIMITING_BLUR = 1 / 195
"""A Gaussian's deviation, as a share of the field's diameter."""
LIMITING_CONTRAST = 0.27
"""The share of a vessel's contrast that is left."""
DIM_GREEN = 30
"""Under this level, rounding and noise begin to hide vessels."""


@dataclass
class Spoiler:
    photo: np.ndarray
    centre: np.ndarray
    diameter: np.ndarray
    """The field's, in pixels across and down."""
    rng: Generator
    harm: dict[str, np.ndarray] = field(default_factory=dict)
    """By the channels of the kind `faults`."""

    def spoil(self) -> None:
        faults = [self._haze, self._glare, self._shadow, self._dimness, self._lid, self._lashes, self._blur]
        count = self.rng.choice(4, p=(0.4, 0.4, 0.15, 0.05))
        for fault in np.sort(self.rng.choice(7, count, replace=False, p=(0.16, 0.1, 0.13, 0.06, 0.1, 0.07, 0.38))):
            faults[fault]()

    def _add(self, cause: str, harm: np.ndarray | float) -> None:
        self.harm[cause] = self.harm.get(cause, np.zeros((COARSE, COARSE), np.float32)) + np.float32(harm)

    def _blur(self) -> None:
        rng, harm = self.rng, 0.15 * 40 ** self.rng.random()
        deviation = LIMITING_BLUR * harm**0.5 * self.diameter
        if rng.random() < 0.45:
            self.photo = cv2.GaussianBlur(self.photo, (0, 0), deviation[0], sigmaY=deviation[1])
        else:  # shake or a lens's circle, drawn large and shrunk
            reach = 2.25 * deviation
            half = int(reach.max()) + 1
            kernel, middle = np.zeros((8 * half + 4,) * 2, np.float32), np.full(2, 4 * half + 1.5)
            if rng.random() < 0.75:
                angle = rng.choice((0, np.pi / 2, rng.uniform(0, np.pi), rng.uniform(0, np.pi)))
                end = 4 * reach * (np.cos(angle), np.sin(angle))
                cv2.polylines(kernel, [np.rint([middle - end, middle + end]).astype(np.int32)], False, 1)
            else:
                cv2.ellipse(kernel, (middle.tolist(), (14 * deviation).tolist(), 0), 1, -1)
            small = cv2.resize(kernel, (2 * half + 1,) * 2, interpolation=cv2.INTER_AREA)
            self.photo = cv2.filter2D(self.photo, -1, small / small.sum())
        self._add("blur", harm)

    def _veil(self, cause: str, opacity: np.ndarray, colour: np.ndarray | list[int]) -> None:
        """Mix in a colour. `opacity` is from 0 to 1, at any size."""
        size, before = len(self.photo), self._green()
        fine = cv2.resize(opacity.astype(np.float32), (size, size))
        self.photo = cv2.blendLinear(
            backdrops.filled(size, np.clip(colour, 0, 255).tolist()), self.photo, fine, 1 - fine
        )
        after, signal = self._green(), before * (1 - cv2.resize(fine, (COARSE, COARSE), interpolation=cv2.INTER_AREA))
        left = (signal / after).clip(0, 1) * (after.clip(0, DIM_GREEN) / before.clip(0, DIM_GREEN)).clip(0, 1)
        self._add(cause, (np.log(left + 1e-3) / np.log(LIMITING_CONTRAST)) ** 2)

    def _green(self) -> np.ndarray:
        green = cv2.resize(cv2.extractChannel(self.photo, 1), (COARSE, COARSE), interpolation=cv2.INTER_AREA)
        return green + np.float32(0.5)

    def _places(self) -> np.ndarray:
        """(COARSE, COARSE, 2): x and y from the field's centre, in its radii, a little crooked."""
        places = (np.indices((COARSE, COARSE))[::-1].transpose(1, 2, 0) + 0.5) * len(self.photo) / COARSE
        wobble = self.rng.uniform(0, 0.1) * clouds(self.rng, COARSE, self.rng.uniform(14, 40))
        return (places - self.centre) / (self.diameter / 2) + wobble[..., None]

    def _direction(self, upright: float = 0.0) -> np.ndarray:
        is_upright = self.rng.random() < upright
        angle = self.rng.normal(self.rng.choice((1, -1)) * np.pi / 2, 0.2) if is_upright else self.rng.uniform(0, 7)
        return np.array([np.cos(angle), np.sin(angle)])

    def _patch(self) -> np.ndarray:
        """A blot, a side of the field, or the crescent that the pupil's edge leaves."""
        rng, places, towards = self.rng, self._places(), self._direction(0.5)
        shape = rng.random()
        if shape < 0.35:
            depth = rng.uniform(0.15, 0.9) - np.linalg.norm(places - towards * rng.uniform(0, 0.9), axis=2)
        elif shape < 0.65:
            depth = places @ towards - rng.uniform(-0.5, 0.7)
        else:
            depth = np.linalg.norm(places + towards * rng.uniform(0.05, 0.7), axis=2) - rng.uniform(0.65, 1.1)
        return np.clip(0.5 + depth / rng.uniform(0.12, 0.7), 0, 1)

    def _haze(self) -> None:
        rng = self.rng
        own = np.array(cv2.mean(self.photo, cv2.extractChannel(self.photo, 1))[:3])
        other = backdrops.skin(rng) if rng.random() < 0.6 else rng.uniform(40, 200) * rng.uniform(0.8, 1.1, 3)
        unevenness = rng.uniform(0, 0.3) * clouds(rng, COARSE, rng.uniform(20, 60))
        opacity = 1 - np.exp(unevenness.clip(-0.5, 0.5)) * 0.8 / 9 ** rng.random()
        self._veil("haze", opacity.clip(0, 1), own + rng.random() * (other - own))

    def _glare(self) -> None:
        rng = self.rng
        if rng.random() < 0.2:  # too strong a flash
            before = self._green()
            self.photo = cv2.convertScaleAbs(self.photo, alpha=rng.uniform(1.5, 5))
            burnt = (cv2.extractChannel(self.photo, 1) > 252).astype(np.float32)
            self._add("glare", 4 * cv2.resize(burnt, before.shape, interpolation=cv2.INTER_AREA) ** 2)
        else:
            light = rng.uniform(150, 290) * np.array([rng.uniform(0.7, 1.1), 1, rng.uniform(0.5, 1.15)])
            self._veil("glare", self._patch() * min(1, rng.uniform(0.4, 1.4)), light)

    def _shadow(self) -> None:
        rng = self.rng
        colour = rng.uniform(0, 28) * np.array([rng.uniform(0.7, 2.6), 1, rng.uniform(0.3, 1.2)])
        self._veil("darkness", self._patch() * min(1, rng.uniform(0.7, 1.3)), colour)

    def _dimness(self) -> None:
        self._veil("darkness", np.full((2, 2), 1 - 0.4 / 12 ** self.rng.random()), self.rng.uniform(0, 4, 3))

    def _lid(self) -> None:
        rng, places, towards = self.rng, self._places(), self._direction(0.85)
        edge, curve = rng.uniform(-0.45, 0.75), max(0, rng.uniform(-0.15, 0.35))
        depth = places @ towards + curve * (places @ (towards[::-1] * [1, -1])) ** 2 - edge
        self._veil("lid", np.clip(0.5 + depth / rng.uniform(0.05, 0.45), 0, 1), backdrops.skin(rng, 1.3))
        if rng.random() < 0.4:
            self._lashes(towards, edge)

    def _lashes(self, towards: np.ndarray | None = None, edge: float = 1.0) -> None:
        rng, size = self.rng, len(self.photo)
        towards = self._direction(0.9) if towards is None else towards
        span = np.sort(rng.uniform(-1.2, 1.2, 2)) + np.array([-0.3, 0.3])
        along = np.linspace(span[0], span[1], int(np.ptp(span) * rng.uniform(6, 16)))
        along += rng.normal(0, 0.02, len(along))
        radii = np.minimum(self.diameter, size) / 2
        middle = self.centre if self.diameter.min() < size else np.full(2, size / 2)
        roots = middle + radii * (edge * towards + along[:, None] * towards[::-1] * [1, -1])
        cover = backdrops.lashes(size, towards, roots, radii.mean() * rng.uniform(0.3, 0.9), rng)
        self._veil("lid", cover, backdrops.skin(rng) if rng.random() < 0.3 else [0, 0, 0])
        # Even between the lashes, nothing that looks like a vessel can be trusted.
        near = cv2.blur(cv2.resize(cover, (COARSE, COARSE), interpolation=cv2.INTER_AREA), (5, 5))
        self._add("lid", np.minimum(near / 0.05, 1.8) ** 2)
