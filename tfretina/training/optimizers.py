"""The optimisers that a recipe can name."""

import math

import keras
from keras import ops

from tfretina.models.layers import Tensor
from tfretina.training.recipe import Recipe


class Muon(keras.optimizers.Adam):
    """Muon (Jordan et al. 2024) for convolution kernels, and Adam for the rest.

    Each kernel moves along its momentum, with all singular values brought near 1, so that rare features learn as
    fast as common ones. Keras's own Muon leaves convolutions to Adam.
    """

    def update_step(self, gradient: Tensor, variable: keras.Variable, learning_rate: Tensor) -> None:
        *inputs, outputs = tuple(variable.shape) or (1,)
        shape = (math.prod(inputs), outputs)
        if min(shape) < 4:
            return super().update_step(gradient, variable, learning_rate)
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, 0.95 * momentum + gradient)
        direction = _orthogonalised(ops.reshape(gradient + 0.95 * momentum, shape))
        # As long as a typical step of Adam's, so that one learning rate serves both.
        length = 0.2 * math.sqrt(max(shape)) * ops.cast(learning_rate, variable.dtype)
        self.assign_sub(variable, length * ops.reshape(direction, variable.shape))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, on the side that makes the products small."""
    if matrix.shape[0] < matrix.shape[1]:
        return ops.transpose(_orthogonalised(ops.transpose(matrix)))
    matrix = matrix * ops.rsqrt(ops.sum(ops.square(matrix)) + 1e-20)
    for _ in range(5):
        gram = ops.transpose(matrix) @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return matrix


def make_optimizer(recipe: Recipe) -> keras.optimizers.Optimizer:
    if recipe.optimizer == "sgd":
        # Keras decays outside the momentum buffer; this matches a decay that passes through it.
        return keras.optimizers.SGD(momentum=0.9, weight_decay=recipe.weight_decay / (1 - 0.9))
    kind = Muon if recipe.optimizer == "muon" else keras.optimizers.Adam
    optimizer = kind(weight_decay=recipe.weight_decay or None)
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    return optimizer
