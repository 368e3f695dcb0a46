"""From the files of one photo to its `Example`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tfretina.data.example import Example
from tfretina.errors import TfretinaError
from tfretina.imaging.fov import find_fov
from tfretina.imaging.labels import read_label, read_mask
from tfretina.imaging.photos import read_photo
from tfretina.kinds import KINDS

_MOST_VESSEL_SHARE = 0.5
_POINT_MARGIN = 0.1
"""How far beyond the photo's edge a point can still be placed, as a share of the side."""


@dataclass(frozen=True)
class ExampleFiles:
    id: str
    photo: Path
    vessels: Path | None
    fov: Path | None = None
    second_observer: Path | None = None
    group: str = ""
    subject: str = ""
    maps: Mapping[str, Path] = field(default_factory=dict)
    """The files of further kinds of map, by kind."""
    values: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Points and scores, by kind."""

    def load(self) -> Example:
        image = read_photo(self.photo).rgb
        label, second = (self._read_vessels(path, image) for path in (self.vessels, self.second_observer))
        vessels, second_observer = _as_mask(label), _as_mask(second)
        fov = self._fitting(self.fov, read_mask(self.fov), image) if self.fov else self._detect_fov(image)
        if self.fov and not _could_be_fov(fov, vessels):
            raise TfretinaError(f"{self.fov} is not a field-of-view mask: that is one white area around the vessels.")
        labels = {name: self._read_map(name, path, image, fov) for name, path in self.maps.items()}
        labels |= {name: self._checked(name, value, image) for name, value in self.values.items()}
        if label is not None and label.dtype != bool:
            labels["vessels"] = label
        return Example(self.id, image, vessels, fov, not self.fov, second_observer, self.group, self.subject, labels)

    def _detect_fov(self, image: np.ndarray) -> np.ndarray:
        try:
            return find_fov(image).mask
        except TfretinaError as error:
            raise TfretinaError(f"{self.photo}: {error}") from error

    def _read_vessels(self, path: Path | None, image: np.ndarray) -> np.ndarray | None:
        if path is None:
            return None
        label = self._fitting(path, read_label(path), image)
        if (share := np.count_nonzero(_as_mask(label)) / label.size) > _MOST_VESSEL_SHARE:
            raise TfretinaError(
                f"{path} is {share:.0%} white, so it is a field-of-view mask or is inverted. "
                "A label has white vessels on black."
            )
        return label

    def _read_map(self, name: str, path: Path, image: np.ndarray, fov: np.ndarray) -> np.ndarray:
        label = self._fitting(path, read_label(path, KINDS[name].channel_count), image)
        if label.ndim == 2 and _is_inverted(label >= 0.5, fov):
            raise TfretinaError(
                f"{path} is white all around the retina, so it is inverted. "
                f"Draw {KINDS[name].description} in white on black."
            )
        return label

    def _fitting(self, path: Path, label: np.ndarray, image: np.ndarray) -> np.ndarray:
        if label.shape[:2] != image.shape[:2]:
            raise TfretinaError(describe_mismatch(path, label.shape, self.photo, image.shape))
        return label

    def _checked(self, name: str, value: np.ndarray, image: np.ndarray) -> np.ndarray:
        if KINDS[name].form == "point" and (abs(value / image.shape[1::-1] - 0.5) > 0.5 + _POINT_MARGIN).any():
            raise TfretinaError(
                f"points.csv puts {KINDS[name].description} of {self.photo} at ({value[0]:g}, {value[1]:g}), but "
                f"the photo is {size_text(image.shape)}. Give pixels of this photo, or leave the cells empty."
            )
        return value


def _as_mask(label: Any) -> Any:
    return label if label is None or label.dtype == bool else label >= 0.5


def _is_inverted(mask: np.ndarray, fov: np.ndarray) -> bool:
    """A mask that is white everywhere says that the whole photo counts, and is not inverted."""
    around = mask[~fov]
    return bool(around.size > 0.02 * mask.size and around.mean() > 0.95 and not mask.all())


def _could_be_fov(fov: np.ndarray, vessels: np.ndarray | None) -> bool:
    if vessels is None:
        return bool(fov.any())
    inside, total = int(np.count_nonzero(vessels & fov)), int(np.count_nonzero(vessels))
    return 2 * inside >= total and int(np.count_nonzero(fov)) > min(5 * inside, fov.size // 4)


def size_text(shape: Sequence[int]) -> str:
    return f"{shape[1]}x{shape[0]}"


def describe_mismatch(mask: Path, mask_shape: Sequence[int], photo: Path, photo_shape: Sequence[int]) -> str:
    return f"{mask} is {size_text(mask_shape)}, but its photo {photo.name} is {size_text(photo_shape)}."


def bullet_list(lines: Iterable[object], limit: int = 40) -> str:
    """Indented lines to end a message with."""
    lines = list(lines)
    rest = [f"and {len(lines) - limit} more"] if len(lines) > limit else []
    return "".join(f"\n  {line}" for line in [*lines[:limit], *rest])


class LazyExamples(Sequence[Example]):
    """Decodes an example each time that it is indexed, and keeps none.

    `check` raises if the split is unfit for use. Any use but reading `ids` calls it, until it has passed once.
    """

    def __init__(self, loaders: Mapping[str, Callable[[], Example]], check: Callable[[], None] = lambda: None) -> None:
        self.ids = list(loaders)
        self._loaders = loaders
        self.check = cache(check)

    def __len__(self) -> int:
        self.check()
        return len(self.ids)

    def __getitem__(self, index: Any) -> Any:
        self.check()
        if isinstance(index, slice):
            return LazyExamples({id_: self._loaders[id_] for id_ in self.ids[index]})
        return self._loaders[self.ids[index]]()

    def __iter__(self) -> Iterator[Example]:
        self.check()
        # Sequence's own would take an IndexError in a loader for the end.
        return (self._loaders[id_]() for id_ in self.ids)


def ids_of(examples: Sequence[Example]) -> list[str]:
    """Without decoding, where that is possible."""
    return examples.ids if isinstance(examples, LazyExamples) else [example.id for example in examples]
