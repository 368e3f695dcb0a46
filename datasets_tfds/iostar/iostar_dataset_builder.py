"""IOSTAR: scanning laser ophthalmoscope images."""

from pathlib import Path

from tfretina.data.example_files import ExampleFiles

from ..published import Archive, PublishedBuilder, manual_instructions

_NAMES = """
    01_OSC 02_ODC 03_OSN 05_ODC 06_ODN 08_OSN 09_OSN 10_OSN 13_OSN 15_OSN
    16_OSN 17_ODN 20_ODC 21_OSC 24_OSC 26_ODC 28_ODN 30_ODC 31_ODN 32_ODC
    34_ODC 36_OSC 37_ODN 38_ODC 39_ODC 40_OSC 43_OSC 44_OSN 45_ODC 48_OSN
"""
_IDS = tuple(f"STAR {name}" for name in _NAMES.split())


class Builder(PublishedBuilder):
    HOMEPAGE = "http://www.retinacheck.org/"
    TERMS = "research use, on request"
    OBSERVER = "GT"
    ARCHIVES = (Archive("iostar.zip"),)
    MANUAL_DOWNLOAD_INSTRUCTIONS = manual_instructions(HOMEPAGE, (Archive("the IOSTAR vessel dataset"),))
    SHAPE = (1024, 1024)
    TEST_IDS = _IDS[20:]

    @classmethod
    def published_files(cls) -> list[ExampleFiles]:
        return [
            ExampleFiles(id_, Path(f"image/{id_}.jpg"), Path(f"GT/{id_}_GT.tif"), Path(f"mask/{id_}_Mask.tif"))
            for id_ in _IDS
        ]
