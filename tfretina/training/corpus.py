"""The labelled photos of a run: split by person, cut to the field of view, and stored in bounded memory."""

import tempfile
import weakref
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from tfretina.data.example import Dataset, Example
from tfretina.errors import TfretinaError
from tfretina.imaging.fov import find_fov
from tfretina.imaging.frame import Frame, resize
from tfretina.inference.card import TrainingSet
from tfretina.training.recipe import Recipe

MEMORY_BYTES = 2**30
"""Photos beyond this go to a temporary file, which has no name and so cannot outlive a killed run."""
MAX_VALIDATION_PHOTOS = 8
"""Of each set. More would slow every validation and barely steady it."""
RIM_SHARE = 0.08
"""A mask that leaves out less of the field than this only trims its rim, which must be learnt as background."""


@dataclass(frozen=True)
class Source:
    """A photo to cut patches from, at its own scale or the working scale, whichever is smaller."""

    planes: Callable[[], np.ndarray]
    """Gives uint8 (2, H, W, 3): the photo; then its vessels, its unlabelled part and its field of view."""
    zoom: float
    """From these pixels to the working frame's."""


def _planes(example: Example, recipe: Recipe) -> tuple[np.ndarray, float]:
    assert example.vessels is not None
    field = find_fov(example.image)
    frame = Frame.around(field, recipe.min_size, recipe.max_size)
    box = example.image[frame.window].shape[:2]
    zoom = max(1.0, max(frame.shape) / max(box))
    # A small photo is enlarged while its patches are cut: one interpolation blurs less than two.
    frame = Frame(field, box if zoom > 1 else frame.shape)
    unlabelled = field.mask & ~example.fov
    if np.count_nonzero(unlabelled) < RIM_SHARE * np.count_nonzero(field.mask):
        unlabelled[:] = False
    masks = [example.vessels & field.mask, unlabelled]
    scaled = [resize(mask[frame.window].view(np.uint8) * np.uint8(255), frame.shape) for mask in masks]
    return np.stack([frame.to_working(example.image), cv2.merge([*scaled, frame.field_mask()])]), zoom


class Corpus:
    """`sources` has a list per dataset; `validation` the held-out photos, `tuning` some trained-on ones."""

    def __init__(self, datasets: Sequence[Dataset], recipe: Recipe) -> None:
        self._recipe = recipe
        self._spill = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the corpus
        weakref.finalize(self, self._spill.close)
        self._bytes = 0
        self.sources: list[list[Source]] = []
        self.validation: list[Sequence[Example]] = []
        self.tuning: list[Sequence[Example]] = []
        self.records: list[TrainingSet] = []
        self.unlabelled: list[str] = []
        self.digests: list[str] = []
        """Change with any photo or label, so that a run never resumes on other data."""
        for dataset in datasets:
            self._add(dataset)
        # Generated photos are a supplement: beside real ones they get a small share, and choose nothing.
        generated = np.array([dataset.name.partition("/")[0] == "synthetic" for dataset in datasets])
        self.shares = np.full(len(datasets), 1 / len(datasets))
        if generated.any() and not generated.all():
            share = recipe.synthetic_share
            self.shares = np.where(generated, share / generated.sum(), (1 - share) / (~generated).sum())
            self.validation, self.tuning = (
                [photos for photos, skip in zip(sets, generated, strict=True) if not skip]
                for sets in (self.validation, self.tuning)
            )

    def _add(self, dataset: Dataset) -> None:
        examples = dataset.splits.get("train") or dataset.splits.get("all")
        if not examples:
            raise TfretinaError(
                f"{dataset.name} has no photos to train on; its splits are {', '.join(dataset.splits)}."
            )
        given = dataset.splits.get("validation", [])
        sources, ids, fingerprints, people = [], [], [], []
        has_vessels, checksum = False, 0
        labelled = []
        for index, example in enumerate(examples):
            if example.vessels is None:
                self.unlabelled.append(f"{dataset.name} {example.id}")
                continue
            labelled.append(index)
            has_vessels |= bool(example.vessels.any())
            sources.append(self._store(*_planes(example, self._recipe)))
            ids.append(example.id)
            fingerprints.append(example.fingerprint)
            people.append(example.subject or fingerprints[-1])  # copies of a photo stay on one side
            checksum = zlib.crc32(fingerprints[-1].encode() + np.packbits(example.vessels).tobytes(), checksum)
        if not has_vessels:
            raise TfretinaError(f"{dataset.name}: every training label is empty.")
        examples = _Picked(examples, labelled)
        held_out = [] if given else held_out_indices(people, self._recipe.validation_share)
        kept = [index for index in range(len(sources)) if index not in held_out]
        chosen = _Picked(given, _spread(range(len(given)))) if given else _Picked(examples, held_out)
        self.sources.append([sources[index] for index in kept])
        self.tuning.append(_Picked(examples, _spread(kept)))
        self.validation.append(chosen or self.tuning[-1])
        validation_ids = [ids[index] for index in held_out]
        for example in chosen if given else []:
            if example.vessels is None:
                raise TfretinaError(f"{dataset.name}: the validation photo {example.id} has no label.")
            validation_ids.append(example.id)
            ids.append(example.id)
            fingerprints.append(example.fingerprint)
        self.records.append(TrainingSet(dataset.name, dataset.terms, ids, fingerprints, validation_ids))
        self.digests.append(f"{dataset.name} {checksum:08x}")

    def _store(self, planes: np.ndarray, zoom: float) -> Source:
        self._bytes += planes.nbytes
        if self._bytes <= MEMORY_BYTES:
            return Source(lambda: planes, zoom)
        offset = self._spill.tell()
        self._spill.write(planes.data)
        self._spill.flush()
        # Mapped anew each time, so that the pages read are not charged to this process for good.
        return Source(partial(np.memmap, self._spill, np.uint8, "r", offset, planes.shape), zoom)

    def mean_colour(self) -> list[float]:
        means = [cv2.mean(source.planes()[0])[:3] for sources in self.sources for source in sources]
        return np.mean(means, axis=0).round(2).tolist()


class _Picked(Sequence[Example]):
    """Some of a split's examples, still decoded only when read."""

    def __init__(self, examples: Sequence[Example], indices: list[int]) -> None:
        self._examples, self._indices = examples, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        return self._examples[self._indices[index]]


def _spread(items: Sequence, count: int = MAX_VALIDATION_PHOTOS) -> list:
    count = min(count, len(items))
    return [items[(2 * n + 1) * len(items) // (2 * count)] for n in range(count)]


def held_out_indices(people: list[str], share: float) -> list[int]:
    """All photos of a few people, spread through the set; none if there is only one person.

    No seed enters, so runs with different seeds are compared on the same photos.
    """
    distinct = list(dict.fromkeys(people))
    count = min(max(1, round(share * len(distinct))), len(distinct) - 1, MAX_VALIDATION_PHOTOS)
    chosen = set(_spread(distinct, count))
    return [index for index, person in enumerate(people) if person in chosen]
