"""Generated fundus photos, so that everything can be tried without a download."""

from dataclasses import replace
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from tfretina.data.example import Example
from tfretina.data.synthetic import generate

from ..builder import FIRST_VERSION, VesselBuilder
from ..features import to_record

_SEEDS = {"train": range(24), "test": range(1000, 1008)}
_PREFIX = "synthetic_"


class Builder(VesselBuilder):
    VERSION = tfds.core.Version("1.1.0")
    SUPPORTED_VERSIONS: ClassVar[list] = [FIRST_VERSION]
    RELEASE_NOTES: ClassVar[dict[str, str]] = {**VesselBuilder.RELEASE_NOTES, "1.1.0": "Every kind of label."}
    LABELS = ("vessels", "av", "usable", "disc", "disc_centre", "fovea")
    TERMS = "Apache-2.0"
    OBSERVER = "the generator"

    def split_ids(self) -> dict[str, list[str]]:
        return {split: [f"{_PREFIX}{seed:05}" for seed in seeds] for split, seeds in _SEEDS.items()}

    def describe_source(self) -> list[str]:
        return ["generated on this computer, for trying things out"]

    def _record(self, id_: str) -> dict[str, Any]:
        return to_record(replace(generate(int(id_.removeprefix(_PREFIX))), id=id_), self.labels)

    def _load(self, split: str, index: int) -> Example:
        example = super()._load(split, index)
        if self.version == self.VERSION:
            return example
        return replace(example, labels=generate(_SEEDS[split][index], size=len(example.image)).labels)
