"""Layers and pieces that the networks share. All of them export to operators that phone GPUs run."""

from typing import Any

import keras
from keras import layers, ops

Tensor = Any
Shape = tuple[int | None, ...]
BUNDLE = 16
serializable = keras.saving.register_keras_serializable("tfretina")


def photo_input(channels: int = 3) -> keras.KerasTensor:
    """RGB from 0 to 255, then any further inputs."""
    return keras.Input((None, None, channels), name="photo")


def probability(logits: keras.KerasTensor) -> keras.KerasTensor:
    return layers.Activation("sigmoid", dtype="float32")(logits)


@serializable
class SideOutput(layers.Layer):
    """Marks an inner map for `tfretina maps` to draw. If it is a logit of the vessels, the loss supervises it too."""

    def __init__(self, is_logit: bool, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.is_logit = is_logit

    def call(self, x: Tensor) -> Tensor:
        return x

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "is_logit": self.is_logit}


def side_outputs(network: keras.Model) -> dict[str, SideOutput]:
    sides = {layer.name.removeprefix("side_"): layer for layer in network.layers if isinstance(layer, SideOutput)}
    return dict(sorted(sides.items()))


def batch_norm() -> layers.BatchNormalization:
    return layers.BatchNormalization(momentum=0.95)


def resize(x: Tensor, size: tuple[Any, ...]) -> Tensor:
    (height, width), (_, rows, columns, channels) = size, x.shape
    if all(isinstance(side, int) for side in (height, width, rows)):
        if (rows, columns) == (height, width):
            return x
        # LiteRT spends as long on a pixel of one channel as on one of dozens, so rows are stretched in bundles.
        if channels <= 4 and height >= 4 * rows and width % BUNDLE == 0:
            bundles = ops.reshape(resize(x, (rows, width)), (-1, rows, width // BUNDLE, BUNDLE * channels))
            return ops.reshape(resize(bundles, (height, width // BUNDLE)), (-1, height, width, channels))
    # Under XLA the gradient of a resize is float32 whatever its input, so bfloat16 would not compile.
    return ops.cast(ops.image.resize(ops.cast(x, "float32"), size, interpolation="bilinear"), x.dtype)


def _doubled_to_cover(side: Any, target: Any) -> Any:
    """Either may be a number or a tensor."""
    if isinstance(side, int) and isinstance(target, int):
        return side << ((target - 1) // side).bit_length()
    doublings = side * 2 ** ops.arange(12)
    return ops.min(ops.where(doublings >= target, doublings, doublings[-1]))


@serializable
class ResizeLike(layers.Layer):
    """Brings a map that was halved some times, rounding up, back to the height and width of another.

    It is enlarged by its stride and then cropped. Stretching it to fit would move its features.
    """

    def call(self, x: Tensor, like: Tensor) -> Tensor:
        height, width = ops.shape(like)[1:3]
        size = tuple(map(_doubled_to_cover, ops.shape(x)[1:3], (height, width)))
        x = resize(x, size)
        return x if None not in like.shape[1:3] and size == (height, width) else x[:, :height, :width]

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
