"""Dice on the real test photos after what hand-held cameras do to them.

    python benchmarks/robustness.py --manual-dir DIR

Whole photos are degraded at their own resolution, by other code than the training's augmentation.
"""

from collections import defaultdict
from pathlib import Path

import click
import cv2
import numpy as np
from measuring import DATASETS, manual_dir_option, model_option, print_table

from tfretina import Segmenter
from tfretina.cli.quiet import silence_libraries
from tfretina.datasets import open_dataset
from tfretina.evaluation.histogram import ScoreHistogram


def blur(rgb: np.ndarray, share_of_width: float) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (0, 0), share_of_width * rgb.shape[1])


def noise(rgb: np.ndarray, deviation: float) -> np.ndarray:
    return cv2.add(rgb, cv2.randn(np.empty(rgb.shape, np.int16), (0,) * 3, (deviation,) * 3), dtype=cv2.CV_8U)


def jpeg(rgb: np.ndarray, quality: int) -> np.ndarray:
    encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)


def glare(rgb: np.ndarray, opacity: float) -> np.ndarray:
    height, width = rgb.shape[:2]
    down, across = (
        np.exp(-0.5 * ((np.arange(side, dtype=np.float32) - place * side) / (0.12 * width)) ** 2)
        for side, place in ((height, 0.35), (width, 0.6))
    )
    veil = np.outer(down * opacity, across)
    return cv2.blendLinear(np.full_like(rgb, 255), rgb, veil, 1 - veil)


def mixed(rgb: np.ndarray, matrix: np.ndarray, offset: float = 0) -> np.ndarray:
    return cv2.transform(rgb, np.column_stack([matrix, [offset] * 3]))


DEGRADATIONS = {
    "None": lambda rgb: rgb,
    "Glare: a white spot, 50% opaque": lambda rgb: glare(rgb, 0.5),
    "Haze: 30% grey veil": lambda rgb: mixed(rgb, 0.7 * np.eye(3), 0.3 * 150),
    "Dark: 40% of the light": lambda rgb: mixed(rgb, 0.4 * np.eye(3)),
    "Colour cast: RGB times 0.75, 1, 1.3": lambda rgb: mixed(rgb, np.diag([0.75, 1, 1.3])),
    "Red-free grey": lambda rgb: mixed(rgb, np.tile([0, 1, 0], (3, 1))),
    "Blur: deviation 0.15% of the width": lambda rgb: blur(rgb, 0.0015),
    "Blur: 0.3% (strong)": lambda rgb: blur(rgb, 0.003),
    "Noise: deviation 4 of 255": lambda rgb: noise(rgb, 4),
    "Noise: 10 (strong)": lambda rgb: noise(rgb, 10),
    "JPEG: quality 50": lambda rgb: jpeg(rgb, 50),
    "JPEG: quality 20 (strong)": lambda rgb: jpeg(rgb, 20),
}


@click.command(help=__doc__)
@manual_dir_option
@model_option
def main(manual_dir: Path | None, model: str | None) -> None:
    silence_libraries()
    cv2.setRNGSeed(0)
    segmenter, cells = Segmenter.load(model), defaultdict(list)
    for dataset in DATASETS:
        scores: dict[str, ScoreHistogram] = defaultdict(ScoreHistogram)
        for example in open_dataset(dataset, manual_dir).splits["test"]:
            for name, degrade in DEGRADATIONS.items():
                scores[name].add(segmenter.segment(degrade(example.image)).probability, example.vessels, example.fov)
        for name, score in scores.items():
            change = f" ({score.dice() - scores['None'].dice():+.3f})" * (name != "None")
            cells[name].append(f"{score.dice():.3f}{change}")
    print_table(["Degradation", *map(str.upper, DATASETS)], ([name, *row] for name, row in cells.items()))


if __name__ == "__main__":
    main()
