"""Generated fundus photos, so that everything can be tried without a download."""

from functools import partial
from typing import Any

import tensorflow_datasets as tfds

from tfretina.data.synthetic import generate

from ..builder import MakeRecord, VesselBuilder
from ..features import to_record

_SEEDS = {"train": range(24), "test": range(1000, 1008)}


class Builder(VesselBuilder):
    TERMS = "Apache-2.0"
    OBSERVER = "the generator"

    def split_sizes(self) -> dict[str, int]:
        return {split: len(seeds) for split, seeds in _SEEDS.items()}

    def _record_makers(self, dl_manager: tfds.download.DownloadManager) -> dict[str, list[MakeRecord]]:
        return {split: [partial(_record, seed) for seed in seeds] for split, seeds in _SEEDS.items()}


def _record(seed: int) -> dict[str, Any]:
    return to_record(generate(seed), second_observer=False)
