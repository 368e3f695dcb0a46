"""The search for input files."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path


def find_files(
    paths: Iterable[str | os.PathLike[str]], suffixes: Collection[str], *, exclude: Iterable[Path] = ()
) -> list[Path]:
    found = []
    for path in map(Path, paths):
        if path.is_dir():
            found += sorted(
                p for p in path.rglob("*") if p.suffix.lower() in suffixes and not p.name.startswith(".")
            )
        else:
            found.append(path)
    return list(dict.fromkeys(found))
