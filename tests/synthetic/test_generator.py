import zlib

import cv2
import numpy as np
import pytest

from tfretina.data.synthetic import generate
from tfretina.data.synthetic_canvas import Canvas
from tfretina.data.synthetic_trees import STEP, Vessel
from tfretina.errors import UsageError
from tfretina.kinds import KINDS


def test_the_seed_decides_the_photo():
    first, again, other = generate(3, 256), generate(3, 256), generate(4, 256)
    assert np.array_equal(first.image, again.image)
    assert np.array_equal(first.vessels, again.vessels)
    assert first.id != other.id
    assert first.fingerprint != other.fingerprint


@pytest.mark.parametrize(("size", "count"), [(128, 30), (333, 10), (640, 10), (2048, 1)])
def test_photos_have_dark_vessels_at_a_real_density_inside_a_lit_field(size, count):
    examples = [generate(seed, size) for seed in range(count)]
    for example in examples:
        assert (example.image.shape, example.image.dtype) == ((size, size, 3), np.uint8)
        assert example.vessels.dtype == example.fov.dtype == bool
        assert not (example.vessels & ~example.fov).any()
        assert np.median(example.image[~example.fov]) < 15 < np.median(example.image[example.fov, 0])
        green = example.image[..., 1].copy()
        background = cv2.medianBlur(green, size // 40 * 2 + 1) + 1.0
        assert 0.6 < np.median((green / background)[example.vessels]) < 0.97
    assert 0.08 < np.mean([example.vessels.sum() / example.fov.sum() for example in examples]) < 0.13


@pytest.mark.parametrize("degrees", [10, 37, 80])
def test_the_label_has_the_width_of_the_vessel(degrees):
    canvas = Canvas(np.random.default_rng(0), size=400, centre=0, zoom=200)
    points = STEP * np.arange(-60, 61) * np.exp(1j * np.radians(degrees))
    _, label = canvas.draw_vessels([Vessel(points, np.full(121, 0.04))], reflex=0.5)
    assert label.sum() / (120 * STEP * 200) == pytest.approx(0.04 * 200, rel=0.01)


def test_photos_vessels_and_fields_are_those_of_the_first_release():
    """Stored runs resume by a checksum of them."""
    checksum = 0
    for example in (generate(seed, 128) for seed in range(8)):
        for pixels in (example.image, example.vessels, example.fov):
            checksum = zlib.crc32(pixels.tobytes(), checksum)
    assert checksum == 4001883685


@pytest.mark.parametrize("seed", range(6))
def test_every_kind_of_label_agrees_with_the_photo(seed):
    example = generate(seed, 256)
    labels = {name: example.label(name) for name in KINDS}
    assert [name for name, label in labels.items() if label is None] == ["faults", "content"], "a scene's own"
    np.testing.assert_array_equal(labels["av"].any(axis=-1), example.vessels)
    green, background = example.image[..., 1], example.fov & ~example.vessels
    artery, vein = (
        np.median((green / (cv2.medianBlur(green.copy(), 15) + 1.0))[labels["av"][..., channel]]) for channel in (0, 1)
    )
    assert vein < artery
    assert np.median(green[labels["disc"] & background]) > 1.2 * np.median(green[background])
    assert np.argwhere(labels["disc"]).mean(axis=0)[::-1] == pytest.approx(labels["disc_centre"], abs=2)
    from_fovea = np.linalg.norm(np.dstack(np.mgrid[:256, :256][::-1]) - labels["fovea"], axis=-1)
    around = (from_fovea > 20) & (from_fovea < 35)
    assert np.median(green[background & (from_fovea < 6)]) < 0.95 * np.median(green[background & around])
    diameter = 2 * np.sqrt(labels["disc"].sum() / np.pi)
    assert 2 < np.linalg.norm(labels["fovea"] - labels["disc_centre"]) / diameter < 3.6


def test_a_size_out_of_range_names_the_range():
    with pytest.raises(UsageError, match="128 to 2048"):
        generate(0, 64)
