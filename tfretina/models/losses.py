"""Loss layers. Each takes logits, labels from 0 to 1 and pixel weights, all (N, H, W, 1).

Each registers its loss with `add_loss` and returns it. Every loss is a mean of per-patch values, so
splitting a batch between devices changes nothing.
"""

from typing import Any

import keras
from keras import layers, ops

from tfretina.models.layers import Tensor, serializable, side_outputs


def _patch_mean(x: Tensor) -> Tensor:
    return ops.mean(x, axis=(1, 2, 3))


class _Loss(layers.Layer):
    def __init__(self, name: str | None = None, trainable: bool = True, dtype: Any = None, **settings: Any) -> None:
        super().__init__(name=name, trainable=trainable, dtype="float32")  # whatever the precision policy
        self.settings = settings

    def per_patch(self, logits: Tensor, vessels: Tensor, weight: Tensor) -> Tensor:
        raise NotImplementedError

    def call(self, logits: Tensor, vessels: Tensor, weight: Tensor) -> Tensor:
        loss = ops.mean(self.per_patch(logits, vessels, weight))
        self.add_loss(loss)
        return loss

    def compute_output_spec(self, *_: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor((), "float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.settings}


@serializable
class CrossEntropyLoss(_Loss):
    """Binary cross-entropy, per pixel."""

    def per_patch(self, logits: Tensor, vessels: Tensor, weight: Tensor) -> Tensor:
        return _patch_mean(weight * ops.binary_crossentropy(vessels, logits, from_logits=True))


@serializable
class CrossEntropyDiceLoss(CrossEntropyLoss):
    """Cross-entropy plus `dice_weight` times a soft Dice loss."""

    def __init__(self, dice_weight: float = 0.5, **kwargs: Any) -> None:
        super().__init__(dice_weight=dice_weight, **kwargs)

    def per_patch(self, logits: Tensor, vessels: Tensor, weight: Tensor) -> Tensor:
        cross_entropy = super().per_patch(logits, vessels, weight)
        probability = ops.sigmoid(logits)
        smoothing = 0.02  # keeps a patch with few or no vessels from dominating
        overlap = 2 * _patch_mean(weight * probability * vessels) + smoothing
        total = _patch_mean(weight * (probability + vessels)) + smoothing
        return cross_entropy + self.settings["dice_weight"] * (1 - overlap / total)


@serializable
class EuclideanLoss(_Loss):
    """The squared distance between probability and label, per pixel."""

    def per_patch(self, logits: Tensor, vessels: Tensor, weight: Tensor) -> Tensor:
        return _patch_mean(weight * ops.square(ops.sigmoid(logits) - vessels))


@serializable
class ClassBalancedCrossEntropy(_Loss):
    """BSCN's equation 12, per pixel. Labels above 0 and up to `eta` count as neither class."""

    def __init__(self, eta: float = 0.4, balance: float = 1.1, **kwargs: Any) -> None:
        super().__init__(eta=eta, balance=balance, **kwargs)  # `balance` is the paper's lambda

    def per_patch(self, logits: Tensor, vessels: Tensor, weight: Tensor) -> Tensor:
        positive = weight * ops.cast(vessels > self.settings["eta"], "float32")
        negative = weight * ops.cast(ops.equal(vessels, 0), "float32")
        positives, negatives = _patch_mean(positive), _patch_mean(negative)
        missed = _patch_mean(positive * ops.softplus(-logits))
        invented = _patch_mean(negative * ops.softplus(logits))
        balanced = negatives * missed + self.settings["balance"] * positives * invented
        return balanced / ops.maximum(positives + negatives, 1e-6)


@serializable
class CascadeSupervisionLoss(_Loss):
    """BSCN's equations 9 and 10. `logits` is a list: the fused map, then the side outputs."""

    def __init__(
        self,
        pixel_loss: str = "balanced",
        side_weight: float = 0.5,
        fusion_weight: float = 1.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(pixel_loss=pixel_loss, side_weight=side_weight, fusion_weight=fusion_weight, **kwargs)
        self.pixel_loss = LOSSES[pixel_loss]()

    def build(self, *_: Any) -> None:
        self.pixel_loss.build(None)

    def per_patch(self, logits: Tensor, vessels: Tensor, weight: Tensor) -> Tensor:
        fused, *sides = (self.pixel_loss.per_patch(x, vessels, weight) for x in logits)
        return self.settings["fusion_weight"] * fused + self.settings["side_weight"] * sum(sides)


LOSSES: dict[str, type[_Loss]] = {
    "cross_entropy": CrossEntropyLoss,
    "cross_entropy_dice": CrossEntropyDiceLoss,
    "euclidean": EuclideanLoss,
    "balanced": ClassBalancedCrossEntropy,
}


def with_loss(network: keras.Model, loss: str = "cross_entropy_dice", **settings: Any) -> keras.Model:
    """A model from [photo, vessels, weight] to the loss, sharing `network`'s weights. Keras's `fit` takes it."""
    vessels, weight = (keras.Input((None, None, 1), name=name) for name in ("vessels", "weight"))
    logits = network.get_layer("probability").input
    if network.name == "bscn":
        value = CascadeSupervisionLoss(loss, **settings)([logits, *side_outputs(network).values()], vessels, weight)
    else:
        value = LOSSES[loss](**settings)(logits, vessels, weight)
    return keras.Model([network.inputs[0], vessels, weight], value)
