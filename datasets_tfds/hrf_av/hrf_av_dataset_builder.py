"""HRF-AV: arteries and veins in the photos of HRF."""

from dataclasses import replace
from pathlib import Path

from tfretina.data.example_files import ExampleFiles

from ..hrf.hrf_dataset_builder import Builder as Hrf
from ..published import Archive, PublishedBuilder, manual_instructions

_FOLDER = Path("HRF_AV_GT")


class Builder(PublishedBuilder):
    HOMEPAGE = "https://github.com/rubenhx/av-segmentation"
    TERMS = "none stated for the classes; CC BY 4.0 for the rest"
    OBSERVER = "HRF's manual1, with the classes of Hemelings et al."
    LABELS = ("vessels", "av")
    ARCHIVES = (*Hrf.ARCHIVES, Archive("HRF_AV_GT.zip"))
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        manual_instructions(HOMEPAGE, (Archive(_FOLDER.name),))
        + f" HRF's all.zip, from {Hrf.HOMEPAGE}, is downloaded unless it is there too."
    )
    MANUAL_FOLDERS = (_FOLDER,)
    SHAPE = Hrf.SHAPE
    BUILDER_CONFIGS = Hrf.BUILDER_CONFIGS

    @classmethod
    def published_files(cls) -> list[ExampleFiles]:
        return [replace(files, maps={"av": _FOLDER / f"{files.id}_AVmanual.png"}) for files in Hrf.published_files()]
