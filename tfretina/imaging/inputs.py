"""The search for input files."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from tfretina.errors import UsageError

# What operating systems and file servers leave beside photos.
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "system volume information"}

_LEDGER = ".tfretina.sqlite"
_PREDICTED = (
    *("masks", "probabilities", "overlays", "uncertainties", "predicted_av", "predicted_disc", "predicted_usable"),
    *("thumbnails", "report_previews", "report_layers", "segments", "earlier"),
)
_WRITTEN_BESIDE = {
    **dict.fromkeys(_PREDICTED, _LEDGER),
    "roc_pr.png": "scores.json",
    "curves.png": "run.json",
    "validation.png": "run.json",
    "golden": "export.json",
}
"""The folders and pictures that tfretina writes, and the file that it keeps beside each."""


def is_own_output(folder: Path) -> bool:
    """Whether tfretina wrote this folder or picture. The output folder around it may hold the user's files too."""
    name, parent = folder.name, folder.parent
    if name == "error_maps":  # by its name alone: an evaluation that was stopped has no scores.json
        return True
    return name in _WRITTEN_BESIDE and os.path.lexists(parent / _WRITTEN_BESIDE[name])


def find_files(
    paths: Iterable[str | os.PathLike[str]],
    suffixes: Collection[str],
    *,
    also: Callable[[Path], bool] = lambda path: False,
    skip_folder: Callable[[Path], bool] = is_own_output,
) -> list[Path]:
    """The named files, and those with one of the lower-case suffixes at any depth of the named folders.

    Each comes once, in a fixed order. Links are followed, and hidden entries passed over. A folder that cannot be
    listed is returned as if it were a file, so that reading it fails and the user hears of it.

    Args:
        also: asked about each file with another suffix.
        skip_folder: asked about each folder below the named ones. By default, tfretina's own outputs are skipped.
    """
    seen: set[str] = set()

    def is_new(location: str) -> bool:
        return location not in seen and not seen.add(location)  # type: ignore[func-returns-value]

    def search(folder: Path) -> Iterator[Path]:
        location = os.path.realpath(folder)
        if not is_new(location):
            return
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            yield folder
            return
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
                continue
            path = folder / entry.name
            if os.path.isdir(entry):  # noqa: PTH112 - Path.is_dir raises on a link it may not follow
                yield from () if skip_folder(path) else search(path)
            elif is_own_output(path):
                continue
            elif (path.suffix.lower() in suffixes or also(path)) and is_new(location + os.sep + entry.name):
                yield path

    found: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            found += search(path)
        elif not os.path.lexists(path):
            raise UsageError(f"{path} does not exist. Check the name, and quote it if it holds a space.")
        elif is_new(os.path.realpath(path.parent) + os.sep + path.name):
            found.append(path)
    return found
