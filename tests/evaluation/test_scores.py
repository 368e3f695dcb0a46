"""The scores, against scikit-learn, scikit-image and plain arithmetic."""

import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from fake_sets import fake_example, write_folder
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.filters import threshold_otsu
from sklearn import metrics as sk

from tfretina.data.example import Dataset, Example
from tfretina.data.example_files import LazyExamples
from tfretina.errors import TfretinaError, UsageError
from tfretina.evaluation.histogram import ScoreHistogram
from tfretina.evaluation.scoring import evaluate
from tfretina.inference.card import ModelCard, TrainingSet

seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def dataset_of(examples, name="set"):
    return Dataset(name, "", {"test": examples})


def noisy_map(example, noise=0.3):
    rng = np.random.default_rng(int(example.fingerprint, 16))
    return np.clip(rng.normal(0.2 + 0.6 * example.vessels, noise), 0, 1).astype(np.float32)


def random_example(rng, id_):
    shape = tuple(rng.integers(3, 40, 2))
    truth, fov = rng.random(shape) < rng.uniform(0.05, 0.6), rng.random(shape) < 0.8
    truth[0, :2], fov[0, :2] = (True, False), True
    return Example(id_, rng.integers(0, 256, (*shape, 3), np.uint8), truth, fov)


def by_scikit_learn(truth, probability, threshold):
    mask = probability >= threshold
    sensitivity, specificity = sk.recall_score(truth, mask), sk.recall_score(~truth, ~mask)
    return {
        "dice": sk.f1_score(truth, mask),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "accuracy": sk.accuracy_score(truth, mask),
        "precision": sk.precision_score(truth, mask) if mask.any() else None,
        "g_mean": (sensitivity * specificity) ** 0.5,
        "mcc": sk.matthews_corrcoef(truth, mask),
        "roc_auc": sk.roc_auc_score(truth, probability),
        "pr_auc": sk.average_precision_score(truth, probability),
    }


@seeded
@given(st.integers(0, 2**32), st.sampled_from([1, 3, 255, 65535]), st.sampled_from([0.2, 0.5, 0.777, 1.0]))
def test_pooled_and_single_images_agree_with_scikit_learn(seed, white, threshold):
    rng = np.random.default_rng(seed)
    examples = [random_example(rng, str(number)) for number in range(rng.integers(1, 4))]
    maps = {e.id: np.rint(noisy_map(e).astype(float) * white) / white for e in examples}
    scores = evaluate(dataset_of(examples), lambda e: maps[e.id], threshold=threshold).scores
    for region in ("fov", "image"):
        pixels = [np.stack([e.vessels, maps[e.id]])[:, e.fov | (region == "image")] for e in examples]
        for found, (truth, probability) in ((scores, np.hstack(pixels)), (scores["per_image"][0], pixels[0])):
            expected = by_scikit_learn(truth > 0, probability, threshold)
            assert {name: found[region][name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_rounding_floats_to_16_bits_hardly_moves_the_aucs_and_never_the_cut():
    rng = np.random.default_rng(0)
    truth = rng.random((400, 400)) < 0.1
    probability = (1 / (1 + np.exp(-rng.normal(8 * truth - 5.5, 2.5)))).astype(np.float32)
    probability[0, :2] = 0.5, np.nextafter(np.float32(0.5), 0)
    (histogram := ScoreHistogram()).add(probability, truth)
    expected = by_scikit_learn(truth.ravel(), probability.ravel(), 0.5)
    assert histogram.dice(0.5) == pytest.approx(expected["dice"], abs=1e-12)
    assert (histogram.roc_auc(), histogram.pr_auc()) == pytest.approx(
        (expected["roc_auc"], expected["pr_auc"]), abs=1e-4
    )


def test_counts_stay_exact_past_the_precision_of_float32():
    pixels = np.zeros((4097, 4097), np.uint16)
    (histogram := ScoreHistogram()).add(pixels, pixels > 0)
    assert histogram.counts[0, 0] == 4097**2


@seeded
@given(st.integers(0, 2**32))
def test_otsus_threshold_parts_the_pixels_as_scikit_images_does(seed):
    example = random_example(np.random.default_rng(seed), "x")
    grey = np.rint(noisy_map(example, 0.15) * 253 + 1).astype(np.uint8)
    (histogram := ScoreHistogram()).add(grey / 255, example.vessels, example.fov)
    grey = grey[example.fov]
    np.testing.assert_array_equal(grey / 255 >= histogram.otsu_threshold() - 1e-9, grey > threshold_otsu(grey))


def test_cldice_forgives_width_and_counts_a_missing_vessel():
    truth, mask = np.zeros((2, 40, 120), bool)
    truth[10, 10:110] = truth[30, 10:110] = mask[8:13, 8:112] = True
    example = Example("x", np.zeros((40, 120, 3), np.uint8), truth, np.indices(truth.shape)[0] < 20)
    scores = evaluate(dataset_of([example]), lambda _: mask).scores
    assert scores["fov"]["dice"] < 0.35
    assert (scores["fov"]["cldice"], scores["image"]["cldice"]) == pytest.approx((1, 2 / 3), abs=0.01)


def test_the_intervals_match_a_plain_bootstrap_of_the_images():
    examples = [fake_example(str(number), (40, 40)) for number in range(12)]
    maps = {e.id: noisy_map(e, 0.2 + int(e.id) / 40) for e in examples}
    scores = evaluate(dataset_of(examples), lambda e: maps[e.id]).scores
    pixels = [np.stack([e.vessels, maps[e.id]])[:, e.fov] for e in examples]
    samples = {"dice": [], "roc_auc": []}
    for draw in np.random.default_rng(1).integers(0, 12, (400, 12)):
        truth, probability = np.hstack([pixels[index] for index in draw])
        samples["dice"].append(2 * truth[probability >= 0.5].sum() / (truth.sum() + (probability >= 0.5).sum()))
        samples["roc_auc"].append(sk.roc_auc_score(truth, probability))
    for name, values in samples.items():
        expected = np.quantile(values, [0.025, 0.975])
        assert scores["intervals"]["fov"][name] == pytest.approx(expected, abs=0.12 * np.ptp(expected))
    mean = scores["mean_over_images"]
    assert mean["fov"]["dice"] == pytest.approx(np.mean([image["fov"]["dice"] for image in scores["per_image"]]))
    assert mean["intervals"]["fov"]["dice"][0] < mean["fov"]["dice"] < mean["intervals"]["fov"]["dice"][1]


def test_two_eyes_of_one_person_give_no_interval():
    eyes = [fake_example(eye, subject="child") for eye in "LR"]
    assert evaluate(dataset_of(eyes), noisy_map).scores["intervals"]["fov"]["dice"] is None


def test_an_undefined_score_is_null_and_stays_out_of_the_mean():
    blank = replace(fake_example("blank"), vessels=np.zeros((72, 80), bool))
    scores = evaluate(dataset_of([fake_example("a"), blank]), lambda e: e.vessels).scores
    assert json.loads(json.dumps(scores, allow_nan=False))["per_image"][1]["fov"]["dice"] is None
    assert scores["mean_over_images"]["fov"]["dice"] == 1


def test_labels_that_are_all_empty_are_not_scored():
    blank = replace(fake_example("blank"), vessels=np.zeros((72, 80), bool))
    with pytest.raises(TfretinaError, match="is empty"):
        evaluate(dataset_of([blank]), noisy_map)


def test_otsu_is_one_threshold_from_inside_the_field_of_view():
    def predict(example):
        return np.where(example.fov, 0.1 + 0.2 * example.vessels, 1)

    scores = evaluate(dataset_of([fake_example(id_) for id_ in "ab"]), predict, threshold="otsu").scores
    assert scores["protocol"]["threshold"] == pytest.approx(0.2, abs=1e-3)
    assert "Otsu" in scores["protocol"]["threshold_source"]
    assert scores["fov"]["dice"] == 1


def test_the_second_observer_is_scored_like_a_mask_and_a_gap_is_said():
    both = [fake_example("a"), fake_example("b", second_observer=None)]
    scores = evaluate(dataset_of(both), noisy_map, threshold=0.9).scores
    alone = evaluate(dataset_of(both[:1]), lambda e: e.second_observer).scores
    assert scores["second_observer"]["fov"] == alone["fov"] | {"roc_auc": None, "pr_auc": None}
    assert "only 1 of the 2" in scores["warnings"][0]


@pytest.mark.parametrize(
    ("name", "ids", "pixels_of", "expected"),
    [("other", [], ["b"], ["b"]), ("stare/loo_im0001", ["a"], [], ["a"]), ("other", ["a"], ["c"], [])],
)
def test_training_images_are_recognised(name, ids, pixels_of, expected):
    fingerprints = [fake_example(id_).fingerprint for id_ in pixels_of]
    card = ModelCard("mobile", 64, 64, training_sets=[TrainingSet(name, "", ids, fingerprints, [], is_public=True)])
    dataset = replace(dataset_of([fake_example(id_) for id_ in "ab"], "stare"), is_public=True)
    scores = evaluate(dataset, noisy_map, card=card).scores
    assert scores["protocol"]["trained_on"] == expected
    assert [image["id"] for image in scores["per_image"] if image["trained_on"]] == expected
    assert any("trained on" in warning for warning in scores["warnings"]) == bool(expected)


def test_two_unrelated_folders_of_one_name_are_told_apart():
    card = ModelCard("mobile", 64, 64, training_sets=[TrainingSet("data", "", ["a"], ["f00d"], [])])
    assert (
        evaluate(dataset_of([fake_example("a")], "data"), noisy_map, card=card).scores["protocol"]["trained_on"] == []
    )


def test_ignored_pixels_are_left_out_of_every_score():
    example = fake_example("a")
    label = example.vessels.astype(np.float32)
    label[:, :40] = np.nan
    wrong_where_ignored = np.where(np.isnan(label), ~example.vessels, example.vessels)
    scores = evaluate(dataset_of([replace(example, labels={"vessels": label})]), lambda _: wrong_where_ignored).scores
    assert set(scores["fov"].values()) == set(scores["image"].values()) == {1}


@pytest.mark.parametrize("change", [lambda p: p * 255, lambda p: p - 1, lambda p: p * np.nan, lambda p: p[1:]])
def test_a_map_that_is_no_probability_is_refused(change):
    with pytest.raises(TfretinaError, match="The map of a"):
        evaluate(dataset_of([fake_example("a")]), lambda e: change(noisy_map(e)))


@pytest.mark.parametrize("threshold", [0, 128, float("nan")])
def test_a_threshold_that_is_no_probability_is_refused(threshold):
    with pytest.raises(UsageError, match="threshold"):
        evaluate(dataset_of([fake_example("a")]), noisy_map, threshold=threshold)


def test_memory_is_flat_in_the_number_of_images():
    example = fake_example("large", (1500, 1500), second_observer=None)

    def load(id_):
        return replace(example, id=id_, image=example.image.copy(), vessels=example.vessels.copy())

    def peak(count):
        examples = LazyExamples({str(number): partial(load, str(number)) for number in range(count)})
        tracemalloc.start()
        evaluate(dataset_of(examples), lambda e: e.vessels)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(40) < 1.5 * peak(5)


def test_a_folder_is_scored_without_the_heavy_libraries(tmp_path):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "tensorflow_datasets", "keras", "ai_edge_litert", "sklearn"]))
from tfretina.data.sources import open_dataset
from tfretina.evaluation.scoring import evaluate
print(evaluate(open_dataset({str(write_folder(tmp_path, "ab"))!r}), lambda e: e.vessels).scores["fov"]["dice"])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "1.0\n"
