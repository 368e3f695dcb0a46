"""Scoring weights on whole photos, the way prediction will see them, and choosing the threshold."""

import itertools
from collections.abc import Iterable, Sequence

import keras
import numpy as np

from tfretina.analysis.segmenter import Segmenter
from tfretina.data.example import Example
from tfretina.evaluation.histogram import ScoreHistogram
from tfretina.inference.card import ModelCard
from tfretina.training.corpus import Corpus

THRESHOLDS = np.arange(2, 99) / 100


class Judge:
    """Holds a float32 copy of the network, outside any strategy, to validate, tune and save."""

    def __init__(self, network: keras.Model, card: ModelCard, corpus: Corpus) -> None:
        self.network, self.corpus = network, corpus
        self.segmenter = Segmenter(lambda rgb: network.predict_on_batch(rgb[None].astype(np.float32))[0, ..., 0], card)

    def dice(self, weights: list[np.ndarray]) -> float:
        """On the validation photos: the mean over the datasets, at the best threshold common to them."""
        self.network.set_weights(weights)
        return _best_cut([self._histogram(examples) for examples in self.corpus.validation])[1]

    def choose_threshold(self, method: str) -> tuple[float, str]:
        """The threshold and a note on its origin. Some training photos join in: two held-out ones are too few."""
        sets = [
            (held_out,) if held_out is trained else (held_out, trained)
            for held_out, trained in zip(self.corpus.validation, self.corpus.tuning, strict=True)
        ]
        histograms = [self._histogram(itertools.chain(*parts)) for parts in sets]
        if method == "otsu":
            cut = np.mean([histogram.otsu_threshold() for histogram in histograms])
            return float(cut.clip(THRESHOLDS[0], THRESHOLDS[-1])), "Otsu's method on validation and training photos"
        # Folding a threshold in does not commute with resizing the map, so try its neighbours folded in.
        cuts = 1 / (1 + np.exp(np.linspace(-0.6, 0.6, 9)) / _odds(_best_cut(histograms)[0]))
        dice = np.mean([self._folded_dice(itertools.chain(*parts), cuts) for parts in sets], axis=0)
        return round(float(cuts[dice.argmax()]), 3), "best Dice on validation and training photos"

    def _histogram(self, examples: Iterable[Example]) -> ScoreHistogram:
        histogram = ScoreHistogram()
        for example in examples:
            assert example.vessels is not None
            histogram.add(self.segmenter.segment(example.image).probability, example.vessels, example.fov)
        return histogram

    def _folded_dice(self, examples: Iterable[Example], cuts: np.ndarray) -> np.ndarray:
        overlaps, sizes = np.zeros((2, len(cuts)))
        for example in examples:
            result, truth = self.segmenter.segment(example.image), example.fov & example.vessels
            raw = result.working_probability
            for index, cut in enumerate(cuts.tolist()):
                mask = (result.frame.to_photo(raw / (raw + (1 - raw) * _odds(cut))) >= 0.5) & example.fov
                overlaps[index] += np.count_nonzero(mask & truth)
                sizes[index] += np.count_nonzero(mask) + np.count_nonzero(truth)
        return 2 * overlaps / np.maximum(sizes, 1)


def _best_cut(histograms: Sequence[ScoreHistogram]) -> tuple[float, float]:
    # Each dataset counts alike, whatever its resolution.
    dice = np.nan_to_num([[each.dice(cut) for cut in THRESHOLDS] for each in histograms]).mean(axis=0)
    return float(THRESHOLDS[dice.argmax()]), float(dice.max())


def _odds(probability: float) -> float:
    return probability / (1 - probability)


def move_cut(network: keras.Model, old: float, new: float) -> None:
    """Shift the last bias so that what had probability `old` gets probability `new`."""
    bias = network.get_layer("last").bias
    bias.assign(bias + float(np.log(_odds(new) / _odds(old))))
