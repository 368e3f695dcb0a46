"""Keras network to .tflite."""

from dataclasses import replace

import keras
import tensorflow as tf

from tfretina.inference.card import ModelCard

from .graph import Graph
from .metadata import describe


def convert(network: keras.Model, card: ModelCard, size: int | None = None) -> bytes:
    """A complete model file with a static (1, size, size, 3) input. `size` fixes the card's working size too."""
    if size is not None:
        card = replace(card, min_size=size, max_size=size)
    return describe(_float_graph(network, card.min_size), card)


def _float_graph(network: keras.Model, size: int) -> Graph:
    # Converting the traced function takes a fraction of the time of Keras's route through a SavedModel.
    forward = tf.function(lambda photo: network(photo, training=False), autograph=False)
    traced = forward.get_concrete_function(tf.TensorSpec((1, size, size, 3), tf.float32))
    return Graph(tf.lite.TFLiteConverter.from_concrete_functions([traced]).convert())
