"""Layers and pieces that the networks share. All of them export to operators that phone GPUs run."""

from typing import Any

import keras
from keras import layers, ops

Tensor = Any
Shape = tuple[int | None, ...]
serializable = keras.saving.register_keras_serializable("tfretina")


def photo_input() -> keras.KerasTensor:
    """(N, H, W, 3) RGB from 0 to 255."""
    return keras.Input((None, None, 3), name="photo")


def vessel_network(photo: keras.KerasTensor, logits: keras.KerasTensor, name: str) -> keras.Model:
    """`logits` must come from a convolution named `last`: the tuned threshold is folded into its bias."""
    return keras.Model(photo, layers.Activation("sigmoid", dtype="float32", name="probability")(logits), name=name)


def side_outputs(network: keras.Model) -> dict[str, keras.KerasTensor]:
    """BSCN's side outputs, in logits, or the activations of the inception network's three U-Nets."""
    sides = {layer.name: layer.output for layer in network.layers if layer.name.startswith("side_")}
    return {name.removeprefix("side_"): sides[name] for name in sorted(sides)}


def batch_norm() -> layers.BatchNormalization:
    # Synchronised, so that the number of replicas does not change the result.
    synchronized = keras.backend.backend() == "tensorflow"
    return layers.BatchNormalization(momentum=0.95, synchronized=synchronized)


def resize(x: Tensor, size: tuple[Any, Any]) -> Tensor:
    if all(isinstance(side, int) for side in size) and tuple(x.shape[1:3]) == tuple(size):
        return x
    return ops.cast(ops.image.resize(x, size, interpolation="bilinear"), x.dtype)


@serializable
class ResizeLike(layers.Layer):
    """Bilinear resizing of one map to the height and width of another, so that any input size works."""

    def call(self, x: Tensor, like: Tensor) -> Tensor:
        return resize(x, ops.shape(like)[1:3])

    def compute_output_shape(self, x_shape: Shape, like_shape: Shape) -> Shape:
        return (*like_shape[:3], x_shape[3])


@serializable
class Standardize(layers.Layer):
    """(RGB - mean) * scale, per channel."""

    def __init__(self, mean: list[float], scale: list[float], **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.mean, self.scale = list(mean), list(scale)

    def call(self, photo: Tensor) -> Tensor:
        return (photo - ops.array(self.mean, "float32")) * ops.array(self.scale, "float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mean": self.mean, "scale": self.scale}


@serializable
class RelativeDarkness(layers.Layer):
    """How much darker each pixel is than its surroundings, per channel, whatever the light and colour.

    Returns that map, from 0 to 6, and the surroundings' colour at an eighth of the size, from 0 to 1.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def call(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        height, width = ops.shape(photo)[1:3]
        # Halving bilinearly averages 2x2 pixels. A maximum then sees past vessels and the black surround.
        half = resize(photo, ((height + 1) // 2, (width + 1) // 2))
        small = resize(half, ((height + 3) // 4, (width + 3) // 4))
        background = ops.max_pool(small, 6, strides=2, padding="same")
        # Close to 24 / (background + 24), without a division, which int8 kernels lack.
        gain = 0.1 + 1.4 * ops.sigmoid(background * (-1 / 35))
        # The extra tenth keeps the bright line along an artery. Clipping keeps int8's steps fine.
        darkness = ops.relu6(resize(background * (1.1 / 20), (height, width)) - photo * (1 / 20))
        return ops.relu6(darkness * resize(gain * 8, (height, width))), background * (1 / 255)

    def compute_output_shape(self, shape: Shape) -> tuple[Shape, Shape]:
        return shape, (shape[0], *(side and -(-side // 8) for side in shape[1:3]), 3)
