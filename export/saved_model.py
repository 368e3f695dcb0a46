"""A model's Keras networks to a SavedModel that needs only TensorFlow, with cropping and resizing in the graph."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import keras
import tensorflow as tf

from tfretina.analysis.grading import LEAST_DENSITY, LEAST_USABLE_SHARE, SURE_LANDMARK, SURE_RETINA
from tfretina.analysis.locating import SMALLEST_SHARE
from tfretina.analysis.quality import GREY_SPREAD
from tfretina.imaging.frame import MARGIN, RIM_PIXELS, SIDE_MULTIPLE
from tfretina.inference.bundle import CARD_FILE
from tfretina.inference.card import MAIN, ModelCard, Output
from tfretina.inference.closeups import DISCS_ACROSS, SURE_DISC
from tfretina.models.contract import named_outputs

from .metadata import public_card, tensor_name

Tensors = dict[str, tf.Tensor]


@dataclass(frozen=True)
class _Network:
    card: ModelCard
    run: Callable[[tf.Tensor], Tensors]


def _traced(network: keras.Model, card: ModelCard) -> _Network:
    @tf.function(input_signature=[tf.TensorSpec((None, None, None, card.input_channels), tf.float32)], autograph=False)
    def run(photo: tf.Tensor) -> Tensors:
        outputs = named_outputs(network, network(photo, training=False))
        return {tensor_name(output): outputs[output.name] for output in card.outputs}

    return _Network(card, run)


def save(networks: Mapping[str, keras.Model], card: ModelCard, folder: Path, scale_by_disc: bool) -> None:
    """Write three signatures, each from `photo` to outputs, among which the vessels are `probability`.

    From a raw (H, W, 3) uint8 photo, `serving_default` gives everything and `vessels` the vessels alone. `network`
    maps (N, H, W, 3) float32 working frames to the main network's outputs. One network must find the retina.
    """
    traced = {role: _traced(network, card.by_role[role]) for role, network in networks.items()}
    raw_photo = tf.function(input_signature=[tf.TensorSpec((None, None, 3), tf.uint8)], autograph=False)

    @raw_photo
    def analyse(photo: tf.Tensor) -> Tensors:
        return _Photo.of(photo, traced, scale_by_disc).everything()

    @raw_photo
    def vessels(photo: tf.Tensor) -> Tensors:
        return {tensor_name(card.outputs[0]): _Photo.of(photo, traced, scale_by_disc).output(card.outputs[0].name)}

    module = tf.Module()
    module.weights = [variable.value for network in networks.values() for variable in network.variables]
    module.__call__ = analyse
    signatures = {"serving_default": analyse, "vessels": vessels, "network": traced[MAIN].run}
    tf.saved_model.save(module, str(folder), signatures)
    (folder / "assets.extra").mkdir()
    (folder / "assets.extra" / CARD_FILE).write_text(public_card(card).to_json())


@dataclass
class _Photo:
    """The steps of `inference.network.PhotoOutputs`, in TensorFlow's operators."""

    photo: tf.Tensor
    sources: dict[str, tuple[_Network, Output]]
    start: tf.Tensor
    """The top and the left of the field's box."""
    inside: tf.Tensor
    """The field within that box, as (H, W, 1) zeros and ones."""
    picture: "_Photo | None" = None
    disc_diameter: tf.Tensor = field(default_factory=lambda: tf.zeros((), tf.float64))
    _working: dict[int, Tensors] = field(default_factory=dict)

    @classmethod
    def of(cls, photo: tf.Tensor, networks: Mapping[str, _Network], scale_by_disc: bool) -> "_Photo":
        ordered = sorted(networks.items(), key=lambda item: item[0] == MAIN)
        sources = {output.name: (each, output) for _, each in ordered for output in each.card.outputs}
        picture = cls(photo, sources, tf.zeros(2, tf.int32), tf.ones_like(photo[..., :1], tf.float32))
        retina = tf.cast(picture.output("retina") >= 0.5, tf.float32)
        retina = tf.maximum(retina, tf.cast(tf.reduce_mean(retina) < SMALLEST_SHARE, tf.float32))
        (top, bottom), (left, right) = (_main_run(tf.reduce_sum(retina, axis)) for axis in (1, 0))
        disc_diameter = picture._disc_diameter() if scale_by_disc else picture.disc_diameter
        return cls(photo, sources, tf.stack([top, left]), retina[top:bottom, left:right, None], picture, disc_diameter)

    def everything(self) -> Tensors:
        results = {tensor_name(output): self.output(name) for name, (_, output) in self.sources.items()}
        if self.picture and {"vessels", "usable", "content", "disc_centre", "fovea"} <= self.sources.keys():
            # Only the whole picture shows several fields.
            results["content"] = tf.concat([results["content"][:-1], self.picture.output("content")[-1:]], 0)
            usable, area = results["usable"], tf.reduce_sum(self.inside)
            share, density = (tf.reduce_sum(tf.round(each)) / area for each in (usable, results["probability"]))
            is_fundus = (tf.reduce_max(results["content"]) < 0.5) & self._shows_fundus()
            gradable = is_fundus & (share >= LEAST_USABLE_SHARE) & (density >= LEAST_DENSITY)
            return {"gradable": gradable, "usable_share": share, "quality": tf.reduce_sum(usable) / area} | results
        return results

    def _shows_fundus(self) -> tf.Tensor:
        """The rule of `analysis.grading.why_not_fundus`, which also trusts a camera's rim."""
        looks = (self.picture or self, self)
        peak = tf.reduce_min(
            [tf.reduce_max([look._in_frame("disc_centre"), look._in_frame("fovea")]) for look in looks]
        )
        colour = tf.reduce_mean(tf.cast(self.photo, tf.float32), (0, 1))
        is_grey = tf.reduce_max(colour) - tf.reduce_min(colour) < GREY_SPREAD
        retina = tf.reduce_sum(self.output("retina")) / tf.reduce_sum(self.inside)
        return (peak >= SURE_LANDMARK) | ((retina >= SURE_RETINA) & ~is_grey)

    def output(self, name: str) -> tf.Tensor:
        """A map at the photo's size, a point as (x, y) or NaN, or a score."""
        values, output = self._in_frame(name), self.sources[name][1]
        if output.kind == "score":
            return values
        size = tf.shape(self.inside)[:2]
        if output.kind == "point":
            place = (_peak(values[..., 0]) + 0.5) * tf.cast(size / tf.shape(values)[:2], tf.float32) - 0.5
            is_seen = tf.reduce_max(values) >= output.threshold
            return tf.where(is_seen, place + tf.cast(self.start, tf.float32), float("nan"))[::-1]
        margins = tf.stack([self.start, tf.shape(self.photo)[:2] - self.start - size], axis=1)
        whole = tf.pad(tf.image.resize(values, size) * self.inside, tf.pad(margins, [[0, 1], [0, 0]]))
        return whole[..., 0] if output.channels == 1 else whole

    def _in_frame(self, name: str) -> tf.Tensor:
        network, output = self.sources[name]
        card, size = network.card, tf.shape(self.inside)[:2]
        if id(network) not in self._working:
            crop = tf.slice(self.photo, [self.start[0], self.start[1], 0], [size[0], size[1], 3])
            shape = self._working_shape(card) - 2 * MARGIN if card.view == "field" else tf.fill([2], card.max_size)
            planes = [_resize(crop, shape), *(255 * _resize(self._in_frame(each), shape) for each in card.inputs)]
            image = tf.concat(planes, -1)[None]
            if card.view == "field":
                inside = _bordered(tf.round(tf.image.resize(self.inside[None], shape)), RIM_PIXELS)
                image = _bordered(image * -tf.nn.max_pool2d(-inside, 2 * RIM_PIXELS + 1, 1, "VALID"), MARGIN)
            self._working[id(network)] = network.run(image)
        values = self._working[id(network)][tensor_name(output)][0]
        return values[MARGIN:-MARGIN, MARGIN:-MARGIN] if card.view == "field" and output.kind != "score" else values

    def _working_shape(self, card: ModelCard) -> tf.Tensor:
        """The rules of `Frame.around` and `with_span`."""
        sides = tf.cast(tf.shape(self.inside)[:2], tf.float64)
        diameter = tf.reduce_max(sides)
        usual = tf.maximum(diameter, DISCS_ACROSS * tf.minimum(self.disc_diameter, diameter))
        scale = tf.minimum(tf.maximum(diameter, card.min_size) / diameter, card.max_size / usual)
        return tf.maximum(tf.cast(tf.round(sides * scale / SIDE_MULTIPLE), tf.int32), 1) * SIDE_MULTIPLE

    def _disc_diameter(self) -> tf.Tensor:
        share = tf.reduce_mean(tf.cast(self._in_frame("disc") >= SURE_DISC, tf.float64))
        return 2 * tf.sqrt(share * tf.cast(tf.size(self.inside), tf.float64) / math.pi)


def _bordered(images: tf.Tensor, pixels: int) -> tf.Tensor:
    return tf.pad(images, [[0, 0], [pixels, pixels], [pixels, pixels], [0, 0]])


def _main_run(counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Start and end of the unbroken run of filled lines round the fullest."""
    lines, fullest = tf.range(tf.size(counts)), tf.argmax(counts, output_type=tf.int32)
    start = tf.reduce_max(tf.where((counts == 0) & (lines < fullest), lines + 1, 0))
    return start, tf.reduce_min(tf.where((counts == 0) & (lines > fullest), lines, tf.size(counts)))


def _peak(heat: tf.Tensor) -> tf.Tensor:
    """The (y, x) of the highest hill, by its upper half."""
    places = tf.where(heat >= tf.reduce_max(heat) / 2)
    heights = tf.gather_nd(heat, places) - tf.reduce_max(heat) / 2
    places = tf.cast(places, tf.float32)
    is_near = tf.norm(places - places[tf.argmax(heights)], axis=1) < tf.cast(tf.shape(heat)[0], tf.float32) / 10
    weights = tf.where(is_near, heights, 0)[:, None]
    return tf.reduce_sum(weights * places, 0) / tf.reduce_sum(weights)


def _resize(image: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    """The filter of `imaging.frame.resize`."""
    (halved,) = tf.while_loop(
        lambda image: tf.reduce_all(tf.shape(image)[:2] >= 2 * shape),
        lambda image: [tf.image.resize(image, tf.shape(image)[:2] // 2)],
        [tf.cast(image, tf.float32)],
        shape_invariants=[tf.TensorShape((None, None, image.shape[-1]))],
    )
    return tf.image.resize(halved, shape)
