"""Random training patches. Patch n depends only on the seed and n, so resuming and sharding are exact."""

import itertools
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.training.augmentation import AUGMENTATIONS
from tfretina.training.corpus import Corpus, Source
from tfretina.training.recipe import Recipe

Batch = tuple[np.ndarray, np.ndarray]
"""uint8 photos (N, P, P, 3), and uint8 targets (N, P, P, 2): vessels and loss weight, from 0 to 255."""


def cut_patch(source: Source, pose: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Both planes around a random point in the field of view, after the 2x2 matrix `pose`."""
    photo, maps = source.planes()
    # A convex field fills at least half its box, so one of these falls inside.
    points = (rng.uniform(0.03, 0.97, (16, 2)) * photo.shape[1::-1]).astype(int)
    centre = points[maps[points[:, 1], points[:, 0], 2].argmax()]
    linear = np.linalg.inv(pose) / source.zoom
    offset = np.rint(centre - linear @ np.full(2, (size - 1) / 2))
    matrix = np.column_stack([linear, offset])
    return (
        cv2.warpAffine(photo, matrix, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP),
        cv2.warpAffine(maps, matrix, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP),
    )


@dataclass(frozen=True)
class Sampler:
    corpus: Corpus
    recipe: Recipe
    seed: int

    def patch(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        rng = place = np.random.default_rng([self.seed, 0, number])
        if self.recipe.patch_pool:  # the papers cut a fixed number of patches, and see them again and again
            place = np.random.default_rng([self.seed, 1, int(rng.integers(self.recipe.patch_pool))])
        sources = self.corpus.sources[np.searchsorted(self.corpus.shares.cumsum()[:-1], place.random())]
        source = sources[place.integers(len(sources))]
        augmentation = AUGMENTATIONS[self.recipe.augmentation]
        photo, maps = cut_patch(source, augmentation.pose(rng), self.recipe.patch_size, place)
        vessels, unlabelled, field = cv2.split(maps)
        vessels = cv2.addWeighted(vessels, 3, vessels, 0, -255)  # undoes the blur that interpolation gives a label
        return augmentation.look(photo, field, rng), cv2.merge([vessels, 255 - unlabelled])

    def batch(self, step: int, worker: int = 0, workers: int = 1) -> Batch:
        """This worker's part of the global batch."""
        count = self.recipe.batch_size // workers
        first = step * self.recipe.batch_size + worker * count
        photos, targets = zip(*map(self.patch, range(first, first + count)), strict=True)
        return np.stack(photos), np.stack(targets)

    def batches(self, first_step: int, worker: int = 0, workers: int = 1) -> Generator[Batch]:
        """Endless, and made ahead on threads."""
        threads = max(1, min(8, cv2.getNumberOfCPUs() - 1))
        with ThreadPoolExecutor(threads) as pool:
            futures = (pool.submit(self.batch, step, worker, workers) for step in itertools.count(first_step))
            ahead = deque(itertools.islice(futures, 2 * threads))
            for future in futures:
                ahead.append(future)
                yield ahead.popleft().result()
