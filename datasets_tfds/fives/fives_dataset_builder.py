"""FIVES: a Fundus Image dataset for Vessel Segmentation."""

from pathlib import Path

from tfretina.data.example_files import ExampleFiles

from ..published import Archive, PublishedBuilder, manual_instructions

_GROUPS = {"A": "amd", "D": "diabetic_retinopathy", "G": "glaucoma", "N": "healthy"}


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
    HOMEPAGE = "https://doi.org/10.6084/m9.figshare.19688169"
    TERMS = "CC BY 4.0"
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
        return _half("train", 150) + _half("test", 50)
