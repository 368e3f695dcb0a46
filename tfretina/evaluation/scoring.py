"""Scoring any function from an example to a probability map. Needs neither TensorFlow nor LiteRT."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from tfretina import __version__
from tfretina.data.example import Dataset, Example
from tfretina.data.example_files import size_text
from tfretina.errors import TfretinaError
from tfretina.evaluation.histogram import ScoreHistogram, lowest_vessel_level, to_levels
from tfretina.evaluation.protocol import choose_split, choose_threshold, trained_on_test
from tfretina.evaluation.scoreboard import CONFIDENCE, RESAMPLES, Scoreboard
from tfretina.evaluation.tally import Reference
from tfretina.imaging.drawing import error_map
from tfretina.imaging.writing import write_image
from tfretina.inference.card import ModelCard

FORMAT_VERSION = 1
_ROUNDING_SLACK = 1e-3

Predict = Callable[[Example], np.ndarray]
"""Gives an (H, W) map at the label's size: floats from 0 to 1, or a bool mask."""
Result = TypeVar("Result")


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Any]
    """What `tfretina evaluate --json` writes."""
    histograms: dict[str, ScoreHistogram]
    """Pooled, for `fov` and `image`."""


def evaluate(
    dataset: Dataset,
    predict: Predict,
    *,
    split: str | None = None,
    threshold: float | Literal["otsu"] | None = None,
    card: ModelCard | None = None,
    scored: dict[str, Any] | None = None,
    error_maps: Path | None = None,
    on_image: Callable[[], object] = lambda: None,
) -> Evaluation:
    """Score one split, a few images at a time. `predict` is called on the calling thread, in order.

    Args:
        split: by default `test`, or everything if the dataset has no splits.
        threshold: by default the one on the card, or 0.5.
        card: of the model behind `predict`, to recognise the images that it was trained on.
        scored: what to say of the predictor in the protocol.
        error_maps: a folder to write one picture an image into.
        on_image: called as each image is done.
    """
    split = choose_split(dataset, split)
    examples = dataset.splits[split]

    def predicted() -> Iterator[tuple[Example, np.ndarray, np.ndarray]]:
        for example in _in_background(examples.__getitem__, zip(range(len(examples)))):
            if example.vessels is None:
                raise TfretinaError(_no_label_message(dataset, split, example))
            yield example, example.vessels, _predict_levels(predict, example)

    if threshold == "otsu":
        pooled = ScoreHistogram()
        for example, truth, levels in predicted():
            pooled.add(levels, truth, example.fov)
        cut = pooled.otsu_threshold()
        source = "Otsu's method on the scored maps, pooled inside the field of view"
    else:
        cut, source = choose_threshold(threshold, card)
    is_trained_on = trained_on_test(dataset, card)

    def count(example: Example, truth: np.ndarray, levels: np.ndarray) -> tuple[_Seen, Any, Any]:
        reference, second = Reference(truth, example.fov), example.second_observer
        if error_maps:
            mask = (levels >= lowest_vessel_level(cut)) & example.fov
            write_image(error_maps / f"{example.id}.png", error_map(mask, truth & example.fov))
        seen = _Seen(example.id, example.subject, example.group, example.fov_detected, is_trained_on(example))
        return seen, reference.count(levels, cut), None if second is None else reference.count(to_levels(second), 0.5)

    board, second_board, images = Scoreboard(), Scoreboard(with_aucs=False), []
    for seen, counts, second_counts in _in_background(count, predicted()):
        on_image()
        images.append(seen)
        board.add(seen.id, seen.subject, counts)
        if second_counts:
            second_board.add(seen.id, seen.subject, second_counts)
    if not board.histograms["image"].counts[1].any():
        raise TfretinaError(f"Every label in the {split} split of {dataset.name} is empty. Give the real labels.")
    summary = board.summary()
    for row, seen in zip(summary["per_image"], images, strict=True):
        row |= {"group": seen.group, "trained_on": seen.trained_on}
    detected = {seen.fov_detected for seen in images}
    protocol = {
        "dataset": dataset.name,
        "split": split,
        "image_ids": [seen.id for seen in images],
        "observer": dataset.observer,
        "fov_source": " and ".join("detected" if is_so else "given" for is_so in sorted(detected)),
        "resolution": "the label's",
        "threshold": cut,
        "threshold_source": source,
        "tuned_threshold": card and card.tuned_threshold,
        "scored": scored,
        "trained_on": card and [seen.id for seen in images if seen.trained_on],
        "skeleton": "Guo and Hall 1989",
        "bootstrap": {"resamples": RESAMPLES, "confidence": CONFIDENCE},
        "tfretina_version": __version__,
    }
    scores = {
        "format_version": FORMAT_VERSION,
        "warnings": _warnings(protocol, board, second_board),
        "protocol": protocol,
        **summary,
        "second_observer": second_board.summary() if len(second_board) else None,
    }
    return Evaluation(scores, board.histograms)


@dataclass(frozen=True)
class _Seen:
    """What is kept of an example once its pixels are counted."""

    id: str
    subject: str
    group: str
    fov_detected: bool
    trained_on: bool | None


def _predict_levels(predict: Predict, example: Example) -> np.ndarray:
    try:
        probability = predict(example)
    except TfretinaError as error:
        raise TfretinaError(f"{example.id}: {error}") from error
    if probability.shape != example.fov.shape:
        raise TfretinaError(
            f"The map of {example.id} has shape {probability.shape}, but its label is {size_text(example.fov.shape)}."
        )
    if not (probability.min() >= -_ROUNDING_SLACK and probability.max() <= 1 + _ROUNDING_SLACK):
        raise TfretinaError(f"The map of {example.id} holds values that are not probabilities from 0 to 1.")
    return to_levels(probability.astype(np.float32, copy=False))


def _no_label_message(dataset: Dataset, split: str, example: Example) -> str:
    return (
        f"{example.id} has no label in this copy of {dataset.name}, so its {split} split cannot be scored. "
        "Score another split, or get the labels. To add them to a prepared set, delete its folder "
        "(`tfretina datasets` shows it) and give --manual-dir again."
    )


def _warnings(protocol: dict[str, Any], board: Scoreboard, second_board: Scoreboard) -> list[str]:
    warnings = []
    if protocol["trained_on"]:
        warnings.append(
            f"The model was trained on {len(protocol['trained_on'])} of these {len(board)} images, "
            "so the scores overstate how it does on new ones."
        )
    if np.count_nonzero(board.histograms["image"].counts.sum(axis=0)) <= 2:
        warnings.append("The maps are binary masks, so their AUCs understate those of the probabilities.")
    if 0 < len(second_board) < len(board):
        warnings.append(f"The second observer labelled only {len(second_board)} of the {len(board)} images.")
    return warnings


def _in_background(function: Callable[..., Result], calls: Iterable[tuple]) -> Iterator[Result]:
    """Like `starmap`, but one call ahead on another thread, so that decoding, predicting and counting overlap."""
    with ThreadPoolExecutor(1) as thread:
        jobs = (thread.submit(function, *arguments) for arguments in calls)
        for job, _ in pairwise(chain(jobs, [None])):
            assert job
            yield job.result()
