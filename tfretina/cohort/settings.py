"""What a cohort run is asked to produce."""

from collections.abc import Collection
from dataclasses import dataclass

from tfretina.errors import UsageError
from tfretina.imaging.scale import check_scale

SAVE_KINDS = ("mask", "probability", "overlay", "uncertainty", "av", "disc", "usable")
FILE_KINDS = {
    "mask": ("masks", ".png"),
    "probability": ("probabilities", ".png"),
    "overlay": ("overlays", ".jpg"),
    "uncertainty": ("uncertainties", ".png"),
    # Not av/, disc/ and usable/, which are the names of a dataset's labels.
    "av": ("predicted_av", ".png"),
    "disc": ("predicted_disc", ".png"),
    "usable": ("predicted_usable", ".png"),
    "thumbnail": ("thumbnails", ".jpg"),
    "preview": ("report_previews", ".jpg"),
    "layers": ("report_layers", ".png"),
    "segment_table": ("segments", ".csv"),
}
"""Each file that a photo can get: its column in results.csv, its folder and its suffix."""
REPORT_KINDS = {"thumbnail", "preview", "layers"}


@dataclass(frozen=True)
class Settings:
    """The options of `tfretina predict`, under the same names."""

    save: Collection[str] = ("mask",)
    """Of SAVE_KINDS. The mask is always saved."""
    measure: bool = False
    segments: bool = False
    """Implies `measure`."""
    microns_per_pixel: float | None = None
    """For photos that do not state their own scale."""
    report: bool = False
    flips: bool = False
    """Implied by saving `uncertainty`."""
    screen: bool = True
    """Fail pictures that are not fundus photos, and leave ungradable photos unmeasured."""
    zones: bool = False
    """Implies `measure`."""

    def __post_init__(self) -> None:
        if isinstance(self.save, str):
            object.__setattr__(self, "save", self.save.lower().replace(",", " ").split())
        if unknown := [kind for kind in self.save if kind not in SAVE_KINDS]:
            raise UsageError(f"Cannot save {unknown[0]!r}. Choose from: {', '.join(SAVE_KINDS)}.")
        check_scale(self.microns_per_pixel)
        object.__setattr__(self, "measure", self.measure or self.segments or self.zones)
        object.__setattr__(self, "flips", self.flips or "uncertainty" in self.save)

    @property
    def file_kinds(self) -> set[str]:
        extras = {"mask": True, "segment_table": self.segments, **dict.fromkeys(REPORT_KINDS, self.report)}
        return {*self.save, *(kind for kind, wanted in extras.items() if wanted)}
