"""STARE: Structured Analysis of the Retina."""

from pathlib import Path

from tfretina.data.example_files import ExampleFiles

from ..published import Archive, PublishedBuilder, SplitConfig, manual_instructions

_NUMBERS = (1, 2, 3, 4, 5, 44, 77, 81, 82, 139, 162, 163, 235, 236, 239, 240, 255, 291, 319, 324)
_IDS = tuple(f"im{number:04}" for number in _NUMBERS)
_HOMEPAGE = "https://cecas.clemson.edu/~ahoover/stare/probing/"


class Builder(PublishedBuilder):
    HOMEPAGE = _HOMEPAGE
    TERMS = "none stated"
    OBSERVER = "ah"
    LABELS = ("vessels", "second_observer")
    ARCHIVES = tuple(Archive(name, _HOMEPAGE + name) for name in ("stare-images.tar", "labels-ah.tar", "labels-vk.tar"))
    MANUAL_DOWNLOAD_INSTRUCTIONS = manual_instructions(HOMEPAGE, ARCHIVES)
    SHAPE = (605, 700)
    BUILDER_CONFIGS = (
        SplitConfig(name="default", description="Train on the first 10 photos.", test_ids=_IDS[10:]),
        *(SplitConfig(name=f"loo_{id_}", description=f"Test on {id_} alone.", test_ids=(id_,)) for id_ in _IDS),
    )

    @classmethod
    def published_files(cls) -> list[ExampleFiles]:
        return [
            ExampleFiles(id_, Path(f"{id_}.ppm"), Path(f"{id_}.ah.ppm"), second_observer=Path(f"{id_}.vk.ppm"))
            for id_ in _IDS
        ]
