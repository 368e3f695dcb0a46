"""All that is known of one photo."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tfretina.analysis import screening
from tfretina.analysis.lazy import lazy
from tfretina.analysis.quality import View, measure_quality, quality_warnings
from tfretina.imaging.fov import FieldOfView, find_fov
from tfretina.imaging.frame import Frame
from tfretina.imaging.photos import Photo
from tfretina.imaging.scale import choose_scale
from tfretina.inference.network import PhotoOutputs, Prediction

if TYPE_CHECKING:
    from tfretina.morphometry import Measurements


@dataclass(eq=False, repr=False)
class Segmentation:
    """One photo's result. Each part is made when first read, and the maps have the upright photo's size.

    The photo's pixels are not copied: read all but the vessels before you overwrite them.
    """

    photo: Photo
    outputs: PhotoOutputs
    """All that the model gives, by name."""
    _vessels: Prediction
    _given_scale: float | None
    _screen: bool

    @lazy
    def probability(self) -> np.ndarray:
        """float32 (H, W) from 0 to 1, and 0 outside the field of view."""
        return self.outputs["vessels"]

    @lazy
    def mask(self) -> np.ndarray:
        """bool (H, W): the vessels."""
        # The probability takes four bytes a pixel, so it is kept only for those who read it.
        probability = self.probability if "probability" in vars(self) else self.outputs["vessels"]
        return probability >= self.outputs.threshold("vessels")

    @lazy
    def arteries(self) -> np.ndarray | None:
        """bool (H, W): the part of the mask that is artery. None if the model does not tell."""
        return self.mask & (self.outputs["av"].argmax(axis=2) == 0) if "av" in self.outputs else None

    @lazy
    def veins(self) -> np.ndarray | None:
        """bool (H, W): the rest of the mask. None if the model does not tell."""
        return None if self.arteries is None else self.mask & ~self.arteries

    @lazy
    def disc(self) -> np.ndarray | None:
        """bool (H, W): the optic disc. None if the model does not find discs."""
        return self.outputs["disc"] >= self.outputs.threshold("disc") if "disc" in self.outputs else None

    @lazy
    def fovea(self) -> np.ndarray | None:
        """(x, y) in pixels. None if it is out of view, or if the model does not find it."""
        return self.outputs.get("fovea")

    @property
    def frame(self) -> Frame:
        return self._vessels.frame

    @property
    def field(self) -> FieldOfView:
        return self.frame.field

    @property
    def fov(self) -> np.ndarray:
        """bool (H, W): the field of view."""
        return self.field.mask

    @property
    def uncertainty(self) -> np.ndarray | None:
        """float32 (H, W) from 0 to 1: the highest minus the lowest of the four flips. None without `flips`."""
        spread = self._vessels.spread
        return None if spread is None else self.frame.to_photo(spread["vessels"])

    @property
    def laterality(self) -> str | None:
        """`L`, `R` or `B` for both, where the file says."""
        return self.photo.laterality

    @property
    def microns_per_pixel(self) -> float | None:
        """The file's scale or else the given one. An impossible one is passed over, with a warning."""
        return self._scale[0]

    @lazy
    def quality(self) -> dict[str, float]:
        """By the names in QUALITY_COLUMNS."""
        return measure_quality(self.view)

    @lazy
    def refusal(self) -> str | None:
        """Why `tfretina predict` would fail this picture, or None."""
        height, width = self.field.shape
        if min(height, width) < screening.SMALLEST_SIDE:
            return f"The picture is too small: {width}x{height} pixels. Use the original photo."
        if screening.is_blank(self.view):
            return "The picture is blank."
        if self._screen and self._doubt:
            return f"This is not a fundus photo: {self._doubt}. If it is one, use --no-screen."
        return None

    @lazy
    def warnings(self) -> list[str]:
        """What is wrong with the photo or its scale. What is wrong with the mask is in `measurements.warning`."""
        warnings = quality_warnings(self.quality, self._seen_field)
        if self._doubt:
            warnings.append(f"may not be a fundus photo: {self._doubt}")
        if not self._has_tree:
            warnings.append("no vessel tree is visible")
        return warnings + self._scale[1]

    @lazy
    def measurements(self) -> "Measurements":
        """The figures of the mask. With screening, a refused picture and one without a vessel tree have none."""
        from tfretina.morphometry import SUMMARY_COLUMNS, Measurements, measure  # masks alone start up without it

        if self.refusal or (self._screen and not self._has_tree):
            return Measurements(dict.fromkeys(SUMMARY_COLUMNS))
        return measure(
            self.mask,
            self.fov,
            self.microns_per_pixel,
            arteries=self.arteries,
            veins=self.veins,
            disc=self.disc,
            fovea=self.fovea,
        )

    @lazy
    def view(self) -> View:
        """The field of view at the one small size at which photos are judged."""
        return View.of(self.photo.rgb, self.field)

    @lazy
    def _seen_field(self) -> FieldOfView:
        # A given mask does not say whether the camera's rim shows.
        return self.field if self.field.given_mask is None else find_fov(self.photo.rgb)

    @lazy
    def _has_tree(self) -> bool:
        return screening.shows_vessel_tree(self.view, self.frame.without_margin(self._vessels.working["vessels"]))

    @lazy
    def _doubt(self) -> str | None:
        doubt = screening.why_not_fundus(self.view, self._seen_field.has_rim, self._has_tree)
        if not doubt and screening.has_other_fields(self.photo.rgb, self._seen_field):
            return "it shows several pictures, each of which needs a file of its own"
        return doubt

    @lazy
    def _scale(self) -> tuple[float | None, list[str]]:
        field = self._seen_field
        return choose_scale(field.diameter, self._given_scale, self.photo.microns_per_pixel, is_whole=field.has_rim)
