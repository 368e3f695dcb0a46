"""Pairing photos with the files named after them: `21_training.tif` with `21_manual1.gif`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from pathlib import PurePath


class Role(Enum):
    PHOTO = "photo"
    LABEL = "label"
    SECOND_OBSERVER = "second observer's label"
    FOV = "field-of-view mask"
    MASK = "mask"
    """A label, or the field of view if there are labels besides."""


_ROLE_WORDS = {
    Role.PHOTO: "image img im photo picture original fundus raw input jpegimage",
    Role.LABEL: "label lbl gt groundtruth truth manual manual1 1st 1stho 1stmanual ah annotation ann "
    "segmentation seg vessel target segmentationclass",
    Role.SECOND_OBSERVER: "manual2 2nd 2ndho 2ndmanual vk label2 labels2 gt2 second secondobserver",
    Role.FOV: "fov roi fieldofview",
    Role.MASK: "mask msk",
}
_ROLES = {word + end: role for role, words in _ROLE_WORDS.items() for word in words.split() for end in ("", "s")}
_SPLITS = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
}
_PREDICTION_WORDS = (
    "pred preds prediction predictions predicted prob probability probabilities map maps out output result bin binary"
)
_AFFIXES = {
    *_ROLES,
    *_SPLITS,
    *_PREDICTION_WORDS.split(),
    *["ground", "observer", "png", "jpg", "jpeg", "tif", "tiff", "ppm", "bmp", "gif", "dcm", "heic", "webp"],
}

Words = tuple[str, ...]


def words(name: str) -> Words:
    # macOS stores accents as separate characters.
    return tuple(re.findall(r"[^-_. ]+", unicodedata.normalize("NFC", name).casefold()))


def role_in(name: Words) -> Role | None:
    """What a name says that it holds. The most particular word wins: `fov_masks`, `label_images`."""
    roles = {_ROLES.get(word) for word in (*name, "".join(name))}
    order = (Role.SECOND_OBSERVER, Role.FOV, Role.LABEL, Role.MASK, Role.PHOTO)
    return next((role for role in order if role in roles), None)


def split_in(name: Words) -> str | None:
    return next((_SPLITS[word] for word in name if word in _SPLITS), None)


class PhotoIndex:
    """Finds the photo that a file is named after. Photos and files are relative paths without a suffix."""

    def __init__(self, photos: Iterable[PurePath]) -> None:
        self._by_name: dict[tuple[bool, Words], list[PurePath]] = defaultdict(list)
        self._by_place: dict[tuple[bool, Words, Words], list[PurePath]] = defaultdict(list)
        for photo in photos:
            name = words(photo.name)
            for key in ((True, name), (False, list(_shortenings(name))[-1])):
                self._by_name[key].append(photo)
                for place in _places(photo):
                    self._by_place[(*key, place)].append(photo)

    def find(self, file: PurePath) -> Sequence[PurePath]:
        """The best matches: by the longest name, then by the most folders in common. Several is a tie."""
        names = list(_shortenings(words(file.name)))
        for key in [*((True, name) for name in names), (False, names[-1])]:
            if key in self._by_name:
                nearby = (self._by_place.get((*key, place)) for place in _places(file))
                return next(filter(None, nearby), self._by_name[key])
        return []


def _shortenings(name: Words) -> Iterator[Words]:
    """The name, then with one more customary word taken off its end, and at last off its start."""
    yield name
    while len(name) > 1 and (name[-1] in _AFFIXES or name[0] in _AFFIXES):
        name = name[:-1] if name[-1] in _AFFIXES else name[1:]
        yield name


def _is_generic(folder: Words) -> bool:
    return set(folder) <= _AFFIXES or "".join(folder) in _AFFIXES


def _places(path: PurePath) -> list[Words]:
    """The folders above a file, less those such as `images`; then fewer and fewer of the nearest."""
    names = map(words, path.parent.parts)
    folders = tuple(split_in(name) or "_".join(name) for name in names if split_in(name) or not _is_generic(name))
    return [folders[start:] for start in range(len(folders))]
