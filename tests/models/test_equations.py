"""The papers' equations on cases small enough to work by hand."""

from math import log

import keras
import numpy as np
import pytest
import tensorflow as tf

from tfretina.models import bscn
from tfretina.models.bscn_net import Cascade
from tfretina.models.layers import resize, side_outputs
from tfretina.models.losses import LOSSES, CascadeSupervisionLoss, ClassBalancedCrossEntropy, EuclideanLoss, PlacingLoss


def patch(*values):
    return np.array(values, np.float32).reshape(1, 1, -1, 1)


def logits(*probabilities):
    return patch(*(log(p / (1 - p)) for p in probabilities))


def test_class_balanced_cross_entropy():
    # One vessel pixel, three of background, and one under eta that counts as neither.
    vessels = patch(1, 0, 0, 0, 0.3)
    loss = ClassBalancedCrossEntropy()(logits(0.8, 0.1, 0.2, 0.5, 0.9), vessels, np.ones_like(vessels))
    total = -3 / 4 * log(0.8) - 1.1 * 1 / 4 * (log(0.9) + log(0.8) + log(0.5))
    assert float(loss) == pytest.approx(total / 5, rel=1e-5)


def test_euclidean_loss_skips_pixels_without_weight():
    loss = EuclideanLoss()(logits(0.75, 0.5, 0.9), patch(1, 0, 0), patch(1, 1, 0))
    assert float(loss) == pytest.approx((0.25**2 + 0.5**2) / 3, rel=1e-5)


def test_total_loss_weighs_sides_and_fusion():
    maps = [logits(0.9), logits(0.5), logits(0.7)]
    loss = CascadeSupervisionLoss("euclidean")(maps, patch(1), patch(1))
    assert float(loss) == pytest.approx(1.2 * 0.1**2 + 0.5 * (0.5**2 + 0.3**2), rel=1e-5)


def test_cascade_adds_the_earlier_scores():
    assert [float(np.squeeze(x)) for x in Cascade()([patch(1), patch(10), patch(100)])] == [1, 11, 111]


@pytest.mark.parametrize(("direction", "contributing"), [("l2h", [1, 2, 3]), ("h2l", [3, 4, 5])])
def test_a_stage_adds_its_neighbours_scores_but_sends_them_no_gradient(direction, contributing):
    network = bscn(0.125, dilation_layers=0)
    heads = {n: network.get_layer(f"score_{direction}_{n}") for n in range(1, 6)}
    for n, head in heads.items():
        head.set_weights([np.zeros(head.kernel.shape), np.array([2.0**n])])
    third = keras.Model(network.input, side_outputs(network)[f"{direction}_3"].output)
    with tf.GradientTape() as tape:
        output = third(np.zeros((1, 1, 2, 3), np.float32))
        loss = ClassBalancedCrossEntropy()(output, patch(1, 0), patch(1, 1))
    gradients = tape.gradient(loss, {n: head.bias for n, head in heads.items()})
    np.testing.assert_allclose(output, sum(2**n for n in contributing))
    assert [n for n, gradient in gradients.items() if gradient is not None and np.any(gradient)] == [3]


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(("label", "weight"), [(0, 1), (0, 0), (1, 1)], ids=["no vessel", "outside", "all vessel"])
def test_degenerate_patches_give_finite_losses_and_gradients(name, label, weight):
    scores = tf.Variable(patch(-200, 0, 200))
    with tf.GradientTape() as tape:
        loss = LOSSES[name]()(tf.identity(scores), patch(*[label] * 3), patch(*[weight] * 3))
    assert np.isfinite(loss)
    assert np.isfinite(tape.gradient(loss, scores)).all()


@pytest.mark.parametrize("name", LOSSES)
def test_a_batch_loss_is_the_mean_of_its_halves(name):
    rng = np.random.default_rng(0)
    batch = [rng.normal(size=(4, 8, 8, 1)), rng.random((4, 8, 8, 1)) < 0.2, rng.random((4, 8, 8, 1)) < 0.9]
    whole, first, second = (
        float(LOSSES[name]()(*(x[part].astype(np.float32) for x in batch))) for part in np.s_[:, :2, 2:]
    )
    assert whole == pytest.approx((first + second) / 2, rel=1e-5)


def test_a_point_is_placed_by_where_its_hill_lies_and_not_by_its_height():
    hill, known = patch(0, 0.5, 1, 0.5, 0), patch(1, 1, 1, 1, 1)
    right, low, moved = (
        logits(*heights)
        for heights in [(1e-7, 0.4, 0.8, 0.4, 1e-7), (1e-9, 0.01, 0.02, 0.01, 1e-9), (0.4, 0.8, 0.4, 0.1, 0.1)]
    )
    assert [float(PlacingLoss()(each, hill, known)) for each in (right, low)] == pytest.approx([0, 0], abs=1e-5)
    assert float(PlacingLoss()(moved, hill, known)) > 0.5
    assert float(PlacingLoss()(moved, 0 * hill, known)) == float(PlacingLoss()(moved, hill, 0 * known)) == 0


@pytest.mark.parametrize(("shape", "size"), [((5, 4, 3), (40, 32)), ((3, 12, 1), (12, 48)), ((3, 5, 1), (12, 20))])
def test_resizing_rows_in_bundles_is_bilinear_resizing(shape, size):
    x = np.random.default_rng(0).random((2, *shape), np.float32)
    np.testing.assert_allclose(resize(x, size), tf.image.resize(x, size), atol=1e-6)
