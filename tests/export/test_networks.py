"""Every network, in every format."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from exporting import sample_photo

from tfretina.export import checks, saved_model
from tfretina.export.tflite import convert
from tfretina.inference.bundle import open_model
from tfretina.inference.card import ModelCard
from tfretina.inference.runtime import Runtime
from tfretina.models import NETWORKS, load_network
from tfretina.models.contract import describe_outputs, named_outputs, predict

SIZE = 96
OPTIONS = {"bscn": {"width": 0.0625, "dilation_layers": 3}}


def photo_for(network):
    photo = cv2.resize(sample_photo(), (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    if network.name == "inception":  # a trained network needs vessels at their real scale
        photo = cv2.resize(sample_photo()[400:600, 200:400], (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    return np.dstack([photo, 255 - photo])[..., : network.input.shape[-1]]


def card_of(network):
    inputs = ["vessels"] * (network.input.shape[-1] - 3)
    return ModelCard("test", SIZE, SIZE, inputs=inputs, outputs=describe_outputs(network))


@pytest.fixture(scope="module", params=NETWORKS)
def network(request):
    """Untrained, but with its statistics set so that, like a trained one, it gives the whole range of answers."""
    tf.keras.utils.set_random_seed(0)
    if request.param == "inception":  # untrained, its statistics are so uneven that float16's rounding is luck
        return load_network("inception")
    network = NETWORKS[request.param](**OPTIONS.get(request.param, {}))
    batch = photo_for(network)[None].astype(np.float32)
    for layer in network.layers:
        layer.momentum = 0.0
    network(batch, training=True)
    for name, probability in named_outputs(network, network(batch)).items():
        logits = np.log(probability.numpy().astype(float) / (1 - probability.numpy().astype(float)))
        *_, kernel, bias = tf.keras.Model(network.input, named_outputs(network)[name]).weights
        gain = 1.5 / logits.std()
        kernel.assign(kernel * gain)
        bias.assign((bias - logits.mean()) * gain)
    return network


def test_keras_saved_model_and_tflite_agree(network, tmp_path):
    photo, card = photo_for(network), card_of(network)
    content = convert(network, card)
    batch = photo[None].astype(np.float32)
    answers = [Interpreter(model_content=content).get_signature_runner()(photo=batch)]
    if not card.inputs:
        finder = load_network("fundus", "overview")
        whole = replace(card, networks={"overview": open_model().card.networks["overview"]})
        saved_model.save({"model": network, "overview": finder}, whole, tmp_path / "saved", scale_by_disc=False)
        with tf.device("CPU"):
            answers.append(tf.saved_model.load(str(tmp_path / "saved")).signatures["network"](photo=batch))
    for name, expected in predict(network, photo).items():
        assert expected.std() > 0.1
        for answer in answers:
            np.testing.assert_allclose(answer[name.replace("vessels", "probability")][0], expected, rtol=0, atol=1e-4)

    oblong = photo[32:]
    for name, expected in predict(network, oblong).items():
        np.testing.assert_allclose(Runtime(content)(oblong)[name], expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("quantization", "input_type", "correlation"), [("float16", np.float32, 0.9999), ("int8", np.uint8, 0.85)]
)
def test_quantized_files_are_static_portable_and_close(network, quantization, input_type, correlation):
    photo, card = photo_for(network), card_of(network)
    content = convert(network, card, quantization, photo[None])
    operators, obstacle = checks.inspect_operators(content)
    assert (operators["CONV_2D"] > 10, obstacle) == (True, None)
    interpreter = Interpreter(model_content=content)
    (taken,), given = interpreter.get_input_details(), interpreter.get_output_details()
    assert (taken["dtype"], list(taken["shape_signature"])) == (input_type, [1, *photo.shape])
    for details, output in zip(given, card.outputs, strict=True):
        shape = [1, *(() if output.kind == "score" else (SIZE, SIZE)), output.channels]
        assert (details["dtype"], list(details["shape_signature"])) == (np.float32, shape)
    if quantization == "int8":
        floats = [tensor["name"] for tensor in interpreter.get_tensor_details() if tensor["dtype"] == np.float32]
        assert sorted(floats) == sorted(details["name"] for details in given)
    for name, expected in predict(network, photo).items():
        assert np.corrcoef(Runtime(content)(photo)[name].ravel(), expected.ravel())[0, 1] > correlation
