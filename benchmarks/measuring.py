"""What the benchmarks share."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

DATASETS = ["drive", "stare", "chase_db1", "hrf", "iostar"]

manual_dir_option = click.option(
    "--manual-dir", type=click.Path(exists=True, path_type=Path), help="The folder with the sets' archives."
)
model_option = click.option("--model", help="A run folder. By default, the bundled model.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """In Markdown, a row as soon as it is known."""
    click.echo(f"\n{title}\n" if title else "")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        click.echo(f"| {' | '.join(map(str, row))} |")


def run_python(*arguments: object, python: str = sys.executable) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and peak megabytes of a new process. Linux and macOS only."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([python, *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise click.ClickException(f"{arguments} failed:\n{log.read()}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def run_tfretina(*arguments: object) -> tuple[float, float, float]:
    return run_python("-m", "tfretina", *arguments)
