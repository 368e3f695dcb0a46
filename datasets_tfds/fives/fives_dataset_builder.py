"""FIVES: a Fundus Image dataset for Vessel Segmentation."""

from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from tfretina.data.example_files import ExampleFiles

from ..builder import FIRST_VERSION
from ..published import Archive, PublishedBuilder, manual_instructions

_GROUPS = {"A": "amd", "D": "diabetic_retinopathy", "G": "glaucoma", "N": "healthy"}
_MISLABELLED = "train/174_D"
"""Reported to carry the label of test/54_D."""


def _half(half: str, photos_per_group: int) -> list[ExampleFiles]:
    letters = [letter for letter in _GROUPS for _ in range(photos_per_group)]
    return [
        ExampleFiles(
            id=f"{half}/{number}_{letter}",  # names repeat between the halves
            photo=Path(f"{half}/Original/{number}_{letter}.png"),
            vessels=Path(f"{half}/Ground truth/{number}_{letter}.png"),
            group=_GROUPS[letter],
        )
        for number, letter in enumerate(letters, start=1)
    ]


class Builder(PublishedBuilder):
    VERSION = tfds.core.Version("2.0.0")
    SUPPORTED_VERSIONS: ClassVar[list] = [FIRST_VERSION]
    RELEASE_NOTES: ClassVar[dict[str, str]] = {**PublishedBuilder.RELEASE_NOTES, "2.0.0": f"Without {_MISLABELLED}."}
    HOMEPAGE = "https://doi.org/10.6084/m9.figshare.19688169"
    TERMS = "CC BY 4.0; Jin et al. 2022, doi:10.1038/s41597-022-01564-3"
    OBSERVER = "Ground truth"
    ARCHIVES = (
        Archive(
            "FIVES A Fundus Image Dataset for AI-based Vessel Segmentation.rar",
            "https://ndownloader.figshare.com/files/34969398",
        ),
    )
    MANUAL_DOWNLOAD_INSTRUCTIONS = manual_instructions(HOMEPAGE, ARCHIVES)
    SHAPE = None  # reported as 2048x2048, but not seen for every file
    TEST_IDS = tuple(files.id for files in _half("test", 50))

    @classmethod
    def published_files(cls) -> list[ExampleFiles]:
        return [files for files in _half("train", 150) + _half("test", 50) if files.id != _MISLABELLED]

    def _stored_ids(self) -> dict[str, list[str]]:
        if self.version == self.VERSION:
            return self.split_ids()
        return self.split_ids() | {"train": [files.id for files in _half("train", 150)]}

    def _as_dataset(self, *args: Any, **kwargs: Any) -> Any:
        dataset = super()._as_dataset(*args, **kwargs)
        if self.version == self.VERSION or "id" not in dataset.element_spec:
            return dataset
        return dataset.filter(lambda record: record["id"] != _MISLABELLED)
