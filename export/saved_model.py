"""Keras network to a SavedModel that needs only TensorFlow, with cropping and resizing in the graph."""

from pathlib import Path

import keras
import tensorflow as tf

from tfretina.imaging.frame import MARGIN, RIM_PIXELS, SIDE_MULTIPLE
from tfretina.inference.bundle import CARD_FILE
from tfretina.inference.card import ModelCard
from tfretina.models.contract import named_outputs

from .metadata import public_card, tensor_name


def save(network: keras.Model, card: ModelCard, folder: Path) -> None:
    """Write two signatures, each from `photo` to the outputs, among which the vessels are `probability`.

    `serving_default` maps a raw (H, W, 3) uint8 photo to (H, W). `network` maps (N, H, W, 3) float32 working
    frames to (N, H, W, 1).
    """

    @tf.function(input_signature=[tf.TensorSpec((None, None, None, 3), tf.float32)], autograph=False)
    def run_network(photo: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = named_outputs(network, network(photo, training=False))
        return {tensor_name(output): outputs[output.name] for output in card.outputs}

    @tf.function(input_signature=[tf.TensorSpec((None, None, 3), tf.uint8)], autograph=False)
    def segment(photo: tf.Tensor) -> dict[str, tf.Tensor]:
        start, field = _find_field(photo)
        size = tf.shape(field)[:2]
        shape = _working_shape(size, card) - 2 * MARGIN
        crop = tf.slice(photo, [start[0], start[1], 0], [size[0], size[1], 3])
        inside = _bordered(tf.round(tf.image.resize(field[None], shape)), RIM_PIXELS)
        less_rim = -tf.nn.max_pool2d(-inside, 2 * RIM_PIXELS + 1, 1, "VALID")
        working = run_network(_bordered(_resize(crop, shape) * less_rim, MARGIN))
        margins = tf.stack([start, tf.shape(photo)[:2] - start - size], axis=1)

        def in_photo(values: tf.Tensor) -> tf.Tensor:
            boxed = tf.image.resize(values[MARGIN:-MARGIN, MARGIN:-MARGIN], size) * field
            whole = tf.pad(boxed, tf.pad(margins, [[0, 1], [0, 0]]))
            return whole[..., 0] if values.shape[-1] == 1 else whole

        return {name: in_photo(values[0]) if values.shape.rank == 4 else values[0] for name, values in working.items()}

    module = tf.Module()
    module.weights = [variable.value for variable in network.variables]
    module.__call__ = segment
    tf.saved_model.save(module, str(folder), {"serving_default": segment, "network": run_network})
    (folder / "assets.extra").mkdir()
    (folder / "assets.extra" / CARD_FILE).write_text(public_card(card).to_json())


def _bordered(images: tf.Tensor, pixels: int) -> tf.Tensor:
    return tf.pad(images, [[0, 0], [pixels, pixels], [pixels, pixels], [0, 0]])


def _find_field(photo: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The (top, left) of the field of view's box, and the field within that box as (H, W, 1) zeros and ones.

    The field is what differs from the corners' colour, if that is black, grey or white; otherwise everything.
    """
    grid = tf.image.resize(photo, (32, 32))
    corners = tf.gather_nd(grid, [[0, 0], [0, 31], [31, 0], [31, 31]])
    surround = tf.reduce_mean(tf.sort(corners, axis=0)[1:3], axis=0)

    def distance(colours: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.abs(tf.cast(colours, tf.float32) - surround), axis=-1)

    contrast = tf.sort(tf.reshape(distance(grid), [-1]))[-128]
    cut = 0.15 * contrast
    is_grey = tf.reduce_max(surround) - tf.reduce_min(surround) < 32
    has_surround = is_grey & (tf.sort(distance(corners))[2] < cut)
    inside = tf.cast((distance(photo) > cut) | ~has_surround, tf.float32)
    top, bottom = _main_run(tf.reduce_sum(inside, axis=1))
    left, right = _main_run(tf.reduce_sum(inside, axis=0))
    # The ellipse in the box restores dark parts of the retina.
    y, x = tf.linspace(-1.0, 1.0, bottom - top), tf.linspace(-1.0, 1.0, right - left)
    ellipse = tf.cast(y[:, None] ** 2 + x**2 <= 1, tf.float32)
    return tf.stack([top, left]), tf.maximum(inside[top:bottom, left:right], ellipse)[..., None]


def _main_run(counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Start and end of the unbroken run of filled lines round the fullest. Captions lie outside it."""
    lines, fullest = tf.range(tf.size(counts)), tf.argmax(counts, output_type=tf.int32)
    gap = counts < 0.05 * counts[fullest]
    start = tf.reduce_max(tf.where(gap & (lines < fullest), lines + 1, 0))
    return start, tf.reduce_min(tf.where(gap & (lines > fullest), lines, tf.size(counts)))


def _working_shape(size: tf.Tensor, card: ModelCard) -> tf.Tensor:
    """The rule of `Frame.around`."""
    sides = tf.cast(size, tf.float64)
    diameter = tf.reduce_max(sides)
    scale = tf.clip_by_value(diameter, card.min_size, card.max_size) / diameter
    return tf.maximum(tf.cast(tf.round(sides * scale / SIDE_MULTIPLE), tf.int32), 1) * SIDE_MULTIPLE


def _resize(image: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    """The filter of `imaging.frame.resize`."""
    (image,) = tf.while_loop(
        lambda image: tf.reduce_all(tf.shape(image)[:2] >= 2 * shape),
        lambda image: [tf.image.resize(image, tf.shape(image)[:2] // 2)],
        [tf.cast(image, tf.float32)],
        shape_invariants=[tf.TensorShape((None, None, 3))],
    )
    return tf.image.resize(image, shape)
