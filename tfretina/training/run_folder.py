"""The folder of one run: its identity, its checkpoint, and the files that users read."""

import csv
import io
import json
import os
import platform
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from tfretina import __version__
from tfretina.errors import TfretinaError
from tfretina.files import PARTIAL_PREFIX, locked, replacing, write_atomically
from tfretina.inference.bundle import RUN_FILE
from tfretina.inference.card import MAIN
from tfretina.training.recipe import Recipe

FORMAT_VERSION = 2
SCORE_PREFIX = "validation_"


@dataclass
class Progress:
    """Where a run stands. With the engine's state and the best weights, it is the checkpoint."""

    step: int = 0
    seconds: float = 0.0
    waiting_seconds: float = 0.0
    """Spent waiting for patches."""
    validation_seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    """A row per validation."""
    start_scores: dict[str, float] | None = None
    """The validation scores of the weights that the run began with, if those were given."""
    final_scores: dict[str, float] | None = None
    """Those of the published weights. Both are at the threshold that prediction uses."""

    @property
    def best(self) -> dict[str, float] | None:
        """Of equals, the latest."""
        return max(reversed(self.history), key=mean_score, default=None)


def scores_in(row: dict[str, float]) -> dict[str, float]:
    """A row's validation scores, one for each output, by their names without the prefix."""
    return {key.removeprefix(SCORE_PREFIX): value for key, value in row.items() if key.startswith(SCORE_PREFIX)}


def mean_score(row: dict[str, float]) -> float:
    return float(np.mean(list(scores_in(row).values())))


@dataclass
class Checkpoint:
    progress: Progress = field(default_factory=Progress)
    state: list[np.ndarray] = field(default_factory=list)
    best_weights: list[np.ndarray] = field(default_factory=list)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._record_file, self._checkpoint_file = path / RUN_FILE, path / "checkpoint.npz"

    def check_usable(self) -> None:
        """Refuse a folder that holds anything but a run."""
        if self.path.is_file() or (
            self.path.exists()
            and not self._record_file.exists()
            and any(not entry.name.startswith((PARTIAL_PREFIX, ".DS_Store")) for entry in self.path.iterdir())
        ):
            raise TfretinaError(f"{self.path} already holds other files. Choose a new or empty folder with -o.")

    @contextmanager
    def claimed(self, configuration: dict[str, Any], recipe: Recipe) -> Iterator[None]:
        """Own the folder, which must be empty or hold a run of the same configuration."""
        busy = f"Another fit or export is writing to {self.path}. Wait for it, or choose another folder."
        with locked(self.path, busy):
            configuration = json.loads(json.dumps({**asdict(recipe), **configuration}))
            if self._record_file.exists():
                self._check_same(configuration)
            else:
                record = {
                    "format_version": FORMAT_VERSION,
                    "configuration": configuration,
                    "versions": _versions(),
                }
                write_atomically(self._record_file, json.dumps(record, indent=1))
            if not self.finished:
                write_atomically(self.path / "recipe.toml", recipe.to_toml())
            yield

    def _record(self) -> dict[str, Any]:
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(self._record_file.read_bytes())
            if record["format_version"] <= FORMAT_VERSION and record["configuration"]:
                return _from_version_1(record) if record["format_version"] == 1 else record
        raise TfretinaError(f"{self._record_file} is damaged, or from a newer tfretina. Choose another folder with -o.")

    def _check_same(self, configuration: dict[str, Any]) -> None:
        stored = self._record()["configuration"]
        if changes := [
            f"{key} {old}, not {configuration.get(key)}" for key, old in stored.items() if configuration.get(key) != old
        ]:
            raise TfretinaError(
                f"{self.path} already holds another run ({'; '.join(changes[:3])}). "
                "Repeat its command to resume it, or choose another folder with -o."
            )

    @property
    def holds_out_by_photo(self) -> bool:
        """A run of format 1 knew no people in a folder, and must go on with the photos that it held out."""
        return self._record_file.exists() and "validation" not in self._record()["configuration"]

    @property
    def has_weights(self) -> bool:
        return self._checkpoint_file.exists() or (self._record_file.exists() and bool(self.finished))

    @property
    def finished(self) -> Progress | None:
        result = self._record().get("result")
        return result and Progress(**result)

    def finish(self, progress: Progress, devices: str) -> None:
        record = {**self._record(), "devices": devices, "result": asdict(progress)}
        write_atomically(self._record_file, json.dumps(record, indent=1))
        self._checkpoint_file.unlink(missing_ok=True)

    def save(self, checkpoint: Checkpoint) -> None:
        arrays: dict[str, Any] = {"progress": json.dumps(asdict(checkpoint.progress))}
        for kind in ("state", "best_weights"):
            arrays |= {f"{kind}_{index}": array for index, array in enumerate(getattr(checkpoint, kind))}
        with replacing(self._checkpoint_file) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        if history := checkpoint.progress.history:
            table = io.StringIO()
            writer = csv.DictWriter(table, list(history[0]))
            writer.writeheader()
            writer.writerows(history)
            write_atomically(self.path / "history.csv", table.getvalue())

    def load(self) -> Checkpoint:
        if not self._checkpoint_file.exists():
            return Checkpoint()
        try:
            with np.load(self._checkpoint_file) as arrays:
                state, best = ([arrays[name] for name in arrays if name.startswith(kind)] for kind in ("state", "best"))
                return Checkpoint(Progress(**json.loads(str(arrays["progress"]))), state, best)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise TfretinaError(f"{self._checkpoint_file} is damaged. Delete it to start this run again.") from error


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """It trained vessel networks only. Other keys that it lacks are not compared."""
    configuration = {"role": MAIN, "view": "field", "inputs": [], "teacher": None, **record["configuration"]}
    return record | {"format_version": FORMAT_VERSION, "configuration": configuration}


def _versions() -> dict[str, str]:
    versions = {"tfretina": __version__, "python": platform.python_version()}
    for package in ("keras", "tensorflow", "jax", "numpy", "opencv-python-headless"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
