"""Keras network to .tflite."""

import re
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from tfretina.errors import TfretinaError
from tfretina.imaging.frame import SIDE_MULTIPLE
from tfretina.inference.card import ModelCard
from tfretina.models.contract import copied, named_outputs
from tfretina.models.layers import Tensor

from .graph import Graph
from .metadata import describe

_SMALLEST_USUAL_DIAMETER = 544  # DRIVE's


def input_size(card: ModelCard) -> int:
    """The middle of the model's working sizes: an app has just one, for photos from any camera."""
    middle = max((card.min_size * card.max_size) ** 0.5, _SMALLEST_USUAL_DIAMETER)
    return round(min(middle, card.max_size) / SIDE_MULTIPLE) * SIDE_MULTIPLE


class _NearestUpSampling(keras.layers.UpSampling2D):
    """Keras repeats pixels through five dimensions, which phone GPUs do not have. This is one resize."""

    def call(self, x: Tensor) -> Tensor:
        return tf.image.resize(x, [x.shape[1] * self.size[0], x.shape[2] * self.size[1]], "nearest")


def _portable(layer: keras.layers.Layer) -> keras.layers.Layer:
    is_nearest = type(layer) is keras.layers.UpSampling2D and layer.interpolation == "nearest"
    return _NearestUpSampling.from_config(layer.get_config()) if is_nearest else layer


def convert(
    network: keras.Model, card: ModelCard, quantization: str = "none", calibration: np.ndarray | None = None
) -> bytes:
    """A complete network file, with a static square input of `input_size(card)`.

    Args:
        quantization: `none`, `float16` or `int8`.
        calibration: (N, H, W, C) uint8 inputs, which int8 needs.
    """
    if any(_portable(layer) is not layer for layer in network.layers):
        network = copied(network, _portable)

    # Converting the traced function takes a fraction of the time of Keras's route through a SavedModel.
    @tf.function(autograph=False)
    def forward(photo: tf.Tensor) -> list[tf.Tensor]:
        return list(named_outputs(network, network(photo, training=False)).values())

    shape = (1, input_size(card), input_size(card), card.input_channels)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([forward.get_concrete_function(tf.TensorSpec(shape))])
    if quantization == "float16":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_types = [tf.float16]
    try:
        graph = Graph(converter.convert())
    except Exception as error:  # the converter's own class is private
        missing = re.search(r"TF Select ops: (.*)", str(error))
        reason = f"it lacks {missing[1]}" if missing else str(error).strip().partition("\n")[0]
        raise TfretinaError(
            f"TFLite cannot take this network: {reason}. Use plainer layers, or a SavedModel."
        ) from error
    if quantization == "int8":
        from .int8 import quantize  # which needs a private part of TensorFlow

        assert calibration is not None
        graph = quantize(graph, calibration)
    return describe(graph, replace(card, quantization=quantization))
