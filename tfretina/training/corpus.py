"""The labelled photos of a run: split by person, and stored outside memory."""

import math
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tfretina.analysis.landmarks import look_at_disc
from tfretina.data.example import Dataset, Example
from tfretina.data.folder import FOLDER_TERMS
from tfretina.errors import TfretinaError
from tfretina.imaging.fov import FieldOfView, find_fov
from tfretina.inference.card import TrainingSet
from tfretina.inference.closeups import with_span
from tfretina.inference.network import Network, PhotoOutputs
from tfretina.kinds import KINDS
from tfretina.training import scenes
from tfretina.training.array_file import ArrayFile, mapped
from tfretina.training.evidence import disc_round, usable_part
from tfretina.training.recipe import Recipe
from tfretina.training.sources import Source, labels_of, store

MAX_VALIDATION_PHOTOS = 8
"""Of each set. More would slow every validation and barely steady it."""
FAR_LOOK = 0.8
"""A teacher's second working size, as a share of its smallest."""


@dataclass(frozen=True)
class _Photo:
    index: int
    id: str
    fingerprint: str
    person: str
    own_labels: tuple[str, ...]
    source: Source


class Corpus:
    """`sources` has a list per dataset; `validation` the held-out photos, `tuning` some trained-on ones.

    Args:
        names: the kinds of label to learn.
        others: the model's other networks. They give the recipe's `inputs`, the scale, and signs of what is usable.
        teacher: networks whose outputs stand in for the labels that a photo lacks.
        by_photo: hold out a folder's photos one by one, whoever they show.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        recipe: Recipe,
        names: Sequence[str] = ("vessels",),
        others: Sequence[Network] = (),
        teacher: Sequence[Network] = (),
        by_photo: bool = False,
    ) -> None:
        self.recipe, self.names, self._others, self._teacher = recipe, list(names), others, teacher
        self.arrays = ArrayFile()
        self.validation: list[Sequence[Example]] = []
        self.tuning: list[Sequence[Example]] = []
        self.records: list[TrainingSet] = []
        self.unlabelled: list[str] = []
        self.digests: list[str] = []
        self.validation_digests: list[str] = []
        """Both change with any photo or label, so that a run never resumes on other data."""
        self._held_out: set[str] = set()
        candidates = [self._read(dataset, by_photo and dataset.terms == FOLDER_TERMS) for dataset in datasets]
        # Only now are all held-out photos known: a copy may be in the same set, or in another.
        kept = [[photo for photo in photos if photo.fingerprint not in self._held_out] for photos in candidates]
        self.copies = sum(map(len, candidates)) - sum(map(len, kept))
        for number, (dataset, photos) in enumerate(zip(datasets, kept, strict=True)):
            if not photos:
                raise TfretinaError(f"{dataset.name}: every training photo is also a validation photo.")
            self.tuning.append(_Picked(_training_split(dataset), [photo.index for photo in _spread(photos)]))
            self.validation[number] = self.validation[number] or self.tuning[-1]
        self.sources = [[photo.source for photo in photos] for photos in kept]
        self.draws = list(map(_with_rare_labels_repeated, kept))
        """As `sources`, with each photo as often as it is to be drawn."""
        labelled = {name for sources in self.sources for source in sources for name in source.labels}
        labelled.update(scenes.LABELS if recipe.augmentation == "scenes" else ())
        self.learnt = [name for name in names if name in labelled]
        # Generated photos are a supplement: beside real ones they get a small share, and choose nothing.
        generated = np.array([dataset.name.partition("/")[0] == "synthetic" for dataset in datasets])
        weights = np.array([recipe.shares.get(dataset.name, 1) for dataset in datasets])
        self.shares = weights / weights.sum()
        if generated.any() and not generated.all():
            share = recipe.synthetic_share
            self.shares = np.where(
                generated, share / generated.sum(), (1 - share) * weights / weights[~generated].sum()
            )
        # Nor does a set that only the teacher has labelled, since it would favour the teacher's own mistakes.
        has_own = [not teacher or any(photo.own_labels for photo in photos) for photos in candidates]
        trust = list(zip(~generated, has_own, strict=True))
        self.validation, self.tuning = (
            [photos for photos, level in zip(sets, trust, strict=True) if level == max(trust)]
            for sets in (self.validation, self.tuning)
        )

    def _read(self, dataset: Dataset, by_photo: bool) -> list[_Photo]:
        """Store the set's training split, set its validation photos aside, and return the rest."""
        examples, photos, checksum, marks_something = _training_split(dataset), [], 0, False
        for index, example in enumerate(examples):
            field = self.field_of(example)
            labels = labels_of(self.taught(self._with_evidence(example, field), field), self.names)
            if not labels:
                self.unlabelled.append(f"{dataset.name} {example.id}")
                continue
            own_labels = tuple(labels_of(example, self.names))
            marks_something |= any(KINDS[name].form != "map" or (x > 0).any() for name, x in labels.items())
            inputs = PhotoOutputs(self._others, example.image, field).maps_in_box(self.recipe.inputs)
            source = store(example, labels, field, inputs, self.recipe, self.arrays)
            fingerprint = example.fingerprint
            person = example.subject if example.subject and not by_photo else fingerprint
            photos.append(_Photo(index, example.id, fingerprint, person, own_labels, source))
            checksum = self._checksum(example, checksum)
        if not photos:
            raise TfretinaError(
                f"{dataset.name} has no labels of {' or '.join(self.names)} to train on. "
                "Add them, or have a model label the photos with --teacher."
            )
        if not marks_something:
            raise TfretinaError(f"{dataset.name}: every training label is empty.")
        self.digests.append(f"{dataset.name} {checksum:08x}")

        given = dataset.splits.get("validation", [])
        held_out = [] if given else held_out_indices([photo.person for photo in photos], self.recipe.validation_share)
        indices = _spread(range(len(given))) if given else [photos[place].index for place in held_out]
        self.validation.append(_Picked(given or examples, _spread(indices, 2 * MAX_VALIDATION_PHOTOS)))
        ids, fingerprints = [photo.id for photo in photos], [photo.fingerprint for photo in photos]
        validation_ids = [ids[place] for place in held_out]
        self._held_out.update(fingerprints[place] for place in held_out)
        checksum = 0
        for index, example in enumerate(given):
            self._held_out.add(example.fingerprint)
            checksum = self._checksum(example, checksum)
            if index in indices:
                if not self._teacher and not labels_of(example, self.names):
                    raise TfretinaError(f"{dataset.name}: the validation photo {example.id} has no label.")
                validation_ids.append(example.id)
                ids.append(example.id)
                fingerprints.append(example.fingerprint)
        self.validation_digests.append(f"{checksum:08x} {zlib.crc32(repr(held_out).encode()):08x}")
        terms, is_public = self.recipe.terms.get(dataset.name, dataset.terms), dataset.name in self.recipe.terms
        self.records.append(
            TrainingSet(dataset.name, terms, ids, fingerprints, validation_ids, dataset.is_public or is_public)
        )
        return [photo for place, photo in enumerate(photos) if place not in held_out]

    def field_of(self, example: Example) -> FieldOfView:
        picture = PhotoOutputs(self._others, example.image, FieldOfView.whole(example.image.shape[:2]))
        return with_span(find_fov(example.image), picture)

    def _with_evidence(self, example: Example, field: FieldOfView) -> Example:
        # At its smallest working size a network is fastest, and best on soft photos.
        outputs = PhotoOutputs(_shrunk(self._others), example.image, field)
        if "usable" not in self.names or "vessels" not in outputs or example.label("usable") is not None:
            return example
        usable = usable_part(example.image, outputs.prediction("vessels"))
        return replace(example, labels={**example.labels, "usable": usable})

    def taught(self, example: Example, field: FieldOfView) -> Example:
        """The example with the teacher's outputs, kept soft, for the labels that it lacks."""
        # Mirror images steady a map, but would undo what a network knows of where points lie.
        flips = all(KINDS[name].form == "map" for name in self.names)
        outputs = PhotoOutputs(self._teacher, example.image, field, flips)
        lacking = [name for name in self.names if name in outputs and example.label(name) is None]
        added = {name: self._agreed(name, example, field) if name == "vessels" else outputs[name] for name in lacking}
        for name in added:
            if within := KINDS[name].within:
                added[name] = added[name] * (outputs[within] >= outputs.threshold(within))[..., None]
        usable = example.label("usable")
        for name in [name for name in added if KINDS[name].form == "point"]:
            # Where nothing can be seen, a teacher only guesses.
            if added[name] is None or (usable is not None and usable[tuple(added[name][::-1].astype(int))] == 0):
                del added[name]
        if "disc" in self.names and example.label("disc") is None and "disc_centre" in self.names:
            found, centre = added.pop("disc", None), added.get("disc_centre", example.label("disc_centre"))
            if found is not None and "disc_centre" in outputs and (patch := look_at_disc(outputs, field)):
                found = patch.mask()  # which is finer than the first look
            added |= {} if centre is None else {"disc": disc_round(centre, field, found)}
        vessels = added.pop("vessels", example.vessels)
        return replace(example, vessels=vessels, labels={**example.labels, **added})

    def _agreed(self, name: str, example: Example, field: FieldOfView) -> np.ndarray:
        """The teacher's mean over flips and two scales, which beats any one look. Unknown where the scales differ."""
        near, far = (
            PhotoOutputs(networks, example.image, field, flips=True)[name]
            for networks in (self._teacher, _shrunk(self._teacher, FAR_LOOK))
        )
        return np.where(cv2.absdiff(near, far) > 0.5, np.nan, cv2.addWeighted(near, 2 / 3, far, 1 / 3, 0))

    def _checksum(self, example: Example, checksum: int) -> int:
        labels = labels_of(example, self.names).values()
        content = b"".join((np.packbits(label) if label.dtype == bool else label).tobytes() for label in labels)
        return zlib.crc32(example.fingerprint.encode() + content, checksum)

    def notes(self) -> Iterator[str]:
        """What the user should know of the photos."""
        for record, sources in zip(self.records, self.sources, strict=True):
            held_out = len(record.validation_ids)
            validation = f"{held_out} to validate on" if held_out else "none to spare, so its validation score flatters"
            yield f"Data: {record.name}, {len(sources)} to train on and {validation}"
        if self.unlabelled:
            more = f" and {len(self.unlabelled) - 10} more" if len(self.unlabelled) > 10 else ""
            yield f"Left out, having no label: {', '.join(self.unlabelled[:10])}{more}"
        if self.copies:
            yield f"Left out of training, as copies of validation photos: {self.copies}"
        if unlearnt := [name for name in self.names if name not in self.learnt]:
            yield f"No photo has a label for these outputs, so the network loses them: {', '.join(unlearnt)}"

    def mean_colour(self) -> list[float]:
        pages = mapped(self.arrays.file.fileno())
        means = [cv2.mean(source.photo.read(pages))[:3] for sources in self.sources for source in sources]
        return np.mean(means, axis=0).round(2).tolist()


def _with_rare_labels_repeated(photos: list[_Photo]) -> list[Source]:
    """Or else a dozen outlined discs would be lost among hundreds of photos that have only points."""
    counts = Counter(photo.own_labels for photo in photos)
    repeats = {labels: round(math.sqrt(max(counts.values()) / count)) for labels, count in counts.items() if labels}
    return [photo.source for photo in photos for _ in range(repeats.get(photo.own_labels, 1))]


def _shrunk(networks: Sequence[Network], share: float = 1) -> list[Network]:
    """Working at this share of their smallest size."""
    return [replace(each, card=replace(each.card, max_size=round(share * each.card.min_size))) for each in networks]


def _training_split(dataset: Dataset) -> Sequence[Example]:
    if examples := dataset.splits.get("train") or dataset.splits.get("all"):
        return examples
    raise TfretinaError(f"{dataset.name} has no photos to train on; its splits are {', '.join(dataset.splits)}.")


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
