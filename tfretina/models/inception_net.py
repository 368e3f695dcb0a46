"""The inception-inspired trio of U-Nets of Uslu, arXiv:1911.08715, 2019."""

from collections.abc import Sequence

import keras
from keras import layers

from tfretina.models.layers import ResizeLike, SideOutput, Standardize, Tensor, batch_norm, photo_input, probability

FILTERS = (8, 16, 32, 64, 128)


def _conv(width: int, size: int, strides: int = 1, activation: str | None = "relu") -> layers.Conv2D:
    return layers.Conv2D(
        width,
        size,
        strides,
        padding="same",
        activation=activation,
        use_bias=False,
        kernel_initializer="he_normal",
    )


def _module(x: Tensor, width: int, size: int, halve: bool = False) -> Tensor:
    """A residual module. Batch normalisation precedes each convolution."""
    if halve and size == 1:
        x, halve = layers.MaxPooling2D(padding="same")(x), False
    strides = 2 if halve else 1
    x = batch_norm()(x)
    # Pooled, not strided: the gradient of a narrow strided 1x1 convolution crashes TensorFlow's oneDNN.
    shortcut = _conv(width, 1, activation=None)(layers.MaxPooling2D(padding="same")(x) if halve else x)
    if size > 1 and x.shape[-1] > 3:  # a quarter of RGB would be less than one channel
        x = batch_norm()(_conv(x.shape[-1] // 4, 1)(x))
    if size == 5:
        x = batch_norm()(_conv(x.shape[-1], 3)(x))
    return shortcut + _conv(width, min(size, 3), strides)(x)


def _unet(x: Tensor, size: int) -> Tensor:
    skips: list[Tensor] = []
    for width in FILTERS:
        x = _module(x, width, size, halve=bool(skips))
        skips.append(x)
    for skip in reversed(skips[:-1]):
        width = skip.shape[-1]
        x = ResizeLike()(_conv(width, 1)(batch_norm()(x)), skip)
        x = _module(layers.Concatenate()([x, skip]), width, size)
    return SideOutput(is_logit=False, name=f"side_{size}x{size}")(_conv(1, 1)(batch_norm()(x)))


def inception(mean: Sequence[float] = (128.0, 128.0, 128.0)) -> keras.Model:
    """RGB (N, H, W, 3) from 0 to 255 to vessel probability (N, H, W, 1), at any size.

    `mean` is subtracted from each channel; `fit` sets it to the training photos' mean.
    """
    photo = photo_input()
    x = Standardize(list(mean), [1 / 64] * 3)(photo)
    opinions = batch_norm()(layers.Concatenate()([_unet(x, size) for size in (1, 3, 5)]))
    rare = keras.initializers.Constant(-2.0)
    logits = layers.Conv2D(1, 1, kernel_initializer="he_normal", bias_initializer=rare)(opinions)
    return keras.Model(photo, probability(logits), name="inception")
