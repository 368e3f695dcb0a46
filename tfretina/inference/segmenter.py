"""From a photo to its vessels."""

import hashlib
import os
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tfretina.errors import TfretinaError
from tfretina.imaging.fov import FieldOfView, find_fov
from tfretina.imaging.frame import Frame
from tfretina.imaging.photos import as_rgb, read_photo
from tfretina.inference.bundle import open_model
from tfretina.inference.card import ModelCard
from tfretina.inference.tiling import Predictor, predict_flipped, predict_frame


class Segmentation:
    """One photo's result. The maps have the upright photo's size and are computed when first read."""

    def __init__(self, frame: Frame, probability: np.ndarray, spread: np.ndarray | None, threshold: float) -> None:
        self.frame, self.field = frame, frame.field
        self.working_probability = probability
        self._spread, self._threshold = spread, threshold
        # Not functools.cached_property, whose lock in Python 3.11 makes all threads take turns.
        self._probability: np.ndarray | None = None
        self._mask: np.ndarray | None = None

    @property
    def probability(self) -> np.ndarray:
        """float32 (H, W) from 0 to 1, and 0 outside the field of view."""
        if self._probability is None:
            self._probability = self.frame.to_photo(self.working_probability)
        return self._probability

    @property
    def mask(self) -> np.ndarray:
        """bool (H, W): the vessels."""
        if self._mask is None:
            self._mask = self.probability >= self._threshold
        return self._mask

    @property
    def fov(self) -> np.ndarray:
        """bool (H, W): the field of view."""
        return self.field.mask

    @property
    def uncertainty(self) -> np.ndarray | None:
        """float32 (H, W) from 0 to 1: the highest minus the lowest of the four flips. None without `flips`."""
        return None if self._spread is None else self.frame.to_photo(self._spread)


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

    @classmethod
    def load(cls, model: str | Path | None = None, *, threads: int | None = None, flips: bool = False) -> "Segmenter":
        """Open a run folder, a `.tflite` or, by default, the bundled model.

        Args:
            threads: for each photo; by default, all cores.
            flips: average over the photo's four mirror images, for a little accuracy and an uncertainty map.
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
        return cls(Runtime(content, threads), files.card, flips, digest)

    def segment(self, photo: str | os.PathLike | np.ndarray, fov: FieldOfView | None = None) -> Segmentation:
        """`photo` is a file, or an array: RGB (H, W, 3), RGBA or grey. The field of view is found unless given."""
        rgb = read_photo(Path(photo)).rgb if isinstance(photo, str | os.PathLike) else as_rgb(photo)
        frame = Frame.around(fov or find_fov(rgb), self.card.min_size, self.card.max_size)
        predict = partial(predict_frame, self.predict, card=self.card)
        if not self.flips:
            return Segmentation(frame, predict(frame.to_working(rgb)), None, self.card.threshold)
        maps = predict_flipped(predict, frame.to_working(rgb))
        return Segmentation(frame, maps.mean(axis=0), np.ptp(maps, axis=0), self.card.threshold)
