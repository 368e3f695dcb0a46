"""What the names of folders and files say, and which photo a file is named after."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

from tfretina.kinds import KINDS

# A file's role is one of these, or the name of a kind of map.
PHOTO, VESSELS, SECOND_OBSERVER, FOV = "photo", "vessels", "second_observer", "fov"
MASK = "mask"
"""A vessel label, or the field of view if there are vessel labels besides."""


def _by_word(names: dict[str, str]) -> dict[str, str]:
    return {word + end: role for role, text in names.items() for word in text.split() for end in ("", "s")}


_ROLES = _by_word(
    {
        PHOTO: "image img im photo picture original fundus raw input jpegimage",
        VESSELS: "label lbl gt groundtruth truth manual manual1 1st 1stho 1stmanual annotation segmentation seg "
        "vessel target segmentationclass",
        SECOND_OBSERVER: "manual2 2nd 2ndho 2ndmanual label2 labels2 gt2 second secondobserver",
        FOV: "fov roi fieldofview",
        MASK: "mask msk",
    }
)
_ROLES_AT_END = {"ann": VESSELS, "ah": VESSELS, "vk": SECOND_OBSERVER}
"""Alone or in front, these may be a person's name or initials."""
_SPLITS = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
}
_FILLERS = {"ground", "observer", "set", "data", "split", "optic"}
_PREDICTION_WORDS = (
    "pred preds prediction predictions predicted prob probability probabilities map maps out output result bin binary"
)
_AFFIXES = {
    *_SPLITS,
    *_PREDICTION_WORDS.split(),
    *["ground", "observer", "png", "jpg", "jpeg", "tif", "tiff", "ppm", "bmp", "gif", "dcm", "heic", "webp"],
}

Words = tuple[str, ...]


def words(name: str) -> Words:
    # macOS stores accents as separate characters.
    return tuple(re.findall(r"[^-_. ]+", unicodedata.normalize("NFC", name).casefold()))


class Vocabulary:
    """The words for roles and splits, with the kinds of map that are defined when it is made."""

    def __init__(self) -> None:
        maps = [kind.name for kind in KINDS.values() if kind.form == "map"]
        self.roles = _ROLES | _by_word({name: "".join(words(name)) for name in maps})
        # The most particular word wins: `fov_masks`, `disc_labels`, `label_images`.
        self._order = [SECOND_OBSERVER, FOV, *(name for name in maps if name != VESSELS), VESSELS, MASK, PHOTO]
        self._affixes = {*self.roles, *_AFFIXES}

    def of_folder(self, name: str) -> tuple[str | None, str | None]:
        """The role and the split. Every word must be a known one: `train_labels`, but not `Training Hospital`."""
        split = next((_SPLITS[word] for word in words(name) if word in _SPLITS), None)
        rest = [word for word in words(name) if word not in _SPLITS]
        if role := self.roles.get("".join(rest)):
            return role, split
        if len(rest) == 2 and self.roles.get(rest[0]) == VESSELS and rest[1] in _ROLES_AT_END:
            return _ROLES_AT_END[rest[1]], split  # STARE's labels-ah and labels-vk
        if all(word in self.roles or word in _FILLERS for word in rest):
            return self._role_among(rest), split
        return None, None

    def of_file(self, stem: str) -> str | None:
        """The role that the last words give, as in `01L_2ndHO`."""
        last = words(stem)[1:][-2:]
        return _ROLES_AT_END.get(last[-1]) or self._role_among([*last, "".join(last)]) if last else None

    def _role_among(self, name: Iterable[str]) -> str | None:
        roles = {self.roles.get(word) for word in name}
        return next((role for role in self._order if role in roles), None)

    def shortenings(self, name: Words) -> Iterator[Words]:
        """The name, then with one more customary word taken off its end, and at last off its start."""
        yield name
        while len(name) > 1:
            if name[-1] in self._affixes or name[-1] in _ROLES_AT_END:
                name = name[:-1]
            elif name[0] in self._affixes:
                name = name[1:]
            else:
                return
            yield name

    def places(self, path: PurePath) -> list[Words]:
        """The folders above a file, less those such as `images`; then fewer and fewer of the nearest."""
        folders = []
        for name in path.parent.parts:
            role, split = self.of_folder(name)
            if split or not (role or self._affixes.issuperset(words(name))):
                folders.append(split or "_".join(words(name)))
        return [tuple(folders[start:]) for start in range(len(folders))]


def without_split(name: str) -> tuple[Words, str | None]:
    """`DRIVE_test` gives ("drive",) and "test". Numbering, as in `b. Testing Set`, is left out."""
    split = next((_SPLITS[word] for word in words(name) if word in _SPLITS), None)
    return tuple(word for word in words(name) if word not in _SPLITS and len(word) > 1), split


class PhotoIndex:
    """Finds the photo that a file is named after. Photos and files are relative paths without a suffix."""

    def __init__(self, photos: Iterable[PurePath]) -> None:
        self._vocabulary = Vocabulary()
        self._by_name: dict[tuple[bool, Words], list[PurePath]] = defaultdict(list)
        self._by_place: dict[tuple[bool, Words, Words], list[PurePath]] = defaultdict(list)
        for photo in photos:
            name = words(photo.name)
            for key in ((True, name), (False, list(self._vocabulary.shortenings(name))[-1])):
                self._by_name[key].append(photo)
                for place in self._vocabulary.places(photo):
                    self._by_place[(*key, place)].append(photo)

    def find(self, file: PurePath) -> Sequence[PurePath]:
        """The best matches: by the longest name, then by the most folders in common. Several is a tie."""
        names = list(self._vocabulary.shortenings(words(file.name)))
        for key in [*((True, name) for name in names), (False, names[-1])]:
            if key in self._by_name:
                nearby = (self._by_place.get((*key, place)) for place in self._vocabulary.places(file))
                return next(filter(None, nearby), self._by_name[key])
        return []
