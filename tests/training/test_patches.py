"""Recipes, the held-out photos, and the patches."""

import tomllib
from contextlib import closing
from dataclasses import replace
from subprocess import Popen

import cv2
import numpy as np
import pytest

from tfretina.data.example import Dataset, Example
from tfretina.data.synthetic import generate
from tfretina.errors import UsageError
from tfretina.training import sampling_processes
from tfretina.training.array_file import mapped
from tfretina.training.augmentation import AUGMENTATIONS
from tfretina.training.corpus import Corpus, held_out_indices
from tfretina.training.recipe import PRESETS, load_recipe
from tfretina.training.sampling import Sampler, Target
from tfretina.training.schedule import learning_rate

RECIPE = load_recipe().changed({"min_size": 256, "max_size": 256, "patch_size": 64, "batch_size": 8})


def dataset(name="clinic", count=3, **splits):
    examples = [replace(generate(seed, 192), id=str(seed)) for seed in range(count)]
    return Dataset(name, "", {"train": examples, **splits})


def sampler_of(corpus, recipe, seed=0):
    return Sampler(corpus.draws, corpus.shares, list(map(Target.of, corpus.names)), recipe, seed)


def batch_of(corpus, recipe, seed=0, step=0, *part):
    return sampler_of(corpus, recipe, seed).batch(mapped(corpus.arrays.file.fileno()), step, *part)


@pytest.fixture(scope="module")
def corpus():
    return Corpus([dataset()], RECIPE)


def test_a_person_is_held_out_whole():
    people = [f"child{n // 2}" for n in range(20)]
    assert [people[index] for index in held_out_indices(people, 0.1)] == ["child5", "child5"]
    assert held_out_indices(["one", "one"], 0.5) == []


def test_test_photos_are_never_read():
    corpus = Corpus([dataset(test=[None])], RECIPE)
    assert corpus.records[0].ids == ["0", "1", "2"]
    assert [example.id for example in corpus.validation[0]] == ["1"]
    assert [example.id for example in corpus.tuning[0]] == ["0", "2"]


def test_a_given_validation_split_is_used_and_unlabelled_photos_are_named():
    given = dataset(validation=[replace(generate(7, 192), id="given")])
    given.splits["train"][0] = replace(given.splits["train"][0], vessels=None)
    corpus = Corpus([given], RECIPE)
    assert (len(corpus.sources[0]), corpus.records[0].validation_ids, corpus.unlabelled) == (2, ["given"], ["clinic 0"])


def test_sets_mix_evenly_but_generated_photos_only_supplement():
    corpus = Corpus([dataset("a", 2), dataset("b", 5), dataset("synthetic", 2)], RECIPE)
    np.testing.assert_allclose(corpus.shares, [0.475, 0.475, 0.05])
    assert len(corpus.validation) == 2


def test_the_few_photos_with_another_label_are_drawn_more_often():
    photos = [replace(generate(seed, 128), id=str(seed)) for seed in range(11)]
    photos[1:] = [replace(photo, labels={"fovea": np.float32([60, 60])}) for photo in photos[1:]]
    corpus = Corpus([Dataset("clinic", "", {"train": photos})], RECIPE, ["disc", "fovea"])
    assert ["disc" in source.labels for source in corpus.draws[0]] == [True] * 3 + [False] * 9


def test_shrunk_patches_show_a_large_photo_at_the_smallest_working_size():
    stripes = np.broadcast_to(np.arange(512) % 32 < 16, (512, 512))
    photo = Example("1", np.full((512, 512, 3), 99, np.uint8), stripes, np.ones((512, 512), bool))
    edges = []
    for share in (0, 1):
        recipe = RECIPE.changed({"max_size": 512, "augmentation": "none", "shrunk_share": share})
        labels = batch_of(Corpus([Dataset("large", "", {"train": [photo]})], recipe), recipe)[1][:, 32, :, 0]
        edges.append(np.median(np.count_nonzero(np.diff(labels > 127), axis=1)))
    assert edges == [4, 8]


def test_workers_cut_different_parts_of_one_global_batch(corpus):
    halves = [batch_of(corpus, RECIPE, 3, 5, worker, 2)[0] for worker in range(2)]
    np.testing.assert_array_equal(np.concatenate(halves), batch_of(corpus, RECIPE, 3, 5)[0])
    assert not np.array_equal(*halves)


@pytest.mark.parametrize("cores", [1, 4])
def test_any_number_of_processes_gives_the_same_batches_and_ends(corpus, monkeypatch, cores):
    started = []
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: cores)
    monkeypatch.setattr("subprocess.Popen", lambda *a, **k: started.append(Popen(*a, **k)) or started[-1])
    with closing(sampling_processes.batches(sampler_of(corpus, RECIPE), corpus.arrays, 5, 0, 1)) as stream:
        for step in range(5, 12):
            assert all(map(np.array_equal, next(stream), batch_of(corpus, RECIPE, 0, step)))
    assert [process.poll() is not None for process in started] == [True] * max(1, cores - 1)


def test_a_validation_photo_is_never_trained_on():
    given = dataset(validation=[replace(generate(1, 192), id="a copy of 1")])
    other = Dataset("other", "", {"all": [replace(generate(seed, 192), subject=str(seed)) for seed in (1, 5, 6)]})
    corpus = Corpus([given, other], RECIPE)
    assert ([len(sources) for sources in corpus.sources], corpus.copies) == ([2, 1], 2)


def test_soft_labels_stay_soft_and_unknown_pixels_weigh_nothing():
    example = generate(0, 256)
    soft = np.where(example.vessels, 0.6, 0.1).astype(np.float32)
    soft[:, :128] = np.nan
    recipe = RECIPE.changed({"augmentation": "none", "batch_size": 40})
    corpus = Corpus([Dataset("soft", "", {"all": [replace(example, labels={"vessels": soft})]})], recipe)
    label, weight = np.moveaxis(batch_of(corpus, recipe)[1], -1, 0)
    assert (label.max(), np.median(label[weight == 255])) == (153, 26)
    assert 0.3 < (weight == 0).mean() < 0.7
    assert not label[weight == 0].any()


def test_a_whole_picture_carries_its_points_and_an_absent_label_weighs_nothing():
    picture = np.full((300, 400, 3), 60, np.uint8)
    cv2.circle(picture, (250, 120), 9, (255, 255, 255), -1)
    example = Example("a", picture, None, np.ones((300, 400), bool), labels={"fovea": np.float32([250, 120])})
    recipe = load_recipe(network="overview").changed({"augmentation": "standard"})
    photos, disc, fovea = batch_of(Corpus([Dataset("a", "", {"all": [example]})], recipe, ["disc", "fovea"]), recipe)
    assert not disc.any()
    for photo, target in zip(photos, fovea, strict=True):
        spot, hill = np.argwhere(photo[..., 1] > 130).mean(axis=0), np.argwhere(target[..., 0] > 128).mean(axis=0)
        np.testing.assert_allclose(hill, spot, atol=0.7)


@pytest.mark.parametrize("augmentation", AUGMENTATIONS)
def test_labels_stay_on_their_vessels(augmentation):
    example = generate(0, 256)
    painted = np.where(example.vessels[..., None], 40, np.uint8([200, 120, 60])) * example.fov[..., None]
    recipe = RECIPE.changed({"augmentation": augmentation, "batch_size": 200})
    corpus = Corpus([Dataset("painted", "", {"all": [replace(example, image=painted)]})], recipe)
    photos, targets = batch_of(corpus, recipe)
    middle = np.s_[:, 24:40, 24:40]
    correlations = [
        np.corrcoef(green.ravel(), vessels.ravel())[0, 1]
        for green, vessels in zip(photos[middle][..., 1], targets[middle][..., 0], strict=True)
        if green.std() > 0 and vessels.mean() > 20
    ]
    assert np.median(correlations) < -0.85


def test_a_patch_pool_repeats_its_patches(corpus):
    recipe = RECIPE.changed({"patch_pool": 3, "augmentation": "none", "batch_size": 40})
    assert len(np.unique(batch_of(corpus, recipe)[0], axis=0)) == 3


def test_the_papers_schedules():
    assert learning_rate(load_recipe("paper", "bscn"), 0.5) == pytest.approx(0.002 * 0.5**0.9)
    assert learning_rate(load_recipe("paper", "inception"), 2.5 / 60) == pytest.approx(0.0008 * 0.94**2)


def test_a_recipe_file_saved_by_notepad(tmp_path):
    (tmp_path / "r.toml").write_bytes(b'\xef\xbb\xbfnetwork = "bscn"\r\nlearning_rate = 1\r\n')
    recipe = load_recipe(str(tmp_path / "r.toml"))
    assert (recipe.network, recipe.learning_rate, recipe.network_options) == ("bscn", 1, {"imagenet": True})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lr = 0.1", "learning_rate"),
        ("steps = 1.5", "whole number"),
        ('batch_size = "8"', "whole number"),
        ("learning_rate = nan", "a number"),
        ('loss = "focal"', "euclidean"),
        ("patch_size = 51", "52"),
        ('precision = "float16"', "float32, mixed_bfloat16"),
        ('xla = "yes"', "auto, true, false"),
        ("steps: 5", "not valid TOML"),
    ],
)
def test_a_wrong_recipe_says_what_is_accepted(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_recipe(str(tmp_path / "r.toml"))


@pytest.mark.parametrize("file", sorted(PRESETS.iterdir()), ids=lambda file: file.stem)
def test_every_preset_loads_and_keeps_the_role_of_its_network(file):
    recipes = [load_recipe(name, file.stem) for name in tomllib.loads(file.read_text())]
    assert len({(recipe.role, recipe.view) for recipe in recipes}) == 1
