"""Random training samples. Sample n depends only on the seed and n, so resuming and sharding are exact."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.kinds import KINDS, Kind
from tfretina.training.array_file import Stored
from tfretina.training.augmentation import AUGMENTATIONS
from tfretina.training.recipe import Recipe
from tfretina.training.sources import Source, StoredMap

Batch = tuple[np.ndarray, ...]
"""All uint8, from 0 to 255: the inputs (N, P, P, C), then for each output its label and, last, the loss's weight."""

POINT_SPREAD = 0.03
"""A point is learnt as a hill with this deviation, as a share of the working size."""


@dataclass(frozen=True)
class Target:
    """What sampling needs of a `Kind`, in a form that can be sent to another process."""

    name: str
    form: str
    channels: int
    within: str

    @classmethod
    def of(cls, name: str) -> "Target":
        kind: Kind = KINDS[name]
        return cls(name, kind.form, kind.channel_count, kind.within)


@dataclass(frozen=True)
class Sampler:
    sources: list[list[Source]]
    shares: np.ndarray
    """How often each list of sources is drawn from."""
    targets: list[Target]
    recipe: Recipe
    seed: int

    def batch(self, pages: mmap.mmap, step: int, worker: int = 0, workers: int = 1) -> Batch:
        """This worker's part of the global batch. `pages` holds the sources' arrays."""
        count = self.recipe.batch_size // workers
        first = step * self.recipe.batch_size + worker * count
        samples = [self._sample(pages, number) for number in range(first, first + count)]
        return tuple(map(np.stack, zip(*samples, strict=True)))

    def _sample(self, pages: mmap.mmap, number: int) -> Batch:
        rng = place = np.random.default_rng([self.seed, 0, number])
        if self.recipe.patch_pool:  # the papers cut a fixed number of patches, and see them again and again
            place = np.random.default_rng([self.seed, 1, int(rng.integers(self.recipe.patch_pool))])
        sources = self.sources[np.searchsorted(self.shares.cumsum()[:-1], place.random())]
        source = sources[place.integers(len(sources))]
        augmentation, size = AUGMENTATIONS[self.recipe.augmentation], self.recipe.patch_size
        linear = np.linalg.inv(augmentation.pose(rng)) / source.zoom
        centre = self._centre(source.field.read(pages), place)
        to_source = np.column_stack([linear, np.rint(centre - linear @ np.full(2, (size - 1) / 2))])

        def cut(stored: Stored) -> np.ndarray:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(stored.read(pages), to_source, (size, size), flags=flags)

        photo = augmentation.look(cut(source.photo), cut(source.field), rng)
        inputs = dict(zip(self.recipe.inputs, map(cut, source.inputs), strict=True))
        targets = []
        for target in self.targets:
            label = source.labels.get(target.name)
            if label is None:  # its weight is zero
                side = 1 if target.form == "score" else size
                targets.append(np.zeros((side, side, target.channels + 1), np.uint8))
            elif isinstance(label, StoredMap):
                targets.append(_map_target(target, label, cut, inputs))
            elif target.form == "point":
                point = cv2.invertAffineTransform(to_source) @ (*label, 1)
                targets.append(_point_target(point, size, POINT_SPREAD * self.recipe.max_size))
            else:
                targets.append(np.rint(255 * np.append(label, 1)).astype(np.uint8)[None, None])
        return cv2.merge([photo, *inputs.values()]) if inputs else photo, *targets

    def _centre(self, field: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Near the middle of a whole picture, or anywhere in a field of view."""
        if self.recipe.view == "picture":
            return rng.uniform(0.35, 0.65, 2) * field.shape[::-1]
        # A convex field fills at least half its box, so one of these falls inside.
        points = (rng.uniform(0.03, 0.97, (16, 2)) * field.shape[::-1]).astype(int)
        return points[field[points[:, 1], points[:, 0]].argmax()]


def _map_target(
    target: Target, label: StoredMap, cut: Callable[[Stored], np.ndarray], inputs: dict[str, np.ndarray]
) -> np.ndarray:
    channels, weight = list(map(cut, label.channels)), 255 - cut(label.unknown)
    if target.within:  # classes count only where the label has one, and where the network is shown something
        marked = np.maximum.reduce(channels)
        weight = np.minimum.reduce([weight, marked, inputs.get(target.within, weight)])
        if label.is_hard:
            channels = [cv2.divide(channel, marked, scale=255) for channel in channels]
    elif label.is_hard:  # undoes the blur that interpolation gives a label
        channels = [cv2.addWeighted(channel, 3, channel, 0, -255) for channel in channels]
    return cv2.merge([*channels, weight])


def _point_target(point: np.ndarray, size: int, spread: float) -> np.ndarray:
    across, down = np.exp(-(((np.arange(size) - point[:, None]) / spread) ** 2) / 2)
    hill = np.rint(255 * np.outer(down, across)).astype(np.uint8)
    return cv2.merge([hill, np.full_like(hill, 255)])
