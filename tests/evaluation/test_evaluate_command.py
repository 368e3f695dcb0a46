import csv
import json
import shutil
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from fake_sets import fake_example, save, write_folder
from PIL import Image

from tfretina import Segmenter
from tfretina.cli import main
from tfretina.datasets import open_dataset
from tfretina.imaging.drawing import MISSED_COLOUR

METRICS = [
    "dice",
    "sensitivity",
    "specificity",
    "accuracy",
    "precision",
    "g_mean",
    "mcc",
    "roc_auc",
    "pr_auc",
    "cldice",
]
PREDICTIONS = ("--dataset", "set", "--predictions", "maps")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), env={"TFRETINA_VERBOSE": "1"}, catch_exceptions=False)


def scores_of(*arguments):
    result = run("evaluate", *arguments, "--json", "-")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "set", ["1", "10"])
    write_folder(tmp_path / "maps", ["1", "10"], second_observer="{}.png")


def test_the_table_the_json_and_the_pictures_tell_one_story(tmp_path):
    result = run("evaluate", *PREDICTIONS, "--json", "new/s.json", "-o", "maps/scores")
    scores = json.loads((tmp_path / "new/s.json").read_text())
    assert list(scores["fov"]) == list(scores["image"]) == METRICS
    assert all(f"{value:.4f}" in result.output for value in scores["fov"].values())
    protocol = {
        "split": "all",
        "image_ids": ["1", "10"],
        "threshold": 0.5,
        "fov_source": "detected",
        "trained_on": None,
    }
    assert scores["protocol"].items() >= protocol.items()
    out = tmp_path / "maps/scores"
    assert json.loads((out / "scores.json").read_text()) == scores
    row = next(csv.DictReader((out / "scores.csv").read_text().splitlines()))
    assert float(row["dice"]) == pytest.approx(scores["per_image"][0]["fov"]["dice"], abs=1e-6)
    example = fake_example("1")
    missed = (np.asarray(Image.open(out / "error_maps/1.png").convert("RGB")) == MISSED_COLOUR).all(axis=2)
    np.testing.assert_array_equal(missed, example.vessels & ~example.second_observer)
    assert np.asarray(Image.open(out / "roc_pr.png")).std() > 10
    assert scores_of(*PREDICTIONS, "-o", "maps/scores") == scores, "error maps are not taken for predictions"


@pytest.mark.parametrize("pattern", ["{}_pred.png", "deep/er/{}.jpg.png", "prob_{}.TIF", "{}_manual2.gif"])
def test_predictions_may_have_customary_affixes(tmp_path, pattern):
    write_folder(tmp_path / "other", ["1", "10", "extra"], vessels=pattern)
    assert scores_of("--dataset", "set", "--predictions", "other")["fov"]["dice"] == 1


@pytest.mark.parametrize("place", ["test/", "Testing/images/", ""])
def test_a_name_in_two_splits_gets_the_map_of_the_scored_one(tmp_path, place):
    for split in ("train", "test"):
        example = fake_example(split)
        save(tmp_path / f"halves/{split}/images/1.png", example.image)
        save(tmp_path / f"halves/{split}/labels/1.png", example.vessels)
        save(tmp_path / f"other/{'training/images/' if split == 'train' else place}1.png", example.vessels)
    assert scores_of("--dataset", "halves", "--predictions", "other")["fov"]["dice"] == 1


def test_missing_and_doubled_predictions_are_all_named(tmp_path):
    (tmp_path / "maps/1.png").unlink()
    shutil.copy(tmp_path / "maps/10.png", tmp_path / "maps/10.tif")
    result = run("evaluate", *PREDICTIONS)
    assert result.exit_code == 1
    assert "1: none" in result.output and "10.png and" in result.output


def test_a_map_of_another_size_is_stretched_only_when_asked(tmp_path):
    for id_ in ("1", "10"):
        save(tmp_path / f"maps/{id_}.png", fake_example(id_).vessels.repeat(2, 0).repeat(2, 1))
    assert "is 160x144, but its label is 80x72" in run("evaluate", *PREDICTIONS).output
    assert scores_of(*PREDICTIONS, "--resize")["fov"]["dice"] == 1


@pytest.mark.parametrize(
    "arguments",
    [("--model", "run"), ("--flips",), ("--threshold", "half"), ("--threshold", "127"), ("--split", "train")],
)
def test_wrong_usage_exits_with_2(arguments):
    assert run("evaluate", *PREDICTIONS, *arguments).exit_code == 2


def test_other_files_and_other_results_are_not_overwritten(tmp_path):
    (tmp_path / "model.json").write_text("{}")
    assert run("evaluate", *PREDICTIONS, "--json", "model.json").exit_code == 1
    assert (tmp_path / "model.json").read_text() == "{}"
    first = scores_of(*PREDICTIONS, "-o", "out")
    for other in (("--predictions", "set/labels"), ("--threshold", "0.3")):
        assert "another evaluation" in run("evaluate", *PREDICTIONS, *other, "-o", "out").output
    assert json.loads((tmp_path / "out/scores.json").read_text()) == first


@pytest.fixture
def generated(tmp_path):
    examples = list(open_dataset("synthetic").splits["test"][:2])
    for example in examples:
        for field, folder in (("image", "images"), ("vessels", "labels"), ("fov", "fov")):
            save(tmp_path / f"generated/{folder}/={example.id}.png", getattr(example, field))
    return examples


@pytest.mark.parametrize("flips", [False, True])
def test_a_model_is_scored_on_the_masks_that_it_predicts(generated, flips):
    scores = scores_of("--dataset", "generated", *["--flips"] * flips)
    segmenter = Segmenter.load(flips=flips)
    mask, truth = np.hstack([np.stack([segmenter.segment(e.image).mask, e.vessels])[:, e.fov] for e in generated])
    assert scores["fov"]["dice"] == pytest.approx(2 * (mask & truth).sum() / (mask.sum() + truth.sum()), abs=1e-5)
    assert scores["protocol"]["tuned_threshold"] == segmenter.card.tuned_threshold
    assert scores["protocol"]["trained_on"] == []


@pytest.mark.parametrize("saved", ["mask", "mask,probability,overlay"])
def test_a_predict_folder_scores_like_its_model(generated, saved):
    assert run("predict", "generated/images", "-o", "out", "--save", saved).exit_code == 0
    direct, scores = scores_of("--dataset", "generated"), scores_of("--dataset", "generated", "--predictions", "out")
    assert scores["fov"]["dice"] == pytest.approx(direct["fov"]["dice"], abs=1e-3)
    assert bool(scores["warnings"]) == (saved == "mask")


def test_two_models_are_both_scored_named_and_compared(generated, version_1):
    options = ("--dataset", "generated", "--model", "finished_run", "--model", "fundus")
    output = run("evaluate", *options, "-o", "both").output
    scores = json.loads((version_1 / "both/scores.json").read_text())
    first, second = scores["models"]
    assert second == scores_of("--dataset", "generated", "--model", "fundus")
    assert scores["comparison"]["dice"]["difference"] == pytest.approx(second["fov"]["dice"] - first["fov"]["dice"])
    assert all(text in output for text in ("Model A    finished_run", "Model B    fundus", "B less A"))
    assert json.loads((version_1 / "both/A/scores.json").read_text()) == first
    assert "another evaluation" in run("evaluate", "--dataset", "generated", "-o", "both").output
    assert run("evaluate", *options, "--model", "bscn").exit_code == 2


RIGHT_ANSWERS = {
    ("drive/test.zip", "test/2nd_manual"): {
        "fov": [0.7891, 0.7746, 0.9725, 0.9473, 0.8040, 0.7591],
        "image": [0.7889, 0.7743, 0.9819, 0.9637, 0.8040, 0.7692],
    },
    ("published/drive_driu_probabilities.zip", "."): {
        "fov": [0.7388, 0.9480, 0.9098, 0.9147, 0.6052, 0.7156, 0.9793],
        "image": [0.7382, 0.9477, 0.9405, 0.9411, 0.6046, 0.7296, 0.9861],
    },
}


@pytest.mark.parametrize(("archive", "folder"), RIGHT_ANSWERS)
def test_drive_gives_the_scores_of_numpy_and_scikit_learn(real_data, tmp_path, archive, folder):
    with zipfile.ZipFile(real_data / archive) as zipped:
        zipped.extractall(tmp_path / "real")
    scores = scores_of("--dataset", "drive", "--manual-dir", real_data, "--predictions", tmp_path / "real" / folder)
    names = [name for name in METRICS if name != "g_mean"]
    for region, expected in RIGHT_ANSWERS[archive, folder].items():
        assert [scores[region][name] for name in names[: len(expected)]] == pytest.approx(expected, abs=6e-5)
    assert scores["second_observer"]["fov"]["dice"] == pytest.approx(0.7891, abs=6e-5)
