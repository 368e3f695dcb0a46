"""IOSTAR: scanning laser ophthalmoscope images."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import tensorflow_datasets as tfds

from tfretina.data.example import Example
from tfretina.data.example_files import ExampleFiles

from ..builder import FIRST_VERSION
from ..published import Archive, PublishedBuilder, manual_instructions

_NAMES = """
    01_OSC 02_ODC 03_OSN 05_ODC 06_ODN 08_OSN 09_OSN 10_OSN 13_OSN 15_OSN
    16_OSN 17_ODN 20_ODC 21_OSC 24_OSC 26_ODC 28_ODN 30_ODC 31_ODN 32_ODC
    34_ODC 36_OSC 37_ODN 38_ODC 39_ODC 40_OSC 43_OSC 44_OSN 45_ODC 48_OSN
"""
_IDS = tuple(f"STAR {name}" for name in _NAMES.split())


class Builder(PublishedBuilder):
    VERSION = tfds.core.Version("1.1.0")
    SUPPORTED_VERSIONS: ClassVar[list] = [FIRST_VERSION]
    RELEASE_NOTES: ClassVar[dict[str, str]] = {**PublishedBuilder.RELEASE_NOTES, "1.1.0": "`av` and `disc`."}
    LABELS = ("vessels", "av", "disc")
    HOMEPAGE = "http://www.retinacheck.org/"
    TERMS = "research use, on request"
    OBSERVER = "GT"
    ARCHIVES = (Archive("iostar.zip"),)
    MANUAL_DOWNLOAD_INSTRUCTIONS = manual_instructions(HOMEPAGE, (Archive("the IOSTAR vessel dataset"),))
    SHAPE = (1024, 1024)
    TEST_IDS = _IDS[20:]
    WITHHELD = (Path("AV_GT"), Path("mask_OD"))

    @classmethod
    def published_files(cls) -> list[ExampleFiles]:
        return [
            ExampleFiles(
                id=id_,
                photo=Path(f"image/{id_}.jpg"),
                vessels=Path(f"GT/{id_}_GT.tif"),
                fov=Path(f"mask/{id_}_Mask.tif"),
                maps={"av": Path(f"AV_GT/{id_}_AV.tif"), "disc": Path(f"mask_OD/{id_}_ODMask.tif")},
            )
            for id_ in _IDS
        ]

    def _read(self, files: ExampleFiles) -> Example:
        example = files.load()
        if "disc" not in example.labels:
            return example
        # The publisher's mask is the field of view less the disc.
        return replace(example, labels={**example.labels, "disc": example.fov & (example.labels["disc"] < 0.5)})
