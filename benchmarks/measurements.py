"""Print how exact the vessel measurements are, and how well the model's agree with those of human labels.

python benchmarks/measurements.py                      drawn shapes only
python benchmarks/measurements.py --manual-dir DIR     and the test halves of the five public sets
"""

import sys
from collections import defaultdict
from pathlib import Path

import click
import cv2
import numpy as np
from measuring import DATASETS, manual_dir_option, model_option, print_table

from tfretina import Segmenter
from tfretina.datasets import open_dataset
from tfretina.morphometry import measure

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from drawn_shapes import SHAPES

WIDTHS = (5, 6, 9, 14)
ROTATIONS = range(0, 180, 7)
COLUMNS = [
    *("density", "length_px", "width_mean_px", "width_sd_px", "width_p10_px", "width_median_px", "width_p90_px"),
    *("tortuosity", "tortuosity_curvature_per_px", "fractal_dimension"),
    *("segments", "junctions", "bifurcations", "crossings", "branch_angle_mean_deg", "branch_angle_sd_deg"),
]


def median_and_worst(errors: np.ndarray) -> str:
    return f"{np.median(np.abs(errors)):.2%} / {np.abs(errors).max():.2%}" if len(errors) else ""


def drawn_shapes() -> None:
    rows = []
    for name, shape in SHAPES.items():
        errors = defaultdict(list)
        for width in WIDTHS:
            truth = shape.truth(width)
            for degrees in ROTATIONS:
                summary = measure(shape.draw(width, degrees)).summary
                for column, value in truth.items():
                    errors[column] += [summary[column] / value - 1] if value else []
        rows.append([name, *(median_and_worst(np.array(values)) for values in errors.values())])
    title = f"Error on drawn shapes, median / worst: widths of {WIDTHS} px, each at {len(ROTATIONS)} rotations."
    print_table(["Shape", *(f"`{column}`" for column in truth)], rows, title)


def diagonal_lines() -> None:
    line = SHAPES["line, square ends"]
    masks = [line.draw(width, 45) for width in WIDTHS]
    rows = [
        ["Pixels over length", *(f"{mask.sum() / line.length:.2f}" for mask in masks)],
        ["`width_mean_px`", *(f"{measure(mask).summary['width_mean_px']:.2f}" for mask in masks)],
    ]
    print_table(["Drawn width", *map(str, WIDTHS)], rows, "A straight line at exactly 45°.")


def icc(first: np.ndarray, second: np.ndarray) -> float:
    """ICC(2,1): two-way random effects, absolute agreement, single measurement, for two raters."""
    photos, error = np.var(first + second, ddof=1) / 2, np.var(first - second, ddof=1) / 2
    raters = len(first) * np.mean(first - second) ** 2 / 2
    return (photos - error) / (photos + error + 2 * (raters - error) / len(first))


def agreement(values: np.ndarray, labels: np.ndarray) -> str:
    return f"{icc(values, labels):.2f}, {values.mean() / labels.mean() - 1:+.1%}"


def figures(mask: np.ndarray, fov: np.ndarray) -> list[float | None]:
    summary = measure(mask, fov).summary
    return [summary[column] for column in COLUMNS]


def rotated(mask: np.ndarray, degrees: float = 30) -> np.ndarray:
    side = int(np.hypot(*mask.shape))
    centre = np.array(mask.shape[::-1]) / 2
    matrix = cv2.getRotationMatrix2D(centre.tolist(), degrees, 1)
    matrix[:, 2] += side / 2 - centre
    return cv2.warpAffine(mask.astype(np.uint8), matrix, (side, side), flags=cv2.INTER_NEAREST) > 0


def real_sets(model: str | None, manual_dir: Path) -> None:
    segmenter = Segmenter.load(model)
    agreements, changes = {}, {}
    for name in DATASETS:
        title = name.upper()
        raters = defaultdict(list)
        for example in open_dataset(name, manual_dir).splits["test"]:
            raters["label"].append(figures(example.vessels, example.fov))
            raters["rotated"].append(figures(rotated(example.vessels), rotated(example.fov)))
            raters["model"].append(figures(segmenter.segment(example.image).mask, example.fov))
            if example.second_observer is not None:
                raters["second observer"].append(figures(example.second_observer, example.fov))
        tables = {rater: np.array(rows, float).T for rater, rows in raters.items()}
        labels = tables.pop("label")
        changes[title] = [f"{change:+.1%}" for change in np.median(tables.pop("rotated") / labels - 1, axis=1)]
        for rater, table in tables.items():
            heading = f"{title} (n = {labels.shape[1]})" if rater == "model" else f"{title}, {rater}"
            agreements[heading] = list(map(agreement, table, labels))
    for title, cells in (
        ("Median change when a test label is rotated by 30°, to the nearest pixel.", changes),
        ("Agreement with the first observer on the test photos: ICC, bias.", agreements),
    ):
        rows = [[f"`{column}`", *row] for column, *row in zip(COLUMNS, *cells.values(), strict=True)]
        print_table(["Measurement", *cells], rows, title)


@click.command(help=__doc__.splitlines()[0])
@manual_dir_option
@model_option
@click.option("--shapes/--no-shapes", default=True, help="Whether to measure the drawn shapes.")
def main(manual_dir: Path | None, model: str | None, shapes: bool) -> None:
    if shapes:
        drawn_shapes()
        diagonal_lines()
    if manual_dir:
        real_sets(model, manual_dir)


if __name__ == "__main__":
    main()
