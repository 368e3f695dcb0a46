"""The formulas. Each takes counts with any leading axes, so one call scores all bootstrap samples.

A score whose denominator is zero is NaN.
"""

import numpy as np


def confusion_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """From (..., 4): true positives, false positives, false negatives, true negatives."""
    tp, fp, fn, tn = np.moveaxis(confusion.astype(float), -1, 0)
    sensitivity, specificity = ratio(tp, tp + fn), ratio(tn, tn + fp)
    # As in scikit-learn, a constant prediction has a correlation of 0.
    spread = np.sqrt(np.maximum((tp + fp) * (tn + fn), 1) * (tp + fn) * (tn + fp))
    return {
        "dice": ratio(2 * tp, 2 * tp + fp + fn),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "accuracy": ratio(tp + tn, tp + fp + fn + tn),
        "precision": ratio(tp, tp + fp),
        "g_mean": np.sqrt(sensitivity * specificity),
        "mcc": ratio(tp * tn - fp * fn, spread),
    }


def cldice(centre_lines: np.ndarray) -> np.ndarray:
    """From (..., 4): the mask's skeleton inside the label and in all, then the label's inside the mask and in all."""
    on_label, predicted, on_mask, labelled = np.moveaxis(centre_lines.astype(float), -1, 0)
    harmonic_mean = 2 * on_label * on_mask / np.maximum(on_label * labelled + on_mask * predicted, 1)
    return np.where(predicted + labelled > 0, harmonic_mean, np.nan)


def counts_at_or_above(histogram: np.ndarray) -> np.ndarray:
    return np.cumsum(histogram[..., ::-1], axis=-1, dtype=float)[..., ::-1]


def roc_auc(histograms: np.ndarray) -> np.ndarray:
    """From (..., 2, levels): background and vessel pixels by rising probability. Ties count half."""
    background, vessels = np.moveaxis(histograms, -2, 0)
    pairs_in_order = (background * (counts_at_or_above(vessels) - vessels / 2)).sum(axis=-1)
    return ratio(pairs_in_order, background.sum(axis=-1, dtype=float) * vessels.sum(axis=-1))


def pr_auc(histograms: np.ndarray) -> np.ndarray:
    """Average precision, from the same histograms as `roc_auc`."""
    false_positives, true_positives = np.moveaxis(counts_at_or_above(histograms), -2, 0)
    precision = true_positives / np.maximum(true_positives + false_positives, 1)
    return ratio((precision * histograms[..., 1, :]).sum(axis=-1), true_positives[..., 0])


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return numerator / denominator
