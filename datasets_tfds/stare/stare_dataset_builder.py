"""STARE: Structured Analysis of the Retina."""

from pathlib import Path

from tfretina.data.example_files import ExampleFiles

from ..published import Archive, PublishedBuilder, SplitConfig, manual_instructions

_NUMBERS = (1, 2, 3, 4, 5, 44, 77, 81, 82, 139, 162, 163, 235, 236, 239, 240, 255, 291, 319, 324)
_IDS = tuple(f"im{number:04}" for number in _NUMBERS)
_SHA256 = {
    "stare-images.tar": "5f7b509b6067cad4f1be84933145d783de9ec087b3eaaf4db0103dd0144dd433",
    "labels-ah.tar": "ebf2f1e17ca955f24579d9edd990e2dae79a5c82def69f0985d8e24f826ddd2f",
    "labels-vk.tar": "47474a701536b0cfdb369fdce012be36141e9f44d80387f0179446b5cb0f5576",
}
_HOMEPAGE = "https://cecas.clemson.edu/~ahoover/stare/probing/"


class Builder(PublishedBuilder):
    HOMEPAGE = _HOMEPAGE
    TERMS = "none stated"
    OBSERVER = "ah"
    HAS_SECOND_OBSERVER = True
    ARCHIVES = tuple(Archive(name, _HOMEPAGE + name, sha256) for name, sha256 in _SHA256.items())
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
