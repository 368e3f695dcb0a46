"""What a tree holds of some classes of vessel in one region."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tfretina.morphometry.lines import Lines
from tfretina.morphometry.masks import count_in
from tfretina.morphometry.tree import VesselTree


@dataclass(frozen=True)
class Part:
    density: float
    lines: Lines | None


def find_parts(tree: VesselTree, classes: Iterable[np.ndarray | None], region: np.ndarray | None) -> list[Part]:
    """One for each class. The masks are bool, and None stands for everything."""
    if tree.fov is None:
        return [Part(np.nan if tree.mask.any() else 0.0, None) for _ in classes]
    area = tree.fov.area(region) or np.nan
    vessels = tree.mask if region is None else tree.mask & region
    return [Part(count_in(vessels, each) / area, tree.lines and tree.lines.part(each, region)) for each in classes]
