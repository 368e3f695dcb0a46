"""From a photo to its analysis."""

import hashlib
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from tfretina.analysis.locating import locate_field
from tfretina.analysis.result import Segmentation
from tfretina.errors import TfretinaError
from tfretina.imaging.fov import FieldOfView
from tfretina.imaging.photos import Photo, as_rgb, read_photo
from tfretina.imaging.scale import check_scale
from tfretina.inference.bundle import open_model
from tfretina.inference.card import MAIN, ModelCard
from tfretina.inference.closeups import with_span
from tfretina.inference.network import Network, PhotoOutputs


@dataclass(frozen=True)
class Segmenter:
    """Analyses photos. Threads may share one.

    >>> Segmenter.load().segment("eye.jpg").mask
    """

    networks: Mapping[str, Network]
    """By role."""
    flips: bool = False
    digest: str = ""
    """Identifies the weights."""
    screen: bool = True
    borrowed: Mapping[str, Network] = field(default_factory=dict)
    """The default model's networks, for the outputs that this model lacks."""

    @classmethod
    def load(
        cls, model: str | Path | None = None, *, threads: int | None = None, flips: bool = False, screen: bool = True
    ) -> "Segmenter":
        """Open a run folder, an export, a `.tflite` or a bundled model, by default `fundus`.

        Args:
            threads: for each photo; by default, all cores.
            flips: average over the photo's four mirror images, for a little accuracy and an uncertainty map.
            screen: refuse a picture that is no fundus photo, and leave an ungradable photo unmeasured.
        """
        files = open_model(model)
        if all(output.name != "vessels" for output in files.card.outputs):
            raise TfretinaError(f"{model} finds no vessels: none of its outputs is a map with one channel.")
        networks, digest = {}, hashlib.sha256()
        for role, card in files.card.by_role.items():
            content = files.tflite_file(role).read_bytes()
            digest.update(content)
            networks[role] = _on_litert(role, card, content, threads)
        digest.update(files.stored_card)
        default, given = open_model(), {output.name for each in networks.values() for output in each.card.outputs}
        borrowed = {
            role: _on_litert(role, card, default.tflite_file(role).read_bytes(), threads)
            for role, card in default.card.networks.items()
            if not given.issuperset(output.name for output in card.outputs)
        }
        return cls(networks, flips, digest.hexdigest(), screen, borrowed)

    @property
    def card(self) -> ModelCard:
        return self.networks[MAIN].card

    def segment(
        self,
        photo: str | os.PathLike | np.ndarray | Photo,
        fov: np.ndarray | FieldOfView | None = None,
        microns_per_pixel: float | None = None,
    ) -> Segmentation:
        """Find the vessels of one photo. Raises TfretinaError for an unreadable photo or a field of another size.

        Args:
            photo: a file, what `read_photo` returns, or an array: RGB (H, W, 3), RGBA or grey.
            fov: the field of view, such as a bool (H, W) mask. By default it is found.
            microns_per_pixel: the scale, for a photo that states no possible one.
        """
        check_scale(microns_per_pixel)
        if not isinstance(photo, Photo):
            photo = read_photo(photo) if isinstance(photo, str | os.PathLike) else Photo(as_rgb(photo))
        networks = [*self.borrowed.values(), *self.networks.values()]
        picture = PhotoOutputs(networks, photo.rgb, FieldOfView.whole(photo.rgb.shape[:2]), self.flips)
        names = [output.name for each in self.networks.values() for output in each.card.outputs]
        # A borrowed network must not move or scale the crop, or a model's masks would change with the release.
        found = locate_field(photo.rgb, picture, crop_as_apps="retina" in names)
        chosen = found if fov is None else _given_field(found, fov)
        outputs = picture.within(with_span(chosen, picture) if "disc" in names else chosen)
        vessels = outputs.prediction("vessels")
        return Segmentation(photo, names, picture, found, outputs, vessels, microns_per_pixel, self.screen)


def _on_litert(role: str, card: ModelCard, content: bytes, threads: int | None) -> Network:
    from tfretina.inference.runtime import Runtime  # needs LiteRT, which training on JAX does without

    cores = cv2.getNumberOfCPUs()
    threads = threads or cores
    # LiteRT's own threads spin while they wait, so they pay only on a large input.
    is_small = card.packed_size or card.view == "picture"
    # The other networks each take about a tenth of a photo's time, so four cores can share one interpreter.
    at_once = None if role == MAIN else math.ceil(cores / 4)
    return Network(card, Runtime(content, 1 if is_small else threads, at_once), threads)


def _given_field(found: FieldOfView, fov: np.ndarray | FieldOfView) -> FieldOfView:
    shape = fov.shape if isinstance(fov, FieldOfView) else np.shape(fov)
    if shape != found.shape:
        raise TfretinaError(
            f"The field of view is shaped {shape}, and must have the upright photo's height and width, "
            f"{found.shape}. Leave it out to have it found."
        )
    given = fov if isinstance(fov, FieldOfView) else FieldOfView.from_mask(fov)
    return replace(given, crop=found.crop) if given.box == found.box else given
