"""Time `tfretina predict` on folders of photos, in random order, and report its peak memory.

    python benchmarks/cohort.py HRF/images --photos 500 --photos 5000
    python benchmarks/cohort.py camera_a camera_b --beside other_release/.venv/bin/python

Times include the start of the process. Linux and macOS only.
"""

import itertools
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
import cv2
from measuring import model_option, print_table, run_python

from tfretina.imaging.inputs import find_files
from tfretina.imaging.photos import PHOTO_SUFFIXES


def decoding_seconds(photos: list[Path]) -> float:
    """For one photo, on one thread."""
    cv2.setNumThreads(1)
    start = time.perf_counter()
    for photo in photos:
        cv2.imread(str(photo))
    return (time.perf_counter() - start) / len(photos)


def rows(photos: list[Path], count: int, pythons: dict[str, str], options: list[str]) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as scratch:
        cohort = Path(scratch, "cohort")
        cohort.mkdir()
        for number, photo in zip(range(count), itertools.cycle(photos)):
            (cohort / f"{number}{photo.suffix}").symlink_to(photo.resolve())
        for run, extra in {"masks": [], "`--measure`": ["--measure"], "again, with nothing to do": []}.items():
            for name, python in pythons.items():
                out = Path(scratch, name + "".join(extra))
                # -P, or the working folder's tfretina would stand in for the other release's.
                command = ["-P", "-m", "tfretina", "predict", cohort, "-o", out, *extra, *options]
                wall, processor, peak = run_python(*command, python=python)
                times = [f"{1000 * seconds / count:.1f}" for seconds in (wall, processor)]
                yield [count, run, name, *times, f"{count / wall:.1f}", f"{peak:.0f} MB"]


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--photos", "counts", type=click.IntRange(1), multiple=True, help="Repeat the photos up to this number.")
@click.option("--beside", metavar="PYTHON", help="Also time the tfretina that is installed for this Python.")
@model_option
def main(folders: tuple[Path, ...], counts: tuple[int, ...], beside: str | None, model: str | None) -> None:
    photos = find_files(folders, PHOTO_SUFFIXES)
    if not photos:
        raise click.UsageError("These folders hold no photos.")
    random.Random(0).shuffle(photos)
    pythons = {"this": sys.executable} | ({"other": beside} if beside else {})
    options = ["--model", model] if model else []
    print_table(
        ["Photos", "Run", "Release", "ms a photo", "Processor ms", "Photos a second", "Peak memory"],
        itertools.chain.from_iterable(rows(photos, count, pythons, options) for count in counts or [len(photos)]),
        f"{cv2.getNumberOfCPUs()} cores. cv2.imread takes {1000 * decoding_seconds(photos[:100]):.0f} ms a photo.",
    )


if __name__ == "__main__":
    main()
