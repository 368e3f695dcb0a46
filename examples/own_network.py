"""Train a network of your own with plain Keras on a TFDS set, score it, and export it for a phone.

python examples/own_network.py                                      # generated photos, offline
python examples/own_network.py --dataset drive --manual-dir downloads --steps 3000
"""

import argparse

import keras
import tensorflow as tf
import tensorflow_datasets as tfds
from keras import layers

import tfretina.datasets_tfds  # registers the builders

PATCH = 64


def small_unet() -> keras.Model:
    """Any Keras model will do that maps RGB from 0 to 255, at any size, to one probability a pixel."""

    def block(x: keras.KerasTensor, width: int) -> keras.KerasTensor:
        return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(layers.Conv2D(width, 3, padding="same")(x)))

    photo = keras.Input((None, None, 3))
    fine = block(layers.Rescaling(1 / 255)(photo), 8)
    coarse = block(block(layers.MaxPooling2D()(fine), 16), 16)
    x = block(layers.Concatenate()([fine, layers.UpSampling2D()(coarse)]), 8)
    return keras.Model(photo, layers.Conv2D(1, 1, activation="sigmoid")(x))


def random_patch(image: tf.Tensor, vessels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    patch = tf.cast(tf.image.random_crop(tf.concat([image, vessels], -1), (PATCH, PATCH, 4)), tf.float32)
    return patch[..., :3], patch[..., 3:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="synthetic")
    parser.add_argument("--manual-dir")
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args()

    keras.utils.set_random_seed(0)
    download = {"download_config": tfds.download.DownloadConfig(manual_dir=options.manual_dir, try_download_gcs=False)}
    photos = tfds.load(options.dataset, split="train", as_supervised=True, download_and_prepare_kwargs=download)
    network = small_unet()
    schedule = keras.optimizers.schedules.CosineDecay(0.02, options.steps)
    network.compile(keras.optimizers.Adam(schedule), keras.losses.Dice())
    network.fit(photos.cache().repeat().map(random_patch).batch(16), steps_per_epoch=options.steps, shuffle=False)
    network.save("net.keras")

    # The same as `tfretina export net.keras --size 608 -o edge`. The size is the field's diameter in these photos.
    tfretina.export_model("net.keras", "edge", size=608)
    print("Test Dice:", tfretina.evaluate(options.dataset, "edge/model.tflite").scores["fov"]["dice"])


if __name__ == "__main__":
    main()
