"""Every pixel score, at every threshold, from two histograms whose size does not depend on the images."""

import math

import cv2
import numpy as np

from tfretina.evaluation import metrics

TOP_LEVEL = 65535
"""Probabilities are rounded to 16 bits, which is exact for 8-bit and 16-bit maps."""
_EXACT_IN_FLOAT32 = 1 << 24


def to_levels(probability: np.ndarray) -> np.ndarray:
    """(H, W) uint16 from an (H, W) map of floats from 0 to 1, or of bool. Levels pass through."""
    if probability.dtype == np.uint16:
        return probability
    floats = probability.astype(np.float32, copy=False)
    return cv2.multiply(floats, TOP_LEVEL, dtype=cv2.CV_16U).reshape(probability.shape)


def lowest_vessel_level(threshold: float) -> int:
    """A pixel is a vessel when its probability is at least the threshold."""
    return math.ceil(round(threshold * TOP_LEVEL, 2))


class ScoreHistogram:
    """`counts[0]` and `counts[1]` hold the background and the vessel pixels at each level of probability."""

    def __init__(self, counts: np.ndarray | None = None) -> None:
        self.counts = np.zeros((2, TOP_LEVEL + 1), np.int64) if counts is None else counts

    def add(self, probability: np.ndarray, truth: np.ndarray, region: np.ndarray | None = None) -> None:
        """Count the pixels of `region`, or all. `truth` and `region` are (H, W) bool."""
        levels, truth = to_levels(probability), np.asarray(truth, bool)
        if region is not None:
            region = np.asarray(region, bool)
            levels, truth = levels[region], truth[region]
        vessels = _count(levels[truth])
        self.counts[0] += _count(levels) - vessels
        self.counts[1] += vessels

    def __add__(self, other: "ScoreHistogram") -> "ScoreHistogram":
        return ScoreHistogram(self.counts + other.counts)

    def confusion(self, threshold: float) -> np.ndarray:
        """True positives, false positives, false negatives and true negatives."""
        false_positives, true_positives = self.counts[:, lowest_vessel_level(threshold) :].sum(axis=1)
        background, vessels = self.counts.sum(axis=1)
        missed, rejected = vessels - true_positives, background - false_positives
        return np.array([true_positives, false_positives, missed, rejected])

    def dice(self, threshold: float = 0.5) -> float:
        return float(metrics.confusion_scores(self.confusion(threshold))["dice"])

    def roc_auc(self) -> float:
        return float(metrics.roc_auc(self.counts))

    def pr_auc(self) -> float:
        """Average precision."""
        return float(metrics.pr_auc(self.counts))

    def otsu_threshold(self) -> float:
        """The threshold that best parts the probabilities into two classes. It ignores the labels."""
        pixels = self.counts.sum(axis=0)
        weight, mass = metrics.counts_at_or_above(np.array([pixels, pixels * np.arange(TOP_LEVEL + 1)]))
        spread = (mass * weight[0] - mass[0] * weight) ** 2
        return _middle_of_best(spread / np.maximum(weight * (weight[0] - weight), 1))


def _count(levels: np.ndarray) -> np.ndarray:
    # OpenCV counts several times faster than bincount, but answers in float32.
    counts = np.zeros(TOP_LEVEL + 1, np.int64)
    levels = levels.reshape(1, -1)
    for start in range(0, levels.size, _EXACT_IN_FLOAT32):
        part = levels[:, start : start + _EXACT_IN_FLOAT32]
        counts += cv2.calcHist([part], [0], None, [TOP_LEVEL + 1], [0, TOP_LEVEL + 1]).ravel().astype(np.int64)
    return counts


def _middle_of_best(score_by_level: np.ndarray) -> float:
    """Empty levels tie. The middle of a tie is the farthest from any pixel, and never exactly 0 or 1."""
    best = np.flatnonzero(score_by_level == score_by_level.max())
    return float(np.clip(best[len(best) // 2], 1, TOP_LEVEL - 1) / TOP_LEVEL)
