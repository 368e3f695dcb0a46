import io
import subprocess
import sys
import warnings
import zipfile

import cv2
import numpy as np
import pytest
from drawn_shapes import star
from PIL import Image
from skimage.morphology import thin

from tfretina.data.synthetic import generate
from tfretina.errors import TfretinaError
from tfretina.imaging.skeleton import skeletonize
from tfretina.morphometry import SEGMENT_COLUMNS, SUMMARY_COLUMNS, measure, trace


@pytest.fixture(scope="module")
def eye():
    return generate(1)


def blots(seed):
    rng = np.random.default_rng(seed)
    return cv2.blur(rng.random(rng.integers(1, 70, 2)), [int(rng.integers(1, 9))] * 2) > rng.uniform(0.45, 0.6)


def poses(array):
    return [np.rot90(side, turns) for side in (array, array.T) for turns in range(4)]


def test_thinning_equals_that_of_scikit_image():
    for seed in range(60):
        assert np.array_equal(skeletonize(blots(seed)), thin(blots(seed))), seed


def test_flips_and_quarter_turns_change_nothing(eye):
    for mask, fov in zip(poses(eye.vessels), poses(eye.fov), strict=True):
        assert measure(mask, fov).summary == measure(eye.vessels, eye.fov).summary
        assert measure(mask).summary == measure(eye.vessels).summary


def test_flips_and_quarter_turns_change_nothing_in_real_labels(real_data):
    with zipfile.ZipFile(real_data / "drive" / "training.zip") as archive:
        for name in [name for name in archive.namelist() if name.endswith("manual1.gif")][:4]:
            mask = np.asarray(Image.open(io.BytesIO(archive.read(name))).convert("L")) > 127
            first, *others = (measure(pose).summary for pose in poses(mask))
            assert first["junctions"] > 30
            assert others == [first] * 7


def test_a_free_rotation_changes_little():
    eye = generate(2, 1280)
    matrix = cv2.getRotationMatrix2D((639.5, 639.5), 33, 1)
    turned = [cv2.warpAffine(m * np.uint8(255), matrix, (1280, 1280)) > 127 for m in (eye.vessels, eye.fov)]
    before, after = measure(eye.vessels, eye.fov).summary, measure(*turned).summary
    for column in ("density", "length_px", "width_mean_px", "tortuosity", "fractal_dimension"):
        assert after[column] == pytest.approx(before[column], rel=0.01), column


def before_and_after_halving(*shades):
    halves = [cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in shades]
    return [measure(mask > 127, fov > 127).summary for mask, fov in (shades, halves)]


def test_relative_figures_hold_in_a_picture_of_half_the_size():
    """The vessels are wide enough for both. A picture that loses some cannot give the same figures."""
    eye = generate(1, 640)
    mask, fov = (cv2.resize(each * np.uint8(255), (2560, 2560)) for each in (eye.vessels, eye.fov))
    before, after = before_and_after_halving(cv2.dilate(cv2.GaussianBlur(mask, (0, 0), 2), np.ones((5, 5))), fov)
    relative = {column: value for column, value in before.items() if column.endswith("_relative")}
    assert len(relative) == 7
    assert {column: after[column] for column in relative} == pytest.approx(relative, rel=0.03)


def test_curvature_holds_even_where_halving_leaves_hairlines():
    eye = generate(2, 1280)
    before, after = before_and_after_halving(eye.vessels * np.uint8(255), eye.fov * np.uint8(255))
    assert after["tortuosity_curvature_relative"] == pytest.approx(before["tortuosity_curvature_relative"], rel=0.03)


def test_segments_lie_where_they_were_drawn_in_every_pose():
    for mask in poses(star(180, 30, -50).draw(7, 10)):
        segments = measure(mask).segments
        ends = np.array([[row[f"{end}_{axis}_px"] for axis in "xy"] for row in segments for end in ("start", "end")])
        assert mask[tuple(np.rint(ends).astype(int).T[::-1])].all()
        assert len(np.unique(ends.round(3), axis=0)) == 4
        assert [row["length_px"] for row in segments] == pytest.approx([160] * 3, abs=2)
        assert [(row["segment"], row["free_ends"]) for row in segments] == [(1, 1), (2, 1), (3, 1)]


def test_units_and_the_sum_of_segments(eye):
    result = measure(eye.vessels, eye.fov, microns_per_pixel=20)
    summary = result.summary
    assert list(summary) == SUMMARY_COLUMNS and None not in summary.values()
    assert list(result.segments[0]) == SEGMENT_COLUMNS
    assert summary["density"] == eye.vessels.sum() / eye.fov.sum()
    assert summary["fov_diameter_px"] == pytest.approx(0.96 * 640, abs=1.5)
    assert summary["width_mean_um"] == pytest.approx(20 * summary["width_mean_px"])
    assert summary["length_relative"] == pytest.approx(summary["length_px"] / summary["fov_diameter_px"])
    assert summary["tortuosity_curvature_per_um"] == pytest.approx(summary["tortuosity_curvature_per_px"] / 20)
    assert sum(row["length_px"] for row in result.segments) == pytest.approx(summary["length_px"])
    assert measure(eye.vessels, eye.fov).summary["width_mean_um"] is None


def test_the_estimated_field_is_near_the_true_one(eye):
    rows = slice(100, 540)
    true_density = eye.vessels[rows].sum() / eye.fov[rows].sum()
    assert measure(eye.vessels[rows]).summary["density"] == pytest.approx(true_density, rel=0.03)


def test_the_field_is_the_smallest_circle_in_every_pose():
    for mask in poses(np.pad(np.tri(40, 90, dtype=bool), ((3, 20), (0, 7)))):
        centre, radius = cv2.minEnclosingCircle(cv2.findNonZero(mask.astype(np.uint8)))
        field = trace(mask, mask).fov
        assert (field.centre, field.diameter, field.width) == pytest.approx((complex(*centre), 2 * radius + 1, 40))


def test_finding_the_disc_loads_no_tracing():
    code = "import sys, tfretina.morphometry.disc; assert 'tfretina.morphometry.tree' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_what_lies_outside_the_field_is_left_out(eye):
    assert measure(eye.vessels | ~eye.fov, eye.fov).summary == measure(eye.vessels, eye.fov).summary


def test_any_two_level_array_gives_the_same_figures(eye):
    mask = eye.vessels
    for other in (mask * 255, mask.astype(np.float32), np.asarray(Image.fromarray(mask)), np.asfortranarray(mask)):
        assert measure(other).summary == measure(mask).summary


NOISE = np.random.default_rng(0).random((300, 400))


@pytest.mark.parametrize(
    ("mask", "warning"),
    [
        (NOISE < 0, "no vessels"),
        (NOISE < 1, "solid"),
        (NOISE.max() == NOISE, "too little"),
        (np.ones((1, 1), bool), "too little"),
        *((share > NOISE, "specks") for share in (0.001, 0.05, 0.2, 0.35, 0.5, 0.65)),
        (np.indices((2000, 2000))[0] % 3 == 0, "mesh"),
    ],
)
def test_what_cannot_be_measured_is_empty(mask, warning):
    result = measure(mask)
    assert warning in result.warning
    assert {column for column, value in result.summary.items() if value is not None} <= {"density", "fov_diameter_px"}
    assert result.segments == []


def test_random_blots_give_sane_figures_or_none():
    measured = 0
    with warnings.catch_warnings(action="error"):
        for seed in range(300):
            for row in measure(blots(seed)).segments:
                measured += 1
                assert row["length_px"] >= row["chord_px"] - 1e-9
                assert row["width_mean_px"] is None or 0 < row["width_mean_px"] < 70
    assert measured > 500


def test_random_eyes_give_sane_equivalents_or_none():
    rng, tree, measured = np.random.default_rng(0), trace(generate(2, 256).vessels), 0
    pixels = np.add.outer(1j * np.arange(256), np.arange(256))
    with warnings.catch_warnings(action="error"):
        for size in [1, 2, 5, 20, 100] * 8:
            arteries, veins, usable = (cv2.resize(rng.random((size, size)), (256, 256)) > 0.4 for _ in range(3))
            disc = np.abs(pixels - complex(*rng.uniform(0, 256, 2))) < rng.uniform(2, 40)
            photo = rng.integers(0, 256, (256, 256, 3), np.uint8)
            options = {"disc": disc, "fovea": rng.uniform(0, 256, 2), "usable": usable, "photo": photo, "zones": True}
            crae = measure(tree, arteries=arteries, veins=veins, **options).summary["crae_px"]
            assert crae is None or 0 < crae < 30
            measured += crae is not None
    assert measured > 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((NOISE,), "shades of grey"),
        ((np.zeros((9, 9, 3), bool),), r"\(H, W\)"),
        ((np.zeros((1, 40_000), bool),), "sides up to"),
        ((NOISE > 0.5, np.ones((400, 300), bool)), "400x300 and its field of view 300x400"),
        ((NOISE > 0.5, NOISE > 1), "field of view is empty"),
        ((NOISE > 0.5, None, float("nan")), "above 0"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(TfretinaError, match=message):
        measure(*arguments)
