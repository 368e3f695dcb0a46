"""tfretina predict"""

import ctypes
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from tfretina.cohort import CohortProgress, CohortResult

_LISTED_REASONS = 10
_M_ARENA_MAX = -8
_LOG_LINE = "{n} of {total} photos, {rate_fmt}, {remaining} left\n"


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("-o", "--out", required=True, metavar="OUT", type=click.Path(path_type=Path), help="The output folder.")
@click.option("--sample", is_flag=True, help="Use the public-domain photo that comes with scikit-image.")
@click.option("--model", metavar="M", help="A run folder, a .tflite or a bundled model's name.")
@click.option(
    "--save",
    metavar="KINDS",
    multiple=True,
    help="Of overlay, av, disc, usable, probability and uncertainty, with commas. The mask is always saved.",
)
@click.option("--measure", is_flag=True, help="Add CRAE, CRVE, AVR and the other measurements to results.csv.")
@click.option("--zones", is_flag=True, help="Measure, and add the standard zones round the disc and the fovea.")
@click.option("--segments", is_flag=True, help="Measure, and write a table of vessel segments for each photo.")
@click.option("--microns-per-pixel", type=float, metavar="X", help="The scale of photos that do not state their own.")
@click.option("--report", is_flag=True, help="Write report.html, with distributions and each photo to judge.")
@click.option("--flips", is_flag=True, help="Average over four mirror images: slower, slightly more accurate.")
@click.option(
    "--screen/--no-screen",
    default=True,
    help="Fail pictures that are not fundus photos, and leave ungradable photos unmeasured (the default).",
)
@click.option(
    "--jobs", type=int, metavar="N", help="Photos in work at once: one a core, up to 16. Fewer need less memory."
)
def predict(
    paths: tuple[Path, ...],
    out: Path,
    sample: bool,
    model: str | None,
    save: tuple[str, ...],
    jobs: int | None,
    **options: Any,
) -> None:
    """Find the vessels in photos.

    PATH is a photo, or a folder to search for them. OUT gets a mask for each photo and results.csv, with one row
    for each. Run it again to finish an interrupted run or to add photos; finished ones are not redone.

    \b
    Examples:
      tfretina predict --sample -o out
      tfretina predict photos/ --measure --report -o out
      tfretina predict eye.dcm --model run --save overlay,av,disc -o out
    """
    if not paths and not sample:
        raise click.UsageError("Name a photo or a folder of photos, or use --sample.")
    from tfretina.cohort import Settings, predict_cohort
    from tfretina.imaging.photos import sample_photo_path

    _share_one_heap()
    if sample:
        paths, save = (*paths, sample_photo_path()), save or ("overlay",)
    settings = Settings(save=",".join(save), **options)
    with _Display() as display:
        result = predict_cohort(paths, out, settings, model=model, jobs=jobs, on_progress=display.show)
    _summarise(result)
    if result.failed:
        raise click.exceptions.Exit(1)


def _share_one_heap() -> None:
    """glibc gives each thread a heap, and each keeps its own peak. On large photos that costs a sixth more memory."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


class _Display:
    """A bar with the rate and the time left, and the first failed and the first ungradable photos."""

    def __enter__(self) -> "_Display":
        self._bar: Any = None
        self._reasons = Counter[str]()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        if kind is KeyboardInterrupt:
            click.echo("Stopped. Run the same command again to go on.", err=True)

    def show(self, progress: "CohortProgress") -> None:
        row = progress.row
        if row is None and progress.total > 1:
            from tqdm import tqdm

            # A log file gets a whole line now and then, a terminal a moving bar.
            logged = {"mininterval": 30, "maxinterval": 60, "bar_format": _LOG_LINE}
            self._bar = tqdm(
                total=progress.total, unit="photo", smoothing=0.02, **({} if sys.stderr.isatty() else logged)
            )
        if row and self._bar is not None:
            self._bar.update()
        if row and row.get("reason"):
            self._reasons[row["status"]] += 1
            if self._reasons[row["status"]] <= _LISTED_REASONS:
                line = click.format_filename(f"{row['input']}: {row['reason']}")
                write = self._bar.write if self._bar is not None and sys.stderr.isatty() else print
                write(line, file=sys.stderr)


def _summarise(result: "CohortResult") -> None:
    from tfretina.cohort.folder import TABLE_NAME

    lines = [
        f"{result.table}: {result.ok:,} ok ({result.flagged:,} with warnings), {result.failed:,} failed",
        result.ungradable and f"Ungradable among the ok: {result.ungradable:,}. The column `reason` says what to do.",
        result.report and f"{result.report}: the report",
        result.reused and f"Already done by an earlier run: {result.reused:,}",
        result.other_rows and f"Further rows from earlier runs: {result.other_rows:,}",
        result.passed_over and f"Files passed over as not photos: {result.passed_over:,}",
        result.from_other_versions
        and f"Rows kept from another version of tfretina: {result.from_other_versions:,}. A new OUT redoes them.",
        result.set_aside and f"Rows set aside, since another model or other settings made them: {result.set_aside:,}",
        result.set_aside_in and f"Outdated results were moved to {result.set_aside_in}",
        result.table.name != TABLE_NAME
        and f"{TABLE_NAME} could not be replaced and is out of date. Close it and run the command again.",
    ]
    click.echo(click.format_filename("\n".join(line for line in lines if line)))
