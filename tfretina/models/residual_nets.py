"""Our own networks: residual U-Nets shaped for XNNPACK and phone GPUs.

They never convolve at full resolution, where memory traffic would cost more than the arithmetic, and they
use plain 3x3 convolutions, which run near the processor's peak rate. Each constructor's sequences have an entry per
level, from half resolution down: the channels, and the number of residual convolutions on the way down and up.
"""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers, ops

from tfretina.kinds import KINDS
from tfretina.models.layers import (
    RelativeDarkness,
    ResizeLike,
    Standardize,
    Tensor,
    batch_norm,
    photo_input,
    probability,
)


def _conv(x: Tensor, width: int, size: int, strides: int = 1) -> Tensor:
    return batch_norm()(layers.Conv2D(width, size, strides, padding="same", use_bias=False)(x))


def _refine(x: Tensor, depth: int) -> Tensor:
    for _ in range(depth):
        x = layers.ReLU()(x + _conv(x, x.shape[-1], 3))
    return x


def _encoder(x: Tensor, widths: Sequence[int], depths: Sequence[int], eighth: Tensor = None) -> list[Tensor]:
    """Each level's features. `eighth` is a further input, at an eighth of the size."""
    levels = []
    for level, (width, depth) in enumerate(zip(widths, depths, strict=True)):
        if level == 3 and eighth is not None:
            x = x + _conv(eighth, x.shape[-1], 1)
        x = _refine(layers.ReLU()(_conv(x, width, 2 if level else 4, strides=2)), depth)
        levels.append(x)
    return levels


def _decoder(levels: list[Tensor], depths: Sequence[int]) -> Tensor:
    *skips, x = levels
    for skip, depth in reversed(list(zip(skips, depths, strict=True))):
        x = _refine(layers.ReLU()(skip + ResizeLike()(_conv(x, skip.shape[-1], 1), skip)), depth)
    return x


def _head(x: Tensor, channels: int, prior: float = 0.0) -> Tensor:
    return layers.Conv2D(channels, 1, bias_initializer=keras.initializers.Constant(prior))(x)


def _channels(x: Tensor, chosen: slice) -> Tensor:
    """As a fixed convolution, since a slice would tie the exported graph to one size."""
    kernel = np.eye(x.shape[-1])[None, None, :, chosen]
    layer = layers.Conv2D(kernel.shape[-1], 1, use_bias=False, trainable=False)
    x = layer(x)
    layer.kernel.assign(kernel)
    return x


def mobile(
    widths: Sequence[int] = (16, 32, 64, 96),
    encoder_depths: Sequence[int] = (1, 2, 2, 2),
    decoder_depths: Sequence[int] = (2, 2, 1),
) -> keras.Model:
    """RGB (N, H, W, 3) from 0 to 255 to vessel probability (N, H, W, 1), at any size."""
    photo = photo_input()
    darkness, background = RelativeDarkness()(photo)
    x = _decoder(_encoder(darkness, widths, encoder_depths, background), decoder_depths)
    # Four values a pixel, unfolded: XNNPACK spends almost as long on a transposed convolution as on the rest.
    logits = ops.depth_to_space(_head(x, 4, prior=-2.0), 2)  # about one pixel in eight is vessel
    return keras.Model(photo, probability(ResizeLike()(logits, photo)), name="mobile")  # crops only odd sides


def overview(
    widths: Sequence[int] = (12, 24, 32, 48, 80),
    encoder_depths: Sequence[int] = (0, 1, 2, 2, 3),
    decoder_depths: Sequence[int] = (1, 1, 1),
    outputs: Sequence[str] = ("retina", "usable", "disc", "disc_centre", "fovea", "faults", "content"),
) -> keras.Model:
    """A whole picture (N, H, W, 3) from 0 to 255 to a dict of `outputs`, named as in `tfretina.kinds`.

    The decoder ends at a quarter of the size.
    """
    photo = photo_input()
    # The plain colours show surrounds and glare, and the darkness shows faint vessels.
    x = layers.Concatenate()([Standardize([0] * 3, [6 / 255] * 3)(photo), RelativeDarkness()(photo)[0]])
    levels = _encoder(x, widths, encoder_depths)
    # Blur and shake show only in how much detail of each size the whole picture has.
    means = layers.Concatenate()([layers.GlobalAveragePooling2D(keepdims=True)(level) for level in levels[1:]])
    context = layers.Conv2D(widths[-1], 1, activation="relu")(means)
    levels[-1] = levels[-1] + layers.Conv2D(widths[-1], 1, kernel_initializer="zeros")(context)
    x, heads = _decoder(levels[1:], decoder_depths), {}
    for name in outputs:
        if KINDS[name].form == "score":
            logits = layers.Flatten()(_head(context, KINDS[name].channel_count, prior=-2.5))
        else:
            logits = ResizeLike()(
                _head(x, KINDS[name].channel_count, prior=0.0 if name in ("retina", "usable") else -4.0), photo
            )
        heads[name] = probability(logits)
    return keras.Model(photo, heads, name="overview")


def av(
    widths: Sequence[int] = (16, 32, 48, 64, 96),
    encoder_depths: Sequence[int] = (1, 1, 2, 2, 2),
    decoder_depths: Sequence[int] = (1, 1, 2, 2),
) -> keras.Model:
    """RGB and the vessel probability (N, H, W, 4), all from 0 to 255, to `av`: artery and vein (N, H, W, 2)."""
    photo = photo_input(4)
    darkness, background = RelativeDarkness()(_channels(photo, slice(0, 3)))
    x = layers.Concatenate()([darkness, _channels(photo, slice(3, 4)) * (3 / 255)])
    x = _decoder(_encoder(x, widths, encoder_depths, background), decoder_depths)
    logits = ops.depth_to_space(_head(x, 8), 2)  # an artery and a vein may run a pixel apart
    return keras.Model(photo, {"av": probability(ResizeLike()(logits, photo))}, name="av")
