"""The overview network's pictures, and that their labels tell the truth about them."""

import cv2
import numpy as np
import pytest

from tfretina import Dataset, Segmenter, load_recipe
from tfretina.data.synthetic import generate
from tfretina.kinds import KINDS
from tfretina.training.array_file import mapped
from tfretina.training.corpus import Corpus
from tfretina.training.degradations import other_disc
from tfretina.training.evidence import usable_part
from tfretina.training.faults import Spoiler
from tfretina.training.sampling import Sampler, Target

NAMES = ["retina", "usable", "disc", "disc_centre", "fovea", "faults", "content"]
SIZES = dict.fromkeys(("min_size", "max_size", "patch_size"), 128)


@pytest.fixture(scope="module")
def scenes():
    recipe = load_recipe(network="overview").changed(SIZES | {"batch_size": 300})
    corpus = Corpus([Dataset("a", "", {"all": [generate(seed, 256) for seed in range(3)]})], recipe, NAMES)
    assert corpus.learnt == NAMES
    sampler = Sampler(corpus.sources, corpus.shares, list(map(Target.of, NAMES)), recipe, 0)
    batches = [sampler.batch(mapped(corpus.arrays.file.fileno()), 0) for _ in range(2)]
    np.testing.assert_equal(*batches)
    return dict(zip(["photo", *NAMES], batches[0], strict=True))


def test_every_kind_of_picture_and_fault_occurs(scenes):
    for name in ("content", "faults"):
        assert (scenes[name][:, 0, 0, :-1] > 127).any(axis=0).all()
    shares = (scenes["retina"][..., 0] > 127).mean(axis=(1, 2))
    assert ((shares > 0) & (shares < 0.15)).any()
    assert (shares == 1).any()


def test_atrophy_and_cups_are_painted_at_the_disc_alone():
    photo, rng = np.full((128, 128, 3), 100, np.uint8), np.random.default_rng(0)
    disc, near = (cv2.circle(np.zeros((128, 128), np.uint8), (40, 60), radius, 1, -1) for radius in (15, 45))
    brighter = np.mean([other_disc(photo, disc, rng)[..., 1] > 110 for _ in range(40)], axis=0)
    assert min(brighter[60, 40], brighter[60, 58]) > 0.2
    assert not brighter[near == 0].any()
    np.testing.assert_array_equal(other_disc(photo, 0 * disc, rng), photo)


def test_nothing_is_labelled_off_the_retina_and_that_is_known(scenes):
    is_single = scenes["content"][:, 0, 0, KINDS["content"].channels.index("several")] == 0
    outside = [cv2.erode(255 - plane[..., 0], np.ones((3, 3))) == 255 for plane in scenes["retina"][is_single]]
    for name in ("usable", "disc", "disc_centre", "fovea"):
        assert (scenes[name][is_single][np.array(outside)] == (0, 255)).all()


def test_the_disc_and_its_centre_move_together(scenes):
    pairs = [(disc[..., 0], hill[..., 0]) for disc, hill in zip(scenes["disc"], scenes["disc_centre"], strict=True)]
    at_peak = [disc.flat[hill.argmax()] for disc, hill in pairs if hill.max() > 240]
    assert (len(at_peak) > 100, min(at_peak) > 127) == (True, True)


def test_harm_follows_the_contrast_that_vessels_lose():
    example, harms, left = generate(0, 256), [], []
    on, beside = example.vessels, ~example.vessels & example.fov

    def contrast(photo):
        green = photo[..., 1].astype(np.float32)
        detail = (cv2.GaussianBlur(green, (0, 0), 2) - green).clip(-15, 15)
        return detail[on].mean() - detail[beside].mean()

    for seed in range(80):
        spoiler = Spoiler(example.image, np.full(2, 128), np.full(2, 246), np.random.default_rng(seed))
        spoiler.spoil()
        total = sum(spoiler.harm.values(), np.zeros((64, 64)))
        harms.append(np.minimum(total, 2)[example.fov[::4, ::4]].mean())
        left.append(contrast(spoiler.photo) / contrast(example.image))
    assert np.corrcoef(harms, left)[0, 1] < -0.8


def test_a_real_photo_is_usable_where_its_vessels_are_found():
    example, segmenter = generate(2), Segmenter.load()
    photo = example.image.copy()
    photo[:280] = cv2.GaussianBlur(photo, (0, 0), 25)[:280] * example.fov[:280, :, None]
    usable = usable_part(photo, segmenter.segment(photo)._vessels)
    assert not (usable[:200] > 0).any()
    assert (usable[320:][example.fov[320:]] == 1).mean() > 0.85
    assert np.isnan(usable).any()
