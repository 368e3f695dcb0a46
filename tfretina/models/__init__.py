"""The networks, as Keras functional models for any backend."""

from collections.abc import Callable

import keras

from tfretina.models.bscn_net import bscn
from tfretina.models.inception_net import inception
from tfretina.models.losses import with_loss
from tfretina.models.residual_nets import av, mobile, overview
from tfretina.models.storage import load_network

__all__ = ["NETWORKS", "av", "bscn", "inception", "load_network", "mobile", "overview", "with_loss"]

NETWORKS: dict[str, Callable[..., keras.Model]] = {
    constructor.__name__: constructor for constructor in (mobile, overview, av, bscn, inception)
}
