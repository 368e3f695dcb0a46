"""`fit`: from datasets and a recipe to a run folder."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from tfretina.data.example import Dataset
from tfretina.datasets import open_dataset
from tfretina.errors import TfretinaError, UsageError
from tfretina.inference.bundle import open_model
from tfretina.kinds import KINDS
from tfretina.models import load_network
from tfretina.models.contract import describe_outputs
from tfretina.models.losses import Loss
from tfretina.training.corpus import Corpus
from tfretina.training.engine import Engine
from tfretina.training.loop import Loop, Observer
from tfretina.training.publishing import AS_PREDICTED, Publisher
from tfretina.training.recipe import CUSTOM, Recipe, load_recipe, network_named
from tfretina.training.run_folder import Checkpoint, Progress, RunFolder, mean_score
from tfretina.training.sampling import Sampler, Target
from tfretina.training.sampling_processes import batches
from tfretina.training.start import check_inputs, fitted_to, fixed_networks, model_digest, open_start
from tfretina.training.validation import Validator

Source = str | os.PathLike | Dataset


@dataclass(frozen=True)
class FitResult:
    finished: bool
    """False if a signal stopped the run; the folder then holds a usable model, and the run can resume."""
    progress: Progress
    chief: bool = True


def fit(
    datasets: Source | Sequence[Source],
    out: str | Path,
    recipe: Recipe | str | Path = "default",
    *,
    model: str | Path | keras.Model | None = None,
    loss: Loss | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    start_from: str | Path | None = None,
    teacher: str | Path | None = None,
    manual_dir: Path | None = None,
    strategy: str = "auto",
    observer: Observer | None = None,
) -> FitResult:
    """Train into the folder `out`, or resume the same run there.

    >>> fit("my_photos", "run", start_from="fundus", minutes=5).progress.final_scores

    Args:
        datasets: TFDS names, folders, or `Dataset`s of arrays.
        recipe: a preset's name, a TOML file, or what `load_recipe` returns.
        model: a network's name, a `.keras` file, or a Keras model, of which a copy is trained.
        loss: in place of the recipe's: its name, a Keras loss, or a function of labels and probabilities.
        steps, minutes: fit the schedule into this budget instead of the recipe's steps.
        start_from: a run folder or a bundled model to fine-tune.
        teacher: a model whose outputs stand in for the labels that a photo lacks.
        strategy: `auto`, `single`, `mirrored` or `multi-worker`.

    Raises:
        TfretinaError: if the data, the network or the folder cannot be used, or the loss becomes NaN.
    """
    observer, folder = observer or Observer(), RunFolder(Path(out).expanduser())
    name = CUSTOM if isinstance(model, keras.Model) else network_named(model)
    recipe = _choose_recipe(recipe, name, start_from, loss, steps, minutes)
    engine = _make_engine(strategy, recipe)  # first: TensorFlow joins a cluster only before its first operation
    observer.note(f"Devices: {engine.description}")
    if shortfall := -recipe.batch_size % engine.replicas:
        recipe = recipe.changed({"batch_size": recipe.batch_size + shortfall})
        observer.note(f"The batch grows to {recipe.batch_size}, to divide among {engine.replicas} devices.")
    chief = engine.worker == 0
    if chief:
        folder.check_usable()
    # All that can refuse the run comes before the folder is claimed, so a corrected command can use it.
    own = None if name != CUSTOM else model if isinstance(model, keras.Model) else load_network(str(model))
    start = open_start(recipe, own, start_from, seed, resuming=not chief or folder.has_weights)
    names = [output.name for output in describe_outputs(start.network) if output.name in KINDS]
    others = fixed_networks(start.base, without=recipe.role) if start.base else []
    check_inputs(recipe, start, others)
    # An output that the new photos have no labels for is held to what it gave before.
    teaching = open_model(teacher) if teacher is not None else start.base if start.card and len(names) > 1 else None
    with _explaining_a_full_disk():
        opened = _open_datasets(engine, datasets, manual_dir)
        observer.note(f"Reading {', '.join(dataset.name for dataset in opened)}...")
        by_photo = engine.sum_over_workers(np.array([chief and folder.holds_out_by_photo], float))[0] > 0
        teachers = fixed_networks(teaching) if teaching else []
        corpus = Corpus(opened, recipe, names or ["vessels"], others, teachers, by_photo)
        for note in corpus.notes():
            observer.note(note)
        start, card = fitted_to(start, corpus, teaching, seed)
        keras.utils.set_random_seed(seed)
        engine.build(start.network, recipe, loss or recipe.loss)
        configuration = {
            "minutes": minutes,
            "seed": seed,
            "datasets": corpus.digests,
            "validation": corpus.validation_digests,
            "from": start.digest,
            "teacher": teaching and model_digest(teaching),
            "own_loss": getattr(loss, "__name__", type(loss).__name__) if callable(loss) else None,
        }
        with folder.claimed(configuration, recipe) if chief else nullcontext():
            earlier = folder.finished if chief else None
            if engine.sum_over_workers(np.array([bool(earlier)], float))[0]:
                observer.note("This run has already finished.")
                return FitResult(True, earlier or Progress(), chief)
            checkpoint = folder.load() if chief else Checkpoint()
            _restore(engine, checkpoint)
            progress, validator = checkpoint.progress, Validator(start.network, card, corpus, others)
            if progress.step:
                observer.note(f"Resuming at step {progress.step}.")
            if chief and start.weights and not progress.start_scores:
                progress.start_scores = validator.scores(start.weights, AS_PREDICTED)
            targets = [Target.of(output.name) for output in card.outputs if output.name in KINDS]
            sampler = Sampler(corpus.draws, corpus.shares, targets, recipe, seed)
            stream = batches(sampler, corpus.arrays, progress.step, engine.worker, engine.workers)
            finished = Loop(engine, recipe, stream, checkpoint, minutes, validator.scores, folder.save, observer).run()
            if chief:
                best = _best_weights(engine, checkpoint, validator, finished)
                Publisher(validator, start, folder.path, observer.note).publish(best, progress)
                if finished:
                    folder.finish(progress, engine.description)
            engine.wait_for_all()  # a worker that left early would look like a failure
            return FitResult(finished, progress, chief)


def _choose_recipe(
    recipe: Recipe | str | Path,
    network: str | None,
    start_from: str | Path | None,
    loss: Loss | None,
    steps: int | None,
    minutes: float | None,
) -> Recipe:
    if minutes is not None and (steps is not None or not 0 < minutes < 1e6):
        raise UsageError("Give either steps or a positive number of minutes.")
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(str(recipe), network, start_from)
    elif network == CUSTOM:
        recipe = recipe.changed({"network": CUSTOM})
    elif network not in (None, recipe.network):
        raise UsageError(f"The model and the recipe disagree: {network} or {recipe.network}?")
    changes = {"steps": steps, "loss": loss if isinstance(loss, str) else None}
    return recipe.changed({key: value for key, value in changes.items() if value is not None})


def _make_engine(strategy: str, recipe: Recipe) -> Engine:
    backend = keras.backend.backend()
    if backend == "tensorflow":
        from tfretina.training.engine_tensorflow import TensorFlowEngine

        return TensorFlowEngine(strategy, recipe)
    if backend == "jax" and strategy in ("auto", "single"):
        from tfretina.training.engine_jax import JaxEngine

        return JaxEngine(recipe)
    raise UsageError(
        f"Keras runs on {backend} here. Set KERAS_BACKEND=tensorflow, or KERAS_BACKEND=jax for a single device."
    )


@contextmanager
def _explaining_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise TfretinaError(
            "The disk is full. The last good checkpoint is kept: free some space and run the same command again."
        ) from error


def _open_datasets(engine: Engine, datasets: Source | Sequence[Source], manual_dir: Path | None) -> list[Dataset]:
    # The chief goes first, so that workers who share a disk do not prepare one dataset at once.
    if engine.worker:
        engine.wait_for_all()
    named = [datasets] if isinstance(datasets, str | os.PathLike | Dataset) else datasets
    opened = [each if isinstance(each, Dataset) else open_dataset(str(each), manual_dir) for each in named]
    if not engine.worker:
        engine.wait_for_all()
    return opened


def _best_weights(engine: Engine, checkpoint: Checkpoint, validator: Validator, finished: bool) -> list[np.ndarray]:
    # After a signal the newest weights compete too, but stay out of the history: a resumed run must end
    # as if it had never stopped.
    best, newest = checkpoint.progress.best, engine.read(engine.network.weights)
    if not best or validator.corpus.recipe.keep == "last":
        return newest
    return checkpoint.best_weights if finished or mean_score(best) >= mean_score(validator.scores(newest)) else newest


def _restore(engine: Engine, checkpoint: Checkpoint) -> None:
    """Give every worker the chief's state: the others may not see its disk."""
    arrays = [np.array(checkpoint.progress.step), *(checkpoint.state or engine.read(engine.state))]
    flat = np.concatenate([array.ravel() for array in arrays], dtype=float)
    flat = engine.sum_over_workers(flat * (engine.worker == 0))
    parts = np.split(flat, np.cumsum([array.size for array in arrays[:-1]]))
    step, *state = (part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True))
    checkpoint.progress.step = int(step)
    engine.write(engine.state, state)
