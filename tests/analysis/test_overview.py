"""What the bundled overview network makes of pictures that it never learnt from."""

import cv2
import numpy as np
import pytest
from pictures import fundus

from tfretina import Segmenter
from tfretina.analysis.landmarks import _filled
from tfretina.data.synthetic import generate
from tfretina.imaging.fov import largest_outline
from tfretina.imaging.photos import Photo, read_photo, sample_photo_path

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def segment():
    return Segmenter.load().segment


@pytest.fixture(scope="module")
def plain(segment):
    return segment(fundus())


def overlap(mask, other):
    return (mask & other).sum() / (mask | other).sum()


def test_a_good_photo_is_usable_throughout_and_has_its_landmarks(plain):
    assert (plain.gradable, plain.advice, plain.warnings, plain.laterality) == (True, None, [], "L")
    assert min(plain.quality, plain.usable_share, overlap(plain.usable, plain.fov)) > 0.9
    assert abs(plain.disc_circle.centre - (96 + 220j)) < 10
    assert plain.disc[220, 96]
    assert np.hypot(*plain.fovea - (255, 238)) < 18


@pytest.mark.parametrize("slant", [0, 25, 90, 140])
def test_a_frayed_disc_becomes_its_ellipse_unless_the_field_cuts_it(slant):
    disc = cv2.ellipse(np.zeros((200, 240), np.uint8), ((130, 90), (80, 110), slant), 1, -1).view(bool)
    frayed = cv2.line(disc.astype(np.uint8), (140, 100), (200, 160), 0, 3).view(bool)
    found = _filled(largest_outline(frayed).astype(np.int32), np.ones_like(disc))
    assert (overlap(found, disc) > 0.96, found[110, 150]) == (True, True)
    assert found.sum() == pytest.approx(frayed.sum(), rel=0.02)
    seen = np.indices(disc.shape)[1] < 150
    np.testing.assert_array_equal(_filled(largest_outline(disc & seen).astype(np.int32), seen), disc & seen)


def test_the_side_is_the_files_or_else_the_pictures(segment):
    assert segment(fundus()[:, ::-1]).laterality == "R"
    assert segment(Photo(fundus(), "R")).laterality == "R"
    assert segment(np.rot90(fundus())).laterality is None


@pytest.mark.parametrize("seed", range(200, 204))
def test_generated_discs_are_found(segment, seed):
    example = generate(seed)
    assert overlap(segment(example.image).disc, example.label("disc")) > 0.75


def test_what_is_out_of_view_is_not_guessed(segment):
    macula, nerve = segment(fundus()[110:370, 170:430]), segment(fundus()[130:310, 40:200])
    assert (macula.disc_circle, macula.disc.any(), macula.laterality) == (None, False, None)
    assert (macula.gradable, "disc not in view" in macula.warnings) == (True, True)
    assert (nerve.fovea, nerve.disc.any()) == (None, True)


def veiled(colour):
    opacity = np.clip((0.6 - np.linspace(0, 1, len(fundus()))) / 0.15, 0, 1)[:, None, None]
    return fundus() * (1 - opacity) + opacity * colour


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda: cv2.GaussianBlur(fundus(), (0, 0), 3.5), "out of focus"),
        (lambda: cv2.blur(fundus(), (3, 19)), "blurred"),
        (lambda: fundus() * 0.12 + (130, 100, 80), "haze"),
        (lambda: veiled((20, 8, 5)), "too dark"),
        (lambda: cv2.GaussianBlur(fundus(), (0, 0), 3.5) * 0.15, "too dark"),
        (lambda: veiled((250, 255, 240)), "glare"),
        (lambda: veiled((190, 135, 110)), "lid"),
    ],
)
def test_an_ungradable_photo_says_why_keeps_its_mask_and_is_not_measured(segment, plain, spoil, reason):
    photo = ((spoil() + RNG.normal(0, 1, (*plain.fov.shape, 3))).clip(0, 255) * plain.fov[..., None]).astype(np.uint8)
    result = segment(photo)
    assert (result.gradable, result.refusal, reason in result.advice) == (False, None, True)
    assert result.quality < 0.6
    assert overlap(result.fov, plain.fov) > 0.95
    assert set(result.measurements.summary.values()) == {None}
    assert Segmenter.load(screen=False).segment(photo).measurements.summary["fov_diameter_px"] > 400


def test_only_the_usable_part_is_measured(segment, plain):
    photo = fundus().copy()
    photo[:130] = plain.fov[:130, :, None] * (15, 6, 4)
    result = segment(photo)
    assert (result.gradable, result.usable[:110].any(), result.usable[170:400, 150:350].all()) == (True, False, True)
    expected = plain.mask[result.usable].mean()
    assert result.measurements.summary["density"] == pytest.approx(expected, rel=0.05)


def test_an_eye_with_few_vessels_is_no_bad_photo(segment, plain):
    trunks = cv2.dilate(cv2.erode(plain.mask.view(np.uint8), np.ones((4, 4))), np.ones((7, 7)))
    twigs = cv2.dilate(plain.mask.view(np.uint8), np.ones((3, 3))) & ~trunks
    result = segment(cv2.inpaint(fundus(), twigs, 2, cv2.INPAINT_TELEA))
    assert result.mask.sum() < 0.7 * plain.mask.sum()
    assert result.gradable


def shipped(name, size):
    return cv2.resize(read_photo(sample_photo_path().with_name(name)).rgb, size)


@pytest.mark.parametrize("surround", ["page.png", "coffee.png", "chelsea.png"])
def test_a_field_that_fills_a_tenth_of_the_frame_is_found_in_any_surround(segment, plain, surround):
    frame, inside = shipped(surround, (1000, 1700)), np.zeros((1700, 1000), bool)
    inside[700:1180, 300:820] = plain.fov
    frame[inside] = fundus()[plain.fov]
    result = segment(frame)
    assert (result.gradable, overlap(result.fov, inside) > 0.93) == (True, True)


def test_a_lens_barrel_is_left_out(segment):
    crop = cv2.resize(fundus()[90:390, 100:400], (600, 600))
    radius = np.hypot(*np.indices((600, 600)) - 300)
    fade = np.clip((radius - 225) / 50, 0, 1)[..., None]
    result = segment((crop * (1 - fade) + fade * (70 + 25 * np.sin(radius / 5))[..., None]).astype(np.uint8))
    assert (result.gradable, overlap(result.fov, radius < 250) > 0.85) == (True, True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rgb, fov: rgb[..., ::-1], "red and blue are swapped"),
        (lambda rgb, fov: (255 - rgb[..., 1]) * fov, "angiogram"),
        (lambda rgb, fov: np.hstack([rgb, rgb]), "several pictures"),
    ],
)
def test_a_refusal_names_its_cause(segment, plain, change, cause):
    result = segment(change(fundus(), plain.fov))
    assert (cause in result.refusal, result.gradable, result.quality) == (True, False, 0)


def test_strong_contrast_in_grey_is_accepted(segment, plain):
    green, inside = fundus()[..., 1].astype(np.float32), plain.fov.astype(np.float32)
    relative = green * cv2.blur(inside, (61, 61)) / (cv2.blur(green * inside, (61, 61)) + 1)
    assert segment((140 * relative**4 * inside).clip(0, 255).astype(np.uint8)).gradable


def test_any_model_gives_the_whole_analysis(plain):
    result = Segmenter.load("bscn").segment(fundus())
    assert (list(result.outputs), result.gradable) == (["vessels"], True)
    assert overlap(result.disc, plain.disc) > 0.9  # not the same pixels, since its field is cropped more closely
    np.testing.assert_array_equal(result.arteries ^ result.veins, result.mask)


def test_the_classes_come_from_two_looks_that_line_up(plain):
    once, twice = (each.working["av"] for each in (plain._of_field.prediction("av"), plain._of_field.seen_twice("av")))
    on_vessels = cv2.resize(plain._vessels.working["vessels"], once.shape[1::-1]) >= 0.5
    assert not np.array_equal(once, twice)
    assert (once.argmax(axis=2) == twice.argmax(axis=2))[on_vessels].mean() > 0.9


def test_a_close_up_is_seen_at_the_scale_that_its_disc_tells(segment):
    photo, near = read_photo(sample_photo_path()).rgb, np.s_[450:850, 60:460]
    whole, close = segment(photo), segment(cv2.resize(photo[near], None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC))
    assert (whole.field.span, max(close.frame.shape) < 600) == (1, True)
    assert overlap(close.mask[1::3, 1::3], whole.mask[near]) > 0.75


def test_blur_never_widens_the_equivalents_in_silence(segment):
    photo = read_photo(sample_photo_path()).rgb
    sharp, *soft = (segment(cv2.GaussianBlur(photo, (0, 0), blur)) for blur in (0.1, 2, 4, 5, 6, 7))
    expected = sharp.measurements.summary["crve_px"]
    for result in soft:
        if (found := result.measurements.summary["crve_px"]) is None:
            assert "too soft" in result.measurements.warning or not result.gradable
        else:
            assert found == pytest.approx(expected, rel=0.15)
    assert any("too soft" in result.measurements.warning for result in soft)
