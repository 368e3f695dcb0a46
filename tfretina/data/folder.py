"""A user's own folder of photos and labels, as a `Dataset`."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path, PurePath, PurePosixPath

import numpy as np

from tfretina.data.example import Dataset
from tfretina.data.example_files import ExampleFiles, LazyExamples, bullet_list, describe_mismatch
from tfretina.data.layout import NO_SPLIT, OTHER, TABLE, File, Layout
from tfretina.data.naming import FOV, PHOTO, SECOND_OBSERVER, VESSELS, PhotoIndex, words
from tfretina.data.points import Row, read_points
from tfretina.data.subjects import find_subjects
from tfretina.errors import TfretinaError
from tfretina.imaging.labels import MASK_SUFFIXES
from tfretina.imaging.photos import PHOTO_SUFFIXES, picture_size

FOLDER_TERMS = "not stated (a folder of the user's)"
_LAYOUT = (
    "Put the photos in images/ and labels of the same names in labels/, directly or under train/ and test/. "
    "For a publisher's archives, give the set's name as the dataset and the folder as --manual-dir."
)
_ROLE_NAMES = {VESSELS: "label", SECOND_OBSERVER: "second observer's label", FOV: "field-of-view mask"}


@dataclass
class _Photo:
    file: File
    paths: dict[str, Path] = field(default_factory=dict)
    """Its other files, by role."""
    values: dict[str, np.ndarray] = field(default_factory=dict)
    has_row: bool = False

    def example_files(self, id_: str, subject: str) -> ExampleFiles:
        maps = dict(self.paths)
        vessels, fov, second = (maps.pop(role, None) for role in (VESSELS, FOV, SECOND_OBSERVER))
        return ExampleFiles(id_, self.file.path, vessels, fov, second, subject=subject, maps=maps, values=self.values)


class _Split:
    """The photos of one split, paired with their files."""

    def __init__(self, files: list[File]) -> None:
        self.files = files
        self.photos: dict[PurePath, _Photo] = {}
        self.problems: list[str] = []
        for file in files:
            if file.role == PHOTO and (first := self.photos.setdefault(file.name, _Photo(file)).file) != file:
                self.problems.append(f"{first.path} and {file.path} are photos of one name.")
        self._index = PhotoIndex(self.photos)
        for file in files:
            if file.role not in (PHOTO, TABLE):
                self._pair(file)

    def find(self, name: PurePosixPath) -> list[_Photo]:
        """A file may leave out folders that its photo is in, but is never in another: that is another patient's."""
        folders = [words(folder) for folder in name.parent.parts]
        matches = {photo: [words(folder) for folder in photo.parent.parts] for photo in self._index.find(name)}
        same = [photo for photo, above in matches.items() if above == folders]
        within = same or [photo for photo, above in matches.items() if all(folder in above for folder in folders)]
        return [self.photos[photo] for photo in within]

    def find_in_cell(self, name: PurePosixPath) -> list[_Photo]:
        """A spreadsheet turns the name 007 into the number 7."""
        padded = (name.with_name(name.name.zfill(width)) for width in range(2, 13) if name.name.isdigit())
        return next(filter(None, map(self.find, chain([name], padded))), [])

    def _pair(self, file: File) -> None:
        matches = self.find(file.name)
        if len(matches) != 1:
            self.problems.append(f"{file.path} is a {_role_name(file.role)} that fits {len(matches) or 'no'} photos.")
        elif (first := matches[0].paths.setdefault(file.role, file.path)) != file.path:
            self.problems.append(f"{first} and {file.path} are both the {_role_name(file.role)} of one photo.")

    def gaps(self) -> Iterator[str]:
        """A photo may lack some kinds of label. One that lacks them all among labelled ones was forgotten."""
        roles = {file.role for file in self.files} - {PHOTO, TABLE}
        is_labelled = bool(roles - {FOV}) or any(photo.has_row for photo in self.photos.values())
        for photo in self.photos.values():
            if is_labelled and not (photo.has_row or photo.paths.keys() - {FOV, SECOND_OBSERVER}):
                yield f"{photo.file.path} has no label."
            if FOV in roles - photo.paths.keys():
                yield f"{photo.file.path} has no {_role_name(FOV)}."


def open_folder(root: Path) -> Dataset:
    """Pair the files under `root`.

    The first use of a split raises with each of its files that has no partner or has the wrong size.
    """
    layout = Layout(root)
    by_split: dict[str, list[File]] = defaultdict(list)
    for file in layout.files:
        if file.role != TABLE:
            by_split[file.split].append(file)
    if not any(file.role == PHOTO for file in layout.files):
        raise TfretinaError(f"{root} has no photos. {_LAYOUT}")
    strays = by_split.pop(NO_SPLIT, []) if len(by_split) > 1 else []
    _refuse(root, [*layout.unclear_splits(), *(f"{file.path} is in none of the split folders." for file in strays)])
    splits = {name: _Split(files) for name, files in by_split.items()}
    for table in (file for file in layout.files if file.role == TABLE):
        _add_table(table, layout, {name: splits[name] for name in splits if table.split in (name, NO_SPLIT)})

    def check(name: str) -> None:
        split = splits[name]
        sizes = [problem for photo in split.photos.values() for problem in _size_problems(photo)]
        _refuse(root, [*layout.misnamed(name, split.files), *split.problems, *split.gaps(), *sizes])

    photos = [photo for split in splits.values() for photo in split.photos.values()]
    files = [photo.file for photo in photos]
    loaders: dict[str, dict] = {name: {} for name in splits}
    for photo, id_, subject in zip(photos, _short_ids(files), find_subjects([f.name for f in files]), strict=True):
        loaders[photo.file.split][id_] = photo.example_files(id_, subject).load
    examples = {name: LazyExamples(loaders[name], partial(check, name)) for name in splits}
    if NO_SPLIT in examples:
        examples[NO_SPLIT].check()
    return Dataset(root.resolve().name, FOLDER_TERMS, examples, "the folder's labels")


def _refuse(root: Path, problems: list[str]) -> None:
    if problems:
        raise TfretinaError(f"Fix or remove these files in {root}:{bullet_list(problems)}")


def _role_name(role: str) -> str:
    return _ROLE_NAMES.get(role, f"label ({role})")


def _short_ids(photos: Sequence[File]) -> list[str]:
    """Drop the folders that all photos share, and add the split where a name is in several."""
    repeats = Counter(str(photo.name) for photo in photos)
    shared = posixpath.commonpath([posixpath.dirname(name) for name in repeats])

    def shorten(split: str, name: str) -> str:
        return posixpath.join(split if repeats[name] > 1 else "", name.removeprefix(shared).lstrip("/"))

    return [shorten(photo.split, str(photo.name)) for photo in photos]


def _add_table(table: File, layout: Layout, splits: dict[str, _Split]) -> None:
    """A table above the split folders serves them all."""
    problems: list[str] = []
    for row in read_points(table.path, problems):
        in_split, name = _photo_named(row, table, layout)
        matches = [photo for key in splits if in_split in (key, NO_SPLIT) for photo in splits[key].find_in_cell(name)]
        if len(matches) != 1:
            advice = "Write its path" if matches else "Check the name. Accents need a table saved as CSV UTF-8"
            problems.append(f"{row.place}: {row.photo} fits {len(matches) or 'no'} photos. {advice}.")
            continue
        matches[0].has_row = True
        for kind, value in row.values.items():
            if not np.array_equal(matches[0].values.setdefault(kind, value), value):
                problems.append(f"{row.place}: {row.photo} already has another {kind}.")
    for split in splits.values():
        split.files.append(table)
        split.problems += problems


def _photo_named(row: Row, table: File, layout: Layout) -> tuple[str, PurePosixPath]:
    """The split and the name in a cell that holds a name or a path."""
    path = PurePosixPath(row.photo.replace("\\", "/"))
    stem = path.stem if path.suffix.lower() in PHOTO_SUFFIXES | MASK_SUFFIXES else path.name
    role, split, name = layout.place(path.parent.parts, stem)
    if role != OTHER and (path.is_absolute() or ":" in path.parts[0]):
        # Only what follows `images` still holds on another computer.
        starts = range(len(path.parts) - 1, -1, -1)
        name = next(each[2] for at in starts if (each := layout.place(path.parent.parts[at:], stem))[0] != OTHER)
    return split, table.name.parent / name


def _size_problems(photo: _Photo) -> Iterator[str]:
    """From the headers alone. Loading catches damage."""
    size = picture_size(photo.file.path) if photo.paths else None
    for path in photo.paths.values():
        if size and (other := picture_size(path)) and other != size:
            yield describe_mismatch(path, other[::-1], photo.file.path, size[::-1])
