"""Time each interface on a small and a large input, beside a floor that it cannot go below.

    python benchmarks/interfaces.py --manual-dir DIR --part data --part tensorflow

Commands are timed from the start of the process. The photos are generated, so nothing was tuned to them.
"""

import json
import os
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np
from measuring import DATASETS, manual_dir_option, print_table, run_python, run_tfretina

from tfretina import Segmenter
from tfretina.cli.quiet import silence_libraries
from tfretina.data.synthetic import generate
from tfretina.datasets import open_dataset
from tfretina.imaging.photos import read_photo
from tfretina.imaging.writing import write_image
from tfretina.morphometry import measure
from tfretina.report import write_report

Row = tuple[str, float, str, float]
"""The job, its seconds, the floor, and the floor's seconds."""


def fastest(job: Callable[[], object], repeat: int = 3) -> float:
    return min(timeit.repeat(job, number=1, repeat=repeat))


def importing(modules: str) -> float:
    return fastest(lambda: run_python("-c", f"import {modules}"))


def predict_afresh(photo: str | Path) -> None:
    with tempfile.TemporaryDirectory() as out:
        run_tfretina("predict", photo, "-o", out)


def prediction(folder: Path) -> Iterator[Row]:
    imports = importing("cv2, click, ai_edge_litert.interpreter")
    yield "`--help`", fastest(lambda: run_tfretina("--help")), "importing OpenCV, click, LiteRT", imports
    yield "`predict --sample`", fastest(partial(predict_afresh, "--sample")), "the same", imports
    segmenter = Segmenter.load()
    for side in (700, 4000):
        rgb = cv2.resize(generate(500, min(side, 2048)).image, (side, side))
        photo, mask = folder / f"{side}.jpg", folder / f"{side}.png"
        write_image(photo, rgb)
        result, label = segmenter.segment(rgb), f"{side * side / 1e6:.1f} megapixels"
        write_image(mask, result.mask)
        network = fastest(
            partial(segmenter.networks["model"].run, result.frame, result.frame.to_working(rgb), False), 5
        )
        yield f"`segment(array).mask`, {label}", fastest(lambda r=rgb: segmenter.segment(r).mask, 5), "network", network
        seconds = fastest(lambda r=rgb: segmenter.segment(r).measurements, 5)
        yield f"`segment(array).measurements`, {label}", seconds, "the vessel network", network
        seconds = fastest(partial(predict_afresh, photo))
        floor = imports + network + fastest(partial(cv2.imread, str(photo)))
        yield f"`predict`, {label}", seconds, "imports, decoding, network", floor
        decoding = fastest(partial(cv2.imread, str(mask)))
        yield f"`measure(mask)`, {label}", fastest(partial(measure, result.mask, result.fov)), "decoding it", decoding
        seconds = run_tfretina("measure", mask, "-o", folder / f"{side}.csv")[0]
        yield f"`measure`, {label}", seconds, "imports, decoding", imports + decoding
    row = {"input": "a.jpg", "status": "ok", "mask": "a.png", "thumbnail": "a.jpg", **measure(result.mask).summary}
    for count in (5_000, 50_000):
        seconds = fastest(partial(write_report, folder, [row] * count), 1)
        yield f"Report of {count:,} photos", seconds, "JSON of the rows", fastest(partial(json.dumps, [row] * count), 1)


def data(manual_dir: Path | None) -> Iterator[Row]:
    imports = importing("tensorflow_datasets.core")
    segmenter = Segmenter.load()
    for name in DATASETS:
        script = f"from tfretina.datasets import open_dataset; open_dataset({name!r}, {str(manual_dir)!r})"
        preparing = run_python("-c", script)[0]
        splits = open_dataset(name).splits
        loading = fastest(lambda splits=splits: [example.id for split in splits.values() for example in split], 1)
        yield f"Preparing `{name}`", preparing, "importing TFDS, reading it once", imports + loading
        if name in ("drive", "hrf"):
            photos = splits["test"]
            floor = imports + fastest(lambda p=photos: [segmenter.segment(each.image).mask.size for each in p], 1)
            seconds = run_tfretina("evaluate", "--dataset", name)[0]
            yield f"`evaluate`, `{name}`", seconds, "importing TFDS, reading, predicting", floor


def export_and_fit(folder: Path) -> Iterator[Row]:
    imports = importing("tensorflow, keras")
    for n, options in enumerate(["--tflite", "--quantize float16", "--quantize int8", "--saved-model"]):
        seconds = run_tfretina("export", *options.split(), "-o", folder / f"edge{n}")[0]
        yield f"`export {options}`", seconds, "importing TensorFlow", imports

    import tensorflow as tf

    saved, segmenter = tf.saved_model.load(str(folder / "edge3/saved_model")), Segmenter.load()
    for photo in ("700.jpg", "4000.jpg"):
        rgb = np.ascontiguousarray(read_photo(folder / photo).rgb)
        floor = fastest(lambda rgb=rgb: segmenter.segment(rgb).probability)
        yield f"SavedModel, {rgb.size / 3e6:.1f} megapixels", fastest(partial(saved, rgb)), "`segment`", floor
    for network in ("mobile", "inception", "bscn --from-scratch"):
        options = ["--model", *network.split(), "--dataset", "drive", "--steps", 1, "-o", folder / network]
        yield f"`fit --model {network} --steps 1`", run_tfretina("fit", *options)[0], "importing TensorFlow", imports


@click.command(help=__doc__)
@manual_dir_option
@click.option("--part", "parts", multiple=True, type=click.Choice(["data", "tensorflow"]), help="Slower ones to add.")
def main(manual_dir: Path | None, parts: tuple[str, ...]) -> None:
    silence_libraries()
    if parts and not manual_dir:
        raise click.UsageError("These parts need --manual-dir.")

    def rows(folder: Path) -> Iterator[Row]:
        yield from prediction(folder)
        if parts:
            os.environ["TFDS_DATA_DIR"] = str(folder / "tfds")
        if "data" in parts:
            yield from data(manual_dir)
        if "tensorflow" in parts:
            open_dataset("drive", manual_dir)
            yield from export_and_fit(folder)

    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Job", "Seconds", "Floor", "Seconds", "Ratio"],
            (
                (job, f"{s:.3g}", floor, f"{least:.3g}", f"{s / least:.1f}")
                for job, s, floor, least in rows(Path(folder))
            ),
        )


if __name__ == "__main__":
    main()
