"""Giving each file in a user's folder its role and its split."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path, PurePosixPath

from tfretina.data.naming import (
    FOV,
    MASK,
    PHOTO,
    SECOND_OBSERVER,
    VESSELS,
    PhotoIndex,
    Vocabulary,
    without_split,
    words,
)
from tfretina.errors import TfretinaError
from tfretina.imaging.inputs import find_files
from tfretina.imaging.labels import MASK_SUFFIXES, read_mask
from tfretina.imaging.photos import PHOTO_SUFFIXES

NO_SPLIT = "all"
TABLE, OTHER = "points.csv", "other"
"""Roles: the table of points and scores, and a file that is no part of the dataset."""
_TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xls", ".ods"}


@dataclass(frozen=True)
class File:
    path: Path
    role: str
    split: str
    name: PurePosixPath
    """The path without its suffix and without the folders that give the role and the split."""


class Layout:
    """From the top, the first folder that names a role gives it, and likewise the split.

    Below the role's folder only the next can be a split. All others are the user's own, whatever they are called.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._vocabulary = Vocabulary()
        self._of_folder = cache(self._vocabulary.of_folder)
        paths = find_files([root], PHOTO_SUFFIXES | MASK_SUFFIXES | _TABLE_SUFFIXES)
        self._children: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for folders in {self._folders(path) for path in paths}:
            for level, folder in enumerate(folders):
                self._children[folders[:level]].add(folder)
        self._holds_roles = {parent for parent, names in self._children.items() if self._are_roles(names)}
        files = [File(path, *self.place(self._folders(path), path.stem)) for path in paths]
        self._tables = [file for file in files if file.path.suffix.lower() in _TABLE_SUFFIXES]
        pictures = self._with_roles([file for file in files if file.path.suffix.lower() not in _TABLE_SUFFIXES])
        self._others = [file for file in pictures if file.role == OTHER]
        self.files = [file for file in pictures if file.role != OTHER]
        self.files += [replace(file, role=TABLE) for file in self._tables if file.path.name.lower() == TABLE]

    def _folders(self, path: Path) -> tuple[str, ...]:
        return path.parts[len(self._root.parts) : -1]

    def _are_roles(self, folders: set[str]) -> bool:
        roles = {self._of_folder(folder)[0] for folder in folders} - {None}
        return PHOTO in roles and len(roles) > 1

    def place(self, folders: tuple[str, ...], stem: str) -> tuple[str, str, PurePosixPath]:
        """The role, the split and the name of a file in these folders."""
        # What lies above `images` and `labels` is a wrapper or a patient, even if it is called `fundus`.
        first = next((level for level in range(len(folders)) if folders[:level] in self._holds_roles), 0)
        role, split, own, last = OTHER, NO_SPLIT, [], len(folders)
        for level, folder in enumerate(folders):
            folder_role, folder_split = self._of_folder(folder)
            gives_role = role == OTHER and level >= first
            gives_split = split == NO_SPLIT and level <= last
            if gives_role and folder_role:
                role, last = folder_role, level + 1
            if gives_split and folder_split:
                split = folder_split
            if not ((gives_role and folder_role) or (gives_split and folder_split)):
                own.append(folder)
        return role, split, PurePosixPath(*own, stem)

    def _with_roles(self, files: list[File]) -> list[File]:
        roles = {file.role for file in files}
        if PHOTO not in roles:
            files = [replace(file, role=PHOTO) if file.role == OTHER else file for file in files]
        # Photos and labels may share a folder, as in CHASE_DB1, and so may two observers, as in STARE.
        named = {file: self._vocabulary.of_file(file.path.stem) or PHOTO for file in files}
        plain = PhotoIndex(file.name for file in files if file.role == PHOTO == named[file])
        photo_names = {file.name for file in files if file.role == PHOTO}

        def role_of(file: File) -> str:
            if file.role == VESSELS and named[file] == SECOND_OBSERVER:
                # Unless those are the words that its photo's name ends in.
                return VESSELS if file.name in photo_names else SECOND_OBSERVER
            if file.role != PHOTO or named[file] in (PHOTO, *roles) or roles & {VESSELS, MASK}:
                return file.role
            return named[file] if plain.find(file.name) else PHOTO

        files = [replace(file, role=role_of(file)) for file in files]
        masks_are = FOV if any(file.role == VESSELS for file in files) else VESSELS
        return [replace(file, role=masks_are) if file.role == MASK else file for file in files]

    def unclear_splits(self) -> Iterator[str]:
        """`DRIVE_train` beside `DRIVE_test`: read as one split, the test photos would be trained on."""
        folders = {self._folders(file.path) for file in self.files if file.split == NO_SPLIT}
        seen: dict[tuple[object, ...], tuple[str, str]] = {}
        for above, name in sorted({(path[:level], name) for path in folders for level, name in enumerate(path)}):
            rest, split = without_split(name)
            if split and (other := seen.setdefault((above, rest), (name, split)))[1] != split:
                path = self._root.joinpath(*above, name)
                yield f"{path} and {other[0]} look like splits. Call them {split} and {other[1]}."

    def misnamed(self, split: str, files: Sequence[File]) -> Iterator[str]:
        """Tables and folders of a split that seem meant as labels, but have a name that is not read."""
        roles = {file.role for file in files}
        for file in self._tables if TABLE not in roles else ():
            if file.split in (split, NO_SPLIT) and get_close_matches(file.path.stem.lower(), ["points"], 1, 0.7):
                yield f"{file.path} is not read. Save it as {TABLE}, or move it away."
        photos = [file for file in files if file.role == PHOTO]
        meanings = {word: VESSELS if role == MASK else role for word, role in self._vocabulary.roles.items()}
        is_unlabelled = roles <= {PHOTO, FOV}
        # Where the photos have no folder of their own, a misspelt folder was taken for more photos.
        suspects = [file for file in self._others if file.split == split] or (photos if is_unlabelled else [])
        index = PhotoIndex(PurePosixPath(file.name.name) for file in photos if suspects)
        by_folder: dict[str, File] = {}
        for file in suspects:
            if file.name.parent.name and index.find(PurePosixPath(file.name.name)):
                by_folder.setdefault(file.name.parts[0], file)
        for folder, file in by_folder.items():
            close = [match for word in words(folder) for match in get_close_matches(word, meanings, 1, 0.75)]
            meant = [meanings[match] for match in close if meanings[match] not in roles]
            if (meant or (is_unlabelled and file.role == OTHER)) and _is_mask(file.path):
                yield (
                    f"{file.path} looks like a label, but {folder} is not the name of a label folder. "
                    f"Call it {meant[0] if meant else 'after what it shows, such as vessels'}, or move it away."
                )


def _is_mask(path: Path) -> bool:
    try:
        read_mask(path)
    except TfretinaError:
        return False
    return True
