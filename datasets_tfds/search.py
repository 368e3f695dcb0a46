"""Finding a publisher's files in a folder: at any depth, in archives, among the files of other sets."""

import filecmp
import gzip
import lzma
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

from tfretina.errors import TfretinaError
from tfretina.imaging.inputs import find_files

_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
# Not 7-Zip, whose Debian build cannot unpack RAR.
_RAR_COMMANDS = (("unrar", "x", "-y", "-p-"), ("bsdtar", "-xf"))
_UNPACKING_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError)
_MAX_NESTING = 2
_MAX_MEMBER_BYTES = 4 << 30


def rar_command() -> tuple[str, ...]:
    """A command that unpacks the RAR file given after it into the working folder."""
    for command in _RAR_COMMANDS:
        if shutil.which(command[0]):
            return command
    raise TfretinaError(
        f"Unpacking a RAR archive needs one of {', '.join(command[0] for command in _RAR_COMMANDS)}. "
        "Install one, or unpack the archive yourself and give that folder as --manual-dir."
    )


class FileSearch:
    """Matches by whole file name in any letter case. Where names repeat, the nearest folders decide.

    A file that is wanted from one of `named_folders` counts only in a folder of that name.
    """

    def __init__(
        self, wanted: Iterable[Path], archive_names: Iterable[str], scratch: Path, named_folders: Iterable[str] = ()
    ) -> None:
        self.found: dict[Path, Path] = {}
        """From the publisher's path to a plain file, which is under `scratch` if it had to be unpacked."""
        self.unreadable: list[str] = []
        self.archives_seen: set[str] = set()
        """Their names, in lower case."""
        self.conflicts: dict[Path, str] = {}
        """The wanted files whose best fits differ."""
        self._named_folders = set(named_folders)
        self._wanted: dict[str, list[Path]] = defaultdict(list)
        for path in wanted:
            self._wanted[path.name.lower()].append(path)
        self._archive_names = {name.lower() for name in archive_names}
        self._scratch = scratch
        self._origins: dict[Path, tuple[int, str]] = {}

    def look_in(self, folder: Path) -> None:
        if not folder.exists():
            return
        # A RAR cannot be searched without unpacking it all, so only a set that comes as one does that.
        packed = _ARCHIVE_SUFFIXES + tuple(Path(name).suffix for name in self._archive_names)
        archives = []
        for path in find_files([folder], {"." + name.rpartition(".")[2] for name in (*self._wanted, *packed)}):
            if path.name.lower().endswith(packed):
                archives.append(path)
            else:
                self._offer(path.absolute().as_posix(), partial(path.open, "rb"), path)
        for path in sorted(archives, key=lambda path: path.name.lower() not in self._archive_names):
            if len(self.found) < sum(map(len, self._wanted.values())):
                self.unpack(path, path.as_posix())

    def unpack(self, archive: Path, name: str, depth: int = 0) -> None:
        """Take the wanted members in one pass. They are saved under our names, never the archive's."""
        self.archives_seen.add(Path(name).name.lower())
        try:
            if name.lower().endswith(".rar"):
                self._unpack_rar(archive)
            elif name.lower().endswith(".zip"):
                with zipfile.ZipFile(archive) as zipped:
                    for entry in zipped.infolist():
                        self._member(f"{name}/{entry.filename}", entry.file_size, partial(zipped.open, entry), depth)
            else:
                with tarfile.open(archive) as tar:
                    for member in filter(tarfile.TarInfo.isfile, tar):
                        self._member(f"{name}/{member.name}", member.size, partial(tar.extractfile, member), depth)
        except _UNPACKING_ERRORS as error:
            self._note_unreadable(name, error)

    def _note_unreadable(self, name: str, error: Exception) -> None:
        reason = str(error).partition("\n")[0].rstrip(":")
        self.unreadable.append(f"{name} cannot be unpacked: {reason}.")

    def _unpack_rar(self, archive: Path) -> None:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        command = [*rar_command(), str(archive.absolute())]
        if subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True).returncode:
            raise RuntimeError(f"{command[0]} failed")
        self.look_in(folder)

    def _member(self, name: str, size: int, open_member: Callable[[], Any], depth: int) -> None:
        name = name.replace("\\", "/")
        if size > _MAX_MEMBER_BYTES or PurePosixPath(name).name.startswith("."):
            return
        if not name.lower().endswith(_ARCHIVE_SUFFIXES):
            self._offer(name, open_member)
        elif depth < _MAX_NESTING:
            with open_member() as content:
                inner = self._save(content, "archive")
            self.unpack(inner, name, depth + 1)
            inner.unlink()

    def _offer(self, name: str, open_file: Callable[[], Any], path: Path | None = None) -> None:
        parts = PurePosixPath(name.lower().removesuffix(".gz")).parts
        fits = sorted((_common_tail(parts, wanted), wanted) for wanted in self._wanted.get(parts[-1], ()))
        if not fits or (len(fits) > 1 and fits[-1][0] == fits[-2][0]):
            return
        fit, wanted = fits[-1]
        best_fit, best_name = self._origins.get(wanted, (0, ""))
        if fit < max(best_fit, 2 if wanted.parent.name in self._named_folders else 1):
            return
        is_gzipped = name.lower().endswith(".gz")
        if path is None or is_gzipped:
            try:
                with open_file() as raw, gzip.open(raw) if is_gzipped else raw as content:
                    path = self._save(content, wanted.name)
            except _UNPACKING_ERRORS as error:
                self._note_unreadable(name, error)
                return
        if fit > best_fit:
            self.conflicts.pop(wanted, None)
        elif not _same_picture(path, self.found[wanted]):
            self.conflicts[wanted] = f"{best_name} and {name} differ. Give a manual folder that holds only one."
        self.found[wanted], self._origins[wanted] = path, (fit, name)

    def _save(self, content: Any, name: str) -> Path:
        path = Path(tempfile.mkdtemp(dir=self._scratch), name)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        return path


def _same_picture(first: Path, second: Path) -> bool:
    """A set that repeats another's photos may have saved them again."""
    if filecmp.cmp(first, second, shallow=False):
        return True
    try:
        with Image.open(first) as one, Image.open(second) as other:
            return (one.size, one.convert("RGB").tobytes()) == (other.size, other.convert("RGB").tobytes())
    except (OSError, ValueError):
        return False


def _common_tail(parts: tuple[str, ...], wanted: Path) -> int:
    pairs = zip(reversed(parts), reversed(wanted.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1].lower(), pairs)))
