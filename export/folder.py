"""The export folder: whose it is, and replacing its parts without mixing two models."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfretina.errors import TfretinaError
from tfretina.files import locked, staging, write_atomically
from tfretina.inference.bundle import CARD_FILE, KERAS_FILE, RUN_FILE

FORMAT_VERSION = 1
STAMP_FILE, SAVED_MODEL, GOLDEN = "export.json", "saved_model", "golden"


class ExportFolder:
    """Refuses a folder that belongs to another model. Files that are no model's are left alone.

    Args:
        digest: identifies the weights.
        tflites: the names of the model's TFLite files.
        is_source: whether this is the run folder that is being exported.
    """

    def __init__(self, path: Path, digest: str, tflites: list[str], is_source: bool) -> None:
        self.path, self._tflites, self._is_source = path, tflites, is_source
        self._stamp = json.dumps({"format_version": FORMAT_VERSION, "weights_sha256": digest})

    def _check_ownership(self) -> None:
        if not self._is_source and self._present(RUN_FILE, CARD_FILE, KERAS_FILE):
            raise TfretinaError(f"{self.path} holds another training run. Choose another folder with -o.")
        # In a run folder, `fit` wrote the TFLite files.
        taken = self._present(GOLDEN, SAVED_MODEL, *([] if self._is_source else self._tflites), STAMP_FILE)
        if taken and not (STAMP_FILE in taken and (self.path / STAMP_FILE).read_bytes() == self._stamp.encode()):
            raise TfretinaError(
                f"{self.path} holds files that are not from this model: {', '.join(taken)}. "
                "Choose another folder with -o, or delete them."
            )

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield a hidden folder whose parts replace the old ones if the block succeeds."""
        is_new = not self.path.exists()
        busy = f"Another export or fit is writing to {self.path}. Wait for it, or choose another folder."
        try:
            with locked(self.path, busy), staging(self.path) as stage:
                self._check_ownership()
                yield stage
                write_atomically(self.path / STAMP_FILE, self._stamp)
                parts = [part.name for part in stage.iterdir()]
                # All old parts go first, so that no moment shows a model beside another's golden files.
                for name in self._present(*parts):
                    (self.path / name).rename(stage / f"old-{name}")
                for name in parts:
                    (stage / name).rename(self.path / name)
        finally:
            if is_new:
                with suppress(OSError):  # unless it is empty
                    self.path.rmdir()

    def _present(self, *names: str) -> list[str]:
        return [name for name in names if (self.path / name).exists()]
