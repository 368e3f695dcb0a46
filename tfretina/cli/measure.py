"""tfretina measure"""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from tfretina.tables import Row

_TABLE = click.Path(dir_okay=False, path_type=Path)
_LISTED_PROBLEMS = 5


@click.command()
@click.argument("masks", metavar="MASK...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--out", required=True, metavar="FILE.csv", type=_TABLE, help="The table: one row a mask.")
@click.option("--segments", metavar="FILE.csv", type=_TABLE, help="A second table: one row a vessel segment.")
@click.option(
    "--fov",
    type=click.Path(exists=True, path_type=Path),
    help="One field-of-view mask for all, or a folder of them named like the masks.",
)
@click.option("--microns-per-pixel", type=float, metavar="X", help="The scale, which fills the _um columns.")
@click.option("--av", is_flag=True, help="The masks show arteries in red, veins in blue and crossings in green.")
@click.option(
    "--disc",
    metavar="DIR",
    type=click.Path(exists=True, path_type=Path),
    help="A folder of optic disc masks named like the masks. With --av, it gives CRAE, CRVE and AVR.",
)
@click.option(
    "--points",
    metavar="FILE.csv",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table of image, fovea_x and fovea_y, for the figures that need the fovea.",
)
@click.option(
    "--usable",
    metavar="DIR",
    type=click.Path(exists=True, path_type=Path),
    help="A folder of masks named like the masks, each white in the part of the field that is to be measured.",
)
@click.option("--zones", is_flag=True, help="Add figures for the standard zones round the disc and the fovea.")
def measure(masks: tuple[Path, ...], out: Path, segments: Path | None, fov: Path | None, **options: Any) -> None:
    """Measure the vessels in masks from any tool.

    MASK is a picture of white vessels on black, a folder to search for them, or an output folder of `predict`.
    Without --fov, the field of view is taken to be the smallest circle round the vessels, cut off by the frame.

    \b
    Examples:
      tfretina measure masks/ -o vessels.csv
      tfretina measure masks/ --fov fovs/ --microns-per-pixel 6.5 --segments segments.csv -o vessels.csv
      tfretina measure av_maps/ --av --disc discs/ -o vessels.csv
    """
    from tqdm import tqdm

    from tfretina.cohort.folder import masks_in
    from tfretina.morphometry.mask_files import MaskFiles

    files = MaskFiles.find([masks_in(path, "av" if options["av"] else "mask") for path in masks], fov, **options)
    problems: Counter[str] = Counter()
    with tqdm(total=len(files.paths), unit="mask", disable=None, leave=False) as bar:

        def on_row(row: Row) -> None:
            bar.update()
            if problem := row.get("reason") or row.get("warnings"):
                problems[str(row["status"])] += 1
                if problems.total() <= _LISTED_PROBLEMS:
                    bar.write(f"{click.format_filename(str(row['input']))}: {problem}", file=sys.stderr)

        written = files.tabulate(out, segments, on_row)
    measured = len(files.paths) - problems.total()
    click.echo(f"{written[out]}: {measured:,} measured, {problems['ok']:,} flagged, {problems['failed']:,} failed")
    for table, place in written.items():
        if place != table:
            click.echo(f"{table} could not be replaced, perhaps because it is open. The new table is {place}.")
    if measured and not fov:
        click.echo("The field of view was estimated from the vessels. --fov makes density and relative sizes exact.")
    if problems["failed"]:
        raise click.exceptions.Exit(1)
