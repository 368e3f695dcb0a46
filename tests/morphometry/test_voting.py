import warnings

import cv2
import numpy as np
import pytest

from tfretina import TfretinaError
from tfretina.data.synthetic import generate
from tfretina.morphometry import trace, vote

PIXELS = np.add.outer(1j * np.arange(400), np.arange(400)) - (200.2 + 200.3j)
FIELD = np.abs(PIXELS) < 199


def bar(degrees, width, aside=0):
    turned = PIXELS * np.exp(-1j * np.radians(degrees))
    return (np.abs(turned.real) <= 160) & (np.abs(turned.imag - aside) <= width / 2)


def voted(mask, artery):
    return vote(trace(mask, FIELD), artery.astype(np.float32))


def test_a_doubtful_stretch_takes_its_vessels_class_and_a_sure_one_keeps_its_own():
    vessel, stretch = bar(20, 7), np.abs(PIXELS - 50) < 30
    assert np.array_equal(voted(vessel, np.where(stretch, 0.25, 0.9)), vessel)
    assert not voted(vessel, np.where(stretch, 0.75, 0.1)).any()
    assert np.array_equal(voted(vessel, np.where(stretch, 0.01, 0.9)), vessel & ~stretch)


@pytest.mark.parametrize("angle", [35, 60, 90])
@pytest.mark.parametrize("turn", [10, 130])
def test_a_class_passes_through_a_crossing(angle, turn):
    """Beyond the crossing, the network leans the wrong way for both vessels."""
    artery, vein = bar(turn, 6), bar(turn + angle, 9)
    beyond = (PIXELS * np.exp(-1j * np.radians(turn + angle / 2))).real > 0
    probability = np.where(beyond, np.where(artery, 0.46, 0.54), np.where(artery, 0.97, 0.03))
    away = (np.abs(PIXELS) > 25) & (np.abs(PIXELS) < 157)  # from the overlap and the square tips
    assert np.array_equal(voted(artery | vein, probability)[away], artery[away])


def test_an_unknown_vessel_is_not_of_the_class_that_it_crosses():
    known, unknown = bar(10, 8), bar(80, 8)
    arteries = voted(known | unknown, np.where(known, 0.03, 0.48))
    assert np.array_equal(arteries[np.abs(PIXELS) > 15], unknown[np.abs(PIXELS) > 15])


def test_an_artery_and_a_vein_side_by_side_stay_apart():
    artery, vein = bar(25, 6, aside=-3), bar(25, 10, aside=5)
    assert np.array_equal(voted(artery | vein, np.where(artery, 0.9, 0.05)), artery)


@pytest.mark.parametrize("size", [400, 1200])
def test_it_mends_much_of_a_networks_patchy_errors(size):
    eye = generate(3, size)
    artery, vein = np.moveaxis(eye.labels["av"] >= 0.5, 2, 0)
    patches = cv2.resize(np.random.default_rng(0).normal(0, 2.2, (40, 40)), (size, size))
    probability = (1 / (1 + np.exp(np.where(artery, -2, 2) + patches))).astype(np.float32)
    tree = trace(eye.vessels, eye.fov)
    arteries, scored = vote(tree, probability), tree.mask & (artery ^ vein)
    assert (arteries != artery)[scored].mean() < 0.6 * ((probability >= 0.5) != artery)[scored].mean()
    assert not (arteries & ~tree.mask).any()


def test_any_mask_gets_classes():
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="error"):
        for _ in range(100):
            mask = cv2.blur(rng.random(rng.integers(1, 70, 2)), [int(rng.integers(1, 9))] * 2) > rng.uniform(0.45, 0.7)
            tree = trace(mask)
            assert not (vote(tree, np.where(mask, rng.random(mask.shape), np.nan)) & ~mask).any()
            assert np.array_equal(vote(tree, np.ones(mask.shape, np.float32)), mask)
    with pytest.raises(TfretinaError, match="like the mask"):
        vote(tree, np.ones((*mask.shape, 2)))
