"""Writing each part of an export, and checking it against Keras on the sample photo."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfretina.errors import TfretinaError
from tfretina.imaging.fov import FieldOfView, find_fov
from tfretina.imaging.frame import MARGIN, Frame
from tfretina.imaging.photos import read_photo, sample_photo_path
from tfretina.imaging.writing import write_image
from tfretina.inference.bundle import OPEN_MODEL, open_model
from tfretina.inference.card import MAIN, ModelCard
from tfretina.inference.network import Network, PhotoOutputs, network_input
from tfretina.inference.tiling import Outputs
from tfretina.models import load_network
from tfretina.models.contract import predict

from . import checks, saved_model
from .calibration import calibration_crops, calibration_pictures, default_photos
from .folder import GOLDEN, SAVED_MODEL
from .report import Report
from .tflite import convert, input_size


def _predict_on_cpu(network: keras.Model, image: np.ndarray) -> Outputs:
    with tf.device("CPU"):  # recent GPUs round to ten bits
        return predict(network, image)


class Writer:
    def __init__(self, folder: Path, card: ModelCard, networks: dict[str, keras.Model]) -> None:
        if keras.backend.backend() != "tensorflow":
            raise TfretinaError("Exporting needs KERAS_BACKEND=tensorflow, whichever backend trained the model.")
        self._folder, self._cards, self._networks = folder, card.by_role, networks
        self._in_keras = [Network(self._cards[role], partial(_predict_on_cpu, each)) for role, each in networks.items()]
        self._golden = {role: self._golden_pair(role) for role in networks}

    def tflite(self, role: str, quantization: str, photos: Iterable[np.ndarray] | None, any_operator: bool) -> Report:
        card, path, crops = self._cards[role], self._folder / f"{role}.tflite", None
        if quantization == "int8":
            frames = [self._outputs(rgb).input_of(card)[1] for rgb in photos or default_photos()]
            crops = calibration_pictures(frames) if card.view == "picture" else calibration_crops(frames)
        path.write_bytes(convert(self._networks[role], card, quantization, crops))
        frame, expected = self._golden[role]
        report, outputs = checks.check_tflite(path, card, frame, expected, quantization, any_operator)
        golden = self._folder / GOLDEN / ("" if role == MAIN else role)
        write_image(golden / "input.png", np.ascontiguousarray(frame[..., :3]))
        for channel, name in enumerate(card.inputs, 3):
            write_image(golden / f"input_{name}.png", frame[..., channel])
        for name, values in outputs.items():
            values.astype("<f4").tofile(golden / ("output.f32" if len(outputs) == 1 else f"{name}.f32"))
        return report

    def saved_model(self) -> Report:
        card, networks = self._cards[MAIN], self._networks
        own = {output.name for each in self._cards.values() for output in each.outputs}
        if "retina" not in own:
            lender = open_model(OPEN_MODEL)  # whose overview network finds the field, on terms that let it be shipped
            card = replace(card, networks=card.networks | {"overview": lender.card.networks["overview"]})
            networks = networks | {"overview": load_network(lender.keras_file("overview"))}
        saved_model.save(networks, card, self._folder / SAVED_MODEL, scale_by_disc="disc" in own)
        return checks.check_saved_model(self._folder / SAVED_MODEL, card, *self._golden[MAIN])

    def _outputs(self, rgb: np.ndarray) -> PhotoOutputs:
        return PhotoOutputs(self._in_keras, rgb, find_fov(rgb))

    def _golden_pair(self, role: str) -> tuple[np.ndarray, Outputs]:
        """From the sample photo, never the user's: the golden input goes into an app's repository."""
        card, sample = self._cards[role], read_photo(sample_photo_path()).rgb
        size, outputs = input_size(card), self._outputs(sample)
        square = Frame(find_fov(sample), (size - 2 * MARGIN,) * 2, MARGIN)
        frame = Frame.square(FieldOfView.whole(sample.shape[:2]), size) if card.view == "picture" else square
        image = network_input(frame, sample[frame.window], outputs.maps_in_box(card.inputs))
        return image, _predict_on_cpu(self._networks[role], image)
