"""The Bidirectional Symmetric Cascade Network of Guo and Peng, BMC Medical Imaging 20:20, 2020."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from tfretina.errors import UsageError
from tfretina.models import imagenet as vgg16
from tfretina.models.layers import (
    ResizeLike,
    Shape,
    SideOutput,
    Standardize,
    Tensor,
    photo_input,
    probability,
    serializable,
)

VGG_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
DIRECTIONS = {"both": ("l2h", "h2l"), "l2h": ("l2h",), "h2l": ("h2l",), "none": ("alone",)}


@serializable
class Cascade(layers.Layer):
    """Equation 6, in logits: each score plus all those before it, which pass no gradient.

    Supervised by the whole label, a stage then learns only what the earlier stages leave unexplained.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def call(self, scores: list[Tensor]) -> list[Tensor]:
        outputs = [scores[0]]
        for score in scores[1:]:
            outputs.append(score + ops.stop_gradient(outputs[-1]))
        return outputs

    def compute_output_shape(self, shapes: list[Shape]) -> list[Shape]:
        return list(shapes)


def _conv3(x: Tensor, width: int, name: str | None = None) -> Tensor:
    return layers.Conv2D(width, 3, padding="same", activation="relu", kernel_initializer="he_normal", name=name)(x)


def _dilated(x: Tensor, rate: int) -> Tensor:
    """Starts as the identity. Taps that reach past a patch never learn, and must add no noise on a whole photo."""
    width = x.shape[-1]
    layer = layers.Conv2D(width, 3, padding="same", dilation_rate=rate, activation="relu")
    x = layer(x)
    layer.kernel.assign(np.pad(np.eye(width)[None, None], [(1, 1), (1, 1), (0, 0), (0, 0)]))
    return x


def _dense_dilated(x: Tensor, width: int, depth: int) -> Tensor:
    """A chain of convolutions at rates 1, 2, 4, ...; a linear 1x1 taps each link, and the taps are summed."""
    total = x = _conv3(x, width)
    for k in range(depth):
        x = _dilated(x, rate=2**k)
        total = total + layers.Conv2D(width, 1)(x)
    return total


def _side_outputs(stages: list[Tensor], photo: Tensor, direction: str) -> list[Tensor]:
    # Scores start near zero: VGG's activations are large, and up to five of them add up.
    scores = [
        layers.Conv2D(1, 1, kernel_initializer=keras.initializers.RandomNormal(0, 1e-3), name=f"score_{direction}_{n}")(
            x
        )
        for n, x in enumerate(stages, 1)
    ]
    scores[1:] = [ResizeLike()(score, photo) for score in scores[1:]]
    if direction == "l2h":
        scores = Cascade()(scores)
    elif direction == "h2l":
        scores = Cascade()(scores[::-1])[::-1]
    return [SideOutput(is_logit=True, name=f"side_{direction}_{n}")(x) for n, x in enumerate(scores, 1)]


def bscn(width: float = 1.0, dilation_layers: int = 5, cascade: str = "both", imagenet: bool = False) -> keras.Model:
    """RGB (N, H, W, 3) from 0 to 255 to vessel probability (N, H, W, 1), at any size.

    Args:
        width: multiplies the number of channels.
        dilation_layers: the paper's k. 0 leaves the dense dilated modules out.
        cascade: `both`, `l2h` (low to high), `h2l`, or `none` for independent side outputs.
        imagenet: start the backbone from ImageNet's VGG16, which is downloaded once. Needs width 1.
    """
    if cascade not in DIRECTIONS:
        raise UsageError(f"Unknown cascade {cascade!r}. Choose from: {', '.join(DIRECTIONS)}.")
    if not 0 < width <= 4 or not 0 <= dilation_layers <= 8:
        raise UsageError("BSCN takes a width above 0 and up to 4, and from 0 to 8 dilation layers.")

    def scaled(channels: int) -> int:
        return max(4, round(channels * width))

    photo = photo_input()
    x = Standardize(vgg16.MEAN, vgg16.SCALE)(photo)
    stages = []
    for block, (channels, depth) in enumerate(VGG_BLOCKS, 1):
        if block > 1:
            x = layers.MaxPooling2D(padding="same")(x)
        features = []
        for n in range(1, depth + 1):
            x = _conv3(x, scaled(channels), name=f"vgg_{block}_{n}")
            multiscale = _dense_dilated(x, scaled(32), dilation_layers) if dilation_layers else x
            features.append(layers.Conv2D(scaled(21), 1)(multiscale))
        stages.append(layers.Add()(features))
    sides = [side for direction in DIRECTIONS[cascade] for side in _side_outputs(stages, photo, direction)]
    fusion = layers.Conv2D(1, 1, kernel_initializer=keras.initializers.Constant(0.08), name="fusion")
    network = keras.Model(photo, probability(fusion(layers.Concatenate()(sides))), name="bscn")
    if imagenet:
        vgg16.load_backbone(network)
    return network
