"""A user's own folder of photos and labels, as a `Dataset`."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath

from tfretina.data.example import Dataset
from tfretina.data.example_files import ExampleFiles, LazyExamples, bullet_list, describe_mismatch
from tfretina.data.naming import PhotoIndex, Role, role_in, split_in, words
from tfretina.errors import TfretinaError
from tfretina.imaging.inputs import find_files
from tfretina.imaging.labels import MASK_SUFFIXES
from tfretina.imaging.photos import PHOTO_SUFFIXES

_NO_SPLIT = "all"
_LAYOUT = (
    "Put the photos in images/ and labels of the same names in labels/, directly or under train/ and test/. "
    "For a publisher's archives, give the set's name as the dataset and the folder as --manual-dir."
)


@dataclass(frozen=True)
class _File:
    path: Path
    role: Role | None
    split: str
    name: PurePosixPath
    """The path without its suffix and without the folders that give the role and the split."""


def open_folder(root: Path) -> Dataset:
    """Pair the files under `root`. Raises with every file that has no partner or has the wrong size."""
    by_split: dict[str, list[_File]] = defaultdict(list)
    for file in _sort_files(root):
        by_split[file.split].append(file)
    problems: list[str] = []
    if len(by_split) > 1:
        problems += [f"{file.path} is in none of the split folders." for file in by_split.pop(_NO_SPLIT, [])]
    splits = {split: _pair(files, problems) for split, files in by_split.items()}
    if problems:
        raise TfretinaError(f"Fix or remove these files in {root}:{bullet_list(problems)}")
    splits = _with_short_ids(splits)
    return Dataset(
        name=root.resolve().name,
        terms="not stated (a folder of the user's)",
        splits={split: LazyExamples({e.id: e.load for e in examples}) for split, examples in splits.items()},
        observer="the folder's labels",
    )


def _with_short_ids(splits: dict[str, list[ExampleFiles]]) -> dict[str, list[ExampleFiles]]:
    """Drop the folders that all photos share, and add the split where a name is in several."""
    repeats = Counter(files.id for examples in splits.values() for files in examples)
    shared = posixpath.commonpath([posixpath.dirname(id_) for id_ in repeats])

    def shorten(split: str, id_: str) -> str:
        return posixpath.join(split if repeats[id_] > 1 else "", id_.removeprefix(shared).lstrip("/"))

    return {split: [replace(e, id=shorten(split, e.id)) for e in examples] for split, examples in splits.items()}


def _sort_files(root: Path) -> list[_File]:
    files = [_classify(root, path) for path in find_files([root], PHOTO_SUFFIXES | MASK_SUFFIXES)]
    if not _has_photos_and_labels(files):
        # Photos and labels share folders, as in CHASE_DB1, or the photos have no folder of their own.
        files = [file if file.role not in (None, Role.PHOTO) else _classify_by_name(file) for file in files]
    roles = {file.role for file in files}
    if not _has_photos_and_labels(files):
        raise TfretinaError(f"{root} has no {'labels' if Role.PHOTO in roles else 'photos'}. {_LAYOUT}")
    masks_are = Role.FOV if Role.LABEL in roles else Role.LABEL
    return [replace(file, role=masks_are) if file.role is Role.MASK else file for file in files if file.role]


def _has_photos_and_labels(files: list[_File]) -> bool:
    roles = {file.role for file in files}
    return Role.PHOTO in roles and bool(roles & {Role.LABEL, Role.MASK})


def _classify(root: Path, path: Path) -> _File:
    role, split, rest = None, _NO_SPLIT, []
    for folder in path.relative_to(root).parent.parts:
        folder_role, folder_split = role_in(words(folder)), split_in(words(folder))
        role, split = folder_role or role, folder_split or split
        if not (folder_role or folder_split):
            rest.append(folder)
    file = _File(path, role, split, PurePosixPath(*rest, path.stem))
    # Both observers may share a folder.
    if role is Role.LABEL and _classify_by_name(file).role is Role.SECOND_OBSERVER:
        return replace(file, role=Role.SECOND_OBSERVER)
    return file


def _classify_by_name(file: _File) -> _File:
    return replace(file, role=role_in(words(file.path.stem)[1:][-2:]) or Role.PHOTO)


def _pair(files: list[_File], problems: list[str]) -> list[ExampleFiles]:
    photos: dict[PurePath, dict[Role | None, Path]] = {}
    for file in files:
        if file.role is Role.PHOTO:
            first = photos.setdefault(file.name, {Role.PHOTO: file.path})[Role.PHOTO]
            if first != file.path:
                problems.append(f"{first} and {file.path} are photos of one name.")
    index = PhotoIndex(photos)
    for file in files:
        if file.role is Role.PHOTO:
            continue
        assert file.role
        matches = index.find(file.name)
        if len(matches) != 1:
            problems.append(f"{file.path} is a {file.role.value} that fits {len(matches) or 'no'} photos.")
        elif (first := photos[matches[0]].setdefault(file.role, file.path)) != file.path:
            problems.append(f"{first} and {file.path} are both the {file.role.value} of one photo.")
    roles = {file.role for file in files if file.role}
    # A test half may come without any label, as DRIVE's does. Scoring it is refused later.
    needed = roles & {Role.FOV} | ({Role.LABEL} if files[0].split != "test" else roles & {Role.LABEL})
    for paths in photos.values():
        problems += [f"{paths[Role.PHOTO]} has no {role.value}." for role in needed - paths.keys()]
        problems += _size_problems(*paths.values())
    return [
        ExampleFiles(str(name), of[Role.PHOTO], of.get(Role.LABEL), of.get(Role.FOV), of.get(Role.SECOND_OBSERVER))
        for name, of in photos.items()
    ]


def _size_problems(photo: Path, *masks: Path) -> Iterator[str]:
    """From the headers alone. Loading catches the rest: damage, rotation, formats that Pillow lacks."""
    from PIL import Image

    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(photo) as picture:
        for path in masks:
            with Image.open(path) as mask:
                if sorted(mask.size) != sorted(picture.size):
                    yield describe_mismatch(path, mask.size[::-1], photo, picture.size[::-1])
