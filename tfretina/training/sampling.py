"""Random training samples. Sample n depends only on the seed and n, so resuming and sharding are exact."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.kinds import KINDS, Kind
from tfretina.training import scenes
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
        field, size = source.field.read(pages), self.recipe.patch_size
        augmentation = AUGMENTATIONS.get(self.recipe.augmentation)  # scenes do their own
        is_plain = self.recipe.plain_share and rng.random() < self.recipe.plain_share
        if self.recipe.view == "picture":
            box = np.array(cv2.boundingRect(field))
            disc = source.labels.get("disc_centre")
            if is_plain:
                centre, sides = scenes.plain_window(box, _outlined_disc(source, pages), rng)
            else:
                centre, sides = scenes.window(box, disc if isinstance(disc, np.ndarray) else None, rng)
            linear = sides / size
        else:
            assert augmentation
            zoom = source.zoom
            if self.recipe.shrunk_share and rng.random() < self.recipe.shrunk_share:  # as if from a small camera
                zoom = self.recipe.min_size / max(field.shape)
            linear, centre = np.linalg.inv(augmentation.pose(rng)) / zoom, _point_in(field, place)
        to_source = np.column_stack([linear, np.rint(centre - linear @ np.full(2, (size - 1) / 2))])
        to_sample = cv2.invertAffineTransform(to_source)

        def cut(stored: Stored) -> np.ndarray:
            return _warped(stored.read(pages), to_source, size)

        inputs = dict(zip(self.recipe.inputs, map(cut, source.inputs), strict=True))
        targets = {}
        for target in self.targets:
            label = source.labels.get(target.name)
            if label is None:  # its weight is zero
                side = 1 if target.form == "score" else size
                targets[target.name] = np.zeros((side, side, target.channels + 1), np.uint8)
            elif isinstance(label, StoredMap):
                targets[target.name] = _map_target(target, label, cut, inputs)
            elif target.form == "point":
                spread = POINT_SPREAD * self.recipe.max_size
                targets[target.name] = _point_target(to_sample @ (*label, 1), size, spread)
            else:
                targets[target.name] = np.rint(255 * np.append(label, 1)).astype(np.uint8)[None, None]
        if augmentation:
            photo = augmentation.look(cut(source.photo), cut(source.field), rng)
        elif is_plain:
            photo = scenes.leave_plain(cut(source.photo), cut(source.field), targets, rng)
        else:
            middle, diameter = to_sample @ (*(box[:2] + box[2:] / 2), 1), box[2:].max() / np.hypot(*linear)
            photo = scenes.stage(cut(source.photo), cut(source.field), middle, diameter, targets, rng)
        return cv2.merge([photo, *inputs.values()]) if inputs else photo, *targets.values()


def _outlined_disc(source: Source, pages: mmap.mmap) -> np.ndarray | None:
    """The box of a disc whose outline is known."""
    disc = source.labels.get("disc")
    if not isinstance(disc, StoredMap) or not disc.is_hard:
        return None
    box = np.array(cv2.boundingRect(disc.channels[0].read(pages)))
    return box if box[2] else None


def _point_in(field: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # A convex field fills at least half its box, so one of these falls inside.
    points = (rng.uniform(0.03, 0.97, (16, 2)) * field.shape[::-1]).astype(int)
    return points[field[points[:, 1], points[:, 0]].argmax()]


def _warped(image: np.ndarray, to_image: np.ndarray, size: int) -> np.ndarray:
    """Halved first while it is twice too large, as `resize` does in prediction."""
    while np.hypot(*to_image[:, :2]).min() >= 2 and min(image.shape[:2]) > 1:
        height, width = np.array(image.shape[:2]) // 2
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height))
        to_image = (to_image - (0, 0, 0.5)) / 2
    return cv2.warpAffine(image, to_image, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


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
