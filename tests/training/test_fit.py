import csv
import errno
import json
import shutil
from contextlib import nullcontext
from dataclasses import replace as replace_fields
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from tiny_runs import TINY, weights_of, write_dataset

from tfretina import Dataset, Segmenter, TfretinaError, evaluate
from tfretina.cli import main
from tfretina.data.synthetic import generate
from tfretina.imaging.writing import write_image
from tfretina.inference.bundle import open_model
from tfretina.inference.network import Network
from tfretina.models import load_network
from tfretina.models.contract import predict
from tfretina.training import loop
from tfretina.training.fitting import fit
from tfretina.training.recipe import load_recipe
from tfretina.training.run_folder import RunFolder
from tfretina.training.validation import THRESHOLDS, Validator


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_run_folder_is_complete(tiny_run):
    names = {"model.json", "model.keras", "model.tflite", "history.csv", "curves.png", "validation.png"}
    assert {name for name in contents(tiny_run) if name[0] != "."} == {*names, "run.json", "recipe.toml"}
    history = list(csv.DictReader((tiny_run / "history.csv").read_text().splitlines()))
    assert [row["step"] for row in history] == ["20", "40", "60"]
    assert float(history[-1]["loss"]) < float(history[0]["loss"])
    assert load_recipe(str(tiny_run / "recipe.toml")) == TINY
    assert "keras" in json.loads((tiny_run / "run.json").read_text())["versions"]


def test_keras_and_tflite_agree_with_the_threshold_folded_in(tiny_run):
    files, photo = open_model(tiny_run), generate(9, 192).image
    assert files.card.threshold == 0.5 != files.card.tuned_threshold
    assert len(files.card.training_sets[0].validation_ids) == 1
    in_keras = {"model": Network(files.card, partial(predict, load_network(tiny_run)))}
    expected = replace_fields(Segmenter.load(tiny_run), networks=in_keras).segment(photo)
    np.testing.assert_allclose(Segmenter.load(tiny_run).segment(photo).probability, expected.probability, atol=1e-4)
    assert expected.mask.any()


def test_a_finished_run_is_left_alone(tiny_dataset, tiny_run, tmp_path):
    before = contents(tiny_run)
    assert fit([tiny_dataset], tiny_run, TINY).progress.step == 60
    with pytest.raises(TfretinaError, match=r"another run \(seed 0, not 1\)"):
        fit([tiny_dataset], tiny_run, TINY, seed=1)
    relabelled = shutil.copytree(tiny_dataset, tmp_path / tiny_dataset.name)
    shutil.copy(relabelled / "labels/0.png", relabelled / "labels/1.png")
    with pytest.raises(TfretinaError, match=r"another run \(datasets"):
        fit([relabelled], tiny_run, TINY)
    assert contents(tiny_run) == before


def test_a_worse_later_model_never_replaces_the_best(tiny_dataset, tmp_path, monkeypatch):
    kernels = []

    def scripted(validator, weights, thresholds=THRESHOLDS):
        kernels.extend([weights[0]] * (thresholds is THRESHOLDS))
        return {"validation_dice": [0.5, 0.9, 0.7][len(kernels) - 1]}

    monkeypatch.setattr(Validator, "scores", scripted)
    fit([tiny_dataset], tmp_path, TINY)
    assert [np.array_equal(weights_of(tmp_path)[0], kernel) for kernel in kernels] == [False, True, False]


def test_a_diverging_run_stops_and_keeps_a_finite_checkpoint(tiny_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(TfretinaError, match="NaN"):
        fit([tiny_dataset], tmp_path, TINY.changed({"optimizer": "sgd", "learning_rate": 1e9}))
    assert all(np.isfinite(array).all() for array in RunFolder(tmp_path).load().state)


def test_a_nan_in_mixed_precision_advises_float32(tiny_dataset, tmp_path):
    recipe = TINY.changed({"optimizer": "sgd", "learning_rate": 1e9, "precision": "mixed_bfloat16"})
    with pytest.raises(TfretinaError, match='Try precision = "float32"'):
        fit([tiny_dataset], tmp_path, recipe)


def test_a_kill_while_publishing_never_leaves_a_model_made_of_two(tiny_dataset, tiny_run, tmp_path, monkeypatch):
    run, replace = tmp_path / "run", Path.replace

    def killed_after_the_weights(source, target):
        if target.name == "model.tflite":
            raise SystemExit
        if target.name == "model.keras":  # as an earlier, interrupted run would have left it
            shutil.copy(tiny_run / "model.keras", target)
        return replace(source, target)

    class EarlierModel(loop.Observer):
        def validated(self, row):
            for name in ("model.json", "model.tflite"):
                shutil.copy(tiny_run / name, run)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", killed_after_the_weights)
        fit([tiny_dataset], run, TINY, steps=2, observer=EarlierModel())
    with pytest.raises(TfretinaError, match="has not finished"):
        Segmenter.load(run)
    assert fit([tiny_dataset], run, TINY, steps=2).finished
    assert Segmenter.load(run).digest != Segmenter.load(tiny_run).digest


def test_another_validation_split_is_another_run(tmp_path):
    write_dataset(tmp_path / "set/train", count=2)
    for seed, expectation in ((7, nullcontext()), (8, pytest.raises(TfretinaError, match=r"another run \(validation"))):
        write_image(tmp_path / "set/val/images/a.png", generate(seed, 192).image)
        write_image(tmp_path / "set/val/labels/a.png", generate(seed, 192).vessels)
        with expectation:
            fit(tmp_path / "set", tmp_path / "run", TINY, steps=1)


def test_fit_learns_to_find_vessels(tmp_path):
    train, test = ([generate(seed, 256) for seed in seeds] for seeds in (range(6), range(100, 103)))
    dataset = Dataset("generated", "", {"train": train, "test": test})
    options = {"widths": [16, 16], "encoder_depths": [1, 1], "decoder_depths": [1]}
    changes = {"min_size": 320, "max_size": 320, "batch_size": 8, "optimizer": "muon", "network_options": options}
    fit(dataset, tmp_path, TINY.changed(changes | {"learning_rate": 0.015}), steps=900)
    assert evaluate(dataset, tmp_path).scores["fov"]["dice"] > 0.7


def test_a_full_disk_keeps_the_last_checkpoint(tiny_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    room = iter([True] * 5)

    def fsync(_):
        if not next(room, False):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(TfretinaError, match="disk is full"):
        fit([tiny_dataset], tmp_path, TINY)
    assert RunFolder(tmp_path).load().progress.step == 4


def test_minutes_hold_the_whole_schedule_and_tensorboard_logs_it(tiny_dataset, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY.to_toml())
    run = tmp_path / "run"
    options = ["--recipe", tmp_path / "tiny.toml", "--minutes", 0.01, "--tensorboard"]
    result = invoke("fit", "--dataset", tiny_dataset, *options, "-o", run)
    assert result.output.startswith("Devices: TensorFlow")
    assert json.loads((run / "run.json").read_text())["result"]["history"][-1]["learning_rate"] == 0
    assert any((run / "tensorboard").iterdir())


def test_fine_tuning_that_does_harm_keeps_the_starting_weights(tiny_dataset, tiny_run, tmp_path):
    (tmp_path / "harsh.toml").write_text("learning_rate = 5\npatch_size = 32")
    options = ["--from", tiny_run, "--recipe", tmp_path / "harsh.toml", "--steps", 3]
    output = invoke("fit", "--dataset", tiny_dataset, *options, "-o", tmp_path / "run").output
    start = json.loads((tiny_run / "run.json").read_text())["result"]["final_scores"]["validation_dice"]
    assert f"Validation Dice: {start:.4f} at the start, {start:.4f} now." in output
    assert all(map(np.array_equal, weights_of(tmp_path / "run"), weights_of(tiny_run)))


def test_a_recipe_can_keep_the_last_weights_whatever_they_score(tiny_dataset, tiny_run, tmp_path):
    changes = {"steps": 3, "patch_size": 32, "learning_rate": 5, "keep": "last"}
    done = fit(tiny_dataset, tmp_path, load_recipe(start_from=tiny_run).changed(changes), start_from=tiny_run).progress
    assert done.final_scores["validation_dice"] < done.start_scores["validation_dice"]
    assert not np.array_equal(weights_of(tmp_path)[0], weights_of(tiny_run)[0])


def test_a_recipe_can_mix_the_result_with_the_starting_weights(tiny_dataset, tiny_run, tmp_path):
    recipe = load_recipe(start_from=tiny_run).changed({"steps": 3, "patch_size": 32, "keep": "last"})
    for share in (0, 0.25):
        fit(tiny_dataset, tmp_path / str(share), recipe.changed({"start_share": share}), start_from=tiny_run)
    start, whole, mixed = (weights_of(run)[0] for run in (tiny_run, tmp_path / "0", tmp_path / "0.25"))
    assert np.abs(whole - start).max() > 1e-4
    np.testing.assert_allclose(mixed - start, 0.75 * (whole - start), atol=1e-6)


def test_a_network_too_deep_for_the_recipes_squares_predicts_on_the_whole_frame(tiny_dataset, tmp_path):
    options = {"widths": [8] * 5, "encoder_depths": [0] * 5, "decoder_depths": [0] * 4}
    fit(tiny_dataset, tmp_path, TINY.changed({"max_size": 384, "network_options": options}), steps=1)
    assert TINY.packed_size % 32
    assert open_model(tmp_path).card.packed_size is None


def test_a_teacher_labels_photos_that_have_none(tiny_run, tmp_path):
    photos = Dataset("bare", "", {"all": [replace_fields(generate(seed, 192), vessels=None) for seed in (20, 21, 22)]})
    with pytest.raises(TfretinaError, match="--teacher"):
        fit(photos, tmp_path, TINY)
    assert fit(photos, tmp_path, TINY, teacher=tiny_run).progress.final_scores["validation_dice"] > 0.3
    assert [len(entry.ids) for entry in open_model(tmp_path).card.training_sets] == [4, 3]


def test_fine_tuning_on_one_photo_starts_from_the_model(tiny_run, tmp_path):
    recipe = load_recipe(start_from=tiny_run).changed({"steps": 1, "patch_size": 32})
    fit([write_dataset(tmp_path / "few", count=1)], tmp_path / "run", recipe, start_from=tiny_run)
    np.testing.assert_allclose(weights_of(tmp_path / "run")[0], weights_of(tiny_run)[0], atol=1e-3)
    before, after = (load_network(run / "model.keras").non_trainable_weights for run in (tiny_run, tmp_path / "run"))
    assert before
    assert all(map(np.array_equal, before, after))  # a few photos must not replace the batch statistics
    card = open_model(tmp_path / "run").card
    assert [len(entry.ids) for entry in card.training_sets] == [4, 1]
    assert card.max_size == TINY.max_size


def test_bscn_trains_on_tensorflow_and_draws_its_maps(tiny_dataset, tiny_run, tmp_path):
    (tmp_path / "small.toml").write_text("min_size = 64\nmax_size = 64\npatch_size = 32")
    options = ["--model", "bscn", "--width", 0.125, "--dilation-layers", 1, "--recipe", tmp_path / "small.toml"]
    assert invoke("fit", "--dataset", tiny_dataset, *options, "--steps", 2, "-o", tmp_path / "run").exit_code == 0
    assert invoke("maps", tmp_path / "run", "-o", tmp_path / "maps.png").exit_code == 0
    assert (tmp_path / "maps.png").stat().st_size > 10_000
    assert "no side outputs" in invoke("maps", tiny_run, "-o", tmp_path / "none.png").output


def test_inception_trains_on_tensorflow(tiny_dataset, tmp_path):
    # At this patch size a strided 1x1 convolution would crash oneDNN.
    recipe = load_recipe(network="inception").changed({"steps": 2, "min_size": 64, "max_size": 64, "batch_size": 4})
    assert np.isfinite(fit([tiny_dataset], tmp_path, recipe).progress.best["loss"])


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--dataset", "drve"], 2, "drive, stare"),
        (["--model", "unet"], 2, "mobile"),
        (["--recipe", "paper"], 2, "default, bundled"),
        (["--minutes", "1", "--steps", "5"], 2, "either"),
        (["--minutes", "nan"], 2, "positive"),
        (["--width", "0.5"], 2, "--model bscn"),
        (["--from", "nowhere"], 1, "does not exist"),
        (["--from", "fundus", "--model", "bscn"], 2, "disagree"),
        (["--strategy", "multi-worker"], 2, "TF_CONFIG"),
    ],
)
def test_wrong_usage_gets_one_message_and_writes_nothing(tmp_path, options, status, message):
    result = invoke("fit", *options, "-o", tmp_path / "run")
    assert (result.exit_code, message in result.output) == (status, True), result.output
    assert not (tmp_path / "run").exists()


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "model.keras").write_text("mine")
    result = invoke("fit", "-o", tmp_path)
    assert (result.exit_code, "already holds other files" in result.output) == (1, True)
    assert contents(tmp_path) == {"model.keras": b"mine"}
