"""Exports of the bundled model: the files, and what they find."""

import subprocess
import sys
import zipfile
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from exporting import dice, sample_photo

from tfretina import Segmenter, load_network
from tfretina.data.synthetic import generate
from tfretina.imaging.photos import read_photo
from tfretina.inference.network import Network
from tfretina.models.contract import predict

QUANTIZATIONS = ["none", "float16", "int8"]


@pytest.mark.parametrize(("quantization", "agreement"), [("none", 0.9999), ("float16", 0.998), ("int8", 0.96)])
def test_the_file_alone_finds_what_keras_finds(bundled_export, quantization, agreement):
    exported = Segmenter.load(bundled_export(quantization) / "model.tflite")
    assert exported.card.quantization == quantization
    photo = generate(100).image  # not one that int8 calibrates on
    in_keras = replace(exported, networks={"model": Network(exported.card, partial(predict, load_network("fundus")))})
    assert dice(exported.segment(photo).mask, in_keras.segment(photo).mask) >= agreement


def test_int8_is_small(bundled_export):
    assert (bundled_export("int8") / "model.tflite").stat().st_size < 1_000_000


@pytest.mark.parametrize("quantization", QUANTIZATIONS)
def test_golden_files_are_what_a_plain_interpreter_gives(bundled_export, quantization):
    folder = bundled_export(quantization)
    interpreter = Interpreter(str(folder / "model.tflite"))
    photo = read_photo(folder / "golden/input.png").rgb[None].astype(interpreter.get_input_details()[0]["dtype"])
    probability = interpreter.get_signature_runner()(photo=photo)["probability"]
    np.testing.assert_allclose(probability.ravel(), np.fromfile(folder / "golden/output.f32", "<f4"), atol=1e-5)
    assert 0.03 < (probability >= 0.5).mean() < 0.2


def test_labels_are_packed_in_the_file(bundled_export):
    with zipfile.ZipFile(bundled_export("none") / "model.tflite") as files:
        assert files.read("labels.txt") == b"vessel\n"


@pytest.fixture(scope="module")
def saved_model(bundled_export):
    return tf.saved_model.load(str(bundled_export("none") / "saved_model"))


def with_caption(photo):
    photo = np.pad(photo, ((40, 200), (500, 100), (0, 0)))
    photo[300:330, 50:400] = 255
    return photo


RAW_PHOTOS = {
    "margins and a caption": lambda: with_caption(sample_photo()),
    "small": lambda: np.pad(generate(101, 400).image, ((0, 0), (150, 150), (0, 0)), "edge"),
    "large": lambda: sample_photo().repeat(2, axis=0).repeat(2, axis=1),
    "no surround": lambda: sample_photo()[300:1000, 300:1100],
}


@pytest.mark.parametrize("make_photo", RAW_PHOTOS.values(), ids=RAW_PHOTOS)
def test_saved_model_finds_what_predict_finds(saved_model, make_photo):
    photo = make_photo()
    probability = saved_model.signatures["serving_default"](photo=photo)["probability"].numpy()
    assert probability.shape == photo.shape[:2]
    assert dice(probability >= 0.5, Segmenter.load().segment(photo).mask) > 0.93


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (64, 48)])
@pytest.mark.parametrize("grey", [0, 255])
def test_saved_model_takes_blank_photos_of_any_size(saved_model, shape, grey):
    probability = saved_model(np.full((*shape, 3), grey, np.uint8))["probability"].numpy()
    assert probability.shape == shape
    assert np.isfinite(probability).all()


def test_saved_model_needs_only_tensorflow(bundled_export):
    script = """
import sys
sys.modules["tfretina"] = None
import tensorflow as tf
photo = tf.io.decode_png(tf.io.read_file("golden/input.png"))
print(tf.saved_model.load("saved_model")(photo)["probability"].numpy().mean())
"""
    folder = bundled_export("none")
    mean = subprocess.check_output([sys.executable, "-c", script], cwd=folder)
    assert float(mean) == pytest.approx(np.fromfile(folder / "golden/output.f32", "<f4").mean(), rel=0.05)
