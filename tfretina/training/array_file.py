"""Arrays in a temporary file, which other processes can map. It has no name, and so cannot outlive a killed run."""

import math
import mmap
import tempfile
import weakref
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stored:
    """Where a uint8 array lies in the file."""

    offset: int
    shape: tuple[int, ...]

    def read(self, pages: mmap.mmap) -> np.ndarray:
        return np.frombuffer(pages, np.uint8, math.prod(self.shape), self.offset).reshape(self.shape)


class ArrayFile:
    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as this object
        weakref.finalize(self, self.file.close)

    def add(self, array: np.ndarray) -> Stored:
        stored = Stored(self.file.seek(0, 2), array.shape)
        self.file.write(np.ascontiguousarray(array, np.uint8).data)
        self.file.flush()
        return stored


def mapped(descriptor: int) -> mmap.mmap:
    return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
