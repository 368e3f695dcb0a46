"""`fit`: from datasets and a recipe to a run folder."""

import errno
import hashlib
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import keras
import numpy as np

from tfretina.data.example import Dataset
from tfretina.data.sources import open_dataset
from tfretina.errors import TfretinaError, UsageError
from tfretina.inference.bundle import ModelFiles, open_model
from tfretina.inference.card import ModelCard
from tfretina.models import NETWORKS, imagenet, load_network
from tfretina.training import pictures
from tfretina.training.corpus import Corpus
from tfretina.training.engine import Engine, make_engine
from tfretina.training.loop import Loop, Observer
from tfretina.training.publishing import publish
from tfretina.training.recipe import Recipe
from tfretina.training.run_folder import Checkpoint, Progress, RunFolder
from tfretina.training.sampling import Sampler
from tfretina.training.validation import Judge, move_cut


@dataclass(frozen=True)
class Outcome:
    finished: bool
    """False if a signal stopped the run; the folder then holds a usable model, and the run can resume."""
    progress: Progress
    chief: bool = True


def fit(
    datasets: Sequence[str | Dataset],
    out: str | Path,
    recipe: Recipe,
    *,
    minutes: float | None = None,
    seed: int = 0,
    start_from: str | Path | None = None,
    manual_dir: Path | None = None,
    strategy: str = "auto",
    observer: Observer | None = None,
) -> Outcome:
    """Train into the folder `out`, or resume the same run there.

    Args:
        datasets: TFDS names, folders, or `Dataset`s of arrays.
        minutes: fit the schedule into this time instead of `recipe.steps`.
        start_from: a model to fine-tune; `load_recipe` takes it too.
        strategy: `auto`, `single`, `mirrored` or `multi-worker`.
    """
    observer, folder = observer or Observer(), RunFolder(Path(out))
    engine = make_engine(strategy)  # first: TensorFlow joins a cluster only before its first operation
    observer.note(f"Devices: {engine.description}")
    if shortfall := -recipe.batch_size % engine.replicas:
        recipe = recipe.changed({"batch_size": recipe.batch_size + shortfall})
        observer.note(f"The batch grows to {recipe.batch_size}, to divide among {engine.replicas} devices.")
    chief = engine.worker == 0
    if chief:
        folder.check_usable()
    parent = None if start_from is None else open_model(start_from)
    with _explaining_a_full_disk():
        # All that can refuse the run comes before the folder is claimed, so a corrected command can use it.
        corpus = _load_corpus(engine, datasets, manual_dir, recipe, observer)
        card = _card(recipe, corpus, parent)
        keras.utils.set_random_seed(seed)
        twin = _make_network(card)
        _initialise(twin, recipe, parent, resuming=not chief or folder.has_weights)
        engine.build(partial(_make_network, card), recipe)
        engine.write(engine.network.weights, twin.get_weights())
        configuration = {
            "minutes": minutes,
            "seed": seed,
            "datasets": corpus.digests,
            "from": parent and hashlib.sha256(parent.keras_file().read_bytes()).hexdigest()[:16],
        }
        with folder.claimed(configuration, recipe) if chief else nullcontext():
            earlier = folder.finished if chief else None
            if engine.sum_over_workers(np.array([bool(earlier)], float))[0]:
                observer.note("This run has already finished.")
                return Outcome(True, earlier or Progress(), chief)
            checkpoint = folder.load() if chief else Checkpoint()
            _restore(engine, checkpoint)
            if checkpoint.progress.step:
                observer.note(f"Resuming at step {checkpoint.progress.step}.")
            judge = Judge(twin, card, corpus)
            sampler = Sampler(corpus, recipe, seed)
            finished = Loop(engine, sampler, checkpoint, minutes, judge.dice, folder.save, observer).run()
            if chief:
                publish(judge, _best_weights(engine, checkpoint, judge, finished), recipe.threshold, folder.path)
                pictures.draw_curves(checkpoint.progress.history, folder.path / "curves.png")
                if finished:
                    folder.finish(checkpoint.progress, engine.description)
            engine.wait_for_all()  # a worker that left early would look like a failure
            return Outcome(finished, checkpoint.progress, chief)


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


def _best_weights(engine: Engine, checkpoint: Checkpoint, judge: Judge, finished: bool) -> list[np.ndarray]:
    # After a signal the newest weights compete too, but stay out of the history: a resumed run must end
    # as if it had never stopped.
    best, newest = checkpoint.progress.best, engine.read(engine.network.weights)
    if best and (finished or best["validation_dice"] >= judge.dice(newest)):
        return checkpoint.best_weights
    return newest


def _load_corpus(
    engine: Engine,
    datasets: Sequence[str | Dataset],
    manual_dir: Path | None,
    recipe: Recipe,
    observer: Observer,
) -> Corpus:
    # The chief goes first, so that workers who share a disk do not prepare one dataset at once.
    if engine.worker:
        engine.wait_for_all()
    opened = [each if isinstance(each, Dataset) else open_dataset(str(each), manual_dir) for each in datasets]
    if not engine.worker:
        engine.wait_for_all()
    observer.note(f"Reading {', '.join(dataset.name for dataset in opened)}...")
    corpus = Corpus(opened, recipe)
    for record, sources in zip(corpus.records, corpus.sources, strict=True):
        held_out = len(record.validation_ids)
        validation = f"{held_out} to validate on" if held_out else "none to spare, so its validation Dice flatters"
        observer.note(f"Data: {record.name}, {len(sources)} to train on and {validation}")
    if corpus.unlabelled:
        observer.note(f"Left out, having no label: {', '.join(corpus.unlabelled)}")
    return corpus


def _card(recipe: Recipe, corpus: Corpus, parent: ModelFiles | None) -> ModelCard:
    options = {key: value for key, value in recipe.network_options.items() if key != "imagenet"}
    if recipe.network == "inception" and "mean" not in options:
        options["mean"] = corpus.mean_colour()
    inherited = parent.card.training_sets if parent else []
    return ModelCard(
        recipe.network,
        recipe.min_size,
        recipe.max_size,
        options,
        tile_size=recipe.patch_size if recipe.tile_stride else None,
        tile_stride=recipe.tile_stride or None,
        training_sets=[*(record for record in inherited if record not in corpus.records), *corpus.records],
    )


def _make_network(card: ModelCard) -> keras.Model:
    constructor = NETWORKS[card.network]
    try:
        return constructor(**card.network_options)
    except UsageError:
        raise
    except (TypeError, ValueError, AttributeError) as error:
        accepted = ", ".join(inspect.signature(constructor).parameters)
        raise UsageError(
            f"Cannot build {card.network} from {card.network_options}. Its options are: {accepted}."
        ) from error


def _initialise(network: keras.Model, recipe: Recipe, parent: ModelFiles | None, resuming: bool) -> None:
    if parent:
        try:
            network.set_weights(load_network(parent.keras_file()).get_weights())
        except ValueError as error:
            raise UsageError("The model to start from has another shape than the recipe's network.") from error
        move_cut(network, 0.5, parent.card.tuned_threshold)
    elif recipe.network_options.get("imagenet") and not resuming:
        imagenet.load_backbone(network)


def _restore(engine: Engine, checkpoint: Checkpoint) -> None:
    """Give every worker the chief's state: the others may not see its disk."""
    arrays = [np.array(checkpoint.progress.step), *(checkpoint.state or engine.read(engine.state))]
    flat = np.concatenate([array.ravel() for array in arrays], dtype=float)
    flat = engine.sum_over_workers(flat * (engine.worker == 0))
    parts = np.split(flat, np.cumsum([array.size for array in arrays[:-1]]))
    step, *state = (part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True))
    checkpoint.progress.step = int(step)
    engine.write(engine.state, state)
