"""Whether a file still holds what it held."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from tfretina.imaging.photos import MAX_FILE_MEGABYTES


class FileState(NamedTuple):
    """While this stays the same, so does the content, and the file need not be read."""

    size: int
    modified_ns: int
    changed_ns: int
    """Copying tools restore the time of modification, but cannot restore this one."""
    inode: int


def state_of(photo: str) -> FileState | None:
    try:
        status = Path(photo).stat()
    except OSError:
        return None
    return FileState(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def digest_of(photo: str) -> str | None:
    """None for what cannot be read as a photo's file, such as a pipe."""
    path = Path(photo)
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_MEGABYTES * 1e6:
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
