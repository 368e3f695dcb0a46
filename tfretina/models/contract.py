"""What training, export and the pictures need of a network, found from any Keras model without knowing its layers."""

from collections.abc import Callable, Mapping
from typing import Any

import cv2
import keras
import numpy as np
from keras import layers, ops

from tfretina.errors import TfretinaError
from tfretina.inference.card import Output
from tfretina.inference.tiling import Outputs
from tfretina.kinds import KINDS
from tfretina.models.layers import Tensor, photo_input, serializable

CONTRACT = "A network maps RGB (N, H, W, 3) from 0 to 255, at any size, to probabilities (N, H, W, 1)."
POINT_THRESHOLD = 0.25
"""A point's hill is lower where the network is unsure of its place."""
_AVX512_SKX = 256
"""OpenCV's number for that feature, which its Python module does not name."""


def named_outputs(network: keras.Model, values: Any = None) -> dict[str, Tensor]:
    """The network's outputs by name, vessels first; or `values`, which a call of it returned, under those names.

    The names are the keys of a dict of outputs. Without known keys, the first map with one channel is the vessels.
    """
    tensors = _by_key(network.output)
    if tensors.keys().isdisjoint(KINDS):
        first_map = next((key for key, x in tensors.items() if len(x.shape) == 4 and x.shape[-1] == 1), None)
        names = {key: "vessels" if key == first_map else key for key in tensors}
    else:
        names = {key: key for key in tensors}
    given = tensors if values is None else _by_key(values)
    return {names[key]: given[key] for key in sorted(names, key=lambda key: (names[key] != "vessels", key))}


def _by_key(outputs: Any) -> dict[str, Tensor]:
    if isinstance(outputs, Mapping):
        if odd := [key for key in outputs if not (isinstance(key, str) and key.isidentifier())]:
            raise TfretinaError(f"The output {odd[0]!r} needs a name of letters, digits and underscores.")
        return dict(outputs)
    return {f"output_{place}": x for place, x in enumerate(keras.tree.flatten(outputs), 1)}


def describe_outputs(network: keras.Model) -> list[Output]:
    described = []
    for name, tensor in named_outputs(network).items():
        output = Output(name, "map" if len(tensor.shape) == 4 else "score", tensor.shape[-1])
        kind = KINDS.get(name)
        if kind and (output.channels, output.kind == "score") != (kind.channel_count, kind.form == "score"):
            sides = "" if kind.form == "score" else "H, W, "
            raise TfretinaError(f"The output {name} is {tensor.shape}, and must be (N, {sides}{kind.channel_count}).")
        described.append(Output(name, "point", 1, POINT_THRESHOLD) if kind and kind.form == "point" else output)
    return described


def predict(network: keras.Model, image: np.ndarray) -> Outputs:
    """The outputs for one uint8 (H, W, C) image."""
    # Without AVX-512, TensorFlow's oneDNN convolves a batch of one several hundred times more slowly than one of two.
    copies = 1 if cv2.checkHardwareSupport(_AVX512_SKX) else 2
    values = network.predict_on_batch(np.stack([image] * copies, dtype=np.float32))
    return {name: np.asarray(x[0], np.float32) for name, x in named_outputs(network, values).items()}


def copied(network: keras.Model, copy_layer: Callable[[layers.Layer], layers.Layer], inputs: Any = None) -> keras.Model:
    """The same graph, nested models included, made of `copy_layer`'s results."""

    def copy(operation: Any) -> Any:
        # Operators have no state, and a Lambda cannot be made again from its configuration.
        is_shared = not isinstance(operation, layers.Layer) or isinstance(operation, layers.Lambda)
        return operation if is_shared else copy_layer(operation)

    return keras.models.clone_model(network, inputs, copy, recursive=True)


def adopted(network: keras.Model, channels: int = 3) -> keras.Model:
    """A user's network as a functional model that takes any size, with weights of its own. Checks the contract."""
    photo = photo_input(channels)
    try:
        if isinstance(network, keras.Function):
            inputs = keras.tree.pack_sequence_as(network.input, [photo])
            network = keras.Model(network.input, network.output, name=network.name)  # without its optimiser
            twin = copied(network, _copy_layer, inputs)
            twin = keras.Model(photo, twin.output, name=network.name)
        else:
            parts = network.layers if isinstance(network, keras.Sequential) else [network]
            network(np.zeros((2, *_probe_size(network), channels), np.float32))  # builds it
            x = photo
            for part in parts:
                x = (copied(part, _copy_layer) if isinstance(part, keras.Function) else _copy_layer(part))(x)
            twin = keras.Model(photo, x, name=network.name)
        twin.set_weights(network.get_weights())
        outputs = predict(twin, np.random.default_rng(0).integers(256, size=(64, 96, channels), dtype=np.uint8))
    except Exception as error:  # the user's layers may raise anything
        reason = str(error).strip().partition("\n\n")[0]
        raise TfretinaError(f"The network does not fit. {CONTRACT} Keras says: {reason}") from error
    for name, values in outputs.items():
        if values.ndim != 1 and values.shape[:-1] != (64, 96):
            raise TfretinaError(f"For a picture of 64x96, the output {name} has shape {values.shape}. {CONTRACT}")
        if not 0 <= values.min() <= values.max() <= 1:
            raise TfretinaError(
                f"The output {name} runs from {values.min():.3g} to {values.max():.3g}. End it in a sigmoid. {CONTRACT}"
            )
    return twin


def _probe_size(network: keras.Model) -> tuple[int, ...]:
    return tuple(side or 64 for side in getattr(network, "input_shape", (None,) * 3)[1:3])


def _copy_layer(layer: layers.Layer) -> layers.Layer:
    return layer if isinstance(layer, layers.Lambda) else type(layer).from_config(layer.get_config())


@serializable
class _Logit(layers.Layer):
    def call(self, probability: Tensor) -> Tensor:
        probability = ops.clip(probability, 1e-7, 1 - 1e-7)
        return ops.log(probability) - ops.log1p(-probability)


def logits_of(network: keras.Model, probability: Tensor, name: str) -> Tensor:
    """What the output of this name was before its sigmoid."""
    for layer in network.layers:
        is_sigmoid = isinstance(layer, layers.Activation) and layer.activation is keras.activations.sigmoid
        if is_sigmoid and layer.output is probability:
            return layer.input
    return _Logit(name=f"{name}_as_logits", dtype="float32")(probability)


def odds(probability: Any) -> Any:
    return probability / (1 - probability)


def fold_threshold(network: keras.Model, name: str, threshold: float) -> bool:
    """Shift the last bias before an output so that `threshold` becomes 0.5. False if no bias does that."""
    ancestors = keras.Model(network.input, named_outputs(network)[name])
    biases = [weight for weight in ancestors.weights if weight.name in ("bias", "beta")]
    if not biases:
        return False
    probe = np.random.default_rng(0).integers(256, size=(32, 32, network.inputs[0].shape[-1]), dtype=np.uint8)
    expected, original = predict(network, probe), ops.convert_to_numpy(biases[-1])
    expected[name] = expected[name] / (expected[name] + (1 - expected[name]) * odds(threshold))
    biases[-1].assign(original - np.log(odds(threshold), dtype=np.float32))
    if all(np.allclose(values, expected[key], rtol=0.01, atol=1e-6) for key, values in predict(network, probe).items()):
        return True
    biases[-1].assign(original)
    return False
