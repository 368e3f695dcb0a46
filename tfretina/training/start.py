"""What a run begins with: a new network, a user's own, or one from a model to fine-tune."""

import hashlib
import importlib.util
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfretina.errors import UsageError
from tfretina.inference.bundle import ModelFiles, open_model
from tfretina.inference.card import MAIN, ModelCard
from tfretina.inference.network import Network
from tfretina.inference.tiling import Predictor
from tfretina.kinds import KINDS
from tfretina.models import NETWORKS, load_network
from tfretina.models.contract import adopted, describe_outputs, named_outputs, predict
from tfretina.training.corpus import Corpus
from tfretina.training.recipe import CUSTOM, Recipe


@dataclass(frozen=True)
class Start:
    network: keras.Model
    base: ModelFiles | None
    """The model whose other networks the run keeps."""
    card: ModelCard | None = None
    """That of the network that is fine-tuned."""
    weights: list[np.ndarray] = field(default_factory=list)
    """Empty for a new network."""
    digest: str | None = None


def open_start(
    recipe: Recipe, own: keras.Model | None, start_from: str | Path | None, seed: int, resuming: bool
) -> Start:
    # A model always finds vessels, so a run of another network borrows the bundled one.
    base = open_model(start_from) if start_from is not None or recipe.role != MAIN else None
    if own is not None:
        network = adopted(own, 3 + len(recipe.inputs))
        weights = network.get_weights()
        return Start(network, base, None, weights, _digest(weight.tobytes() for weight in weights))
    digest = None if start_from is None or base is None else model_digest(base)
    if digest and base and (card := base.card.by_role.get(recipe.role)):
        if _shape_options(recipe.network_options) != card.network_options or recipe.inputs != card.inputs:
            raise UsageError("The model to start from has another shape than the recipe's network.")
        network = load_network(base.keras_file(recipe.role))
        return Start(network, base, card, network.get_weights(), digest)
    options = recipe.network_options | (
        {"imagenet": False} if resuming and "imagenet" in recipe.network_options else {}
    )
    return Start(_new_network(recipe.network, options, seed), base, digest=digest)


def _shape_options(options: dict[str, Any]) -> dict[str, Any]:
    """Less those that only choose the first weights."""
    return {key: value for key, value in options.items() if key != "imagenet"}


def check_inputs(recipe: Recipe, start: Start, others: list[Network]) -> None:
    given = [output.name for other in others for output in other.card.outputs if output.kind == "map"]
    if missing := [name for name in recipe.inputs if name not in given]:
        raise UsageError(f"The recipe takes {missing[0]!r} as an input, which no other network of the model gives.")
    if (channels := start.network.inputs[0].shape[-1]) != 3 + len(recipe.inputs):
        raise UsageError(f"The network takes {channels} channels, so the recipe needs {channels - 3} inputs.")


def fitted_to(start: Start, corpus: Corpus, teacher: ModelFiles | None, seed: int) -> tuple[Start, ModelCard]:
    """The start with what depends on the photos, and the card of the network that will be trained."""
    recipe, network = corpus.recipe, start.network
    options = _shape_options(recipe.network_options)
    if not start.weights and "mean" in inspect.signature(NETWORKS[recipe.network]).parameters.keys() - options.keys():
        options["mean"] = corpus.mean_colour()
        network = _new_network(recipe.network, options, seed)
    if corpus.learnt != corpus.names:
        outputs = {name: x for name, x in named_outputs(network).items() if name in corpus.learnt or name not in KINDS}
        network = keras.Model(network.input, outputs, name=network.name)
    stride = 2 ** len(options.get("widths", ()))
    is_packed = 0 < recipe.packed_size <= recipe.max_size and recipe.packed_size % stride == 0
    ancestors = [start.card, *(teacher.card.by_role.values() if teacher else ())]
    records = [*(record for card in ancestors if card for record in card.training_sets), *corpus.records]
    return replace(start, network=network, weights=start.weights and network.get_weights()), ModelCard(
        recipe.network,
        recipe.min_size,
        recipe.max_size,
        options,
        recipe.view,
        recipe.inputs,
        describe_outputs(network),
        tile_size=recipe.patch_size if recipe.tile_stride else None,
        tile_stride=recipe.tile_stride or None,
        packed_size=recipe.packed_size if is_packed else None,
        packed_margin=recipe.packed_margin,
        training_sets=list({(each.name, *each.fingerprints): each for each in records}.values()),
    )


def _new_network(name: str, options: dict[str, Any], seed: int) -> keras.Model:
    if name == CUSTOM:
        raise UsageError("This recipe is for a network of your own. Give its file, as in --model net.keras.")
    keras.utils.set_random_seed(seed)
    try:
        return NETWORKS[name](**options)
    except UsageError:
        raise
    except (TypeError, ValueError, AttributeError, KeyError) as error:
        accepted = ", ".join(inspect.signature(NETWORKS[name]).parameters)
        raise UsageError(f"Cannot build {name} from {options}. Its options are: {accepted}.") from error


def model_digest(files: ModelFiles) -> str:
    stored = (files.find(role, ".keras") or files.tflite_file(role) for role in files.card.by_role)
    return _digest(file.read_bytes() for file in stored)


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def fixed_networks(files: ModelFiles, without: str | None = None) -> list[Network]:
    """A model's networks, ready to run: on LiteRT where that is possible, since it is several times faster."""

    def predictor(role: str) -> Predictor:
        if files.find(role, ".tflite") and importlib.util.find_spec("ai_edge_litert"):
            from tfretina.inference.runtime import Runtime

            return Runtime(files.tflite_file(role).read_bytes())
        return partial(predict, load_network(files.keras_file(role)))

    return [Network(card, predictor(role)) for role, card in files.card.by_role.items() if role != without]
