"""Working out what a run has left to do."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from tfretina import __version__
from tfretina.analysis import Segmenter
from tfretina.cohort.folder import OutputFolder, file_of
from tfretina.cohort.inputs import common_folder, names_for
from tfretina.cohort.ledger import Ledger, Record
from tfretina.cohort.moves import follow_moved_photos, follow_moved_project, has_changed, location_of
from tfretina.cohort.settings import FILE_KINDS, Settings


def made_with(segmenter: Segmenter, settings: Settings) -> str:
    """Identifies the model and the settings that shape results. One table never mixes two of these."""
    return f"{segmenter.digest} {settings.flips} {settings.screen} {settings.microns_per_pixel or 0:g}"


def set_aside_other_settings(ledger: Ledger, folder: OutputFolder, current: str) -> int:
    """Set aside what another model or other settings made. Returns the number of rows that go."""
    rows = 0
    for record in ledger:
        if record.made_with != current:
            _set_aside(record, ledger, folder)
            rows += bool(record.row)
    return rows


def enrol(
    photos: list[str], paths: list[Path], ledger: Ledger, folder: OutputFolder, current: str
) -> Iterator[tuple[str, Record]]:
    """Yield each photo's record, after setting aside the files of a changed photo and files that were edited."""
    out, root = os.path.realpath(folder.path), common_folder(paths)
    given = {location_of(photo): photo for photo in photos}
    follow_moved_project(ledger, given, out)
    follow_moved_photos(ledger, given)
    for record in ledger.other_than(given):
        _check_other(record, ledger)

    def is_free(name: str) -> bool:
        return not ledger.has_name(name) and all(folder.size_of(file_of(name, kind)) is None for kind in FILE_KINDS)

    for location, photo in given.items():
        own_name = []
        if location in ledger:
            known = ledger[location]
            before = vars(known).copy()
            if not ((known.is_ok or known.sizes) and has_changed(known)):
                _refresh(known, photo, out, folder)
                if vars(known) != before:
                    ledger.save(known)
                yield photo, known
                continue
            _set_aside(known, ledger, folder)
            own_name = [known.name]
        name = next(filter(is_free, chain(own_name, names_for(Path(photo), root))))
        record = Record(location, name, current, __version__, out)
        ledger.save(record)
        yield photo, record


def is_done(record: Record, settings: Settings) -> bool:
    """Failed photos are tried again: the fault may have passed."""
    has_figures = record.measured >= settings.measure and record.has_zones >= settings.zones
    return has_figures and settings.file_kinds <= record.sizes.keys()


def _set_aside(record: Record, ledger: Ledger, folder: OutputFolder) -> None:
    ledger.remove(record)
    for kind in FILE_KINDS:
        folder.set_aside(file_of(record.name, kind))


def _refresh(record: Record, photo: str, out: str, folder: OutputFolder) -> None:
    def is_kept(kind: str, size: int) -> bool:
        file = file_of(record.name, kind)
        return folder.size_of(file) == size or not folder.set_aside(file)

    record.out = out
    record.sizes = {kind: size for kind, size in record.sizes.items() if is_kept(kind, size)}
    typed = record.row.get("input", photo)
    if typed != photo and location_of(typed) != record.photo:
        record.row = record.row | {"input": photo}


def _check_other(record: Record, ledger: Ledger) -> None:
    """The row of a photo that the run was not given stays, but its `input` must not lead to the wrong place."""
    if not record.is_ok and os.path.isdir(record.photo) and os.access(record.photo, os.R_OK | os.X_OK):  # noqa: PTH112
        ledger.remove(record)  # it stood for a folder that could not be searched
        return
    typed = record.row.get("input", record.photo)
    if (
        typed != record.photo
        and location_of(typed) != record.photo
        and any(map(os.path.lexists, (typed, record.photo)))
    ):
        record.row["input"] = record.photo
        ledger.save(record)
