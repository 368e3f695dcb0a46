"""The export folder: whose it is, and replacing its parts without mixing two models."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfretina.errors import TfretinaError
from tfretina.files import PARTIAL_PREFIX, write_atomically
from tfretina.inference.bundle import CARD_FILE, KERAS_FILE, TFLITE_FILE

FORMAT_VERSION = 1
STAMP_FILE, SAVED_MODEL, GOLDEN = "export.json", "saved_model", "golden"
_PARTS = (GOLDEN, SAVED_MODEL, TFLITE_FILE)
_RUN_FILES = ("run.json", CARD_FILE, KERAS_FILE)


class ExportFolder:
    """Refuses a folder that belongs to another model. Files that are no model's are left alone."""

    def __init__(self, path: Path, weights: Path) -> None:
        self.path = path
        self.is_source = path.is_dir() and path.samefile(weights.parent)
        digest = hashlib.sha256(weights.read_bytes()).hexdigest()
        self._stamp = json.dumps({"format_version": FORMAT_VERSION, "weights_sha256": digest})
        if not self.is_source and self._present(*_RUN_FILES):
            raise TfretinaError(f"{path} holds another training run. Choose another folder with -o.")
        taken = self._present(*_PARTS, STAMP_FILE)
        if self.is_source and TFLITE_FILE in taken:
            taken.remove(TFLITE_FILE)  # `fit` wrote it
        if taken and not (STAMP_FILE in taken and (path / STAMP_FILE).read_bytes() == self._stamp.encode()):
            raise TfretinaError(
                f"{path} holds files that are not from this model: {', '.join(taken)}. "
                "Choose another folder with -o, or delete them."
            )

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield a hidden folder whose parts replace the old ones if the block succeeds."""
        is_new = not self.path.exists()
        stage = self.path / f"{PARTIAL_PREFIX}export"
        shutil.rmtree(stage, ignore_errors=True)  # a killed export's
        (stage / "old").mkdir(parents=True)
        try:
            yield stage
            write_atomically(self.path / STAMP_FILE, self._stamp)
            parts = [name for name in _PARTS if (stage / name).exists()]
            # All old parts go first, so that no moment shows a model beside another's golden files.
            for name in self._present(*parts):
                (self.path / name).rename(stage / "old" / name)
            for name in parts:
                (stage / name).rename(self.path / name)
        finally:
            shutil.rmtree(stage)
            if is_new and not any(self.path.iterdir()):
                self.path.rmdir()

    def _present(self, *names: str) -> list[str]:
        return [name for name in names if (self.path / name).exists()]
