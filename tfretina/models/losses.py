"""Loss layers. Each takes logits, labels from 0 to 1 and pixel weights, all (N, H, W, C).

Each registers its loss with `add_loss` and returns it. Every loss is a mean of per-patch values, so
splitting a batch between devices changes nothing.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import layers, ops

from tfretina.errors import TfretinaError
from tfretina.kinds import KINDS
from tfretina.models.contract import logits_of, named_outputs
from tfretina.models.layers import Tensor, serializable, side_outputs

PLACING_WEIGHT = 3


def _patch_mean(x: Tensor) -> Tensor:
    return ops.mean(x, axis=(1, 2, 3))


class _Loss(layers.Layer):
    def __init__(self, name: str | None = None, trainable: bool = True, dtype: Any = None, **settings: Any) -> None:
        super().__init__(name=name, trainable=trainable, dtype="float32")  # whatever the precision policy
        self.settings = settings

    def per_patch(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        raise NotImplementedError

    def call(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        loss = self.settings.get("scale", 1) * ops.mean(self.per_patch(logits, label, weight))
        self.add_loss(loss)
        return loss

    def compute_output_spec(self, *_: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor((), "float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.settings}


@serializable
class CrossEntropyLoss(_Loss):
    """Binary cross-entropy, per pixel."""

    def per_patch(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        return _patch_mean(weight * ops.binary_crossentropy(label, logits, from_logits=True))


@serializable
class CrossEntropyDiceLoss(CrossEntropyLoss):
    """Cross-entropy plus `dice_weight` times a soft Dice loss."""

    def __init__(self, dice_weight: float = 0.5, **kwargs: Any) -> None:
        super().__init__(dice_weight=dice_weight, **kwargs)

    def per_patch(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        cross_entropy = super().per_patch(logits, label, weight)
        probability = ops.sigmoid(logits)
        smoothing = 0.02  # keeps a patch with few or no vessels from dominating
        overlap = 2 * _patch_mean(weight * probability * label) + smoothing
        total = _patch_mean(weight * (probability + label)) + smoothing
        return cross_entropy + self.settings["dice_weight"] * (1 - overlap / total)


@serializable
class EuclideanLoss(_Loss):
    """The squared distance between probability and label, per pixel."""

    def per_patch(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        return _patch_mean(weight * ops.square(ops.sigmoid(logits) - label))


@serializable
class ClassBalancedCrossEntropy(_Loss):
    """BSCN's equation 12, per pixel. Labels above 0 and up to `eta` count as neither class."""

    def __init__(self, eta: float = 0.4, balance: float = 1.1, **kwargs: Any) -> None:
        super().__init__(eta=eta, balance=balance, **kwargs)  # `balance` is the paper's lambda

    def per_patch(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        positive = weight * ops.cast(label > self.settings["eta"], "float32")
        negative = weight * ops.cast(ops.equal(label, 0), "float32")
        positives, negatives = _patch_mean(positive), _patch_mean(negative)
        missed = _patch_mean(positive * ops.softplus(-logits))
        invented = _patch_mean(negative * ops.softplus(logits))
        balanced = negatives * missed + self.settings["balance"] * positives * invented
        return balanced / ops.maximum(positives + negatives, 1e-6)


@serializable
class PlacingLoss(_Loss):
    """For a point: how far the output's spread over the picture diverges from the label's, whatever its height.

    A loss per pixel mostly teaches whether the point is there, and barely moves a low hill to the right place.
    """

    def per_patch(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        def log_shares(log_heights: Tensor) -> Tensor:
            return log_heights - ops.logsumexp(log_heights, axis=(1, 2), keepdims=True)

        hill = weight * label
        return PLACING_WEIGHT * _patch_mean(
            hill * (log_shares(ops.log(hill + 1e-9)) - log_shares(-ops.softplus(-logits)))
        )


class UsersLoss(_Loss):
    """A Keras loss, or any function from labels and probabilities to losses."""

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Not a Keras loss's own reduction, which would divide by the number of devices a second time.
        self._function = function.call if isinstance(function, keras.losses.Loss) else function

    def per_patch(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        # Where there is no label, the answer is made right, and so sends no gradient.
        return self._function(label, weight * ops.sigmoid(logits) + (1 - weight) * label)


Loss = str | Callable[[Tensor, Tensor], Tensor]


def _loss_layer(loss: Loss, **settings: Any) -> _Loss:
    return LOSSES[loss](**settings) if isinstance(loss, str) else UsersLoss(loss, **settings)


@serializable
class CascadeSupervisionLoss(_Loss):
    """BSCN's equations 9 and 10. `logits` is a list: the fused map, then the side outputs."""

    def __init__(
        self,
        pixel_loss: Loss = "balanced",
        side_weight: float = 0.5,
        fusion_weight: float = 1.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(pixel_loss=pixel_loss, side_weight=side_weight, fusion_weight=fusion_weight, **kwargs)
        self.pixel_loss = _loss_layer(pixel_loss)

    def build(self, *_: Any) -> None:
        self.pixel_loss.build(None)

    def per_patch(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        fused, *sides = (self.pixel_loss.per_patch(x, label, weight) for x in logits)
        return self.settings["fusion_weight"] * fused + self.settings["side_weight"] * sum(sides)


LOSSES: dict[str, type[_Loss]] = {
    "cross_entropy": CrossEntropyLoss,
    "cross_entropy_dice": CrossEntropyDiceLoss,
    "euclidean": EuclideanLoss,
    "balanced": ClassBalancedCrossEntropy,
}


@serializable
class _Total(layers.Layer):
    def call(self, losses: list[Tensor]) -> Tensor:
        return sum(losses)


def with_loss(network: keras.Model, loss: Loss = "cross_entropy_dice", **settings: Any) -> keras.Model:
    """A model from [photo, vessels, weight] to the loss, sharing `network`'s weights. Keras's `fit` takes it.

    A network with several outputs takes a label and a weight for each, in the order of its card.
    """
    inputs, losses = [network.inputs[0]], []
    sides = [layer.output for layer in side_outputs(network).values() if layer.is_logit]
    for name, output in named_outputs(network).items():
        if name not in KINDS:
            continue
        label = keras.Input((None, None, output.shape[-1]), name=name)
        weight = keras.Input((None, None, 1), name="weight" if name == "vessels" else f"{name}_weight")
        inputs += [label, weight]
        logits = logits_of(network, output, name)
        if KINDS[name].form == "score":
            logits = layers.Reshape((1, 1, -1), name=f"{name}_as_map", dtype="float32")(logits)
        if sides and name == "vessels":
            losses.append(CascadeSupervisionLoss(loss, **settings)([logits, *sides], label, weight))
        else:
            losses.append(_loss_layer(loss, scale=KINDS[name].loss_weight, **settings)(logits, label, weight))
        if KINDS[name].form == "point":
            losses.append(PlacingLoss(f"{name}_placing", scale=KINDS[name].loss_weight)(logits, label, weight))
    if not losses:
        raise TfretinaError(
            f"No output of the network can be learnt from labels. Give one map of vessels, (N, H, W, 1), "
            f"or a dict with some of these keys: {', '.join(KINDS)}."
        )
    # Layers get names, since a new process would number them as it numbered those of a saved network.
    return keras.Model(inputs, _Total(name="total_loss", dtype="float32")(losses))
