"""The layout of an output folder. Nothing in it is overwritten: what is out of date moves to `earlier/`."""

import itertools
import os
from contextlib import suppress
from pathlib import Path

from tfretina.cohort.ledger import LEDGER_NAME
from tfretina.cohort.settings import FILE_KINDS
from tfretina.errors import TfretinaError
from tfretina.files import PARTIAL_PREFIX
from tfretina.imaging.inputs import is_own_output
from tfretina.report import REPORT_NAME
from tfretina.tables import descriptions_of, spare_name

TABLE_NAME = "results.csv"
SPARE_TABLES = spare_name(Path(TABLE_NAME), "*").name
DESCRIPTIONS = [path.name for path in descriptions_of(Path(TABLE_NAME))]
EARLIER = "earlier"
_KIND_FOLDERS = [folder for folder, _ in FILE_KINDS.values()]


def file_of(name: str, kind: str) -> str:
    """Relative to the output folder, with forward slashes."""
    folder, suffix = FILE_KINDS[kind]
    return f"{folder}/{name}{suffix}"


def masks_in(path: Path, kind: str = "mask") -> Path:
    """An output folder's pictures of this kind. Any other path stands for itself."""
    masks = path / FILE_KINDS[kind][0]
    return masks if masks.is_dir() and is_own_output(masks) else path


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.set_aside_in: Path | None = None

    def create(self) -> None:
        """Other files may share the folder, unless they have one of the names that it needs."""
        if self.path.exists() and not self.path.is_dir():
            raise TfretinaError(f"{self.path} is a file. The output must be a folder.")
        names = [TABLE_NAME, *DESCRIPTIONS, REPORT_NAME, EARLIER, *_KIND_FOLDERS]
        taken = [name for name in names if os.path.lexists(self.path / name)]
        if taken and not (self.path / LEDGER_NAME).exists():
            raise TfretinaError(
                f"{self.path} already holds {', '.join(taken)}, with no record of a tfretina predict run. "
                "Nothing was changed. Choose another output folder."
            )
        self.path.mkdir(parents=True, exist_ok=True)

    def size_of(self, file: str) -> int | None:
        try:
            return os.lstat(os.path.join(self.path, file)).st_size  # noqa: PTH118 - thrice as fast as Path
        except OSError:
            return None

    def remove_partial_files(self) -> None:
        """A killed run may have left some."""
        for folder in _KIND_FOLDERS:
            for partial in (self.path / folder).rglob(PARTIAL_PREFIX + "*"):
                partial.unlink()

    def set_aside(self, file: str) -> bool:
        """Whether the file is out of the way. On Windows, one that is open in a spreadsheet cannot be moved."""
        if self.size_of(file) is None:
            return True
        folders = (self.path / EARLIER / str(number) for number in itertools.count(1))
        earlier = self.set_aside_in or next(folder for folder in folders if not folder.exists())
        target = earlier / file
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            (self.path / file).rename(target)
        except PermissionError:
            with suppress(OSError):
                os.removedirs(target.parent)  # those that are empty
            return False
        self.set_aside_in = earlier
        return True
