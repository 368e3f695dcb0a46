"""How far each headline figure can be trusted: on a second photo, against the labels, and on a worse photo.

    python benchmarks/measurements.py --retakes DIR --manual-dir DIR

The folder of retakes holds images/ and a pairs.csv whose columns `first` and `second` name two photos of one eye.
"""

import csv
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import click
import cv2
import numpy as np
from measuring import manual_dir_option, model_option, print_table
from robustness import DEGRADATIONS

from tfretina import Example, Segmentation, Segmenter, measure, open_dataset
from tfretina.cli.quiet import silence_libraries

FIGURES = [
    *("crae_relative", "crve_relative", "avr", "arcade_angle_deg", "width_p90_relative", "tortuosity"),
    *("tortuosity_curvature_relative", "fractal_dimension", "density", "width_mean_relative", "length_relative"),
]
DATASETS = ["rite", "hrf_av", "iostar"]
MODERATE = {
    name.partition(":")[0]: each for name, each in DEGRADATIONS.items() if name != "None" and "strong" not in name
}
SMALLEST_HALVED = 1000
"""Half of a narrower photo is smaller than any camera's."""


def figures(summary: Mapping[str, float | None]) -> np.ndarray:
    return np.array([summary.get(name) for name in FIGURES], float)


def of_photo(segmenter: Segmenter, photo: Path | np.ndarray) -> np.ndarray:
    return figures(segmenter.segment(photo).measurements.summary)


def of_labels(example: Example, found: Segmentation) -> np.ndarray:
    """With the model's disc and fovea, which most sets do not label."""
    arteries, veins = np.moveaxis(example.labels["av"] >= 0.5, 2, 0)
    mask = example.vessels if example.vessels is not None else arteries | veins
    return figures(
        measure(mask, example.fov, arteries=arteries, veins=veins, disc=found.disc, fovea=found.fovea).summary
    )


def worse_copies(rgb: np.ndarray) -> dict[str, np.ndarray]:
    copies = {name: degrade(rgb) for name, degrade in MODERATE.items()}
    if rgb.shape[1] >= SMALLEST_HALVED:
        copies["Half size"] = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return copies


def measured(pairs: np.ndarray) -> np.ndarray:
    return pairs[~np.isnan(pairs).any(axis=1)]


def icc(first: np.ndarray, second: np.ndarray) -> float:
    """ICC(2,1): two-way random effects, absolute agreement, single measurement, for two raters."""
    photos, error = np.var(first + second, ddof=1) / 2, np.var(first - second, ddof=1) / 2
    raters = len(first) * np.mean(first - second) ** 2 / 2
    return (photos - error) / (photos + error + 2 * (raters - error) / len(first))


def repeatability(pairs: np.ndarray) -> str:
    both = measured(pairs)
    return f"{icc(*both.T):.2f} ({len(both) / len(pairs):.0%})" if len(both) > 2 else ""


def agreement(sets: list[np.ndarray]) -> list[str]:
    """Each set is divided by its own mean, or the differences between cameras would pass for agreement."""
    sets = [pairs for pairs in map(measured, sets) if len(pairs) > 1]
    if not sets:
        return ["", ""]
    correlation = np.corrcoef(np.concatenate([pairs / pairs.mean(axis=0) for pairs in sets]).T)[0, 1]
    return [f"{correlation:.2f}", f"{np.median(np.divide(*np.concatenate(sets).T)) - 1:+.1%}"]


def drift(changes: Mapping[str, np.ndarray]) -> list[str]:
    medians = {name: np.nanmedian(np.abs(each)) for name, each in changes.items() if not np.isnan(each).all()}
    shown = [medians.pop(name, None) for name in ("Blur", "JPEG", "Half size")]
    return ["" if value is None else f"{value:.1%}" for value in (*shown, max(medians.values(), default=None))]


@click.command(help=__doc__)
@click.option("--retakes", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@manual_dir_option
@model_option
@click.option("--split", default="test", show_default=True, help="Which photos of the labelled sets to use.")
@click.option("--photos", type=click.IntRange(1), help="Use only so many pairs, and so many photos of each set.")
@click.option("--degraded", default=5, show_default=True, help="How many photos of each set are also made worse.")
def main(
    retakes: Path, manual_dir: Path | None, model: str | None, split: str, photos: int | None, degraded: int
) -> None:
    silence_libraries()
    cv2.setRNGSeed(0)
    segmenter = Segmenter.load(model)
    rows = list(csv.DictReader((retakes / "pairs.csv").read_text().splitlines()))[:photos]
    pairs = np.array([[of_photo(segmenter, retakes / "images" / row[n]) for n in ("first", "second")] for row in rows])

    beside_labels, changes = defaultdict(list), defaultdict(list)
    for dataset in DATASETS:
        examples = open_dataset(dataset, manual_dir).splits[split]
        for index in range(len(examples))[:photos]:
            example = examples[index]
            found = segmenter.segment(example.image)
            own = figures(found.measurements.summary)
            beside_labels[dataset].append([own, of_labels(example, found)])
            for name, copy in worse_copies(example.image).items() if index < degraded else ():
                changes[name].append(of_photo(segmenter, copy) / own - 1)

    header = ["Figure", "Retakes: ICC (pairs measured)", "Labels: r", "Labels: bias"]
    table = (
        [
            f"`{figure}`",
            repeatability(pairs[..., n]),
            *agreement([np.array(each)[..., n] for each in beside_labels.values()]),
            *drift({name: np.array(each)[:, n] for name, each in changes.items()}),
        ]
        for n, figure in enumerate(FIGURES)
    )
    labelled = sum(map(len, beside_labels.values()))
    title = (
        f"{len(pairs)} pairs of retakes, and {labelled} labelled photos, of which {len(changes['Blur'])} were degraded."
    )
    print_table([*header, "Blur", "JPEG", "Half size", "Worst other"], table, title)


if __name__ == "__main__":
    main()
