"""Scores that are a ratio of two sums over images: their intervals, and the difference between two models."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfretina.evaluation import metrics
from tfretina.evaluation.label_scores import Ratios

RESAMPLES = 1000
CONFIDENCE = 0.95
_SWAPS = 10_000


def resampling_weights(subjects: Sequence[str]) -> np.ndarray:
    """How often each image counts: once in the first row, then as drawn. One person's eyes go together."""
    names, subject_of = np.unique(subjects, return_inverse=True)
    count = len(names)
    draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES if count > 1 else 0)
    return np.vstack([np.ones(len(subjects)), draws[:, subject_of]])


def interval(samples: np.ndarray) -> list[float] | None:
    samples = samples[np.isfinite(samples)]
    tail = (1 - CONFIDENCE) / 2
    return np.quantile(samples, [tail, 1 - tail]).tolist() if samples.size else None


def defined(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)


def _ratio(sums: np.ndarray) -> np.ndarray:
    return metrics.ratio(sums[..., 0], sums[..., 1])


class RatioBoard:
    """One predictor's scores for one kind of label."""

    def __init__(self) -> None:
        self._ids: list[str] = []
        self._subjects: list[str] = []
        self._rows: list[Ratios] = []

    def add(self, id_: str, subject: str, ratios: Ratios) -> None:
        self._ids.append(id_)
        self._subjects.append(subject or id_)
        self._rows.append(ratios)

    @property
    def names(self) -> list[str]:
        return list(self._rows[0])

    def _sums(self, name: str) -> np.ndarray:
        return np.array([row[name] for row in self._rows], float)

    def pooled(self, name: str) -> float | None:
        return defined(_ratio(self._sums(name).sum(axis=0)))

    def summary(self) -> dict[str, Any]:
        """Plain data for JSON, in which an undefined score is None."""
        weights = resampling_weights(self._subjects)[1:]
        each = {name: _ratio(self._sums(name)) for name in self.names}
        return {
            **{name: self.pooled(name) for name in self.names},
            "intervals": {name: interval(_ratio(weights @ self._sums(name))) for name in self.names},
            "per_image": [
                {"id": id_, **{name: defined(values[n]) for name, values in each.items()}}
                for n, id_ in enumerate(self._ids)
            ],
        }

    def difference_to(self, other: "RatioBoard", name: str) -> dict[str, Any]:
        """The other's score less this one's, on the same images.

        The p-value is that of a two-sided permutation test, which swaps the two models' results person by person.
        """
        first, second = self._sums(name), other._sums(name)
        weights = resampling_weights(self._subjects)
        differences = _ratio(weights @ second) - _ratio(weights @ first)
        subject_of = np.unique(self._subjects, return_inverse=True)[1]
        gaps = np.zeros((subject_of.max() + 1, 2))
        np.add.at(gaps, subject_of, second - first)
        is_exact = 2 ** len(gaps) <= _SWAPS
        if is_exact:
            swaps = np.arange(2 ** len(gaps))[:, None] >> np.arange(len(gaps)) & 1
        else:
            swaps = np.random.default_rng(0).integers(2, size=(_SWAPS, len(gaps)), dtype=np.uint8)
            swaps[0] = 0  # what was observed counts too, so the p-value is never 0
        moved = swaps @ gaps
        chance = _ratio(second.sum(axis=0) - moved) - _ratio(first.sum(axis=0) + moved)
        p_value = np.mean(np.abs(chance) >= abs(differences[0]) - 1e-12) if np.isfinite(differences[0]) else np.nan
        return {
            "difference": defined(differences[0]),
            "interval": interval(differences[1:]),
            "p_value": defined(p_value),
        }
