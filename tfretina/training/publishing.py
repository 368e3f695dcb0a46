"""Turning a run's best weights into the files that prediction and export read."""

from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from tfretina.files import replacing, write_atomically
from tfretina.inference.bundle import CARD_FILE, KERAS_FILE, TFLITE_FILE
from tfretina.training import pictures
from tfretina.training.validation import Judge, move_cut


def publish(judge: Judge, weights: list[np.ndarray], threshold_method: str, folder: Path) -> None:
    network, segmenter = judge.network, judge.segmenter
    network.set_weights(weights)
    threshold, source = judge.choose_threshold(threshold_method)
    move_cut(network, threshold, 0.5)
    card = replace(segmenter.card, tuned_threshold=threshold, threshold_source=source)
    with replacing(folder / KERAS_FILE) as partial:
        network.save(partial)
    if keras.backend.backend() == "tensorflow":
        from tfretina.export.tflite import convert

        write_atomically(folder / TFLITE_FILE, convert(network, card))
    else:
        (folder / TFLITE_FILE).unlink(missing_ok=True)  # made from earlier weights
    write_atomically(folder / CARD_FILE, card.to_json())
    example = judge.corpus.validation[0][0]
    pictures.draw_validation(example, segmenter.segment(example.image).probability, folder / "validation.png")
