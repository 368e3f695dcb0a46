"""Generated fundus photos, so that everything can be tried without a download."""

from dataclasses import replace
from typing import Any

from tfretina.data.synthetic import generate

from ..builder import VesselBuilder
from ..features import to_record

_SEEDS = {"train": range(24), "test": range(1000, 1008)}
_PREFIX = "synthetic_"


class Builder(VesselBuilder):
    TERMS = "Apache-2.0"
    OBSERVER = "the generator"

    def split_ids(self) -> dict[str, list[str]]:
        return {split: [f"{_PREFIX}{seed:05}" for seed in seeds] for split, seeds in _SEEDS.items()}

    def describe_source(self) -> list[str]:
        return ["generated on this computer, for trying things out"]

    def _record(self, id_: str) -> dict[str, Any]:
        return to_record(replace(generate(int(id_.removeprefix(_PREFIX))), id=id_), second_observer=False)
