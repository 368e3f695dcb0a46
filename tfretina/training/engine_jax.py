"""The training step on JAX, on one device."""

from typing import Any, SupportsFloat

import jax
import keras
import numpy as np

from tfretina.errors import UsageError
from tfretina.training.engine import Engine, model_inputs
from tfretina.training.recipe import Recipe
from tfretina.training.sampling import Batch


class JaxEngine(Engine):
    def __init__(self, recipe: Recipe) -> None:
        if not recipe.xla:
            raise UsageError("JAX always compiles with XLA. Leave xla out of the recipe.")
        self.description = f"JAX on {jax.local_devices()[0].device_kind}, {recipe.precision}, XLA"
        self._update = jax.jit(self._pure_update, donate_argnums=0)
        self._values: Any = None  # ahead of the Keras variables, which are too slow to assign at each step

    @property
    def _variables(self) -> tuple[list[keras.Variable], ...]:
        return self.model.trainable_variables, self.model.non_trainable_variables, self.optimizer.variables

    def _pure_update(self, values: Any, batch: Batch, learning_rate: float) -> tuple[Any, jax.Array]:
        trainable, fixed, slots = values
        slots = [
            learning_rate if variable.name == "learning_rate" else slot
            for variable, slot in zip(self.optimizer.variables, slots, strict=True)
        ]

        def forward(trainable: Any) -> Any:
            loss, updated = self.model.stateless_call(trainable, fixed, model_inputs(*batch), training=True)
            return loss + self._penalty(trainable), updated

        (loss, fixed), gradients = jax.value_and_grad(forward, has_aux=True)(trainable)
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)
        return (trainable, fixed, slots), loss

    def step(self, batch: Batch, learning_rate: float) -> SupportsFloat:
        if self._values is None:
            self._values = tuple([variable.value for variable in group] for group in self._variables)
        self._values, loss = self._update(self._values, batch, np.float32(learning_rate))
        return loss

    def read(self, variables: list[keras.Variable]) -> list[np.ndarray]:
        if self._values is not None:
            for group, values in zip(self._variables, self._values, strict=True):
                for variable, value in zip(group, values, strict=True):
                    variable.assign(value)
            self._values = None
        return jax.device_get([variable.value for variable in variables])
