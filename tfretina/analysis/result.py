"""All that is known of one photo."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from tfretina.analysis.grading import NO_TREE, Grade, is_all_retina, why_not_fundus
from tfretina.analysis.landmarks import DiscPatch, look_at_disc, side_of
from tfretina.analysis.lazy import LazyMapping, lazy
from tfretina.analysis.quality import View, measure_quality
from tfretina.imaging.fov import FieldOfView
from tfretina.imaging.frame import Frame
from tfretina.imaging.photos import Photo
from tfretina.imaging.scale import choose_scale
from tfretina.inference.network import PhotoOutputs, Prediction

if TYPE_CHECKING:
    from tfretina.morphometry import Measurements, VesselTree
    from tfretina.morphometry.disc import Disc

SMALLEST_SIDE = 48
LOWEST_RESOLUTION = 300
TOO_SOFT = "too soft or dim round the disc for CRAE and CRVE, and other widths read high"


@dataclass(eq=False, repr=False)
class Segmentation:
    """One photo's result. Each part is made when first read, and the maps have the upright photo's size.

    The photo's pixels are not copied: read all but the vessels before you overwrite them.
    """

    photo: Photo
    _own_outputs: list[str]
    _of_picture: PhotoOutputs
    _found_field: FieldOfView
    """Even where a field is given, since a mask does not say whether the camera's rim shows."""
    _of_field: PhotoOutputs
    _vessels: Prediction
    _given_scale: float | None
    _screen: bool

    @property
    def outputs(self) -> Mapping[str, Any]:
        """What the model's own networks give for the field, by name."""
        return LazyMapping(self._own_outputs, self._of_field.__getitem__)

    @property
    def labels(self) -> Mapping[str, Any]:
        """The same as this result reports it, which `evaluate` scores: the disc seen close up, and so on."""
        finished = {
            "retina": lambda: self.fov,
            "usable": lambda: self.usable,
            "disc": lambda: self.disc,
            "av": lambda: np.dstack([self.arteries, self.veins]),
            "disc_centre": lambda: (disc := self.disc_circle) and np.array([disc.centre.real, disc.centre.imag]),
        }
        return LazyMapping(self._own_outputs, lambda name: finished[name]() if name in finished else self.outputs[name])

    @lazy
    def probability(self) -> np.ndarray:
        """float32 (H, W) from 0 to 1, and 0 outside the field of view."""
        return self._of_field["vessels"]

    @lazy
    def mask(self) -> np.ndarray:
        """bool (H, W): the vessels."""
        # The probability takes four bytes a pixel, so it is kept only for those who read it.
        probability = self.probability if "probability" in vars(self) else self._of_field["vessels"]
        return probability >= self._of_field.threshold("vessels")

    @lazy
    def artery_probability(self) -> np.ndarray:
        """uint8 (H, W): of artery against vein, from 0 to 255. It means something only on the mask."""
        artery, vein = cv2.split(self._classes.working["av"] + 1e-6)
        return self._classes.frame.to_photo(cv2.divide(artery, artery + vein, scale=255, dtype=cv2.CV_8U))

    @lazy
    def arteries(self) -> np.ndarray:
        """bool (H, W): the part of the mask that is artery. A vessel keeps one class along its length."""
        from tfretina.morphometry import vote

        with ThreadPoolExecutor(1) as beside:  # the network releases the GIL
            # Nothing of the photo's size is made there, since each thread's allocator keeps what it once held.
            looking = beside.submit(lambda: self._classes)
            tree, _ = self._tree, looking.result()
        return vote(tree, self.artery_probability)

    @lazy
    def veins(self) -> np.ndarray:
        """bool (H, W): the rest of the mask."""
        return self.mask > self.arteries

    @lazy
    def disc(self) -> np.ndarray:
        """bool (H, W): the optic disc, or nothing if it is out of view."""
        return self._disc.mask() if self._disc else np.zeros(self.field.shape, bool)

    @lazy
    def disc_circle(self) -> "Disc | None":
        """The disc's `centre` as x + iy, and its `diameter`, in pixels. None if too little of it is in view."""
        return self._disc.circle() if self._disc else None

    @lazy
    def fovea(self) -> np.ndarray | None:
        """(x, y) in pixels. None if it is out of view or hidden."""
        point = self._of_field["fovea"]
        return point if point is not None and self._grade.shows(point) else None

    @lazy
    def usable(self) -> np.ndarray:
        """bool (H, W): the part of the field in which vessels could be seen if they were there."""
        return self._grade.usable_mask()

    @property
    def usable_share(self) -> float:
        """Of the field of view."""
        return self._grade.usable_share

    @property
    def quality(self) -> float:
        """From 0 to 1: how surely usable the field is, on average. 0 for what is no fundus photo."""
        return 0.0 if self._fault or self._doubt else self._grade.quality

    @property
    def gradable(self) -> bool:
        """Whether this is a fundus photo of which enough is usable."""
        return self.advice is None

    @property
    def advice(self) -> str | None:
        """Why the photo is not gradable, and what to do about it. None if it is gradable."""
        return self._fault or (f"This is not a fundus photo: {self._doubt}." if self._doubt else self._grade.advice)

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
        """`L`, `R` or `B` for both, where the file says; or else by the places of the disc and the macula."""
        return self.photo.laterality or side_of(self.disc_circle, self._of_field["fovea"])

    @property
    def microns_per_pixel(self) -> float | None:
        """The file's scale or else the given one. An impossible one is passed over, with a warning."""
        return self._scale[0]

    @lazy
    def photo_figures(self) -> dict[str, float]:
        """Sharpness, contrast and exposure, by the names in QUALITY_COLUMNS."""
        return measure_quality(self.view)

    @property
    def refusal(self) -> str | None:
        """Why `tfretina predict` would fail this picture, or None."""
        return self._fault or (
            f"{self.advice} If it is one, use --no-screen." if self._screen and self._doubt else None
        )

    @lazy
    def warnings(self) -> list[str]:
        """What is wrong with the photo or its scale. What is wrong with the mask is in `measurements.warning`."""
        figures, named = self.photo_figures, "; ".join(self._grade.faults)
        plain = {
            "dark": figures["exposure"] < 0.12 or figures["underexposed_share"] > 0.2,
            "overexposed": figures["exposure"] > 0.85 or figures["overexposed_share"] > 0.15,
            NO_TREE: figures["contrast"] < 0.002,
        }
        faults = {
            **{fault: found and fault not in named for fault, found in plain.items()},
            "disc not in view": self.disc_circle is None,
            "low resolution": self._found_field.diameter < LOWEST_RESOLUTION,
            "no round field of view, so relative sizes are to the picture": not self._found_field.has_rim,
            f"may not be a fundus photo: {self._doubt}": self._doubt,
        }
        return [*self._grade.faults, *(fault for fault, found in faults.items() if found), *self._scale[1]]

    @lazy
    def measurements(self) -> "Measurements":
        """The figures of the usable part. With screening, a photo that is not gradable has none."""
        return self.measure()

    def measure(self, zones: bool = False) -> "Measurements":
        """As `measurements`. `zones` adds the figures of the zones round the disc and the fovea."""
        from tfretina.morphometry import Measurements, measure
        from tfretina.morphometry.columns import columns_for
        from tfretina.morphometry.trunks import RING

        if self._fault or (self._screen and not self.gradable):
            return Measurements(dict.fromkeys(columns_for(classes=True, disc=True, zones=zones)))
        arteries = self.arteries  # first, since it traces the tree beside its network
        found = measure(
            self._tree,
            None,
            self.microns_per_pixel,
            arteries=arteries,
            veins=self.veins,
            disc=self.disc,
            fovea=self.fovea,
            usable=self.usable if self.gradable else None,  # or else figures were asked for, whatever the verdict
            photo=self.photo.rgb,
            artery_probability=self.artery_probability,
            zones=zones,
        )
        disc = self.disc_circle
        if disc is None or self._grade.is_crisp(disc.centre, RING[1] * disc.diameter / 2):
            return found
        withheld = [name for name in found.summary if self._screen and name.startswith(("crae", "crve", "avr"))]
        warning = "; ".join(filter(None, [found.warning, TOO_SOFT]))
        return replace(found, summary=found.summary | dict.fromkeys(withheld), warning=warning)

    @lazy
    def view(self) -> View:
        """The field of view at the one small size at which photos are judged."""
        return View.of(self.photo.rgb, self.field)

    @lazy
    def _tree(self) -> "VesselTree":
        from tfretina.morphometry import trace  # masks alone start up without it

        return replace(trace(self.mask, self.fov), mask=self.mask)  # its own is a copy, since all lies in the field

    @lazy
    def _classes(self) -> Prediction:
        return self._of_field.seen_twice("av")

    @lazy
    def _grade(self) -> Grade:
        return Grade.of(self._of_field, self.field)

    @lazy
    def _disc(self) -> DiscPatch | None:
        return look_at_disc(self._of_field, self.field)

    @lazy
    def _fault(self) -> str | None:
        """What no option gets past."""
        height, width = self.field.shape
        if min(height, width) < SMALLEST_SIDE:
            return f"The picture is too small: {width}x{height} pixels. Use the original photo."
        return "The picture is blank." if self.view.is_blank else None

    @lazy
    def _doubt(self) -> str | None:
        # In grey, handwriting passes for a crop of vessels.
        is_likely = self._found_field.has_rim or (is_all_retina(self._of_field, self.field) and not self.view.is_grey)
        return why_not_fundus(self._of_picture, self._of_field, self.usable_share, is_likely)

    @lazy
    def _scale(self) -> tuple[float | None, list[str]]:
        field = self._found_field
        return choose_scale(field.diameter, self._given_scale, self.photo.microns_per_pixel, is_whole=field.has_rim)
