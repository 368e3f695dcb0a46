"""What every network must do, and what is particular to each paper's."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tfretina.errors import TfretinaError, UsageError
from tfretina.kinds import KINDS
from tfretina.models import NETWORKS, bscn, imagenet, inception, load_network, mobile, with_loss
from tfretina.models.contract import describe_outputs, fold_threshold, named_outputs, odds, predict
from tfretina.models.layers import RelativeDarkness, ResizeLike, side_outputs


def photos(height, width, channels=3):
    return np.random.default_rng(0).uniform(0, 255, (2, height, width, channels)).astype(np.float32)


@pytest.fixture(scope="module", params=NETWORKS)
def network(request):
    keras.utils.set_random_seed(0)
    return NETWORKS[request.param](**({"width": 0.125, "dilation_layers": 2} if request.param == "bscn" else {}))


def outputs_for(network, *shape):
    return named_outputs(network, network(photos(*shape, network.input.shape[-1])))


@pytest.mark.parametrize("shape", [(64, 32), (50, 50), (37, 61)])
def test_any_size_gives_probabilities_of_that_size(network, shape):
    assert isinstance(network, keras.Function)  # a functional model
    outputs = outputs_for(network, *shape)
    for output in describe_outputs(network):
        probability = np.asarray(outputs[output.name])
        assert probability.shape == (2, *(() if output.kind == "score" else shape), KINDS[output.name].channel_count)
        assert 0 <= probability.min() < probability.max() <= 1


def test_a_saved_network_takes_its_losses_in_a_new_process():
    network = load_network("fundus", "overview")
    keras.backend.clear_session()  # names are numbered from the start again
    assert len(with_loss(network).inputs) == 1 + 2 * len(network.outputs)


def test_a_users_bare_operations_do_not_clash_with_those_of_the_loss():
    keras.backend.clear_session()
    photo = keras.Input((None, None, 3))
    network = keras.Model(photo, keras.layers.Conv2D(1, 1, activation="sigmoid")(photo - 127))
    keras.backend.clear_session()
    assert len(with_loss(network).inputs) == 3


def test_saving_and_loading_changes_nothing(network, tmp_path):
    network.save(tmp_path / "model.keras")
    loaded = outputs_for(load_network(tmp_path / "model.keras"), 32, 32)
    for name, expected in outputs_for(network, 32, 32).items():
        np.testing.assert_array_equal(loaded[name], expected)


@pytest.mark.parametrize("side", [17, 41, 50, 63, 64])
@pytest.mark.parametrize("traced", [False, True])
def test_a_pooled_line_returns_to_its_place(side, traced):
    picture = keras.Input((None, None, 1))
    x = picture
    for _ in range(4):
        x = keras.layers.MaxPooling2D(padding="same")(x)
    model = keras.Model(picture, ResizeLike()(x, picture))
    if traced:  # at a size that is not known until it runs
        model = tf.function(model, input_signature=[tf.TensorSpec((1, None, None, 1))], autograph=False)
    line, whole = np.zeros((2, 1, 64, 64, 1), np.float32)
    line[:, :, 8] = whole[:, :, 8] = 1
    np.testing.assert_allclose(model(line[:, :side, :side]), np.asarray(model(whole))[:, :side, :side], atol=1e-6)


def test_bscns_side_outputs_line_up_on_the_papers_patches():
    network = bscn(0.01, dilation_layers=0, cascade="none")
    for layer in network.layers:
        if isinstance(layer, keras.layers.Conv2D):  # each passes on its centre pixel
            kernel = np.zeros(layer.kernel.shape)
            kernel[len(kernel) // 2, len(kernel) // 2] = 1 / kernel.shape[2]
            layer.kernel.assign(kernel)
    patch = np.zeros((1, 50, 50, 3), np.float32)
    patch[:, :, 40] = 255
    sides = keras.Model(network.input, [layer.output for layer in side_outputs(network).values()])(patch)
    for stride, side in zip((1, 2, 4, 8, 16), sides, strict=True):
        assert np.asarray(side)[0, 25, :, 0].argmax() == (40 // stride) * stride + (stride - 1) // 2


def test_a_threshold_is_folded_into_any_network_that_ends_in_a_sigmoid():
    photo = keras.Input((None, None, 3))
    image = photos(16, 16)[0].astype(np.uint8)
    x = keras.layers.Conv2D(2, 3, padding="same", name="anything")(photo / 255)
    plain = keras.Model(photo, keras.layers.Conv2D(1, 1, activation="sigmoid")(x))
    before = predict(plain, image)["vessels"]
    assert fold_threshold(plain, "vessels", 0.2)
    np.testing.assert_allclose(odds(predict(plain, image)["vessels"]), 4 * odds(before), rtol=1e-4)

    softmax = keras.Model(photo, keras.ops.softmax(x)[..., 1:])
    weights = softmax.get_weights()
    assert not fold_threshold(softmax, "vessels", 0.2)
    assert all(map(np.array_equal, weights, softmax.get_weights()))


def test_a_bundled_model_opens_by_its_name():
    assert load_network("fundus").count_params() == mobile().count_params()
    with pytest.raises(TfretinaError, match="does not exist"):
        load_network("gone.keras")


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
    np.testing.assert_allclose(full_bscn.get_layer("fusion").kernel.numpy().ravel(), [0.08] * 10)


def test_taps_that_no_patch_reaches_add_nothing(full_bscn):
    dilated = [layer for layer in full_bscn.layers if getattr(layer, "dilation_rate", None) == (16, 16)]
    assert all(layer.kernel.numpy()[1, 1].sum() == np.abs(layer.kernel).sum() > 0 for layer in dilated)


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
