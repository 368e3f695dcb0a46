"""The width of each artery and vein in a band, from the mean of its cross-sections."""

from collections.abc import Iterable

import cv2
import numpy as np

from tfretina.morphometry.band import Band
from tfretina.morphometry.rays import MAX_SIDE

_STEP = 0.05
"""Between the samples of a cross-section, in widths."""
_WALL_LEVEL = 0.4
"""Of the way from a vessel's darkest to its background. Blur moves this place less than the halfway one."""
_CORE, _SURROUND = slice(0, 9), slice(10, 19)
"""In steps from the centre line: where those two are sought."""
_WALLS_TO_WIDTH = 1.06
"""Brings the widths to the size of observers' labels, on average over the training sets."""
_MOST_CHANGE = 0.3
_SAY_OF_CLASSES = 0.3
"""Beside the probability, in a vessel's chance of being an artery. The classes know the vessel's whole course."""


def find_calibres(band: Band, mask: np.ndarray, classes: Iterable[np.ndarray], photo: np.ndarray | None) -> np.ndarray:
    """(classes, vessels), with 0 where a vessel is not of the class.

    An artery and a vein side by side are traced as one vessel, and each gets its share of that one's width.
    """
    widths = _counted_widths(band, mask)
    alone = widths if photo is None else _seen_widths(band, photo, widths)
    own, calibres = _sections(band, mask.view(np.uint8), 0.5), []
    for vessels in classes:
        shares = (_sections(band, vessels.view(np.uint8), 0.5) & own).sum(axis=1) / np.maximum(own.sum(axis=1), 1)
        share, mixed = (band.runs.sum(each) / band.runs.counts for each in (shares, np.abs(shares - 0.5) < 0.35))
        calibres.append(np.where(mixed > 0.5, share * widths, (share > 0.5) * alone))
    return np.array(calibres)


def with_chances(
    band: Band, calibres: np.ndarray, artery_probability: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The widths of artery and vein, and the chance of each. A borderline vessel then makes no figure jump."""
    is_of_class = calibres > 0
    if artery_probability is None:
        return calibres, is_of_class
    artery = band.runs.sum(_sections(band, artery_probability, 0.3).mean(axis=1)) / band.runs.counts / 255
    chances = _SAY_OF_CLASSES * is_of_class + (1 - _SAY_OF_CLASSES) * np.array([artery, 1 - artery])
    is_alone = is_of_class.sum(axis=0) == 1
    return np.where(is_alone, calibres.max(axis=0), calibres), np.where(is_alone, chances, is_of_class)


def _counted_widths(band: Band, mask: np.ndarray) -> np.ndarray:
    """Traced widths start from the pixel grid, and keep a tenth of a pixel of its grain. These do not."""
    traced = band.runs.spread(band.widths)
    excess = traced * (_sections(band, mask.view(np.uint8), 0.75).sum(axis=1) * _STEP - 1)
    is_clear = np.abs(excess) < 1.5  # of branches and neighbours
    return band.widths + band.runs.sum(excess * is_clear) / band.runs.counts


def _seen_widths(band: Band, photo: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Each vessel's width in the photo. Its width in a network's mask grows as the photo loses focus."""
    green = _sections(band, photo, 1, cv2.INTER_LINEAR)[..., 1]
    profiles = band.runs.sum(green.astype(np.float32)) / band.runs.counts[:, None]
    middle = profiles.shape[1] // 2
    # Each side has its own levels: a reflex brightens the middle, and a neighbour may darken one side.
    sides = np.array([profiles[:, middle:], profiles[:, :middle][:, ::-1]])
    core = sides[..., _CORE]
    darkest, background = core.min(axis=2), sides[..., _SURROUND].max(axis=2)
    level = (darkest + _WALL_LEVEL * (background - darkest))[..., None]
    is_past = (sides > level) & (np.arange(middle) > core.argmin(axis=2, keepdims=True))
    past = is_past.argmax(axis=2, keepdims=True)
    before, after = (np.take_along_axis(sides, past + shift, axis=2) for shift in (-1, 0))
    walls = (past + 0.5 - (after - level) / np.maximum(after - before, 1e-6))[..., 0] * _STEP
    seen = (_WALLS_TO_WIDTH * walls.sum(axis=0)).clip(1 - _MOST_CHANGE, 1 + _MOST_CHANGE)
    return np.where((background - darkest > 0.5).all(axis=0), seen * band.widths, fallback)


def _sections(band: Band, image: np.ndarray, reach: float, interpolation: int = cv2.INTER_NEAREST) -> np.ndarray:
    """One row of a uint8 image's values for each point, to `reach` widths on either side."""
    across = np.arange(_STEP / 2 - reach, reach, _STEP).astype(np.complex64)
    points, spans = np.array([band.points, band.normals * band.runs.spread(band.widths)], np.complex64)[..., None]
    xy = (points + spans * across).view(np.float32).reshape(len(points), -1, 2)
    batches = np.split(xy, range(MAX_SIDE, len(xy), MAX_SIDE))
    return np.concatenate([cv2.remap(image, batch, None, interpolation) for batch in batches])
