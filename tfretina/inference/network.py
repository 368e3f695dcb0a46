"""Networks on one photo: into each one's working frame, through it, and back."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from tfretina.imaging.fov import FieldOfView
from tfretina.imaging.frame import Frame, halved, is_twice
from tfretina.inference.card import ModelCard, Output
from tfretina.inference.packing import predict_packed
from tfretina.inference.tiling import Outputs, Predictor, predict_flipped, predict_tiled


def frame_for(view: str, field: FieldOfView, min_size: int, max_size: int) -> Frame:
    """The working frame of a network that sees the `field` of view alone, or the `picture` in the field's box."""
    if view == "picture":
        return Frame.square(field, max_size)
    return Frame.around(field, min_size, field.span * max_size)


def network_input(frame: Frame, box: np.ndarray, maps: Iterable[np.ndarray]) -> np.ndarray:
    """uint8 (H, W, C), from a photo's part and from probabilities. Both cover the field's box, at any size."""
    planes = [frame.box_to_working(each) for each in (box, *(cv2.convertScaleAbs(each, alpha=255) for each in maps))]
    return np.dstack(planes) if len(planes) > 1 else planes[0]


@dataclass(frozen=True)
class Prediction:
    """What a network gave for a photo, still in its working frame."""

    frame: Frame
    working: Outputs
    spread: Outputs | None = None
    """The highest minus the lowest of the four flips."""

    def in_box(self, name: str) -> np.ndarray:
        """A map over the field's box, at the working scale."""
        return self.frame.without_margin(self.working[name])

    def in_photo(self, output: Output) -> np.ndarray | None:
        """In the form of a label of that kind. A point that is out of view is None."""
        values = self.working[output.name]
        if output.kind == "score":
            return values
        if output.kind == "map":
            return self.frame.to_photo(values)
        peak = peak_of(self.in_box(output.name)[..., 0], output.threshold)
        return None if peak is None else self.frame.point_to_photo(peak)


def peak_of(heat: np.ndarray, threshold: float) -> np.ndarray | None:
    """The centre (x, y) of the highest hill, by its upper half."""
    top = np.unravel_index(heat.argmax(), heat.shape)
    if heat[top] < threshold:
        return None
    above = heat - heat[top] / 2
    hills = cv2.connectedComponents((above > 0).view(np.uint8))[1]
    moments = cv2.moments(above * (hills == hills[top]))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


@dataclass(frozen=True)
class Network:
    card: ModelCard
    predict: Predictor
    threads: int = 1
    """How many squares of a packed frame run at once."""

    def run(self, frame: Frame, image: np.ndarray, flips: bool) -> Prediction:
        if not flips:
            return Prediction(frame, self._predict_frame(image))
        runs = predict_flipped(self._predict_frame, image).items()
        means = {name: values.mean(axis=0) for name, values in runs}
        return Prediction(frame, means, {name: np.ptp(values, axis=0) for name, values in runs})

    def _predict_frame(self, image: np.ndarray) -> Outputs:
        card = self.card
        if card.tile_size and card.tile_stride:
            return predict_tiled(self.predict, image, card.tile_size, card.tile_stride)
        if card.packed_size:
            channels = {output.name: output.channels for output in card.outputs}
            return predict_packed(self.predict, image, channels, card.packed_size, card.packed_margin, self.threads)
        return self.predict(image)


class PhotoOutputs(Mapping[str, Any]):
    """A model's outputs for one photo, by name and in the form of labels. A network runs when it is first needed."""

    def __init__(self, networks: Iterable[Network], rgb: np.ndarray, field: FieldOfView, flips: bool = False) -> None:
        """Of networks that give the same output, the last counts."""
        self._networks, self._rgb, self._field, self._flips = list(networks), rgb, field, flips
        self._sources = {output.name: (each, output) for each in self._networks for output in each.card.outputs}
        self._predictions: dict[str, Prediction] = {}
        self._halved_box: np.ndarray | None = None

    def within(self, field: FieldOfView) -> "PhotoOutputs":
        """The outputs for another part of the same photo."""
        return PhotoOutputs(self._networks, self._rgb, field, self._flips)

    def input_of(self, card: ModelCard) -> tuple[Frame, np.ndarray]:
        """What the card's network is given for this photo."""
        frame = frame_for(card.view, self._field, card.min_size, card.max_size)
        box = self._rgb[frame.window]
        if is_twice(box, frame.shape):
            box = halved(box) if self._halved_box is None else self._halved_box
            # This step costs most, so the first network hands it to the second. To keep it longer costs memory.
            self._halved_box = None if self._predictions else box
        return frame, network_input(frame, box, self.maps_in_box(card.inputs))

    def maps_in_box(self, names: Iterable[str]) -> list[np.ndarray]:
        return [self.prediction(name).in_box(name) for name in names]

    def prediction(self, name: str) -> Prediction:
        if name not in self._predictions:
            network = self._sources[name][0]
            prediction = network.run(*self.input_of(network.card), self._flips)
            self._predictions |= {key: prediction for key, source in self._sources.items() if source[0] is network}
        return self._predictions[name]

    def seen_twice(self, name: str) -> Prediction:
        """A map's mean over the photo as it is and upside down. The two looks seldom make the same mistake."""
        if self._flips:
            return self.prediction(name)
        network = self._sources[name][0]
        frame, image = self.input_of(network.card)
        upright, turned = (network.run(frame, each, False).working[name] for each in (image, cv2.flip(image, -1)))
        return Prediction(frame, {name: cv2.addWeighted(upright, 0.5, cv2.flip(turned, -1), 0.5, 0)})

    def threshold(self, name: str) -> float:
        return self._sources[name][1].threshold

    def __getitem__(self, name: str) -> Any:
        return self.prediction(name).in_photo(self._sources[name][1])

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)
