"""Recognising photos that now lie elsewhere, so that each keeps its one row."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from tfretina.cohort import format_1
from tfretina.cohort.content import digest_of, state_of
from tfretina.cohort.ledger import Ledger, Record


def location_of(photo: str) -> str:
    """The same however the path was typed. Two links to one file stay two photos."""
    folder, name = os.path.split(photo)
    return os.path.join(os.path.realpath(folder), name)  # noqa: PTH118


def follow_moved_project(ledger: Ledger, given: Collection[str], out: str) -> None:
    """Photos that were moved or copied along with the output folder. One unchanged photo vouches for the rest."""

    def moves() -> Iterator[tuple[Record, str, str]]:
        for record in ledger.other_than(given):
            if record.out != out:
                project, location = _place_in_project(record, out)
                if location not in ledger and os.path.lexists(location):
                    yield record, project, location

    moved: set[str] = set()
    for record, project, location in moves():
        if project not in moved and _holds_photo(location, record):
            moved.add(project)
    for record, project, location in moves() if moved else ():
        if project in moved:
            record.out = record.out and out
            ledger.move(record, location)


def follow_moved_photos(ledger: Ledger, given: Collection[str]) -> None:
    """A new photo takes over the record of a vanished one with its content, if it has that name or is that file."""
    new = [location for location in given if location not in ledger]
    vanished: defaultdict[tuple, list[str]] = defaultdict(list)
    sizes = set()
    for record in ledger.other_than(given) if new else ():
        path, state = Path(record.photo), record.state
        if state and record.out is None:
            vanished[path.parts[-1 - record.name.count("/") :]].append(record.photo)
        elif state and not os.path.lexists(path):
            vanished[record.digest, path.name].append(record.photo)
            vanished[record.digest, state.inode, state.modified_ns].append(record.photo)
        else:
            continue
        sizes.add(state.size)

    for location in new if sizes else ():
        state, parts = state_of(location), Path(location).parts
        if state is None or state.size not in sizes:
            continue
        digest = digest_of(location)
        keys = [(digest, state.inode, state.modified_ns), (digest, parts[-1])]
        keys += [parts[start:] for start in range(len(parts))]
        photos = [photo for key in keys for photo in vanished.get(key, ()) if photo in ledger]
        # Of identical copies, the one whose path ends most alike.
        photos.sort(key=lambda photo: -len(os.path.commonprefix([photo[::-1], location[::-1]])))  # noqa: RUF071
        for record in (ledger[photo] for photo in photos):
            if record.out or _holds_photo(location, record):
                ledger.move(record, location)
                break


def has_changed(record: Record) -> bool:
    """Whether the photo's file has other content now. One that cannot be read has not. Updates the record."""
    state = state_of(record.photo)
    if state is None or state == record.state or (digest := digest_of(record.photo)) is None:
        return False
    is_same = digest == record.digest if record.digest else _holds_photo(record.photo, record)
    record.state, record.digest = state, digest
    return not is_same


def _holds_photo(location: str, record: Record) -> bool:
    now, then = state_of(location), record.state
    if now is None or then is None or now.size != then.size:
        return False
    if record.digest is None:
        return format_1.is_same_photo(location, now, then, record.row)
    return now == then or digest_of(location) == record.digest


def _place_in_project(record: Record, out: str) -> tuple[str, str]:
    """The folder that held both the photo and the results, and where the photo lies if that folder has moved."""
    if record.out is None:
        typed = record.row.get("input", record.photo)
        return record.photo.removesuffix(typed), location_of(typed)
    try:
        relative = os.path.relpath(record.photo, record.out)
    except ValueError:  # they are on different drives
        return "", record.photo
    return os.path.commonpath([record.photo, record.out]), os.path.normpath(Path(out, relative))
