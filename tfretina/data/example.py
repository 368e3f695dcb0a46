"""What training and evaluation receive, whatever the source."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tfretina.kinds import KINDS


@dataclass(frozen=True)
class Example:
    """One photo at its own resolution: `image` is (H, W, 3) uint8 RGB, the masks are (H, W) bool."""

    id: str
    image: np.ndarray
    vessels: np.ndarray | None
    """None if the photo has no such label. Floats from 0 to 1 are learnt as a soft label."""
    fov: np.ndarray
    fov_detected: bool = False
    second_observer: np.ndarray | None = None
    group: str = ""
    """The disease group, where the set has one."""
    subject: str = ""
    """Shared by the photos of one person, where that is known."""
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Further labels, by the names in `tfretina.kinds`. `vessels` is among them only where the label says more than
    the mask can, by being soft or partly unknown."""

    def label(self, name: str) -> np.ndarray | None:
        """The label of this kind in its fullest form, or None if the photo has none."""
        if name == "vessels":
            return None if self.vessels is None else self.labels.get(name, self.vessels)
        return self.labels[name] if name in self.labels else KINDS[name].derive(self)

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
    """Who drew the labels."""
    is_public: bool = False
    """Whether `name` is a published set's. Any other name may identify a person, and never enters an export."""
