"""Our own network: a residual U-Net shaped for XNNPACK and phone GPUs.

It never convolves at full resolution, where memory traffic would cost more than the arithmetic, and it
uses plain 3x3 convolutions, which run near the processor's peak rate.
"""

from collections.abc import Sequence

import keras
from keras import layers, ops

from tfretina.models.layers import (
    RelativeDarkness,
    ResizeLike,
    Tensor,
    batch_norm,
    photo_input,
    vessel_network,
)


def _conv(x: Tensor, width: int, size: int, strides: int = 1) -> Tensor:
    return batch_norm()(layers.Conv2D(width, size, strides, padding="same", use_bias=False)(x))


def _refine(x: Tensor, depth: int) -> Tensor:
    for _ in range(depth):
        x = layers.ReLU()(x + _conv(x, x.shape[-1], 3))
    return x


def mobile(
    widths: Sequence[int] = (16, 32, 64, 96),
    encoder_depths: Sequence[int] = (1, 2, 2, 2),
    decoder_depths: Sequence[int] = (2, 2, 1),
) -> keras.Model:
    """RGB (N, H, W, 3) from 0 to 255 to vessel probability (N, H, W, 1), at any size.

    Each sequence has an entry per level, from half resolution down: the channels, and the number of
    residual convolutions on the way down and on the way up.
    """
    photo = photo_input()
    x, background = RelativeDarkness()(photo)
    skips = []
    for level, (width, depth) in enumerate(zip(widths, encoder_depths, strict=True)):
        if level == 3:
            x = x + _conv(background, x.shape[-1], 1)
        x = _refine(layers.ReLU()(_conv(x, width, 2 if level else 4, strides=2)), depth)
        skips.append(x)
    for skip, depth in reversed(list(zip(skips[:-1], decoder_depths, strict=True))):
        x = layers.ReLU()(skip + ResizeLike()(_conv(x, skip.shape[-1], 1), skip))
        x = _refine(x, depth)
    rare = keras.initializers.Constant(-2.0)  # about one pixel in eight is vessel
    # Four values a pixel, unfolded: XNNPACK spends almost as long on a transposed convolution as on the rest.
    logits = ops.depth_to_space(layers.Conv2D(4, 1, bias_initializer=rare, name="last")(x), 2)
    return vessel_network(photo, ResizeLike()(logits, photo), "mobile")  # resizes only odd sides
