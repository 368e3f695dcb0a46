"""The training loop, the same for every backend and strategy."""

import math
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import SupportsFloat

import numpy as np

from tfretina.errors import TfretinaError
from tfretina.training.engine import Engine
from tfretina.training.recipe import Recipe
from tfretina.training.run_folder import Checkpoint, Progress
from tfretina.training.sampling import Batch
from tfretina.training.schedule import learning_rate

CHECKPOINT_SECONDS = 20.0
MIN_STEPS_BETWEEN_VALIDATIONS = 20
MAX_VALIDATION_SHARE = 0.1
"""Of a time budget."""


class Observer:
    """Told what a fit is doing. Override what you need."""

    def note(self, message: str) -> None:
        pass

    def stepped(self, progress: Progress, done: float, loss: float) -> None:
        """`done` is the share of the budget that is spent."""

    def validated(self, row: dict[str, float]) -> None:
        pass


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a request to stop after this step. A second signal acts as usual."""
    requested = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def request(*_: object) -> None:
        requested.set()
        restore()

    previous = {number: signal.signal(number, request) for number in numbers}
    try:
        yield requested
    finally:
        restore()


@dataclass
class Loop:
    """Only the chief validates and saves; meanwhile the other workers wait at their next step."""

    engine: Engine
    recipe: Recipe
    batches: Generator[Batch]
    checkpoint: Checkpoint
    minutes: float | None
    score: Callable[[list[np.ndarray]], dict[str, float]]
    save: Callable[[Checkpoint], None]
    observer: Observer
    _pending: SupportsFloat | None = None
    _losses: list[float] = field(default_factory=list)

    def run(self) -> bool:
        """Train until the budget is spent (True) or a signal comes (False); either way, end on a checkpoint."""
        engine, progress, chief = self.engine, self.checkpoint.progress, self.engine.worker == 0
        with _interruption() as interrupted, closing(self.batches):
            saved, clock = time.monotonic(), None
            while True:
                # The chief's clock rules, and any worker's signal stops them all.
                done, stop = engine.sum_over_workers(np.array([self._done() * chief, interrupted.is_set()], float))
                if chief and self._validation_due(done):
                    self._validate()
                if chief and (done >= 1 or stop or time.monotonic() - saved > CHECKPOINT_SECONDS):
                    self.checkpoint.state = self._finite(engine.state)
                    self.save(self.checkpoint)
                    saved = time.monotonic()
                if done >= 1 or stop:
                    return bool(done >= 1)
                asked = time.monotonic()
                batch = next(self.batches)
                waited = time.monotonic() - asked
                loss = engine.step(batch, learning_rate(self.recipe, done))
                self._collect_loss()  # that of the step before, so that the device never idles
                self._pending = loss
                progress.step += 1
                before, clock = clock, time.monotonic()
                if before:  # the first step compiles, which is not charged to the schedule
                    progress.seconds += clock - before
                    progress.waiting_seconds += waited
                if self._losses:
                    self.observer.stepped(progress, self._done(), self._losses[-1])

    def _done(self) -> float:
        progress = self.checkpoint.progress
        if self.minutes is None:
            return progress.step / self.recipe.steps
        return min(1, progress.seconds / (60 * self.minutes))

    def _collect_loss(self) -> None:
        if self._pending is not None:
            self._losses.append(float(self._pending))
            self._pending = None
            self._require_finite(math.isfinite(self._losses[-1]))

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            is_mixed = self.recipe.precision != "float32"
            remedy = 'precision = "float32" in the recipe,' if is_mixed else "a lower learning_rate"
            raise TfretinaError(
                f"The loss became NaN or infinite by step {self.checkpoint.progress.step}. The last good "
                f"checkpoint is kept. Try {remedy} in a new folder."
            )

    def _validation_due(self, done: float) -> bool:
        progress, count = self.checkpoint.progress, self.recipe.validations
        last = progress.history[-1] if progress.history else {"step": 0, "done": 0}
        if self._pending is None:  # nothing learnt since the checkpoint
            return False
        return done >= 1 or (
            int(done * count) > int(last["done"] * count)
            and progress.step - last["step"] >= MIN_STEPS_BETWEEN_VALIDATIONS
            and (self.minutes is None or progress.validation_seconds <= MAX_VALIDATION_SHARE * progress.seconds)
        )

    def _finite(self, variables: list) -> list[np.ndarray]:
        values = self.engine.read(variables)
        self._require_finite(all(np.isfinite(value).all() for value in values))
        return values

    def _validate(self) -> None:
        progress, started = self.checkpoint.progress, time.monotonic()
        self._collect_loss()
        weights = self._finite(self.engine.network.weights)
        row = {
            "step": progress.step,
            "seconds": round(progress.seconds, 1),
            "done": self._done(),
            "learning_rate": learning_rate(self.recipe, self._done()),
            "loss": float(np.mean(self._losses)),
            **self.score(weights),
        }
        progress.history.append(row)
        if progress.best is row:
            self.checkpoint.best_weights = weights
        self._losses.clear()
        progress.validation_seconds += time.monotonic() - started
        self.observer.validated(row)
