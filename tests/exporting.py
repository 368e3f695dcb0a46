"""Helpers for the export tests."""

import os

import numpy as np
import pytest

from tfretina.imaging.photos import read_photo, sample_photo_path


def dice(mask, other):
    return 2 * np.count_nonzero(mask & other) / (np.count_nonzero(mask) + np.count_nonzero(other))


def sample_photo():
    return read_photo(sample_photo_path()).rgb


def write_run(folder, network, card):
    """A run folder as training on JAX leaves it: no model.tflite."""
    folder.mkdir()
    network.save(folder / "model.keras")
    (folder / "model.json").write_text(card.to_json())
    return folder


def missing(reason):
    """Skips the test, except in CI, where it must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
