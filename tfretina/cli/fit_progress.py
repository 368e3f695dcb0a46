"""What `fit` shows while it runs."""

import importlib.util
import sys
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from tfretina.errors import TfretinaError
from tfretina.training.loop import Observer
from tfretina.training.run_folder import SCORE_PREFIX, Progress, scores_in


def _named(row: dict[str, float]) -> dict[str, float]:
    return {name.replace("_", " ").replace("dice", "Dice"): score for name, score in scores_in(row).items()}


def _listed(row: dict[str, float]) -> str:
    return ", ".join(f"{name} {score:.4f}" for name, score in _named(row).items())


def format_result(progress: Progress) -> str:
    best = progress.best
    lines = [f"Best validation {_listed(best)}, at step {best['step']} of {progress.step}."] if best else []
    if progress.start_scores and progress.final_scores:
        start, final = _named(progress.start_scores), _named(progress.final_scores)
        lines += [f"Validation {name}: {start[name]:.4f} at the start, {final[name]:.4f} now." for name in final]
    return "\n".join(lines)


class Terminal(Observer):
    """A progress bar on a terminal, a line per validation everywhere, and TensorBoard logs if asked."""

    def __init__(self, tensorboard: Path | None, later_notes: list[str]) -> None:
        if tensorboard and not importlib.util.find_spec("tensorboard"):
            raise TfretinaError("--tensorboard needs TensorBoard: pip install tensorboard")
        self._tensorboard, self._later_notes = tensorboard, later_notes
        self._writer: Any = None
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for resource in (self._bar, self._writer):
            if resource is not None:
                resource.close()

    def note(self, message: str) -> None:
        for line in (message, *self._later_notes):  # the devices come first
            tqdm.write(line)
        self._later_notes = []
        sys.stdout.flush()

    def stepped(self, progress: Progress, done: float, loss: float) -> None:
        if self._bar is None:
            shape = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
            self._bar = tqdm(total=1, initial=done, bar_format=shape, smoothing=0, leave=False, disable=None)
        self._bar.set_postfix_str(f"step {progress.step}, loss {loss:.3f}", refresh=False)
        self._bar.update(min(done, 0.9999) - self._bar.n)

    def validated(self, row: dict[str, float]) -> None:
        left = tqdm.format_interval(row["seconds"] * (1 / row["done"] - 1))
        self.note(
            f"{row['done']:4.0%}  step {row['step']}  loss {row['loss']:.4f}  validation {_listed(row)}  {left} left"
        )
        if self._tensorboard:
            from tensorboard.summary import Writer

            self._writer = self._writer or Writer(str(self._tensorboard))
            for name in ("loss", "learning_rate", *(SCORE_PREFIX + name for name in scores_in(row))):
                self._writer.add_scalar(name, row[name], row["step"])
            self._writer.flush()
