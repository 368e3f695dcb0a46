"""Frames that are cut up and packed into squares."""

import cv2
import numpy as np
import pytest

from tfretina.inference.packing import predict_packed

SIDE, MARGIN = 128, 16


def blurred(image):
    """Sees as far as the margin, as a network of that reach would."""
    reach = (2 * MARGIN + 1,) * 2
    return {"map": cv2.blur(image[..., :2].astype(np.float32), reach, borderType=cv2.BORDER_CONSTANT)}


def frame(seed):
    rng = np.random.default_rng(seed)
    height, width = 32 * rng.integers(1, 18, 2)
    ellipse = ((width / 2, height / 2), (width * rng.uniform(0.9, 1.3), height * rng.uniform(0.9, 1.3)), 0)
    inside = cv2.ellipse(np.zeros((height, width), np.uint8), ellipse, 1, -1).view(bool)
    return rng.integers(1, 256, (height, width, 3), np.uint8) * inside[..., None], inside


@pytest.mark.parametrize("seed", range(20))
def test_every_lit_pixel_gets_the_whole_frames_answer(seed):
    image, inside = frame(seed)
    packed = predict_packed(lambda square: {"map": square[..., :2]}, image, {"map": 2}, SIDE, MARGIN)["map"]
    np.testing.assert_array_equal(packed, image[..., :2])
    # At the frame's edge a piece may touch another in its square.
    inner = cv2.erode(inside.view(np.uint8), np.ones((2 * MARGIN + 1,) * 2), borderValue=0).view(bool)
    packed = predict_packed(blurred, image, {"map": 2}, SIDE, MARGIN)["map"]
    np.testing.assert_allclose(packed[inner], blurred(image)["map"][inner], atol=1e-3)


def test_the_network_sees_one_shape_and_the_threads_change_nothing():
    shapes = set()

    def network(square):
        shapes.add(square.shape)
        return blurred(square)

    for image, _ in map(frame, range(5)):
        alone, shared = (predict_packed(network, image, {"map": 2}, SIDE, MARGIN, threads) for threads in (1, 3))
        np.testing.assert_array_equal(alone["map"], shared["map"])
    assert shapes == {(SIDE, SIDE, 3)}


def test_a_black_frame_needs_no_network():
    assert not predict_packed(None, np.zeros((64, 96, 3), np.uint8), {"map": 1}, SIDE, MARGIN)["map"].any()
