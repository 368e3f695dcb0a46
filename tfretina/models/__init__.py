"""The networks, as Keras functional models for any backend."""

from collections.abc import Callable
from pathlib import Path

import keras

from tfretina.errors import TfretinaError
from tfretina.models.bscn_net import bscn
from tfretina.models.inception_net import inception
from tfretina.models.losses import with_loss
from tfretina.models.mobile_net import mobile

__all__ = ["NETWORKS", "bscn", "inception", "load_network", "mobile", "with_loss"]

NETWORKS: dict[str, Callable[..., keras.Model]] = {"mobile": mobile, "bscn": bscn, "inception": inception}


def load_network(path: Path | str) -> keras.Model:
    """Open a `model.keras`."""
    try:
        return keras.saving.load_model(Path(path).resolve(), compile=False)
    except (ValueError, KeyError, OSError) as error:
        raise TfretinaError(f"{path} is missing, damaged or no tfretina model.") from error
