"""Maps that were saved earlier: any tool's pictures named after the photos, or a `tfretina predict` folder."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath, PurePosixPath

import cv2
import numpy as np

from tfretina.data.example import Dataset, Example
from tfretina.data.example_files import bullet_list, ids_of, size_text
from tfretina.data.naming import PhotoIndex, words
from tfretina.errors import TfretinaError
from tfretina.evaluation.outputs import ERROR_MAPS
from tfretina.imaging.inputs import find_files
from tfretina.imaging.labels import MASK_SUFFIXES, read_probability


class SavedPredictions:
    """A function from an example of the split to its map. Raises at once if any photo has none, or several."""

    def __init__(self, folder: Path, dataset: Dataset, split: str, *, resize: bool = False) -> None:
        self._resize = resize
        ids = ids_of(dataset.splits[split])
        # All splits, so that train/1.png is not taken for the map of test/1.
        index = PhotoIndex(PurePosixPath(id_) for examples in dataset.splits.values() for id_ in ids_of(examples))
        candidates: dict[str, list[tuple[bool, Path]]] = defaultdict(list)
        wanted = set(ids)
        for name, path in _list_predict_output(folder) or _list_pictures(folder):
            matches = [photo for photo in index.find(name) if str(photo) in wanted]
            if len(matches) == 1:
                candidates[str(matches[0])].append((words(name.name) == words(matches[0].name), path))
        self._paths: dict[str, Path] = {}
        problems = []
        for id_ in ids:
            paths = [path for is_exact, path in candidates[id_] if is_exact] or [path for _, path in candidates[id_]]
            if len(paths) == 1:
                self._paths[id_] = paths[0]
            else:
                problems.append(f"{id_}: {' and '.join(map(str, paths)) or 'none'}")
        if problems:
            raise TfretinaError(
                f"{folder} needs exactly one picture for each photo in the {split} split of {dataset.name}, "
                f"named like {PurePosixPath(ids[0]).name}.png. These have none or several:{bullet_list(problems)}"
            )

    def __call__(self, example: Example) -> np.ndarray:
        path, shape = self._paths[example.id], example.fov.shape
        probability = read_probability(path)
        if probability.shape == shape:
            return probability
        if not self._resize:
            raise TfretinaError(
                f"{path} is {size_text(probability.shape)}, but its label is {size_text(shape)}. If it shows the "
                "whole photo, neither cropped nor padded, add --resize."
            )
        return cv2.resize(probability, shape[::-1], interpolation=cv2.INTER_LINEAR)


def _list_pictures(folder: Path) -> Iterator[tuple[PurePath, Path]]:
    def holds_error_maps(path: Path) -> bool:
        return path.name == ERROR_MAPS

    for path in find_files([folder], MASK_SUFFIXES, skip_folder=holds_error_maps):
        yield path.absolute().with_suffix(""), path


def _list_predict_output(folder: Path) -> list[tuple[PurePath, Path]]:
    """Each input's name, with its probability map if that was saved and else its mask."""
    if not (folder / "results.csv").is_file():
        return []
    with (folder / "results.csv").open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.get("input") and row.get("status") == "ok"]
    # An apostrophe in front keeps a spreadsheet from running a name such as =1.png.
    saved = ((row["input"].removeprefix("'"), row.get("probability") or row.get("mask")) for row in rows)
    return [(PurePosixPath(photo.replace("\\", "/")).with_suffix(""), folder / path) for photo, path in saved if path]
