"""HRF: the High-Resolution Fundus image database."""

from pathlib import Path

from tfretina.data.example_files import ExampleFiles

from ..published import Archive, PublishedBuilder, SplitConfig, manual_instructions

_GROUPS = {"dr": "diabetic_retinopathy", "g": "glaucoma", "h": "healthy"}


def _ids(first: int, last: int) -> tuple[str, ...]:
    return tuple(f"{number:02}_{group}" for number in range(first, last + 1) for group in _GROUPS)


class Builder(PublishedBuilder):
    HOMEPAGE = "https://www5.cs.fau.de/research/data/fundus-images/"
    TERMS = "CC BY 4.0; Budai et al. 2013, doi:10.1155/2013/154860"
    OBSERVER = "manual1"
    ARCHIVES = (Archive("all.zip", "https://www5.cs.fau.de/fileadmin/research/datasets/fundus-images/all.zip"),)
    MANUAL_DOWNLOAD_INSTRUCTIONS = manual_instructions(HOMEPAGE, ARCHIVES)
    SHAPE = (2336, 3504)
    BUILDER_CONFIGS = (
        SplitConfig(name="default", description="Train on 01 to 05 of each group.", test_ids=_ids(6, 15)),
        # The paper has 9 test photos and shows six of them, all numbered 10 to 12.
        SplitConfig(name="bscn", description="Test on 10 to 12 of each group.", test_ids=_ids(10, 12)),
    )

    @classmethod
    def published_files(cls) -> list[ExampleFiles]:
        return [
            ExampleFiles(
                id=id_,
                photo=Path(f"images/{id_}.jpg"),
                vessels=Path(f"manual1/{id_}.tif"),
                fov=Path(f"mask/{id_}_mask.tif"),
                group=_GROUPS[id_.partition("_")[2]],
            )
            for id_ in _ids(1, 15)
        ]
