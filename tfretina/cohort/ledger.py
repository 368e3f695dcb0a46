"""What an output folder remembers about each photo, so that a run can go on where another stopped."""

import json
import os
import sqlite3
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfretina.cohort import format_1
from tfretina.cohort.content import FileState
from tfretina.errors import TfretinaError

LEDGER_NAME = ".tfretina.sqlite"
FORMAT_VERSION = 2


@dataclass
class Record:
    photo: str
    """The input's absolute path, where it was last seen."""
    name: str
    """Its files' path inside each kind's folder, without the suffix."""
    made_with: str
    """Identifies the model and the settings."""
    version: str
    """Of tfretina."""
    out: str | None = None
    """The output folder's absolute path at that time. None in a record of format 1."""
    state: FileState | None = None
    digest: str | None = None
    """Of the photo's file."""
    measured: bool = False
    """Whether measurements were asked for. The row's may still be empty."""
    has_zones: bool = False
    """Whether the measurements that were asked for include the zones."""
    row: dict[str, Any] = field(default_factory=dict)
    """Its row of results.csv, without the files; empty until it is done."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The bytes in each finished file, by kind."""

    def __post_init__(self) -> None:
        self.state = self.state and FileState(*self.state)  # JSON gives a list

    @property
    def is_ok(self) -> bool:
        return self.row.get("status") == "ok"


class Ledger:
    """Records on disk, not in memory, which therefore stays flat."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __iter__(self) -> Iterator[Record]:
        return self.other_than(())

    def other_than(self, photos: Collection[str]) -> Iterator[Record]:
        """In the order of the photos' paths. Records may be saved and removed meanwhile."""
        last = b""
        query = "SELECT photo, record FROM photos WHERE photo > ? ORDER BY photo LIMIT 200"
        while batch := self._connection.execute(query, [last]).fetchall():
            yield from (Record(**json.loads(text)) for photo, text in batch if os.fsdecode(photo) not in photos)
            last = batch[-1][0]

    def __contains__(self, photo: str) -> bool:
        return bool(self._connection.execute("SELECT 1 FROM photos WHERE photo = ?", [os.fsencode(photo)]).fetchone())

    def __getitem__(self, photo: str) -> Record:
        found = self._connection.execute("SELECT record FROM photos WHERE photo = ?", [os.fsencode(photo)]).fetchone()
        if not found:
            raise KeyError(photo)
        return Record(**json.loads(found[0]))

    def has_name(self, name: str) -> bool:
        return bool(self._connection.execute("SELECT 1 FROM photos WHERE name = ?", [_folded(name)]).fetchone())

    def save(self, record: Record) -> None:
        values = [os.fsencode(record.photo), _folded(record.name), json.dumps(vars(record))]
        self._connection.execute("REPLACE INTO photos VALUES (?, ?, ?)", values)

    def remove(self, record: Record) -> None:
        self._connection.execute("DELETE FROM photos WHERE photo = ?", [os.fsencode(record.photo)])

    def move(self, record: Record, photo: str) -> None:
        self.remove(record)
        record.photo = photo
        self.save(record)

    def commit(self) -> None:
        self._connection.commit()


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """Hold the folder against other runs until the block ends, or the process does."""
    try:
        with closing(sqlite3.connect(folder / LEDGER_NAME, timeout=0.5)) as connection:
            connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            )
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise TfretinaError(
                    f"{folder} has format {version}, and this tfretina reads up to {FORMAT_VERSION}. "
                    "Upgrade tfretina, or choose another output folder."
                )
            if version < FORMAT_VERSION:
                _upgrade(connection)
            yield Ledger(connection)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise TfretinaError(
                f"Another run is writing to {folder}. Wait for it to end, or choose another output folder."
            ) from error
        raise TfretinaError(
            f"Cannot keep the record of finished photos in {folder / LEDGER_NAME} ({error}). "
            "Check the free space and the permissions, or choose another output folder."
        ) from error


def _upgrade(connection: sqlite3.Connection) -> None:
    """From nothing or from format 1, in one transaction."""
    connection.create_function("migrated", 1, lambda text: json.dumps(format_1.migrated(json.loads(text))))
    connection.executescript(
        "BEGIN; CREATE TABLE IF NOT EXISTS photos (photo BLOB PRIMARY KEY, name BLOB UNIQUE, record TEXT);"
        f"UPDATE photos SET record = migrated(record); PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
    )


def _folded(name: str) -> bytes:
    """Names that are one file on Windows or macOS count as one everywhere, so that the folder can be copied."""
    return os.fsencode(unicodedata.normalize("NFC", name).casefold())
