"""From the overview network's outputs to a verdict, in words that an operator can act on."""

from dataclasses import dataclass

import cv2
import numpy as np

from tfretina.imaging.fov import FieldOfView
from tfretina.imaging.frame import Frame
from tfretina.inference.network import PhotoOutputs, Prediction
from tfretina.kinds import KINDS

LEAST_USABLE_SHARE = 0.6
LEAST_DENSITY = 0.01
"""Of vessels in the field. Under it there is nothing to measure, however clear the picture."""
SMOOTHING = 3
"""In the overview network's pixels. Specks and slivers would cut vessels into pieces."""
CRISP = 0.97
"""Of the usable map. Below it, blur still shows the vessels, but changes their widths by about a tenth."""
LESSER_FAULT = 0.2
"""The score from which an ungradable photo's faults are named. Darkness and haze also pass for blur, which leads."""
SURE_RETINA, SURE_LANDMARK = 0.97, 0.5
NO_TREE = "no vessel tree is visible"
NO_LANDMARK = "it shows no round field, disc or macula"

_FAULTS = {
    "blur": ("out of focus or blurred", "Focus again, and hold the camera still."),
    "haze": ("haze or low contrast", "Clean the lens, and aim past any cataract."),
    "darkness": ("too dark", "Raise the flash, or let the pupil widen."),
    "glare": ("glare or overexposed", "Centre the camera on the pupil, and check its distance and flash."),
    "lid": ("lid or lashes", "Hold the eye open."),
}
_CONTENT = {
    "several": "it shows several pictures, each of which needs a file of its own",
    "other": "it shows no retina",
    "swapped": "its red and blue are swapped, as when BGR is read as RGB",
    "bright_vessels": "its vessels are bright, as in an angiogram or a negative",
}


def _scores(prediction: Prediction, name: str) -> dict[str, float]:
    return dict(zip(KINDS[name].channels, prediction.working[name].tolist(), strict=True))


def why_not_fundus(picture: PhotoOutputs, field: PhotoOutputs, usable_share: float, looks_like_one: bool) -> str | None:
    """Only the whole picture shows several fields, and only a close look shows what a small field holds.

    Args:
        looks_like_one: whether anything but the network's scores speaks for a fundus.
    """
    scores = _scores(field.prediction("content"), "content")
    scores["several"] = _scores(picture.prediction("content"), "content")["several"]
    if usable_share < LEAST_USABLE_SHARE / 2:  # vessels that hardly show are neither bright nor dark
        scores["bright_vessels"] = 0
    causes = [cause for name, cause in _CONTENT.items() if scores[name] >= field.threshold("content")]
    if causes or looks_like_one:
        return next(iter(causes), None)
    # The network has seen no real picture of anything else, so a disc or a macula must bear it out in both looks.
    peak = min(
        max(look.prediction(name).working[name].max() for name in ("disc_centre", "fovea")) for look in (picture, field)
    )
    return None if peak >= SURE_LANDMARK else NO_LANDMARK


def is_all_retina(outputs: PhotoOutputs, field: FieldOfView) -> bool:
    overview = outputs.prediction("retina")
    return cv2.mean(overview.in_box("retina"), Frame(field, overview.frame.shape).field_mask())[0] >= SURE_RETINA


@dataclass(frozen=True)
class Grade:
    quality: float
    usable_share: float
    faults: list[str]
    """The worst first."""
    advice: str | None
    """None if the photo is gradable."""
    _field: Frame
    _usable: np.ndarray

    @classmethod
    def of(cls, outputs: PhotoOutputs, field: FieldOfView) -> "Grade":
        overview = outputs.prediction("usable")
        frame = Frame(field, overview.frame.shape)
        inside, usable = frame.field_mask(), overview.in_box("usable")[..., 0]
        # Smoothed, and carried out to the rim, at which the network's map fades.
        weight = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), SMOOTHING) / 255
        usable = cv2.GaussianBlur(cv2.copyTo(usable, inside), (0, 0), SMOOTHING) / (weight + 1e-6)
        quality, share = (cv2.mean(each, inside)[0] for each in (usable, (usable >= 0.5).view(np.uint8)))
        scores = _scores(outputs.prediction("faults"), "faults")
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        is_spoilt = share < LEAST_USABLE_SHARE
        least = min(LESSER_FAULT, scores[ranked[0]]) if is_spoilt else 0.5
        named = [_FAULTS[name] for name in ranked if scores[name] >= least]
        faults = [fault for fault, _ in named]
        advice = f"Ungradable: {'; '.join(faults)}. {' '.join(remedy for _, remedy in named)}" if is_spoilt else None
        if _density(outputs) < LEAST_DENSITY:
            faults.append(NO_TREE)
            if not advice:
                quality, share, usable = 0.0, 0.0, np.zeros_like(usable)
                advice = f"Ungradable: {NO_TREE}. Take the photo again."
        return cls(round(quality, 4), round(share, 4), faults, advice, frame, usable)

    def shows(self, point: np.ndarray) -> bool:
        """Whether anything can be made out at this (x, y) of the photo."""
        x, y = np.rint(self._field.point_to_frame(point)).astype(int).clip(0, np.array(self._usable.shape[::-1]) - 1)
        return bool(self._usable[y, x] >= 0.25)

    def is_crisp(self, centre: complex, radius: float) -> bool:
        """Whether the usable part of this circle in the photo is surely so, and not just barely."""
        middle, corner = self._field.point_to_frame(np.array([centre.real, centre.imag]) + np.array([[0], [radius]]))
        circle = cv2.ellipse(np.zeros(self._usable.shape, np.uint8), (middle, 2 * (corner - middle), 0), 1, -1)
        return cv2.mean(self._usable, circle & self._field.field_mask() & (self._usable >= 0.5))[0] >= CRISP

    def usable_mask(self) -> np.ndarray:
        levels = self._field.to_photo(cv2.convertScaleAbs(self._usable, alpha=255))
        return np.greater(levels, 127, out=levels.view(bool))


def _density(outputs: PhotoOutputs) -> float:
    vessels = outputs.prediction("vessels")
    left, top, right, bottom = vessels.frame.box
    filled = cv2.contourArea(vessels.frame.field.outline) / ((right - left) * (bottom - top))
    found = vessels.in_box("vessels")[::2, ::2] >= outputs.threshold("vessels")
    return np.count_nonzero(found) / found.size / max(filled, 1e-3)
