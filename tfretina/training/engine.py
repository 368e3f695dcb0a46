"""What the fit needs from a Keras backend: a training step, its state, and agreement between workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import SupportsFloat

import keras
import numpy as np
from keras import ops

from tfretina.errors import UsageError
from tfretina.models import with_loss
from tfretina.models.layers import Tensor
from tfretina.training.recipe import Recipe
from tfretina.training.sampling import Batch


class Engine(ABC):
    description: str
    """The devices, for the user."""
    precision = "float32"
    worker, workers, replicas = 0, 1, 1
    """Worker 0 is the chief. Replicas are counted over all workers."""

    def build(self, make_network: Callable[[], keras.Model], recipe: Recipe) -> None:
        outer_policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.precision)
        try:
            with self._scope():
                self.network = make_network()
                for layer in self.network.layers:
                    if isinstance(layer, keras.layers.BatchNormalization):
                        layer.trainable = recipe.batch_norm == "learn"
                self.model = with_loss(self.network, recipe.loss)
                self.optimizer = _optimizer(recipe)
                self.optimizer.build(self.model.trainable_variables)
        finally:
            keras.config.set_dtype_policy(outer_policy)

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


def model_inputs(photos: Tensor, targets: Tensor) -> list[Tensor]:
    """A batch travels to the device as bytes, and becomes the model's inputs there."""
    targets = ops.cast(targets, "float32") / 255
    return [ops.cast(photos, "float32"), targets[..., :1], targets[..., 1:]]


def _optimizer(recipe: Recipe) -> keras.optimizers.Optimizer:
    if recipe.optimizer == "sgd":
        # Keras decays outside the momentum buffer; this matches a decay that passes through it.
        return keras.optimizers.SGD(momentum=0.9, weight_decay=recipe.weight_decay / (1 - 0.9))
    optimizer = keras.optimizers.Adam(weight_decay=recipe.weight_decay or None)
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    return optimizer


def make_engine(strategy: str = "auto") -> Engine:
    backend = keras.backend.backend()
    if backend == "tensorflow":
        from tfretina.training.engine_tensorflow import TensorFlowEngine

        return TensorFlowEngine(strategy)
    if backend == "jax" and strategy in ("auto", "single"):
        from tfretina.training.engine_jax import JaxEngine

        return JaxEngine()
    raise UsageError(
        f"Keras runs on {backend} here. Set KERAS_BACKEND=tensorflow, or KERAS_BACKEND=jax for a single device."
    )
