"""What `fit` shows while it runs."""

import importlib.util
import sys
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from tfretina.errors import TfretinaError
from tfretina.training.loop import Observer
from tfretina.training.run_folder import Progress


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
            f"{row['done']:4.0%}  step {row['step']}  loss {row['loss']:.4f}  "
            f"validation Dice {row['validation_dice']:.4f}  {left} left"
        )
        if self._tensorboard:
            from tensorboard.summary import Writer

            self._writer = self._writer or Writer(str(self._tensorboard))
            for name in ("loss", "validation_dice", "learning_rate"):
                self._writer.add_scalar(name, row[name], row["step"])
            self._writer.flush()
