"""The training step on TensorFlow: one loop for one device, several devices and several machines.

Keras's own `fit` cannot run under MultiWorkerMirroredStrategy (keras issue 20585).
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import SupportsFloat

import keras
import numpy as np
import tensorflow as tf

from tfretina.errors import TfretinaError, UsageError
from tfretina.training.engine import Engine, model_inputs
from tfretina.training.recipe import Recipe
from tfretina.training.sampling import Batch


def _strategy(name: str, has_gpus: bool) -> tf.distribute.Strategy:
    if name == "multi-worker" or (name == "auto" and os.environ.get("TF_CONFIG")):
        if not os.environ.get("TF_CONFIG"):
            raise UsageError("The multi-worker strategy needs TF_CONFIG; see docs/distributed.md.")
        # Unless it is asked for NCCL, this strategy sends the GPUs' gradients through the hosts.
        ways = tf.distribute.experimental.CommunicationImplementation
        options = tf.distribute.experimental.CommunicationOptions(implementation=ways.NCCL if has_gpus else ways.RING)
        return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
    gpus = tf.config.list_logical_devices("GPU")
    if name == "mirrored" or (name == "auto" and len(gpus) > 1):
        return tf.distribute.MirroredStrategy(gpus or tf.config.list_logical_devices("CPU"))
    return tf.distribute.get_strategy()


class TensorFlowEngine(Engine):
    def __init__(self, strategy: str, recipe: Recipe) -> None:
        gpus = tf.config.get_visible_devices("GPU")
        for gpu in gpus:
            with suppress(RuntimeError):  # the calling program has already started TensorFlow its own way
                tf.config.experimental.set_memory_growth(gpu, True)
        try:
            self._strategy = _strategy(strategy, bool(gpus))
        except UsageError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RuntimeError, tf.errors.OpError) as error:
            raise TfretinaError(
                f"Cannot set up the devices; check TF_CONFIG ({type(error).__name__}: {error})."
            ) from error
        self.replicas = self._strategy.num_replicas_in_sync
        self._local_replicas = len(self._strategy.extended.worker_devices) if self.replicas > 1 else 1
        self.workers = self.replicas // self._local_replicas
        if self.workers > 1:
            resolver = self._strategy.cluster_resolver
            has_chief = "chief" in resolver.cluster_spec().jobs
            self.worker = resolver.task_id + (has_chief and resolver.task_type != "chief")
        # On a CPU, XLA halves the speed of these convolutions; across replicas it cannot synchronise batch norm.
        xla = bool(gpus and self.replicas == 1 if recipe.xla == "auto" else recipe.xla)
        if xla and self.replicas > 1:
            raise UsageError("XLA trains on one device only. Leave xla out of the recipe, or use --strategy single.")
        self._train = tf.function(self._train_all_replicas, jit_compile=xla, autograph=False)
        self._sum = tf.function(self._sum_all_replicas, autograph=False, reduce_retracing=True)
        device = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU") if gpus else "CPU"
        self.description = f"TensorFlow on {self._local_replicas} x {device}, {recipe.precision}" + ", XLA" * xla
        if self.workers > 1:
            self.description += f"; worker {self.worker + 1} of {self.workers}"

    def _scope(self) -> AbstractContextManager:
        return self._strategy.scope()

    def _train_replica(self, *batch: tf.Tensor) -> tf.Tensor:
        variables = self.model.trainable_variables
        with tf.GradientTape() as tape:
            loss = (self.model(model_inputs(*batch), training=True) + self._penalty(variables)) / self.replicas
        self.optimizer.apply(tape.gradient(loss, variables), variables)  # sums over the replicas
        return loss

    def _train_all_replicas(self, whole: Batch, learning_rate: tf.Tensor) -> tf.Tensor:
        self.optimizer.learning_rate = learning_rate
        parts = list(zip(*(tf.split(x, self._local_replicas) for x in whole), strict=True))
        batch = self._strategy.experimental_distribute_values_from_function(
            lambda context: parts[context.replica_id_in_sync_group % self._local_replicas]
        )
        return self._strategy.reduce("SUM", self._strategy.run(self._train_replica, batch), axis=None)

    def _sum_all_replicas(self, values: tf.Tensor) -> tf.Tensor:
        copies = self._strategy.run(tf.identity, (values,))
        return self._strategy.reduce("SUM", copies, axis=None) / self._local_replicas

    def step(self, batch: Batch, learning_rate: float) -> SupportsFloat:
        with self._plain_errors():
            return self._train(batch, np.array(learning_rate, np.float32))

    def sum_over_workers(self, values: np.ndarray) -> np.ndarray:
        with self._plain_errors():
            return self._sum(values).numpy() if self.workers > 1 else values

    def read(self, variables: list[keras.Variable]) -> list[np.ndarray]:
        return [self._strategy.experimental_local_results(variable.value)[0].numpy() for variable in variables]

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.ResourceExhaustedError as error:
            raise TfretinaError("The device ran out of memory. Use a smaller --batch-size.") from error
        except tf.errors.OpError as error:
            if self.workers == 1:
                raise
            raise TfretinaError(
                f"Lost contact with another worker ({type(error).__name__}). Start all of them again to resume."
            ) from error
