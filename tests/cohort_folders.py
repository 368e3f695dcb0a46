"""Making and reading the folders of `tfretina predict`, below the working folder."""

import csv
import errno
import os
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from pictures import fundus, with_opencv
from PIL import Image

from tfretina.cohort.ledger import LEDGER_NAME

EYE = with_opencv(fundus(), ".bmp")
OTHER_EYE = with_opencv(np.fliplr(fundus()), ".bmp")


def put(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def table(out="out", name="results.csv"):
    with Path(out, name).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    by_input = {row["input"]: row for row in rows}
    assert len(by_input) == len(rows)
    return by_input


def mask(row):
    with Image.open(Path("out", row["mask"])) as image:
        return np.array(image)


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != LEDGER_NAME)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@contextmanager
def open_in_spreadsheet(*names):
    """As on Windows: these files can be neither moved nor replaced."""

    def guarded(move):
        def guarded_move(source, target):
            if {Path(source), Path(target)} & set(map(Path, names)):
                raise PermissionError(errno.EACCES, "Access is denied", str(target))
            move(source, target)

        return guarded_move

    with patch("os.rename", guarded(os.rename)), patch("os.replace", guarded(os.replace)):
        yield
