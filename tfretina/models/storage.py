"""Opening networks from files."""

from pathlib import Path

import keras

from tfretina.errors import TfretinaError
from tfretina.inference.bundle import open_model
from tfretina.inference.card import MAIN
from tfretina.models.contract import copied
from tfretina.models.layers import SideOutput


def load_network(model: Path | str, role: str = MAIN) -> keras.Model:
    """Open a `.keras` file, or a network of a run folder or of a bundled model.

    >>> load_network("fundus").summary()

    Args:
        role: which of a model's networks: `model` for the vessels, `overview` or `av`.

    Raises:
        TfretinaError: if there is no such network, or Keras cannot rebuild it.
    """
    path = Path(model).expanduser()
    if path.suffix != ".keras":
        files = open_model(model)
        if role not in files.card.by_role:
            raise TfretinaError(f"{model} has no {role} network. It has: {', '.join(files.card.by_role)}.")
        path = files.keras_file(role)
    if not path.is_file():
        raise TfretinaError(f"{path} does not exist.")
    try:
        return _from_version_1(keras.saving.load_model(path.resolve(), compile=False))
    except Exception as error:  # zip, JSON, HDF5 and each layer have errors of their own
        raise TfretinaError(f"Cannot open {path}. {_why(error)}") from error


def _why(error: BaseException) -> str:
    if "Lambda" in str(error) and "safe_mode" in str(error):
        return "It has a Lambda layer, whose code is not run from a file. Use built-in layers and keras.ops instead."
    if "Could not locate" in str(error):
        return "It has layers or functions of your own. Give the network to Python's `fit` or `export_model` instead."
    return "It is damaged, or is not a file that Keras 3 saved with `model.save`."


def _from_version_1(network: keras.Model) -> keras.Model:
    """Format 1 knew the papers' side outputs only by their names."""
    if network.name not in ("bscn", "inception"):
        return network
    sides = {
        layer: SideOutput(is_logit=network.name == "bscn", name=layer.name)
        for layer in network.layers
        if type(layer) is keras.layers.Identity and layer.name.startswith("side_")
    }
    return copied(network, lambda layer: sides.get(layer, layer)) if sides else network
