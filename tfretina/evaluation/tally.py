"""Reducing one image to the few counts that every score needs."""

from dataclasses import dataclass

import numpy as np

from tfretina.data.example import Example
from tfretina.evaluation.histogram import TOP_LEVEL, ScoreHistogram, lowest_vessel_level
from tfretina.imaging.skeleton import skeletonize

REGIONS = ("fov", "image")
"""Inside the field of view, and the whole frame."""
# Evenly spaced in logits, since networks put most pixels very near 0 or 1.
_COARSE_BINS = np.unique(np.rint(TOP_LEVEL / (1 + np.exp(-np.linspace(-12, 12, 512)))).astype(int))


@dataclass(frozen=True)
class Tally:
    """One image in one region: a few kilobytes, whatever its size."""

    confusion: np.ndarray
    centre_lines: np.ndarray
    roc_auc: float
    pr_auc: float
    coarse_histogram: np.ndarray
    """For resampling the pooled AUCs."""


def known_vessels(example: Example) -> tuple[np.ndarray, np.ndarray]:
    """Two bool maps: the labelled vessels, and where the label says anything."""
    label = np.asarray(example.label("vessels"))
    return (label, np.ones(label.shape, bool)) if label.dtype == bool else (label >= 0.5, ~np.isnan(label))


class Reference:
    """A label and its field of view, against which any number of maps are counted."""

    def __init__(self, truth: np.ndarray, known: np.ndarray, fov: np.ndarray) -> None:
        self._truth, self._known, self._fov, self._surround = truth, known, known & fov, known & ~fov
        self._skeletons = self._skeleton_pixels(truth)

    def count(self, levels: np.ndarray, threshold: float) -> dict[str, tuple[Tally, ScoreHistogram]]:
        inside, outside = ScoreHistogram(), ScoreHistogram()
        inside.add(levels, self._truth, self._fov)
        outside.add(levels, self._truth, self._surround)
        mask = (levels >= lowest_vessel_level(threshold)) & self._known
        skeletons = self._skeleton_pixels(mask)
        counts = {}
        for region, histogram in zip(REGIONS, (inside, inside + outside), strict=True):
            on_label, on_mask = self._truth.take(skeletons[region]), mask.take(self._skeletons[region])
            tally = Tally(
                confusion=histogram.confusion(threshold),
                centre_lines=np.array([on_label.sum(), on_label.size, on_mask.sum(), on_mask.size]),
                roc_auc=histogram.roc_auc(),
                pr_auc=histogram.pr_auc(),
                coarse_histogram=np.add.reduceat(histogram.counts, _COARSE_BINS, axis=1).astype(np.float32),
            )
            counts[region] = tally, histogram
        return counts

    def _skeleton_pixels(self, mask: np.ndarray) -> dict[str, np.ndarray]:
        inside = np.flatnonzero(skeletonize(mask & self._fov))
        spills = (mask & self._surround).any()
        return {"fov": inside, "image": np.flatnonzero(skeletonize(mask)) if spills else inside}
