"""Time `tfretina predict` on a folder of JPEGs against decoding them, and report its peak memory.

    python benchmarks/cohort.py HRF/images
    python benchmarks/cohort.py HRF/images --photos 500 --photos 5000

Times include the start of the process. Linux and macOS only.
"""

import itertools
import tempfile
import time
from pathlib import Path

import click
import cv2
from measuring import model_option, run_tfretina

from tfretina.imaging.inputs import find_files


def decoding_seconds(photos: list[Path]) -> float:
    """For one photo, on one thread."""
    cv2.setNumThreads(1)
    start = time.perf_counter()
    for photo in photos:
        cv2.imread(str(photo))
    return (time.perf_counter() - start) / len(photos)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--photos", "counts", type=click.IntRange(1), multiple=True, help="Repeat the photos up to this number.")
@model_option
def main(folder: Path, counts: tuple[int, ...], model: str | None) -> None:
    photos = find_files([folder], {".jpg", ".jpeg"})
    if not photos:
        raise click.UsageError(f"{folder} holds no JPEGs.")
    decoding = decoding_seconds(photos[:100])
    click.echo(f"cv2.imread on one thread: {decoding * 1000:.0f} ms a photo; {cv2.getNumberOfCPUs()} cores\n")
    click.echo("| Photos | Run | ms a photo | Times imread | Photos a second | Processor ms a photo | Peak MB |")
    click.echo("| --- " * 7 + "|")
    for count in counts or [len(photos)]:
        with tempfile.TemporaryDirectory() as scratch:
            cohort, plain, measured = (Path(scratch) / name for name in ("cohort", "plain", "measured"))
            cohort.mkdir()
            for number, photo in zip(range(count), itertools.cycle(photos)):
                (cohort / f"{number}.jpg").symlink_to(photo.resolve())
            runs = {"masks": ["-o", plain], "--measure": ["--measure", "-o", measured], "run again": ["-o", plain]}
            for name, options in runs.items():
                wall, processor, peak = run_tfretina(
                    "predict", cohort, *options, *(["--model", model] if model else [])
                )
                click.echo(
                    f"| {count} | {name} | {wall / count * 1000:.1f} | {wall / count / decoding:.2f} "
                    f"| {count / wall:.1f} | {processor / count * 1000:.1f} | {peak:.0f} |"
                )


if __name__ == "__main__":
    main()
