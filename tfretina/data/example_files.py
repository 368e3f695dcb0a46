"""From the files of one photo to its `Example`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfretina.data.example import Example
from tfretina.errors import TfretinaError
from tfretina.imaging.fov import find_fov
from tfretina.imaging.labels import read_mask
from tfretina.imaging.photos import read_photo

_MOST_VESSEL_SHARE = 0.5


@dataclass(frozen=True)
class ExampleFiles:
    id: str
    photo: Path
    vessels: Path | None
    fov: Path | None = None
    second_observer: Path | None = None
    group: str = ""
    subject: str = ""

    def load(self) -> Example:
        image = read_photo(self.photo).rgb
        vessels, second_observer = (self._read_label(p, image) for p in (self.vessels, self.second_observer))
        fov = self._read_mask(self.fov, image) if self.fov else self._detect_fov(image)
        if self.fov and not _could_be_fov(fov, vessels):
            raise TfretinaError(f"{self.fov} is not a field-of-view mask: that is one white area around the vessels.")
        return Example(self.id, image, vessels, fov, not self.fov, second_observer, self.group, self.subject)

    def _detect_fov(self, image: np.ndarray) -> np.ndarray:
        try:
            return find_fov(image).mask
        except TfretinaError as error:
            raise TfretinaError(f"{self.photo}: {error}") from error

    def _read_label(self, path: Path | None, image: np.ndarray) -> np.ndarray | None:
        if path is None:
            return None
        label = self._read_mask(path, image)
        if (share := np.count_nonzero(label) / label.size) > _MOST_VESSEL_SHARE:
            raise TfretinaError(
                f"{path} is {share:.0%} white, so it is a field-of-view mask or is inverted. "
                "A label has white vessels on black."
            )
        return label

    def _read_mask(self, path: Path, image: np.ndarray) -> np.ndarray:
        mask = read_mask(path)
        if mask.shape != image.shape[:2]:
            raise TfretinaError(describe_mismatch(path, mask.shape, self.photo, image.shape))
        return mask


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
    """Decodes an example each time that it is indexed, and keeps none."""

    def __init__(self, loaders: Mapping[str, Callable[[], Example]]) -> None:
        self.ids = list(loaders)
        self._loaders = loaders

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LazyExamples({id_: self._loaders[id_] for id_ in self.ids[index]})
        return self._loaders[self.ids[index]]()

    def __iter__(self) -> Iterator[Example]:
        # Sequence's own would take an IndexError in a loader for the end.
        return (self._loaders[id_]() for id_ in self.ids)


def ids_of(examples: Sequence[Example]) -> list[str]:
    """Without decoding, where that is possible."""
    return examples.ids if isinstance(examples, LazyExamples) else [example.id for example in examples]
