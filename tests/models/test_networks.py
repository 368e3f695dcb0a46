"""What every network must do, and what is particular to each paper's."""

import keras
import numpy as np
import pytest

from tfretina.errors import TfretinaError, UsageError
from tfretina.models import bscn, imagenet, inception, load_network, mobile, with_loss
from tfretina.models.layers import RelativeDarkness, side_outputs

MAKERS = {"mobile": mobile, "bscn": lambda: bscn(0.125, dilation_layers=2), "inception": inception}


def photos(height, width):
    return np.random.default_rng(0).uniform(0, 255, (2, height, width, 3)).astype(np.float32)


@pytest.fixture(scope="module", params=MAKERS)
def network(request):
    keras.utils.set_random_seed(0)
    return MAKERS[request.param]()


@pytest.mark.parametrize("shape", [(64, 32), (50, 50), (37, 61)])
def test_any_size_gives_probabilities_of_that_size(network, shape):
    probability = np.asarray(network(photos(*shape)))
    assert isinstance(network, keras.Function)  # a functional model
    assert probability.shape == (2, *shape, 1)
    assert 0 <= probability.min() < probability.max() <= 1


def test_saving_and_loading_changes_nothing(network, tmp_path):
    network.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(load_network(tmp_path / "model.keras")(photos(32, 32)), network(photos(32, 32)))


def test_keras_fit_trains_through_the_loss_layer():
    keras.utils.set_random_seed(0)
    model = with_loss(mobile((8, 8), (0, 0), (0,)))
    model.compile("adam")
    photo = photos(16, 16)
    vessels = (photo[..., 1:2] < 60).astype(np.float32)
    losses = model.fit([photo, vessels, np.ones_like(vessels)], epochs=5, verbose=0).history["loss"]
    assert 0 < losses[-1] < losses[0]


def test_relative_darkness_hardly_depends_on_the_light():
    scene = np.ones((1, 64, 64, 3), np.float32)
    scene[:, :, 30:34] = 0.8
    bright, dim = (np.asarray(RelativeDarkness()(scene * level)[0])[0, 32, :, 1] for level in (220, 70))
    contrasts = [row[31] - row[10] for row in (bright, dim)]
    assert min(contrasts) > 1
    assert contrasts[0] == pytest.approx(contrasts[1], rel=0.3)


def test_inception_has_the_papers_size():
    network = inception()
    assert sum(np.prod(weight.shape) for weight in network.trainable_weights) == pytest.approx(250_933, rel=0.002)
    assert list(side_outputs(network)) == ["1x1", "3x3", "5x5"]


@pytest.fixture(scope="module")
def full_bscn():
    return bscn()


def test_bscn_has_a_dilated_module_after_each_of_vggs_convolutions(full_bscn):
    convolutions = [layer for layer in full_bscn.layers if isinstance(layer, keras.layers.Conv2D)]
    backbone = [layer.filters for layer in convolutions if layer.name.startswith("vgg_")]
    assert backbone == [64] * 2 + [128] * 2 + [256] * 3 + [512] * 6
    rates = [layer.dilation_rate[0] for layer in convolutions]
    assert [rates.count(rate) for rate in (2, 4, 8, 16, 32)] == [13, 13, 13, 13, 0]
    np.testing.assert_allclose(full_bscn.get_layer("last").kernel.numpy().ravel(), [0.08] * 10)


@pytest.mark.parametrize(("cascade", "count"), [("both", 10), ("l2h", 5), ("h2l", 5), ("none", 5)])
def test_bscn_ablations(cascade, count):
    network = bscn(0.125, dilation_layers=0, cascade=cascade)
    assert len(side_outputs(network)) == count
    assert all(getattr(layer, "dilation_rate", (1, 1)) == (1, 1) for layer in network.layers)


def test_bscn_names_the_accepted_cascades():
    with pytest.raises(UsageError, match="both, l2h, h2l, none"):
        bscn(cascade="up")


def test_imagenet_kernels_arrive_in_keras_layout(full_bscn, tmp_path, monkeypatch):
    from safetensors.numpy import save_file

    backbone = [layer for layer in full_bscn.layers if layer.name.startswith("vgg_")]
    rng, stored = np.random.default_rng(0), {}
    for layer, place in zip(backbone, (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28), strict=True):
        stored[f"features.{place}.weight"] = rng.random((layer.filters, layer.kernel.shape[2], 3, 3), np.float32)
        stored[f"features.{place}.bias"] = np.full(layer.filters, place, np.float32)
    save_file(stored, tmp_path / "vgg.safetensors")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: tmp_path / "vgg.safetensors")
    imagenet.load_backbone(full_bscn)
    assert backbone[2].kernel.numpy()[0, 2, 5, 7] == stored["features.5.weight"][7, 5, 0, 2]
    assert backbone[-1].bias.numpy()[0] == 28


def test_offline_the_message_offers_training_from_scratch(full_bscn, monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(TfretinaError, match="--from-scratch"):
        imagenet.load_backbone(full_bscn)
