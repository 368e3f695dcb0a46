"""What training and evaluation receive, whatever the source."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Example:
    """One photo at its own resolution: `image` is (H, W, 3) uint8 RGB, the masks are (H, W) bool."""

    id: str
    image: np.ndarray
    vessels: np.ndarray | None
    """None where the publisher withholds the label."""
    fov: np.ndarray
    fov_detected: bool = False
    second_observer: np.ndarray | None = None
    group: str = ""
    """The disease group, where the set has one."""
    subject: str = ""
    """Shared by the photos of one person, where that is known."""

    @property
    def fingerprint(self) -> str:
        """Recognises the same pixels under another name."""
        return hashlib.sha256(np.ascontiguousarray(self.image).data).hexdigest()[:16]


@dataclass(frozen=True)
class Dataset:
    """Named splits whose examples are decoded one at a time, when indexed."""

    name: str
    """A TFDS name with its config, or a folder's name. Never a full path: it is stored in models."""
    terms: str
    splits: Mapping[str, Sequence[Example]]
    """`train` and `test` (and `validation` if a folder has one), or `all` for a folder without splits."""
    observer: str = ""
    """Who drew `vessels`."""
