"""Choosing the pixels that int8 quantisation calibrates on."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from tfretina.data.synthetic import generate
from tfretina.errors import TfretinaError
from tfretina.imaging.inputs import find_files
from tfretina.imaging.photos import PHOTO_SUFFIXES, read_photo, sample_photo_path

CROP_SIZE = 128
CROP_COUNT = 48
MOST_PHOTOS = 16
"""Taken from each source."""

Item = TypeVar("Item")


def photos_in(paths: Sequence[Path]) -> Iterator[np.ndarray]:
    files = find_files(paths, PHOTO_SUFFIXES)
    if not files:
        raise TfretinaError(f"There are no photos to calibrate on in {', '.join(map(str, paths))}.")
    yield from (read_photo(file).rgb for file in _spread(files))


def photos_of(dataset: str, manual_dir: Path | None = None) -> Iterator[np.ndarray]:
    """From the training side only, so that a later score on the test side stays honest."""
    from tfretina.datasets import open_dataset

    splits = open_dataset(dataset, manual_dir).splits
    examples = splits.get("train") or splits.get("all")
    if not examples:
        raise TfretinaError(f"{dataset} has no training photos to calibrate on.")
    yield from (example.image for example in _spread(examples))


def _spread(items: Sequence[Item]) -> Iterator[Item]:
    count = min(len(items), MOST_PHOTOS)
    return (items[number * len(items) // count] for number in range(count))


def default_photos() -> Iterator[np.ndarray]:
    yield read_photo(sample_photo_path()).rgb
    yield from (generate(seed).image for seed in range(7))


def calibration_crops(frames: Sequence[np.ndarray]) -> np.ndarray:
    """(N, H, W, C) uint8 crops, shared evenly among a network's inputs for whole photos."""
    side = min(CROP_SIZE, *(min(frame.shape[:2]) for frame in frames))
    random = np.random.default_rng(0)
    crops = []
    for number in range(CROP_COUNT):
        frame = frames[number % len(frames)]
        top, left = random.integers(np.subtract(frame.shape[:2], side), endpoint=True)
        crops.append(frame[top : top + side, left : left + side])
    return np.stack(crops)


def calibration_pictures(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Whole inputs, good and bad: a network that judges pictures must not be deaf to what good photos lack."""
    size = len(frames[0])
    changes: list[Callable[[np.ndarray], np.ndarray]] = [
        lambda frame: frame,
        lambda frame: cv2.resize(frame[size // 3 : -size // 3, : size // 3], (size, size)),
        lambda frame: cv2.resize(np.pad(frame, [(size, size // 2)] * 2 + [(0, 0)], constant_values=200), (size, size)),
        lambda frame: cv2.GaussianBlur(frame, (0, 0), 3),
        lambda frame: frame // 6,
        lambda frame: cv2.convertScaleAbs(frame, alpha=4),
        lambda frame: 255 - frame,
        lambda frame: cv2.resize(np.hstack([frame, frame]), (size, size)),
        lambda frame: cv2.resize(frame[::16, ::16, ::-1] * np.uint8(9), (size, size), interpolation=cv2.INTER_NEAREST),
    ]
    pictures = [changes[n % len(changes)](frames[n // len(changes) % len(frames)]) for n in range(CROP_COUNT)]
    return np.stack(pictures)
