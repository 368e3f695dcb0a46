"""The kinds of thing that a photo can be labelled with, and that a network can give.

A label and an output of one name mean the same. Folders, builders, training, export and the runtime go by these
definitions and know no kind by its name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from tfretina.data.example import Example

Form = Literal["map", "point", "score"]


@dataclass(frozen=True)
class Kind:
    """How a label is held depends on its form.

    A map is (H, W), or (H, W, C) if it has several channels. It is bool, or float32 from 0 to 1 with NaN where it is
    not known. A point is float32 (x, y) in pixels, with pixel centres at whole numbers. A score is float32 (C,),
    from 0 to 1.
    """

    name: str
    form: Form
    description: str
    channels: tuple[str, ...] = ()
    """The names of a map's or a score's channels, if there are several."""
    column: str = ""
    """In points.csv, a point is in `<column>_x` and `<column>_y`, and a score in `<column>`, or in
    `<column>_<channel>` if it has several. By default, `name`."""
    within: str = ""
    """The map whose pixels this one sorts into classes. Elsewhere it means nothing, and is not learnt."""
    loss_weight: float = 1.0
    """Beside a network's other outputs. What covers few pixels needs more."""
    derive: Callable[["Example"], np.ndarray | None] = lambda example: None
    """Makes the label from others, for an example that lacks it."""

    @property
    def channel_count(self) -> int:
        return len(self.channels) or 1


def _centre_of_disc(example: "Example") -> np.ndarray | None:
    disc = example.label("disc")
    if disc is None or not (disc >= 0.5).any():
        return None
    return np.argwhere(disc >= 0.5).mean(axis=0)[::-1].astype(np.float32)


KINDS = {
    kind.name: kind
    for kind in (
        Kind("vessels", "map", "blood vessels"),
        Kind("av", "map", "arteries and veins; a crossing is both", channels=("artery", "vein"), within="vessels"),
        Kind(
            "retina",
            "map",
            "the part of the picture that shows the retina",
            loss_weight=4,
            derive=lambda example: example.fov,
        ),
        Kind("usable", "map", "the part in which vessels could be seen", loss_weight=2),
        Kind("disc", "map", "the optic disc", loss_weight=10),
        Kind("disc_centre", "point", "the centre of the disc", column="disc", loss_weight=10, derive=_centre_of_disc),
        Kind("fovea", "point", "the centre of the macula", loss_weight=20),
        Kind(
            "faults",
            "score",
            "what spoils the photo",
            channels=("blur", "haze", "darkness", "glare", "lid"),
            loss_weight=1.5,
        ),
        Kind(
            "content",
            "score",
            "what the picture is, if not one plain photo of a fundus",
            channels=("other", "bright_vessels", "swapped", "several"),
            loss_weight=1.5,
        ),
    )
}
