"""From the tallies of many images to scores: pooled, per image, and with bootstrap intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfretina.evaluation import metrics
from tfretina.evaluation.histogram import ScoreHistogram
from tfretina.evaluation.ratios import defined, interval, resampling_weights
from tfretina.evaluation.tally import REGIONS, Tally

AUCS = ("roc_auc", "pr_auc")


class Scoreboard:
    """The scores of one predictor or observer."""

    def __init__(self, *, with_aucs: bool = True) -> None:
        self.histograms = {region: ScoreHistogram() for region in REGIONS}
        self._tallies: dict[str, list[Tally]] = {region: [] for region in REGIONS}
        self._subjects: list[str] = []
        self._ids: list[str] = []
        self._left_out = () if with_aucs else AUCS

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, id_: str, subject: str, counts: Mapping[str, tuple[Tally, ScoreHistogram]]) -> None:
        self._ids.append(id_)
        self._subjects.append(subject or id_)
        for region, (tally, histogram) in counts.items():
            self._tallies[region].append(tally)
            self.histograms[region] += histogram

    def summary(self) -> dict[str, Any]:
        """Plain data for JSON, in which an undefined score is None."""
        weights = resampling_weights(self._subjects)
        pooled: dict[str, Any] = {"intervals": {}}
        mean: dict[str, Any] = {"intervals": {}}
        per_image: list[dict[str, Any]] = [{"id": id_} for id_ in self._ids]
        for region, tallies in self._tallies.items():
            by_image = _score_each(tallies)
            for index, row in enumerate(per_image):
                row[region] = self._values_at(by_image, index)
            means = {name: _weighted_mean(weights, values) for name, values in by_image.items()}
            for into, samples in ((pooled, _pool(tallies, weights, self.histograms[region])), (mean, means)):
                into[region] = self._values_at(samples, 0)
                into["intervals"][region] = {
                    name: None if name in self._left_out else interval(values[1:]) for name, values in samples.items()
                }
        return {**dict(sorted(pooled.items())), "mean_over_images": mean, "per_image": per_image}

    def _values_at(self, scores: Mapping[str, np.ndarray], index: int) -> dict[str, float | None]:
        return {name: None if name in self._left_out else defined(values[index]) for name, values in scores.items()}


def _score_each(tallies: list[Tally]) -> dict[str, np.ndarray]:
    return {
        **metrics.confusion_scores(_stack(tallies, "confusion")),
        **{name: _stack(tallies, name) for name in AUCS},
        "cldice": metrics.cldice(_stack(tallies, "centre_lines")),
    }


def _pool(tallies: list[Tally], weights: np.ndarray, histogram: ScoreHistogram) -> dict[str, np.ndarray]:
    """The pooled scores for each row of weights."""
    coarse = np.tensordot(weights.astype(np.float32), _stack(tallies, "coarse_histogram"), 1).astype(float)
    roc, pr = metrics.roc_auc(coarse), metrics.pr_auc(coarse)
    return {
        **metrics.confusion_scores(weights @ _stack(tallies, "confusion")),
        # The coarse histograms give the spread, and the fine one the value that it lies around.
        "roc_auc": np.clip(roc - roc[0] + histogram.roc_auc(), 0, 1),
        "pr_auc": np.clip(pr - pr[0] + histogram.pr_auc(), 0, 1),
        "cldice": metrics.cldice(weights @ _stack(tallies, "centre_lines")),
    }


def _stack(tallies: list[Tally], field: str) -> np.ndarray:
    return np.array([getattr(tally, field) for tally in tallies])


def _weighted_mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Over the images whose score is defined."""
    return metrics.ratio(weights @ np.nan_to_num(values), weights @ np.isfinite(values))
