from pathlib import Path

import click

from tfretina.errors import UsageError


@click.command()
@click.argument("run")
@click.argument("photo", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-o", "--out", required=True, metavar="FILE.png", type=click.Path(dir_okay=False, path_type=Path))
def maps(run: str, photo: Path | None, out: Path) -> None:
    """Draw the inner maps of bscn, inception or a run of either, for PHOTO or the sample photo.

    \b
    Example:
      tfretina maps bscn eye.jpg -o maps.png
    """
    from tfretina.imaging.photos import read_photo, sample_photo_path
    from tfretina.inference.bundle import open_model

    if out.suffix.lower() != ".png" or (photo and out.exists() and out.samefile(photo)):
        raise UsageError("-o must name a .png file other than the photo.")
    files, rgb = open_model(run), read_photo(photo or sample_photo_path()).rgb

    from tfretina.models import load_network
    from tfretina.training.pictures import draw_inner_maps

    draw_inner_maps(load_network(files.keras_file()), files.card, rgb, out)
    click.echo(f"Wrote {out}")
