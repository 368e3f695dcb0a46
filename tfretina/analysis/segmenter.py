"""From a photo to its vessels."""

import hashlib
import os
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tfretina.analysis.result import Segmentation
from tfretina.analysis.screening import SMALLEST_SIDE
from tfretina.errors import TfretinaError
from tfretina.imaging.fov import FieldOfView, find_fov
from tfretina.imaging.frame import Frame
from tfretina.imaging.photos import Photo, as_rgb, read_photo
from tfretina.imaging.scale import check_scale
from tfretina.inference.bundle import open_model
from tfretina.inference.card import ModelCard
from tfretina.inference.tiling import Predictor, predict_flipped, predict_frame


@dataclass(frozen=True)
class Segmenter:
    """Finds vessels. Threads may share one.

    >>> Segmenter.load().segment("eye.jpg").mask
    """

    predict: Predictor
    card: ModelCard
    flips: bool = False
    digest: str = ""
    """Identifies the weights."""
    screen: bool = True

    @classmethod
    def load(
        cls, model: str | Path | None = None, *, threads: int | None = None, flips: bool = False, screen: bool = True
    ) -> "Segmenter":
        """Open a run folder, a `.tflite` or, by default, the bundled model.

        Args:
            threads: for each photo; by default, all cores.
            flips: average over the photo's four mirror images, for a little accuracy and an uncertainty map.
            screen: give a picture that is no fundus photo a `refusal` and no measurements.
        """
        from tfretina.inference.runtime import Runtime  # needs LiteRT, which training on JAX does without

        files = open_model(model)
        if files.tflite is None:
            folder = shlex.quote(str(model))
            raise TfretinaError(
                f"{model} has no model.tflite yet. Make it with: tfretina export {folder} --tflite -o {folder}"
            )
        content = files.tflite.read_bytes()
        digest = hashlib.sha256(content + files.card.to_json().encode()).hexdigest()
        return cls(Runtime(content, threads), files.card, flips, digest, screen)

    def segment(
        self,
        photo: str | os.PathLike | np.ndarray | Photo,
        fov: np.ndarray | FieldOfView | None = None,
        microns_per_pixel: float | None = None,
    ) -> Segmentation:
        """Run the network on one photo. Raises TfretinaError for an unreadable photo or a field of another size.

        Args:
            photo: a file, what `read_photo` returns, or an array: RGB (H, W, 3), RGBA or grey.
            fov: the field of view, such as a bool (H, W) mask. By default it is found.
            microns_per_pixel: the scale, for a photo that states no possible one.
        """
        check_scale(microns_per_pixel)
        if not isinstance(photo, Photo):
            photo = read_photo(photo) if isinstance(photo, str | os.PathLike) else Photo(as_rgb(photo))
        frame = Frame.around(_field_of(photo.rgb, fov), self.card.min_size, self.card.max_size)
        predict = partial(predict_frame, self.predict, card=self.card)
        if self.flips:
            maps = predict_flipped(predict, frame.to_working(photo.rgb))
            probability, spread = maps.mean(axis=0), np.ptp(maps, axis=0)
        else:
            probability, spread = predict(frame.to_working(photo.rgb)), None
        return Segmentation(photo, frame, probability, spread, self.card.threshold, microns_per_pixel, self.screen)


def _field_of(rgb: np.ndarray, fov: np.ndarray | FieldOfView | None) -> FieldOfView:
    if fov is None:
        is_tiny = min(rgb.shape[:2]) < SMALLEST_SIDE
        return FieldOfView.from_mask(np.ones(rgb.shape[:2], bool)) if is_tiny else find_fov(rgb)
    shape = fov.shape if isinstance(fov, FieldOfView) else np.shape(fov)
    if shape != rgb.shape[:2]:
        raise TfretinaError(
            f"The field of view is shaped {shape}, and must have the upright photo's height and width, "
            f"{rgb.shape[:2]}. Leave it out to have it found."
        )
    return fov if isinstance(fov, FieldOfView) else FieldOfView.from_mask(fov)
