"""Scoring a model, or any function from an example to its outputs. A function needs neither TensorFlow nor LiteRT."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from tfretina import __version__
from tfretina.analysis import Segmenter
from tfretina.data.example import Dataset, Example
from tfretina.data.example_files import size_text
from tfretina.datasets import open_dataset
from tfretina.errors import TfretinaError
from tfretina.evaluation.histogram import ScoreHistogram, lowest_vessel_level, to_levels
from tfretina.evaluation.label_scores import count_label
from tfretina.evaluation.protocol import choose_split, choose_threshold, trained_on_test
from tfretina.evaluation.ratios import CONFIDENCE, RESAMPLES, RatioBoard
from tfretina.evaluation.scoreboard import Scoreboard
from tfretina.evaluation.tally import Reference, known_vessels
from tfretina.imaging.drawing import error_map
from tfretina.imaging.writing import write_image
from tfretina.inference.card import ModelCard
from tfretina.kinds import KINDS

FORMAT_VERSION = 1
_ROUNDING_SLACK = 1e-3
_VESSEL_KEYS = ("fov", "image", "intervals", "mean_over_images")

Predict = Callable[[Example], np.ndarray | Mapping[str, Any]]
"""Gives the vessels as an (H, W) map at the label's size, of floats from 0 to 1 or of bool; or outputs by name."""
Result = TypeVar("Result")


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Any]
    """What `tfretina evaluate --json` writes."""
    histograms: dict[str, ScoreHistogram]
    """Of the vessels, pooled, for `fov` and `image`."""
    boards: dict[str, RatioBoard]
    """By kind of label, for `compare`."""


def evaluate(
    dataset: Dataset | str | os.PathLike,
    predict: Predict | Segmenter | str | Path | None = None,
    *,
    split: str | None = None,
    threshold: float | Literal["otsu"] | None = None,
    card: ModelCard | None = None,
    scored: dict[str, Any] | None = None,
    error_maps: Path | None = None,
    on_image: Callable[[], object] = lambda: None,
) -> Evaluation:
    """Score one split, a few images at a time, on every kind of label that both it and the model have.

    >>> evaluate("drive", "bscn").scores["fov"]["dice"]

    Args:
        dataset: a set's name, a folder, or what `open_dataset` returns.
        predict: a model as `Segmenter.load` takes it, a `Segmenter`, or a function, which is called in order.
        split: by default `test`, or everything if the dataset has no splits.
        threshold: for the vessels. By default the one on the card, or 0.5.
        card: of the model behind a function, to recognise the images that it was trained on.
        scored: what to say of the predictor in the protocol.
        error_maps: a folder to write one picture an image into.
        on_image: called as each image is done.

    Raises:
        TfretinaError: if the split has no label that can be scored, or a map does not fit its label.
    """
    dataset = dataset if isinstance(dataset, Dataset) else open_dataset(str(dataset))
    split = choose_split(dataset, split)
    examples = dataset.splits[split]
    if callable(predict):
        function = predict
    else:
        segmenter = predict if isinstance(predict, Segmenter) else Segmenter.load(predict)
        function, card = lambda example: segmenter.segment(example.image).labels, segmenter.card

    def predicted() -> Iterator[tuple[Example, np.ndarray | None, dict[str, Any]]]:
        for example in _in_background(examples.__getitem__, zip(range(len(examples)))):
            yield example, *_predict(function, example)

    if threshold == "otsu":
        pooled = ScoreHistogram()
        for example, levels, _ in predicted():
            if levels is not None:
                truth, known = known_vessels(example)
                pooled.add(levels, truth, known & example.fov)
        cut = pooled.otsu_threshold()
        source = "Otsu's method on the scored maps, pooled inside the field of view"
    else:
        cut, source = choose_threshold(threshold, card)
    is_trained_on = trained_on_test(dataset, card)

    def count(example: Example, levels: np.ndarray | None, ratios: dict[str, Any]) -> tuple[_Seen, Any, Any, Any]:
        seen = _Seen(example.id, example.subject, example.group, example.fov_detected, is_trained_on(example))
        if levels is None:
            return seen, None, None, ratios
        truth, known = known_vessels(example)
        reference, second = Reference(truth, known, example.fov), example.second_observer
        if error_maps:
            mask = (levels >= lowest_vessel_level(cut)) & example.fov & known
            write_image(error_maps / f"{example.id}.png", error_map(mask, truth & example.fov))
        counts = reference.count(levels, cut)
        found, invented, missed, _ = counts["fov"][0].confusion.tolist()
        ratios = {"vessels": {"dice": (2 * found, 2 * found + invented + missed)}, **ratios}
        return seen, counts, None if second is None else reference.count(to_levels(second), 0.5), ratios

    board, second_board, images = Scoreboard(), Scoreboard(with_aucs=False), []
    boards: dict[str, RatioBoard] = defaultdict(RatioBoard)
    for seen, counts, second_counts, ratios in _in_background(count, predicted()):
        on_image()
        images += [seen] if ratios else []
        for into, tallies in ((board, counts), (second_board, second_counts)):
            if tallies:
                into.add(seen.id, seen.subject, tallies)
        for name, each in ratios.items():
            boards[name].add(seen.id, seen.subject, each)
    if not images:
        raise TfretinaError(_no_label_message(dataset, split, examples[0]))
    if len(board) and not board.histograms["image"].counts[1].any():
        raise TfretinaError(f"Every label in the {split} split of {dataset.name} is empty. Give the real labels.")
    summary = board.summary() if len(board) else {**dict.fromkeys(_VESSEL_KEYS), "per_image": []}
    by_id = {seen.id: seen for seen in images}
    for row in summary["per_image"]:
        row |= {"group": by_id[row["id"]].group, "trained_on": by_id[row["id"]].trained_on}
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
        "warnings": _warnings(protocol, board, second_board, len(examples)),
        "protocol": protocol,
        **summary,
        "second_observer": second_board.summary() if len(second_board) else None,
        "labels": {name: each.summary() for name, each in boards.items() if name != "vessels"},
    }
    return Evaluation(scores, board.histograms, dict(boards))


def compare(first: Evaluation, second: Evaluation) -> dict[str, dict[str, Any]]:
    """For each score that both have: the `difference`, second less first, with its `interval` and `p_value`.

    `dice` is that of the vessels, pooled in the field of view. Others are named like `av_accuracy`.
    """
    if any(first.scores["protocol"][key] != second.scores["protocol"][key] for key in ("dataset", "split")):
        raise TfretinaError("Only evaluations of one split of one dataset can be compared.")
    return {
        score if kind == "vessels" else f"{kind}_{score}": board.difference_to(second.boards[kind], score)
        for kind, board in first.boards.items()
        if kind in second.boards
        for score in board.names
    }


@dataclass(frozen=True)
class _Seen:
    """What is kept of an example once its pixels are counted."""

    id: str
    subject: str
    group: str
    fov_detected: bool
    trained_on: bool | None


def _predict(predict: Predict, example: Example) -> tuple[np.ndarray | None, dict[str, Any]]:
    """The vessel map's levels, and the counts of each other output, as far as the example has labels for them."""
    try:
        result = predict(example)
        outputs = result if isinstance(result, Mapping) else {"vessels": result}
        names = [name for name in outputs if name in KINDS and example.label(name) is not None]
        ratios = {name: count_label(name, example, outputs) for name in names if name != "vessels"}
    except TfretinaError as error:
        raise TfretinaError(f"{example.id}: {error}") from error
    return _levels(outputs["vessels"], example) if "vessels" in names else None, ratios


def _levels(probability: np.ndarray, example: Example) -> np.ndarray:
    if probability.shape != example.fov.shape:
        raise TfretinaError(
            f"The map of {example.id} has shape {probability.shape}, but its label is {size_text(example.fov.shape)}."
        )
    if not (probability.min() >= -_ROUNDING_SLACK and probability.max() <= 1 + _ROUNDING_SLACK):
        raise TfretinaError(f"The map of {example.id} holds values that are not probabilities from 0 to 1.")
    return to_levels(probability.astype(np.float32, copy=False))


def _no_label_message(dataset: Dataset, split: str, example: Example) -> str:
    if kinds := [name for name in example.labels if name != "vessels"]:
        return f"{dataset.name} has labels of {', '.join(kinds)}, and the model gives none of these."
    if not dataset.is_public:
        return f"{dataset.name} has no label to score in its {split} split. Put them in labels/, beside images/."
    return (
        f"{example.id} has no label in this copy of {dataset.name}, so its {split} split cannot be scored. "
        "Score another split, or get the labels. To add them to a prepared set, delete its folder "
        "(`tfretina datasets` shows it) and give --manual-dir again."
    )


def _warnings(protocol: dict[str, Any], board: Scoreboard, second_board: Scoreboard, total: int) -> list[str]:
    warnings, scored = [], len(protocol["image_ids"])
    if scored < total:
        warnings.append(f"{total - scored} of the {total} images have no label to score, and are left out.")
    if protocol["trained_on"]:
        warnings.append(
            f"The model was trained on {len(protocol['trained_on'])} of these {scored} images, "
            "so the scores overstate how it does on new ones."
        )
    if 0 < np.count_nonzero(board.histograms["image"].counts.sum(axis=0)) <= 2:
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
