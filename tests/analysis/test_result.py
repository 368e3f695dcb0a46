import numpy as np
import pytest
from pictures import fundus

from tfretina import Segmenter, TfretinaError
from tfretina.data.synthetic import generate
from tfretina.imaging.fov import find_fov
from tfretina.imaging.photos import Photo, sample_photo_path
from tfretina.imaging.scale import choose_scale
from tfretina.morphometry import measure


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter.load()


def test_one_result_holds_the_whole_analysis(segmenter):
    result = segmenter.segment(Photo(fundus(), "L", 25))
    assert result.mask.any()
    assert not {"view", "probability", "measurements"} & vars(result).keys()
    assert (result.refusal, result.warnings, result.laterality, result.microns_per_pixel) == (None, [], "L", 25)
    assert result.photo_figures["sharpness"] > 0.5
    names = "arteries", "veins", "artery_probability", "disc", "fovea", "usable"
    parts = {name: getattr(result, name) for name in names}
    assert result.measurements == measure(result.mask, result.fov, 25, photo=fundus(), **parts)


def test_a_field_may_be_a_mask_and_must_fit(segmenter):
    found = segmenter.segment(fundus())
    again = segmenter.segment(fundus(), fov=found.fov)
    assert ((again.mask != found.mask).mean() < 0.002, again.warnings) == (True, [])
    np.testing.assert_array_equal(again.fov, found.fov)
    np.testing.assert_array_equal(segmenter.segment(fundus(), fov=found.field).mask, found.mask)
    for wrong in (found.fov[1:], found.fov.T, find_fov(fundus()[::2, ::2]), fundus() > 0):
        with pytest.raises(TfretinaError, match="height and width"):
            segmenter.segment(fundus(), fov=wrong)


@pytest.mark.parametrize(("shape", "reason"), [((1, 1), "too small"), ((2, 3000), "too small"), ((99, 99), "blank")])
def test_a_refused_picture_has_no_figures(segmenter, shape, reason):
    result = segmenter.segment(np.full(shape, 90, np.uint8))
    assert (reason in result.refusal, result.measurements.summary["density"]) == (True, None)
    assert "no vessel tree is visible" in result.warnings


def test_screening_can_be_turned_off(segmenter):
    cat = sample_photo_path().with_name("chelsea.png")
    assert "not a fundus photo" in segmenter.segment(cat).refusal
    assert Segmenter.load(screen=False).segment(cat).refusal is None


def test_an_impossible_spacing_gives_way(segmenter):
    result = segmenter.segment(Photo(fundus(), None, 190), microns_per_pixel=25)
    summary, (warning,) = result.measurements.summary, result.warnings
    assert summary["length_um"] == pytest.approx(25 * summary["length_px"])
    assert "the file's scale of 190 microns per pixel is not used" in warning


@pytest.mark.parametrize(
    ("width", "given", "stated", "is_whole", "chosen", "warnings"),
    [
        (1000, 84.667, None, True, None, 1),
        (1000, 0.006, None, False, None, 1),
        (1000, 6000, 84.667, False, None, 2),
        (1000, 0.5, None, True, None, 1),
        (540, 24, 84.667, True, 24, 1),
        (1000, 6000, 13, True, 13, 0),
        (4000, None, 14, True, 14, 0),  # ultra-widefield
        (2000, 1.5, None, True, 1.5, 0),  # the disc alone
        (60, 1, None, False, 1, 0),  # a crop
    ],
)
def test_which_scales_are_possible(width, given, stated, is_whole, chosen, warnings):
    scale, said = choose_scale(width, given, stated, is_whole=is_whole)
    assert (scale, len(said)) == (chosen, warnings)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_colour_panel_beside_a_grey_one_is_refused(axis):
    colour = generate(3, 400).image
    panels = np.concatenate([colour, np.repeat(generate(4, 400).image[..., 1:2], 3, axis=2)], axis)
    assert "several pictures" in Segmenter.load().segment(panels).refusal
