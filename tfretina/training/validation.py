"""Scoring weights on whole photos, the way prediction will see them, and choosing the vessels' threshold."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import keras
import numpy as np

from tfretina.data.example import Example
from tfretina.evaluation.histogram import ScoreHistogram
from tfretina.evaluation.label_scores import count_label
from tfretina.evaluation.ratios import RatioBoard
from tfretina.evaluation.tally import known_vessels
from tfretina.imaging.frame import Frame
from tfretina.inference.card import ModelCard
from tfretina.inference.network import Network, PhotoOutputs, Prediction
from tfretina.models.contract import odds, predict
from tfretina.training.corpus import Corpus
from tfretina.training.run_folder import SCORE_PREFIX
from tfretina.training.sources import labels_of

THRESHOLDS = np.arange(2, 99) / 100


class Validator:
    """Holds a float32 copy of the network, outside any strategy, to validate, tune and save."""

    def __init__(self, network: keras.Model, card: ModelCard, corpus: Corpus, others: Sequence[Network] = ()) -> None:
        self.network, self.card, self.corpus = network, card, corpus
        self._networks = [*others, Network(card, partial(predict, network))]

    def predicted(self, examples: Iterable[Example]) -> Iterator[tuple[Example, PhotoOutputs]]:
        for example in examples:
            field = self.corpus.field_of(example)
            # A teacher's labels judge only a photo that has none of its own.
            labelled = example if labels_of(example, self.corpus.names) else self.corpus.taught(example, field)
            yield labelled, PhotoOutputs(self._networks, example.image, field)

    def scores(self, weights: list[np.ndarray], thresholds: np.ndarray = THRESHOLDS) -> dict[str, float]:
        """Each output's headline score on the validation photos, as the mean over the datasets that label it.

        The vessels are cut at the best of `thresholds`.
        """
        self.network.set_weights(weights)
        histograms: dict[int, ScoreHistogram] = defaultdict(ScoreHistogram)
        boards: dict[str, dict[int, RatioBoard]] = defaultdict(lambda: defaultdict(RatioBoard))
        for number, examples in enumerate(self.corpus.validation):
            for example, outputs in self.predicted(examples):
                for name in labels_of(example, self.corpus.names):
                    if name == "vessels":
                        _add_vessels(histograms[number], example, outputs)
                    elif name in outputs:
                        boards[name][number].add(example.id, "", count_label(name, example, outputs))
        scores = {"dice": _best_cut(histograms.values(), thresholds)[1]} if histograms else {}
        for name, by_dataset in sorted(boards.items()):
            headline = next(iter(by_dataset.values())).names[0]
            scores[f"{name}_{headline}"] = float(np.mean([each.pooled(headline) or 0 for each in by_dataset.values()]))
        return {SCORE_PREFIX + name: score for name, score in scores.items()}

    def choose_threshold(self, method: str) -> tuple[float, str]:
        """The threshold and a note on its origin. Some training photos join in: two held-out ones are too few."""
        sets = [
            (held_out,) if held_out is trained else (held_out, trained)
            for held_out, trained in zip(self.corpus.validation, self.corpus.tuning, strict=True)
        ]
        histograms = [ScoreHistogram() for _ in sets]
        looks: list[list[_Look]] = [[] for _ in sets]
        for histogram, kept, parts in zip(histograms, looks, sets, strict=True):
            for example, outputs in self.predicted(itertools.chain(*parts)):
                if example.vessels is not None:
                    _add_vessels(histogram, example, outputs)
                    kept.append(_Look.of(example, outputs.prediction("vessels")))
        histograms = [histogram for histogram in histograms if histogram.counts.any()] or histograms
        if method == "otsu":
            cut = np.mean([histogram.otsu_threshold() for histogram in histograms])
            return float(cut.clip(THRESHOLDS[0], THRESHOLDS[-1])), "Otsu's method on validation and training photos"
        # Folding a threshold in does not commute with resizing the map, so try its neighbours folded in.
        cuts = 1 / (1 + np.exp(np.linspace(-0.6, 0.6, 9)) / odds(_best_cut(histograms, THRESHOLDS)[0]))
        dice = np.mean([_folded_dice(kept, cuts) for kept in looks], axis=0)
        return round(float(cuts[dice.argmax()]), 3), "best Dice on validation and training photos"


class _Look(NamedTuple):
    """What is kept of a photo so as not to predict it twice. Nothing in it takes a byte for each of its pixels."""

    frame: Frame
    raw: np.ndarray
    packed: np.ndarray
    """The bits of the vessels, and of the region that counts."""

    @classmethod
    def of(cls, example: Example, prediction: Prediction) -> "_Look":
        (truth, known), frame = known_vessels(example), prediction.frame
        without_mask = replace(frame, field=replace(frame.field))
        return cls(without_mask, prediction.working["vessels"], np.packbits([truth, known & example.fov], axis=2))


def _folded_dice(looks: list[_Look], cuts: np.ndarray) -> np.ndarray:
    """Empties `looks`."""
    overlaps, sizes = np.zeros((2, len(cuts)))
    while looks:
        frame, raw, packed = looks.pop()
        truth, region = np.unpackbits(packed, axis=2, count=frame.field.shape[1]).view(bool)
        for index, cut in enumerate(cuts.tolist()):
            mask = (frame.to_photo(raw / (raw + (1 - raw) * odds(cut))) >= 0.5) & region
            overlaps[index] += np.count_nonzero(mask & truth)
            sizes[index] += np.count_nonzero(mask) + np.count_nonzero(truth & region)
    return 2 * overlaps / np.maximum(sizes, 1)


def _add_vessels(histogram: ScoreHistogram, example: Example, outputs: PhotoOutputs) -> None:
    truth, known = known_vessels(example)
    histogram.add(outputs["vessels"], truth, known & example.fov)


def _best_cut(histograms: Iterable[ScoreHistogram], thresholds: np.ndarray) -> tuple[float, float]:
    # Each dataset counts alike, whatever its resolution.
    dice = np.nan_to_num([[each.dice(cut) for cut in thresholds] for each in histograms]).mean(axis=0)
    return float(thresholds[dice.argmax()]), float(dice.max())
