"""Scores of outputs other than the vessels, by the form of their kind.

Each is a ratio of two sums over the images, so one piece of code pools, resamples and compares them all.
"""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from tfretina.data.example import Example
from tfretina.kinds import KINDS, Kind

Ratios = dict[str, tuple[float, float]]
"""By score: one image's numerator and denominator. The first is the headline, for which higher is better."""

NEAR = 0.04
"""Of the field's diameter, which is about a quarter of the optic disc's."""


def count_label(name: str, example: Example, outputs: Mapping[str, Any]) -> Ratios:
    """`example` must have the label, and `outputs` the output."""
    kind, label = KINDS[name], np.asarray(example.label(name))
    if kind.form == "point":
        return _point(label, outputs[name], max(cv2.boundingRect(example.fov.astype(np.uint8))[2:]))
    if kind.form == "score":
        return {"agreement": (1 - float(np.abs(outputs[name] - label).mean()), 1)}
    known = ~np.isnan(np.atleast_3d(label)).any(axis=2)
    truth = np.atleast_3d(label >= 0.5)
    if kind.within:
        mask = outputs[kind.within] >= 0.5 if kind.within in outputs else np.asarray(truth.any(axis=2))
        return _classes(kind, truth, outputs[name], mask, known & example.fov)
    overlap, size = _dice(np.atleast_3d(outputs[name] >= 0.5)[known], truth[known])
    return {"dice": (overlap / size if size else 1, 1)}


def _dice(mask: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    return 2 * int(np.count_nonzero(mask & truth)), int(np.count_nonzero(mask) + np.count_nonzero(truth))


def _classes(kind: Kind, truth: np.ndarray, values: np.ndarray, mask: np.ndarray, region: np.ndarray) -> Ratios:
    """Pixels that the label gives several classes, as at a crossing, are left out."""
    counts = truth.sum(axis=2, dtype=np.uint8)
    counted = region & (counts < 2) & (mask | (counts > 0))
    truth, mask = truth[counted], mask[counted]
    found = (values[counted].argmax(axis=1)[:, None] == np.arange(kind.channel_count)) & mask[:, None]
    accuracy = int(np.count_nonzero(found & truth)), int(np.count_nonzero(mask & truth.any(axis=1)))
    each = {f"{channel}_dice": _dice(found[:, n], truth[:, n]) for n, channel in enumerate(kind.channels)}
    return {"accuracy": accuracy, **each}


def _point(truth: np.ndarray, point: np.ndarray | None, diameter: int) -> Ratios:
    distance = np.inf if point is None else float(np.hypot(*(point - truth))) / max(diameter, 1)
    return {
        "nearness": (max(0.0, 1 - distance / (2 * NEAR)), 1),
        "within_4_percent": (float(distance <= NEAR), 1),
        "found": (float(point is not None), 1),
        "distance": (0, 0) if point is None else (distance, 1),
    }
