"""Networks as researchers write them, through `fit` and `export`."""

import runpy
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from click.testing import CliRunner
from keras import layers

from tfretina import Segmenter, TfretinaError, export_model, fit, load_network
from tfretina.cli import main
from tfretina.data.synthetic import generate
from tfretina.inference.runtime import Runtime
from tfretina.models.contract import adopted, predict

SMALL = "min_size = 128\nmax_size = 128\npatch_size = 32\nbatch_size = 4\nlearning_rate = 0.02\nvalidations = 1"


def unet(side=None, up=layers.UpSampling2D):
    photo = keras.Input((side, side, 3))
    x = layers.Conv2D(4, 3, padding="same", activation="relu", name="side_1")(layers.Rescaling(1 / 64, -2)(photo))
    deep = layers.Conv2D(4, 3, padding="same", kernel_regularizer="l2", name="last")(layers.MaxPooling2D()(x))
    x = layers.Concatenate()([x, up()(layers.Dropout(0.1)(layers.BatchNormalization()(deep)))])
    return keras.Model(photo, layers.Conv2D(1, 1, activation="sigmoid", name="disc")(x))


def sequential():
    return keras.Sequential(
        [layers.Lambda(lambda x: x / 255), layers.Conv2D(1, 3, padding="same", activation="sigmoid")]
    )


def softmax():
    photo = keras.Input((None, None, 3))
    return keras.Model(photo, layers.Conv2D(2, 3, padding="same", activation="softmax")(photo / 255)[..., 1:])


class Subclassed(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.conv = layers.Conv2D(1, 3, padding="same", activation="sigmoid")

    def call(self, photo):
        return self.conv(photo / 255)


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def recipe(tmp_path):
    keras.utils.set_random_seed(0)
    (tmp_path / "small.toml").write_text(SMALL)
    return tmp_path / "small.toml"


def test_a_saved_network_is_trained_fine_tuned_and_exported(tiny_dataset, recipe, tmp_path):
    network = unet(32)
    network.compile("adam", "mse")
    network.save(tmp_path / "net.keras")
    options = ["--dataset", tiny_dataset, "--recipe", recipe]
    result = invoke("fit", "--model", tmp_path / "net.keras", *options, "--steps", 60, "-o", tmp_path / "run")
    assert (result.exit_code, "at the start" in result.output) == (0, True)
    assert not np.array_equal(load_network(tmp_path / "run").get_weights()[0], network.get_weights()[0])
    assert invoke("fit", "--from", tmp_path / "run", *options, "--steps", 1, "-o", tmp_path / "more").exit_code == 0
    assert invoke("export", tmp_path / "more", "--quantize", "float16", "-o", tmp_path / "edge").exit_code == 0
    assert Segmenter.load(tmp_path / "edge").segment(generate(9, 192).image).mask.any()
    assert "tfretina export" in invoke("predict", "--sample", "--model", tmp_path / "net.keras", "-o", tmp_path).output


@pytest.mark.parametrize("loss", [keras.losses.Dice(), lambda label, answer: keras.ops.abs(label - answer) * 7 + 100])
def test_python_takes_a_model_and_a_loss(tiny_dataset, recipe, tmp_path, loss):
    network = unet()
    before = network.get_weights()
    history = fit(tiny_dataset, tmp_path / "run", recipe, model=network, loss=loss, steps=2).progress.history
    assert (0.5 < history[0]["loss"] < 1.1) if isinstance(loss, keras.losses.Dice) else (100 < history[0]["loss"] < 108)
    assert all(map(np.array_equal, before, network.get_weights()))


@pytest.mark.parametrize(
    "make",
    [unet, lambda: unet(64, lambda: layers.Conv2DTranspose(4, 2, 2)), sequential, softmax, Subclassed],
    ids=["upsampling", "transposed", "sequential", "softmax", "subclassed"],
)
def test_any_style_of_network_exports_and_runs_at_other_sizes(tmp_path, make):
    network = make()
    export_model(network, tmp_path, size=64)
    runtime, twin = Runtime((tmp_path / "model.tflite").read_bytes()), adopted(network)
    for image in (generate(0, 160).image[:96], generate(0, 160).image[64:96, :64]):
        errors = np.abs(runtime(image)["vessels"] - predict(twin, image)["vessels"])
        # The slice after the softmax ties that graph to its size, so it runs in tiles, whose edges differ.
        assert np.quantile(errors, 0.8 if make is softmax else 1) < 1e-4


@pytest.mark.parametrize("quantization", ["none", "int8"])
def test_every_channel_and_a_pooled_head_are_exported(tmp_path, quantization):
    keras.utils.set_random_seed(0)
    photo = keras.Input((None, None, 3))
    x = layers.Conv2D(4, 3, padding="same")(photo / 64 - 1.5)
    grade = layers.Dense(2, activation="sigmoid")(layers.GlobalAveragePooling2D()(x))
    network = keras.Model(photo, {"lesions": layers.Conv2D(3, 1, activation="sigmoid")(x), "grade": grade})
    network.save(tmp_path / "net.keras")
    options = ["--tflite", "--saved-model", "--size", 64, "--quantize", quantization, "-o", tmp_path / "edge"]
    assert "grade [1, 2], lesions [1, 64, 64, 3]" in invoke("export", tmp_path / "net.keras", *options).output
    image = generate(0, 128).image[:96]
    outputs = Runtime((tmp_path / "edge/model.tflite").read_bytes())(image)
    for name, expected in predict(network, image).items():
        assert np.abs(outputs[name] - expected).mean() < (0.02 if quantization == "int8" else 1e-5)
    assert (tmp_path / "edge/golden/lesions.f32").stat().st_size == 64 * 64 * 3 * 4
    assert zipfile.ZipFile(tmp_path / "edge/model.tflite").read("grade_labels.txt") == b"grade_1\ngrade_2\n"
    with pytest.raises(TfretinaError, match="finds no vessels"):
        Segmenter.load(tmp_path / "edge")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (lambda: [keras.Input((None, None, 3)), layers.Conv2D(1, 1)], "End it in a sigmoid"),
        (lambda: [keras.Input((None, None, 3)), layers.Conv2D(1, 3, activation="sigmoid")], "has shape"),
        (lambda: [keras.Input((None, None, 1)), layers.Conv2D(1, 1, activation="sigmoid")], "does not fit"),
        (lambda: [keras.Input((8, 8, 3)), layers.Flatten(), layers.Dense(1, activation="sigmoid")], "does not fit"),
        (lambda: [keras.Input((None, None, 3)), layers.Lambda(lambda x: x[..., :1] / 255)], "Lambda layer"),
    ],
)
def test_a_network_that_breaks_the_contract_is_told_how(tmp_path, parts, message):
    keras.Sequential(parts()).save(tmp_path / "net.keras")
    for command in (["fit", "--model"], ["export"]):
        result = invoke(*command, tmp_path / "net.keras", "-o", tmp_path / "out")
        assert (result.exit_code, message in result.output) == (1, True), result.output
    assert not (tmp_path / "out").exists()


def test_the_example_goes_from_tfds_to_a_tflite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["own_network.py", "--steps", "150"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/own_network.py"), run_name="__main__")
    example = generate(2000)
    mask = Segmenter.load("edge/model.tflite").segment(example.image).mask
    assert 2 * (mask & example.vessels).sum() / (mask.sum() + example.vessels.sum()) > 0.5
