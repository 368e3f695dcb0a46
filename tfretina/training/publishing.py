"""Turning a run's best weights into the files that prediction and export read."""

import itertools
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import keras
import numpy as np

from tfretina.errors import TfretinaError
from tfretina.files import staging
from tfretina.inference.bundle import CARD_FILE
from tfretina.inference.card import MAIN, ModelCard
from tfretina.models.contract import fold_threshold
from tfretina.training import pictures
from tfretina.training.run_folder import Progress, mean_score
from tfretina.training.start import Start
from tfretina.training.validation import Validator

AS_PREDICTED = np.array([0.5])


@dataclass(frozen=True)
class Publisher:
    validator: Validator
    start: Start
    folder: Path
    note: Callable[[str], None]

    def publish(self, weights: list[np.ndarray], progress: Progress) -> None:
        """Write a whole model, and record its scores. If the weights validate worse than the start's, write those."""
        validator, recipe = self.validator, self.validator.corpus.recipe
        if recipe.start_share and self.start.weights:
            pairs = zip(weights, self.start.weights, strict=True)
            weights = [new + recipe.start_share * (old - new) for new, old in pairs]
        validator.network.set_weights(weights)
        card = self._with_threshold()
        progress.final_scores = validator.scores(validator.network.get_weights(), AS_PREDICTED)
        is_worse = progress.start_scores and mean_score(progress.final_scores) < mean_score(progress.start_scores)
        if is_worse and recipe.keep == "best":
            self.note("Training did not improve on the starting weights, so the run keeps those.")
            validator.network.set_weights(self.start.weights)
            origin = self.start.card or replace(validator.card, training_sets=[])
            kept = {key: getattr(origin, key) for key in ("tuned_threshold", "threshold_source", "training_sets")}
            card, progress.final_scores = replace(validator.card, **kept), progress.start_scores
        self._write(card)
        example, outputs = next(validator.predicted(validator.corpus.validation[0]))
        pictures.draw_validation(example, outputs, card, self.folder / "validation.png")
        pictures.draw_curves(progress.history, self.folder / "curves.png")

    def _with_threshold(self) -> ModelCard:
        validator = self.validator
        if "vessels" not in validator.corpus.learnt:
            return validator.card
        threshold, source = validator.choose_threshold(validator.corpus.recipe.threshold)
        if not fold_threshold(validator.network, "vessels", threshold):
            return replace(validator.card, threshold_source="not tuned, since no bias leads into a final sigmoid")
        return replace(validator.card, tuned_threshold=threshold, threshold_source=source)

    def _write(self, card: ModelCard) -> None:
        role, base = self.validator.corpus.recipe.role, self.start.base
        others = {name: each for name, each in (base.card.by_role if base else {}).items() if name != role}
        cards = {name: replace(each, networks={}) for name, each in {**others, role: card}.items()}
        whole = replace(cards.pop(MAIN), networks=cards)
        with staging(self.folder) as stage:
            for name, suffix in itertools.product(others, (".keras", ".tflite")):
                if base and (file := base.find(name, suffix)):
                    shutil.copyfile(file, stage / f"{name}{suffix}")
            self.validator.network.save(stage / f"{role}.keras")
            if keras.backend.backend() == "tensorflow":
                from tfretina.export.tflite import convert

                try:
                    (stage / f"{role}.tflite").write_bytes(convert(self.validator.network, whole.by_role[role]))
                except TfretinaError as error:  # the weights are worth keeping all the same
                    self.note(str(error))
            (stage / CARD_FILE).write_text(whole.to_json())
            # The card goes first and returns last, so that a kill never leaves a model made of two.
            for name in (CARD_FILE, f"{role}.tflite"):
                (self.folder / name).unlink(missing_ok=True)
            for file in sorted(stage.iterdir(), key=lambda file: file.name == CARD_FILE):
                file.replace(self.folder / file.name)
