"""What the fit needs from a Keras backend: a training step, its state, and agreement between workers."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any, SupportsFloat

import keras
import numpy as np
from keras import layers, ops

from tfretina.models.contract import copied
from tfretina.models.layers import Tensor
from tfretina.models.losses import Loss, with_loss
from tfretina.training.optimizers import make_optimizer
from tfretina.training.recipe import Recipe
from tfretina.training.sampling import Batch


class Engine(ABC):
    description: str
    """The devices, for the user."""
    worker, workers, replicas = 0, 1, 1
    """Worker 0 is the chief. Replicas are counted over all workers."""

    def build(self, network: keras.Model, recipe: Recipe, loss: Loss) -> None:
        """Train a copy of `network`, on these devices and at the recipe's precision."""
        last = [layer for layer in network.layers if any(layer.output is x for x in network.outputs)]

        def for_training(layer: layers.Layer) -> layers.Layer:
            config = layer.get_config() | {"dtype": "float32" if layer in last else recipe.precision}
            if isinstance(layer, layers.BatchNormalization):
                config["trainable"] = layer.trainable and recipe.batch_norm == "learn"
                config["synchronized"] = self.replicas > 1  # so that their number does not change the result
            return type(layer).from_config(config)

        with self._scope():
            self.network = copied(network, for_training)
            self.model = with_loss(self.network, loss)
            self.optimizer = make_optimizer(recipe)
            self.optimizer.build(self.model.trainable_variables)
        self.write(self.network.weights, network.get_weights())

    def _penalty(self, values: list[Any]) -> Tensor:
        """That of a user's regularisers, for these values of the trainable variables."""
        pairs = zip(self.model.trainable_variables, values, strict=True)
        return sum(variable.regularizer(value) for variable, value in pairs if variable.regularizer)

    def _scope(self) -> AbstractContextManager:
        return nullcontext()

    @abstractmethod
    def step(self, batch: Batch, learning_rate: float) -> SupportsFloat:
        """Update the weights from this worker's part of the batch; the loss may still be on the device."""

    @abstractmethod
    def read(self, variables: list[keras.Variable]) -> list[np.ndarray]:
        """Their values, without waiting for other workers."""

    def write(self, variables: list[keras.Variable], values: list[np.ndarray]) -> None:
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value.astype(variable.dtype))

    def sum_over_workers(self, values: np.ndarray) -> np.ndarray:
        """Every worker must call this at the same point, with float64 values of one shape."""
        return values

    def wait_for_all(self) -> None:
        self.sum_over_workers(np.zeros(1))

    @property
    def state(self) -> list[keras.Variable]:
        """All that a resumed run needs."""
        return [*self.network.weights, *self.optimizer.variables]


def model_inputs(photos: Tensor, *targets: Tensor) -> list[Tensor]:
    """A batch travels to the device as bytes, and becomes the model's inputs there."""
    scaled = [ops.cast(target, "float32") / 255 for target in targets]
    return [ops.cast(photos, "float32"), *(part for target in scaled for part in (target[..., :-1], target[..., -1:]))]
