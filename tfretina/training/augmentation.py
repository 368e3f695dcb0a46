"""Each recipe's random changes to a patch: its pose, and its look."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from tfretina.training import degradations

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]


@dataclass(frozen=True)
class Augmentation:
    pose: Callable[[Generator], np.ndarray]
    """A 2x2 matrix from the working frame to the patch."""
    look: Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]
    """From a uint8 patch and its field of view to another patch."""


def rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _any_pose(spread: float) -> Callable[[Generator], np.ndarray]:
    def pose(rng: Generator) -> np.ndarray:
        mirror = (1, 1 if rng.random() < 0.5 else -1)
        return rotation(rng.uniform(0, 2 * np.pi)) * mirror * spread ** rng.triangular(-1, 0, 1)

    return pose


def _close_at_times(rng: Generator) -> np.ndarray:
    """A close-up with no disc in it gives no clue to its scale."""
    return _any_pose(1.4)(rng) * (rng.uniform(1.5, 3.5) if rng.random() < 0.04 else 1)


def _upright(rng: Generator) -> np.ndarray:
    return np.eye(2)


def _curves(photo: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Apply a (256, 3) tone curve with values from 0 to 1."""
    return cv2.LUT(photo, np.clip(curves * 255 + 0.5, 0, 255).astype(np.uint8)[None])


def jitter(photo: np.ndarray, field: np.ndarray, rng: Generator, strength: float = 1) -> np.ndarray:
    gamma = 1.25 ** (strength * rng.uniform(-1, 1))
    gain = 1.2 ** (strength * (rng.uniform(-1.2, 0.8) + rng.uniform(-0.7, 0.7, 3)))
    return _curves(photo, _LEVELS**gamma * gain)


def _other_camera(photo: np.ndarray, field: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() < 0.2:
        photo = degradations.lesions(photo, rng)
    if rng.random() < 0.6:  # most patches stay near the real cameras, whose finest vessels need it
        photo = jitter(photo, field, rng)
    else:
        photo = jitter(photo, field, rng, strength=2.2)
        for degrade, chance in degradations.IN_ORDER:
            if rng.random() < chance:
                photo = degrade(photo, rng)
    # Prediction blacks out the surround; an app that only crops and resizes leaves it as it is.
    return cv2.copyTo(photo, field) if rng.random() < 0.7 else photo


def _any_clinic(photo: np.ndarray, field: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() < 0.66:
        return _other_camera(photo, field, rng)
    photo = degradations.HARD[rng.integers(len(degradations.HARD))](jitter(photo, field, rng), rng)
    if rng.random() < 0.3:
        photo = degradations.noise(degradations.haze(photo, rng), rng, (2, 10))
    return cv2.copyTo(photo, field)


def _bscn_pose(rng: Generator) -> np.ndarray:
    return rotation(rng.integers(36) * np.pi / 18) * (0.75 + 0.05 * rng.integers(7))


def _bscn_look(photo: np.ndarray, field: np.ndarray, rng: Generator) -> np.ndarray:
    powers = 2 ** (-0.6 + 0.2 * rng.integers(8, size=2))  # of saturation and value
    hsv = _curves(cv2.cvtColor(photo, cv2.COLOR_RGB2HSV), _LEVELS ** np.array([1, *powers]))
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)


AUGMENTATIONS = {
    "standard": Augmentation(_any_pose(1.25), jitter),
    "robust": Augmentation(_any_pose(1.4), _other_camera),
    "clinic": Augmentation(_close_at_times, _any_clinic),
    "bscn": Augmentation(_bscn_pose, _bscn_look),
    "jitter": Augmentation(_upright, jitter),
    "none": Augmentation(_upright, lambda photo, field, rng: photo),
}
