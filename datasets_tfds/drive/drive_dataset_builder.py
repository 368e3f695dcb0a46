"""DRIVE: Digital Retinal Images for Vessel Extraction."""

from pathlib import Path

from tfretina.data.example_files import ExampleFiles

from ..published import Archive, PublishedBuilder, manual_instructions


class Builder(PublishedBuilder):
    HOMEPAGE = "https://drive.grand-challenge.org/"
    TERMS = "research use, after registration"
    OBSERVER = "1st_manual"
    LABELS = ("vessels", "second_observer")
    ARCHIVES = (Archive("training.zip"), Archive("test.zip"))
    MANUAL_DOWNLOAD_INSTRUCTIONS = manual_instructions(HOMEPAGE, ARCHIVES)
    SHAPE = (584, 565)
    TEST_IDS = tuple(f"{number:02}_test" for number in range(1, 21))
    WITHHELD = (Path("test/1st_manual"), Path("test/2nd_manual"))

    @classmethod
    def published_files(cls) -> list[ExampleFiles]:
        return [_files(f"{number:02}", "test" if number <= 20 else "training") for number in range(1, 41)]


def _files(number: str, half: str) -> ExampleFiles:
    return ExampleFiles(
        id=f"{number}_{half}",
        photo=Path(f"{half}/images/{number}_{half}.tif"),
        vessels=Path(f"{half}/1st_manual/{number}_manual1.gif"),
        fov=Path(f"{half}/mask/{number}_{half}_mask.gif"),
        second_observer=Path(f"test/2nd_manual/{number}_manual2.gif") if half == "test" else None,
    )
