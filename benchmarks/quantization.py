"""Size and Dice of a model's three precisions on the real test sets, as a Markdown table.

python benchmarks/quantization.py --manual-dir DIR
"""

import tempfile
from pathlib import Path

import click
from measuring import DATASETS, manual_dir_option, model_option, print_table

from tfretina import Segmenter
from tfretina.cli.quiet import silence_libraries
from tfretina.datasets import open_dataset
from tfretina.evaluation.histogram import ScoreHistogram
from tfretina.export import export_model

PRECISIONS = {"float32": "none", "float16": "float16", "int8": "int8"}


@click.command(help=__doc__)
@manual_dir_option
@model_option
def main(manual_dir: Path | None, model: str | None) -> None:
    silence_libraries()
    rows, segmenters = {}, {}
    for precision, quantization in PRECISIONS.items():
        with tempfile.TemporaryDirectory() as folder:
            report = export_model(model, folder, quantization=quantization)[0]
            segmenters[precision] = Segmenter.load(folder)
        rows[precision] = [precision, f"{report.size_bytes / 1000:,.0f} KB"]
    for name in DATASETS:
        scores = {precision: ScoreHistogram() for precision in PRECISIONS}
        for example in open_dataset(name, manual_dir).splits["test"]:
            for precision, segmenter in segmenters.items():
                scores[precision].add(segmenter.segment(example.image).probability, example.vessels, example.fov)
        for precision, score in scores.items():
            change = f" ({score.dice() - scores['float32'].dice():+.4f})" if precision != "float32" else ""
            rows[precision].append(f"{score.dice():.4f}{change}")
    print_table(["Precision", "Size", *map(str.upper, DATASETS)], rows.values())


if __name__ == "__main__":
    main()
