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

import filelock
import numpy as np

from tfretina import __version__
from tfretina.errors import TfretinaError
from tfretina.files import PARTIAL_PREFIX, replacing, write_atomically
from tfretina.training.recipe import Recipe

FORMAT_VERSION = 1
_LOCK = ".fit.lock"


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

    @property
    def best(self) -> dict[str, float] | None:
        """Of equals, the latest."""
        return max(reversed(self.history), key=lambda row: row["validation_dice"], default=None)


@dataclass
class Checkpoint:
    progress: Progress = field(default_factory=Progress)
    state: list[np.ndarray] = field(default_factory=list)
    best_weights: list[np.ndarray] = field(default_factory=list)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._record_file, self._checkpoint_file = path / "run.json", path / "checkpoint.npz"

    def check_usable(self) -> None:
        """Refuse a folder that holds anything but a run."""
        if self.path.is_file() or (
            self.path.exists()
            and not self._record_file.exists()
            and any(not entry.name.startswith((_LOCK, PARTIAL_PREFIX, ".DS_Store")) for entry in self.path.iterdir())
        ):
            raise TfretinaError(f"{self.path} already holds other files. Choose a new or empty folder with -o.")

    @contextmanager
    def claimed(self, configuration: dict[str, Any], recipe: Recipe) -> Iterator[None]:
        """Own the folder, which must be empty or hold a run of the same configuration."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise TfretinaError(
                f"Another fit is writing to {self.path}. Wait for it, or choose another folder."
            ) from None
        try:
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
        finally:
            lock.release()

    def _record(self) -> dict[str, Any]:
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(self._record_file.read_bytes())
            if record["format_version"] <= FORMAT_VERSION and record["configuration"]:
                return record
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


def _versions() -> dict[str, str]:
    versions = {"tfretina": __version__, "python": platform.python_version()}
    for package in ("keras", "tensorflow", "jax", "numpy", "opencv-python-headless"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
