"""CHASE_DB1: Child Heart and Health Study in England."""

from pathlib import Path

from tfretina.data.example_files import ExampleFiles

from ..published import Archive, PublishedBuilder, SplitConfig, manual_instructions

_IDS = tuple(f"Image_{child:02}{eye}" for child in range(1, 15) for eye in "LR")


class Builder(PublishedBuilder):
    HOMEPAGE = "https://researchinnovation.kingston.ac.uk/"
    TERMS = "CC BY 4.0; Fraz et al. 2012, doi:10.1109/TBME.2012.2205687"
    OBSERVER = "1stHO"
    LABELS = ("vessels", "second_observer")
    ARCHIVES = (Archive("CHASEDB1.zip", HOMEPAGE + "files/40659508/CHASEDB1.zip"),)
    MANUAL_DOWNLOAD_INSTRUCTIONS = manual_instructions(HOMEPAGE, ARCHIVES)
    SHAPE = (960, 999)
    BUILDER_CONFIGS = (
        SplitConfig(name="default", description="Train on the first 20 photos.", test_ids=_IDS[20:]),
        SplitConfig(name="8_20", description="Train on the first 8 photos.", test_ids=_IDS[8:]),
    )

    @classmethod
    def published_files(cls) -> list[ExampleFiles]:
        return [
            ExampleFiles(
                id=id_,
                photo=Path(f"{id_}.jpg"),
                vessels=Path(f"{id_}_1stHO.png"),
                second_observer=Path(f"{id_}_2ndHO.png"),
                subject=id_[:-1],
            )
            for id_ in _IDS
        ]
