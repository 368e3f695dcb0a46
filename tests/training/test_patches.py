"""Recipes, the held-out photos, and the patches."""

from dataclasses import replace

import numpy as np
import pytest

from tfretina.data.example import Dataset
from tfretina.data.synthetic import generate
from tfretina.errors import UsageError
from tfretina.training import corpus as corpus_module
from tfretina.training.augmentation import AUGMENTATIONS
from tfretina.training.corpus import Corpus, held_out_indices
from tfretina.training.recipe import load_recipe
from tfretina.training.sampling import Sampler
from tfretina.training.schedule import learning_rate

RECIPE = load_recipe().changed({"min_size": 256, "max_size": 256, "patch_size": 64, "batch_size": 8})


def dataset(name="clinic", count=3, **splits):
    examples = [replace(generate(seed, 192), id=str(seed)) for seed in range(count)]
    return Dataset(name, "", {"train": examples, **splits})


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


def test_workers_cut_different_parts_of_one_global_batch(corpus):
    sampler = Sampler(corpus, RECIPE, seed=3)
    halves = [sampler.batch(5, worker, 2)[0] for worker in range(2)]
    np.testing.assert_array_equal(np.concatenate(halves), sampler.batch(5)[0])
    np.testing.assert_array_equal(next(sampler.batches(5))[0], sampler.batch(5)[0])
    assert not np.array_equal(*halves)


def test_photos_past_the_memory_limit_give_the_same_patches(corpus, monkeypatch):
    monkeypatch.setattr(corpus_module, "MEMORY_BYTES", 0)
    spilled = Corpus([dataset()], RECIPE)
    assert all(isinstance(source.planes(), np.memmap) for source in spilled.sources[0])
    np.testing.assert_array_equal(Sampler(spilled, RECIPE, 0).batch(0)[0], Sampler(corpus, RECIPE, 0).batch(0)[0])


@pytest.mark.parametrize("augmentation", AUGMENTATIONS)
def test_labels_stay_on_their_vessels(augmentation):
    example = generate(0, 256)
    painted = np.where(example.vessels[..., None], 40, np.uint8([200, 120, 60])) * example.fov[..., None]
    recipe = RECIPE.changed({"augmentation": augmentation, "batch_size": 200})
    corpus = Corpus([Dataset("painted", "", {"all": [replace(example, image=painted)]})], recipe)
    photos, targets = Sampler(corpus, recipe, 0).batch(0)
    middle = np.s_[:, 24:40, 24:40]
    correlations = [
        np.corrcoef(green.ravel(), vessels.ravel())[0, 1]
        for green, vessels in zip(photos[middle][..., 1], targets[middle][..., 0], strict=True)
        if green.std() > 0 and vessels.mean() > 20
    ]
    assert np.median(correlations) < -0.85


def test_a_patch_pool_repeats_its_patches(corpus):
    recipe = RECIPE.changed({"patch_pool": 3, "augmentation": "none", "batch_size": 40})
    assert len(np.unique(Sampler(corpus, recipe, 0).batch(0)[0], axis=0)) == 3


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
        ("steps: 5", "not valid TOML"),
    ],
)
def test_a_wrong_recipe_says_what_is_accepted(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_recipe(str(tmp_path / "r.toml"))
