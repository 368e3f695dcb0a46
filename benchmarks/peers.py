"""Accuracy, latency, memory and training time, beside any peer given as an ONNX file.

    python benchmarks/peers.py --manual-dir DIR --peer lwnet.onnx --peer-threshold 0.4196 --train-minutes 5

The peer takes (1, 3, S, S) RGB from 0 to 1, cropped to the field of view, and gives logits of that size.
It is lent tfretina's search for the field, and is timed on its network alone.
"""

import json
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np
from measuring import DATASETS, manual_dir_option, model_option, print_table, run_tfretina

from tfretina import Segmenter
from tfretina.cli.quiet import silence_libraries
from tfretina.datasets import open_dataset
from tfretina.evaluation.histogram import ScoreHistogram
from tfretina.imaging.fov import find_fov
from tfretina.imaging.frame import Frame
from tfretina.inference.tiling import Outputs, predict_flipped

ROUNDS = 5


class Ours:
    threshold = 0.5

    def __init__(self, model: str | None, flips: bool) -> None:
        self._segmenter = Segmenter.load(model, flips=flips)

    def probability(self, rgb: np.ndarray) -> np.ndarray:
        return self._segmenter.segment(rgb).probability

    def timed_part(self, rgb: np.ndarray) -> Callable[[], object]:
        return lambda: self._segmenter.segment(rgb).mask


class Peer:
    def __init__(self, path: Path, threshold: float, flips: bool) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cv2.getNumberOfCPUs()
        self._session = onnxruntime.InferenceSession(path, options)
        (self._input,) = self._session.get_inputs()
        self.threshold, self._flips = threshold, flips

    def _prepare(self, rgb: np.ndarray) -> tuple[Frame, np.ndarray]:
        frame = Frame(find_fov(rgb), tuple(self._input.shape[2:]))
        crop = rgb[frame.window]
        smoothing = cv2.INTER_AREA if len(crop) > 1.2 * frame.shape[0] else cv2.INTER_LINEAR
        return frame, cv2.resize(crop, frame.shape[::-1], interpolation=smoothing).astype(np.float32) / 255

    def _once(self, image: np.ndarray) -> Outputs:
        logits = self._session.run(None, {self._input.name: image.transpose(2, 0, 1)[None].copy()})[-1][0, -1]
        return {"vessels": (1 + np.tanh(logits[..., None] / 2)) / 2}

    def _network(self, image: np.ndarray) -> np.ndarray:
        if self._flips:
            return predict_flipped(self._once, image)["vessels"].mean(axis=0)
        return self._once(image)["vessels"]

    def probability(self, rgb: np.ndarray) -> np.ndarray:
        frame, image = self._prepare(rgb)
        return frame.to_photo(self._network(image))

    def timed_part(self, rgb: np.ndarray) -> Callable[[], object]:
        return partial(self._network, self._prepare(rgb)[1])


Contender = Ours | Peer


def dice(contender: Contender, dataset: str, manual_dir: Path | None) -> str:
    histogram = ScoreHistogram()
    for example in open_dataset(dataset, manual_dir).splits["test"]:
        histogram.add(contender.probability(example.image), example.vessels, example.fov)
    return f"{histogram.dice(contender.threshold):.4f}"


def latencies(contenders: list[Contender], photos: list[np.ndarray]) -> list[float]:
    """Median milliseconds. The contenders take turns, so that a busy spell hits them alike."""
    times: list[list[float]] = [[] for _ in contenders]
    for turn in range(ROUNDS):
        for contender, record in zip(contenders, times, strict=True):
            time.sleep(0.3)  # the last one's threads stop spinning
            for job in [contender.timed_part(photo) for photo in photos[turn::ROUNDS] * 2]:
                start = time.perf_counter()
                job()
                record.append(1000 * (time.perf_counter() - start))
    return list(map(statistics.median, times))


def peak_megabytes(make: Callable[[], Contender], photo: np.ndarray) -> float:
    make().probability(photo)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def training_row(minutes: float, manual_dir: Path | None) -> list[object]:
    with tempfile.TemporaryDirectory() as run:
        where = ["--manual-dir", manual_dir] if manual_dir else []
        wall, _, peak = run_tfretina("fit", "--dataset", "drive", *where, "--minutes", minutes, "-o", run)
        result = json.loads(Path(run, "run.json").read_text())["result"]
        waiting = f"{result['waiting_seconds'] / result['seconds']:.1%}"
        score = dice(Ours(run, flips=False), "drive", manual_dir)
    return [f"{minutes:g}", f"{wall:.0f} s", f"{result['step']:,}", waiting, f"{peak:,.0f} MB", score]


@click.command(help=__doc__)
@manual_dir_option
@model_option
@click.option("--peer", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="An ONNX file.")
@click.option("--peer-threshold", default=0.5, show_default=True)
@click.option("--train-minutes", type=float, multiple=True, help="Also fit on DRIVE for this long; may be repeated.")
def main(
    manual_dir: Path | None, model: str | None, peer: Path | None, peer_threshold: float, train_minutes: tuple[float]
) -> None:
    silence_libraries()
    makers = {"tfretina": partial(Ours, model, False), "tfretina, `--flips`": partial(Ours, model, True)}
    if peer:
        makers[f"{peer.stem}, one pass"] = partial(Peer, peer, peer_threshold, False)
        makers[f"{peer.stem}, four flips"] = partial(Peer, peer, peer_threshold, True)
    # A child inherits its parent's peak, so the memory is measured from a server started while this one is small.
    context = multiprocessing.get_context("forkserver")
    photos = [example.image for example in open_dataset("drive", manual_dir).splits["test"]]
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        peaks = [pool.submit(peak_megabytes, make, photos[0]).result() for make in makers.values()]
    contenders = [make() for make in makers.values()]
    times = latencies(contenders, photos)
    print_table(
        ["Model", "Time", "Against tfretina", "Peak memory", *map(str.upper, DATASETS)],
        (
            [name, f"{ms:.1f} ms", f"{ms / times[0]:.1f}x", f"{peak:.0f} MB"]
            + [dice(contender, dataset, manual_dir) for dataset in DATASETS]
            for name, contender, ms, peak in zip(makers, contenders, times, peaks, strict=True)
        ),
        f"Time and memory for a DRIVE photo on {cv2.getNumberOfCPUs()} cores; Dice inside the field of view.",
    )
    if train_minutes:
        header = ["`--minutes`", "Whole command", "Steps", "Waiting for data", "Peak memory", "DRIVE Dice"]
        print_table(header, (training_row(minutes, manual_dir) for minutes in train_minutes))


if __name__ == "__main__":
    main()
