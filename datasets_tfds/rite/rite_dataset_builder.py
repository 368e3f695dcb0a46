"""RITE: arteries and veins in the photos of DRIVE."""

from dataclasses import replace
from pathlib import Path

from tfretina.data.example_files import ExampleFiles

from ..drive.drive_dataset_builder import Builder as Drive
from ..published import Archive, PublishedBuilder, manual_instructions


class Builder(PublishedBuilder):
    HOMEPAGE = "https://doi.org/10.1007/978-3-642-40763-5_54"
    TERMS = "research use"
    OBSERVER = "DRIVE's 1st_manual, with RITE's classes"
    LABELS = ("vessels", "av")
    ARCHIVES = (Archive("AV_groundTruth.zip"), *Drive.ARCHIVES)
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        manual_instructions(f"the authors of {HOMEPAGE}", ARCHIVES[:1])
        + f" Put DRIVE's training.zip and test.zip, from {Drive.HOMEPAGE}, beside it."
    )
    SHAPE = Drive.SHAPE
    TEST_IDS = Drive.TEST_IDS
    WITHHELD = tuple(Path(half, folder) for half in ("training", "test") for folder in ("1st_manual", "mask"))
    NAMED_FOLDERS = ("av",)

    @classmethod
    def published_files(cls) -> list[ExampleFiles]:
        # RITE's own vessels are left out: on the test half they are those of DRIVE's second observer.
        return [
            replace(files, second_observer=None, maps={"av": Path(files.photo.parts[0], "av", f"{files.id}.png")})
            for files in Drive.published_files()
        ]

    def describe_source(self) -> list[str]:
        return [
            f"get it from the authors of {self.HOMEPAGE},",
            "put DRIVE beside it and give the folder as --manual-dir",
        ]
