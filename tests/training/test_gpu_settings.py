"""What a GPU would be given, tried on the CPU."""

import numpy as np
import pytest
import tensorflow as tf

from tfretina.errors import UsageError
from tfretina.models import NETWORKS
from tfretina.models.contract import describe_outputs
from tfretina.training import engine_tensorflow
from tfretina.training.engine_tensorflow import TensorFlowEngine
from tfretina.training.recipe import load_recipe

SHALLOW = {"widths": [8] * 4, "encoder_depths": [1, 0, 0, 0]}
SMALL = {
    "mobile": SHALLOW | {"decoder_depths": [0, 0, 0]},
    "av": SHALLOW | {"decoder_depths": [0, 0, 0]},
    "overview": SHALLOW | {"decoder_depths": [0, 0]},
    "bscn": {"width": 0.01, "dilation_layers": 2},
    "inception": {},
}


@pytest.fixture
def with_a_gpu(monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda gpu, grow: None)
    details = {"device_name": "H100", "compute_capability": (9, 0)}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: details)


@pytest.mark.parametrize("changes", [{}, {"precision": "mixed_bfloat16"}], ids=["default", "bfloat16"])
@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_takes_a_step(with_a_gpu, monkeypatch, name, changes):
    # Deeper levels repeat the same layers, and take minutes to compile.
    monkeypatch.setattr("tfretina.models.inception_net.FILTERS", (8, 16))
    monkeypatch.setattr("tfretina.models.bscn_net.VGG_BLOCKS", ((64, 2), (128, 1), (256, 1)))
    recipe, network = load_recipe(network=name).changed(changes), NETWORKS[name](**SMALL[name])
    engine = TensorFlowEngine("single", recipe)
    assert engine.description == f"TensorFlow on 1 x H100, {changes.get('precision', 'float32')}, XLA"
    engine.build(network, recipe, recipe.loss)
    assert ("bfloat16" in {layer.compute_dtype for layer in engine.network.layers}) == bool(changes)
    shapes = [(18, 18, network.input.shape[-1])]
    shapes += [(*[1 if each.kind == "score" else 18] * 2, each.channels + 1) for each in describe_outputs(network)]
    batch = tuple(np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8) for shape in shapes)
    assert 0 < float(engine.step(batch, 0.01)) < np.inf
    weights = engine.read(engine.network.weights)
    assert all(np.isfinite(weight).all() for weight in weights)
    assert not all(map(np.array_equal, weights, network.get_weights()))


def test_the_recipe_overrides_xla(with_a_gpu):
    assert "XLA" not in TensorFlowEngine("single", load_recipe().changed({"xla": False})).description


def test_xla_is_refused_on_several_devices(monkeypatch):
    class TwoDevices:
        num_replicas_in_sync = 2
        extended = type("Extended", (), {"worker_devices": ["a", "b"]})

    monkeypatch.setattr(engine_tensorflow, "_strategy", lambda *_: TwoDevices)
    with pytest.raises(UsageError, match="one device only"):
        TensorFlowEngine("mirrored", load_recipe().changed({"xla": True}))


@pytest.mark.parametrize(("has_gpus", "way"), [(True, "NCCL"), (False, "RING")])
def test_machines_with_gpus_ask_for_nccl(monkeypatch, has_gpus, way):
    monkeypatch.setenv("TF_CONFIG", "{}")
    monkeypatch.setattr(
        tf.distribute, "MultiWorkerMirroredStrategy", lambda communication_options: communication_options
    )
    assert engine_tensorflow._strategy("auto", has_gpus).implementation.name == way
