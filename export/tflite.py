"""Keras network to .tflite."""

from collections.abc import Iterable
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from tfretina.imaging.frame import SIDE_MULTIPLE
from tfretina.inference.card import ModelCard

from . import int8
from .calibration import calibration_crops, default_photos
from .graph import Graph
from .metadata import describe

_SMALLEST_USUAL_DIAMETER = 544  # DRIVE's


def input_size(card: ModelCard) -> int:
    """The middle of the model's working sizes: an app has just one, for photos from any camera."""
    middle = max((card.min_size * card.max_size) ** 0.5, _SMALLEST_USUAL_DIAMETER)
    return round(min(middle, card.max_size) / SIDE_MULTIPLE) * SIDE_MULTIPLE


def convert(
    network: keras.Model,
    card: ModelCard,
    size: int | None = None,
    quantization: str = "none",
    photos: Iterable[np.ndarray] | None = None,
) -> bytes:
    """A complete model file, with a static (1, size, size, 3) input.

    Args:
        size: also fixes the working size in the file's card. By default, `input_size(card)`.
        quantization: `none`, `float16` or `int8`.
        photos: RGB arrays for int8 to calibrate on; by default, generated ones and the sample photo.
    """
    card = replace(card, quantization=quantization)
    if size is not None:
        card = replace(card, min_size=size, max_size=size)
    # Converting the traced function takes a fraction of the time of Keras's route through a SavedModel.
    forward = tf.function(lambda photo: network(photo, training=False), autograph=False)
    traced = forward.get_concrete_function(tf.TensorSpec((1, input_size(card), input_size(card), 3), tf.float32))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    if quantization == "float16":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_types = [tf.float16]
    graph = Graph(converter.convert())
    if quantization == "int8":
        graph = int8.quantize(graph, calibration_crops(photos or default_photos(), card))
    return describe(graph, card)
