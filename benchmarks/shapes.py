"""Print how exact the vessel measurements are on drawn shapes.

python benchmarks/shapes.py
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from measuring import print_table

from tfretina.morphometry import measure

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from drawn_shapes import SHAPES

WIDTHS = (5, 6, 9, 14)
ROTATIONS = range(0, 180, 7)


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


if __name__ == "__main__":
    drawn_shapes()
    diagonal_lines()
