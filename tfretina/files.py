"""Writing files so that a killed process never leaves half of one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfretina.errors import TfretinaError

PARTIAL_PREFIX = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with the same suffix, that replaces it if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL_PREFIX + path.name)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(folder: Path, busy_message: str) -> Iterator[None]:
    """Create `folder` if need be, and hold it against other processes."""
    import filelock  # slow to import, and only training and export need it

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{PARTIAL_PREFIX}lock"
    try:
        held = filelock.FileLock(path, blocking=False).acquire()
    except filelock.Timeout:
        raise TfretinaError(busy_message) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows the release removes it
                path.unlink()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield an empty hidden folder inside a `locked` one, in which to prepare files that belong together."""
    stage = folder / f"{PARTIAL_PREFIX}stage"
    shutil.rmtree(stage, ignore_errors=True)  # a killed process's
    stage.mkdir()
    try:
        yield stage
    finally:
        shutil.rmtree(stage)
