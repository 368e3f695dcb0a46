"""The choices behind a score: which images, which threshold, and whether the model has seen them."""

from collections.abc import Callable

from tfretina.data.example import Dataset, Example
from tfretina.errors import UsageError
from tfretina.inference.card import ModelCard


def choose_split(dataset: Dataset, split: str | None) -> str:
    if "all" in dataset.splits and split in (None, "test"):
        return "all"
    split = split or "test"
    if not dataset.splits.get(split):
        raise UsageError(f"{dataset.name} has no split {split!r}. Choose with --split: {', '.join(dataset.splits)}.")
    return split


def choose_threshold(threshold: float | None, card: ModelCard | None) -> tuple[float, str]:
    if threshold is None:
        return (card.threshold, f"stored with the model: {card.threshold_source}") if card else (0.5, "default")
    if not 0 < threshold <= 1:
        raise UsageError(f"The threshold is a probability above 0 and at most 1, not {threshold}.")
    return threshold, "given by the user"


def trained_on_test(dataset: Dataset, card: ModelCard | None) -> Callable[[Example], bool | None]:
    """By the pixels, under any name; or by a public set's name and the id, for a copy that was saved again."""
    if card is None:
        return lambda example: None
    entries = [entry for each in card.by_role.values() for entry in each.training_sets]
    fingerprints = {fingerprint for entry in entries for fingerprint in entry.fingerprints}
    name = dataset.name.partition("/")[0] if dataset.is_public else None
    same_set = [entry for entry in entries if entry.is_public and entry.name.partition("/")[0] == name]
    ids = {id_ for entry in same_set for id_ in (*entry.ids, *entry.validation_ids)}
    return lambda example: example.id in ids or example.fingerprint in fingerprints
