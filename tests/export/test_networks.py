"""Every network, in every format."""

import cv2
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from exporting import sample_photo

from tfretina.export import checks, saved_model
from tfretina.export.tflite import convert
from tfretina.inference.card import ModelCard
from tfretina.inference.runtime import Runtime
from tfretina.models import NETWORKS

SIZE = 96
CARD = ModelCard("test", SIZE, SIZE)
OPTIONS = {"mobile": {}, "bscn": {"width": 0.0625, "dilation_layers": 3}, "inception": {}}


@pytest.fixture(scope="module")
def photo():
    return cv2.resize(sample_photo(), (SIZE, SIZE), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module", params=NETWORKS)
def network(request, photo):
    """Untrained, but with its statistics set so that, like a trained one, it gives the whole range of answers."""
    tf.keras.utils.set_random_seed(0)
    network = NETWORKS[request.param](**OPTIONS[request.param])
    batch = photo[None].astype(np.float32)
    for layer in network.layers:
        layer.momentum = 0.0
    network(batch, training=True)
    probability = network(batch).numpy().astype(float)
    logits = np.log(probability / (1 - probability))
    kernel, bias = network.get_layer("last").get_weights()
    gain = 1.5 / logits.std()
    network.get_layer("last").set_weights([kernel * gain, (bias - logits.mean()) * gain])
    return network


def test_keras_saved_model_and_tflite_agree(network, photo, tmp_path):
    saved_model.save(network, CARD, tmp_path / "saved")
    signature = tf.saved_model.load(str(tmp_path / "saved")).signatures["network"]
    content = convert(network, CARD)
    shipped = Interpreter(model_content=content).get_signature_runner()
    batch = photo[None].astype(np.float32)
    expected = checks.keras_probability(network, photo)
    assert expected.std() > 0.1
    with tf.device("CPU"):
        np.testing.assert_allclose(signature(photo=batch)["probability"][0, ..., 0], expected, rtol=0, atol=1e-4)
    np.testing.assert_allclose(shipped(photo=batch)["probability"][0, ..., 0], expected, rtol=0, atol=1e-4)

    oblong = photo[32:]
    np.testing.assert_allclose(Runtime(content)(oblong), checks.keras_probability(network, oblong), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("quantization", "input_type", "correlation"), [("float16", np.float32, 0.9999), ("int8", np.uint8, 0.85)]
)
def test_quantized_files_are_static_portable_and_close(network, photo, quantization, input_type, correlation):
    content = convert(network, CARD, quantization=quantization, photos=[photo])
    assert checks.portable_operators(content)["CONV_2D"] > 10
    interpreter = Interpreter(model_content=content)
    ((taken,), (given,)) = interpreter.get_input_details(), interpreter.get_output_details()
    assert (taken["dtype"], list(taken["shape_signature"])) == (input_type, [1, SIZE, SIZE, 3])
    assert (given["dtype"], list(given["shape_signature"])) == (np.float32, [1, SIZE, SIZE, 1])
    if quantization == "int8":
        floats = [tensor["name"] for tensor in interpreter.get_tensor_details() if tensor["dtype"] == np.float32]
        assert floats == ["probability"]
    maps = Runtime(content)(photo), checks.keras_probability(network, photo)
    assert np.corrcoef(np.reshape(maps, (2, -1)))[0, 1] > correlation
