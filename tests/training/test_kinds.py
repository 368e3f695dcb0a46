"""The three networks of one model, each trained, fine-tuned, scored and exported; and a kind of label of one's own."""

import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner

from tfretina import (
    Dataset,
    Segmenter,
    Settings,
    evaluate,
    export_model,
    fit,
    load_network,
    load_recipe,
    predict_cohort,
)
from tfretina.cli import main
from tfretina.data.synthetic import generate
from tfretina.imaging.writing import write_image
from tfretina.inference.bundle import open_model
from tfretina.kinds import KINDS, Kind

SIZES = {"min_size": 64, "max_size": 64, "patch_size": 64, "validations": 1, "learning_rate": 0.02}
SHAPE = {"widths": [8, 16, 16, 16], "encoder_depths": [0, 1, 1, 1]}
OVERVIEW = load_recipe(network="overview").changed(
    SIZES | {"augmentation": "none", "network_options": SHAPE | {"decoder_depths": [0, 1]}}
)
AV = load_recipe(network="av").changed(
    SIZES | {"min_size": 192, "max_size": 192, "network_options": SHAPE | {"decoder_depths": [0, 0, 0]}}
)


@pytest.fixture(scope="module")
def generated():
    train, test = ([generate(seed, 192) for seed in seeds] for seeds in (range(30), range(100, 106)))
    return Dataset("generated", "", {"train": train, "test": test})


@pytest.fixture(scope="module")
def model(generated, tiny_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    fit(generated, folder / "two", OVERVIEW, start_from=tiny_run, steps=200)
    fit(generated, folder / "three", AV, start_from=folder / "two", steps=150)
    return folder / "three"


def test_each_run_adds_its_network_and_keeps_the_others(model, tiny_run):
    assert list(open_model(model).card.by_role) == ["model", "overview", "av"]
    assert (model / "model.tflite").read_bytes() == (tiny_run / "model.tflite").read_bytes()
    assert (model / "overview.keras").read_bytes() == (model.parent / "two/overview.keras").read_bytes()
    assert load_network(model, "av").input.shape[-1] == 4


def test_all_three_learn_and_are_scored(model, generated):
    scores = evaluate(generated, model).scores
    labels = scores["labels"]
    assert scores["fov"]["dice"] > 0
    assert labels["retina"]["dice"] > 0.93
    assert labels["disc"]["dice"] > 0.6
    assert labels["disc_centre"]["distance"] < 0.04
    assert labels["av"]["accuracy"] > 0.55


def test_the_result_names_the_masks_pixels_and_never_changes_it(model, tiny_run):
    photo = generate(100, 192).image
    result, plain = Segmenter.load(model).segment(photo), Segmenter.load(tiny_run).segment(photo)
    np.testing.assert_array_equal(
        result.arteries ^ result.veins, Segmenter.load(model.parent / "two").segment(photo).mask
    )
    assert result.disc.shape == result.mask.shape
    assert list(plain.outputs) == ["vessels"]


def test_predict_measures_arteries_and_veins_with_such_a_model(model, tmp_path):
    write_image(tmp_path / "eye.png", generate(100, 384).image)
    table = predict_cohort(
        tmp_path / "eye.png", tmp_path / "out", Settings(measure=True, screen=False), model=model
    ).table
    (row,) = csv.DictReader(table.read_text().splitlines())
    assert float(row["artery_density"]) + float(row["vein_density"]) == pytest.approx(float(row["density"]), rel=1e-5)
    assert float(row["disc_x_px"]) == pytest.approx(generate(100, 384).label("disc_centre")[0], abs=20)
    assert "avr" in row


def test_an_export_holds_every_network(model, tmp_path):
    assert [report.name for report in export_model(model, tmp_path)] == ["model.tflite", "overview.tflite", "av.tflite"]
    photo = generate(100, 192).image
    exported, run = (Segmenter.load(each).segment(photo) for each in (tmp_path, model))
    for name in ("vessels", "disc", "av"):
        np.testing.assert_allclose(exported.outputs[name], run.outputs[name], atol=1e-5)
    assert "disc" not in Segmenter.load(tmp_path / "model.tflite").segment(photo).outputs
    assert {"input.png", "input_vessels.png", "output.f32"} == {
        file.name for file in (tmp_path / "golden/av").iterdir()
    }


def test_fine_tuning_on_discs_alone_keeps_the_other_outputs(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(40, 44):
        write_image(tmp_path / f"discs/images/{seed}.png", generate(seed, 192).image)
        write_image(tmp_path / f"discs/disc/{seed}.png", generate(seed, 192).label("disc"))
    options = f"--from {model} --model overview --dataset discs --steps 3 -o run"
    assert "Validation disc Dice" in CliRunner().invoke(main, ["fit", *options.split()], catch_exceptions=False).output
    assert open_model("run").card.networks["overview"].outputs == open_model(model).card.networks["overview"].outputs
    table = CliRunner().invoke(main, "evaluate --model run --dataset discs -o scores", catch_exceptions=False).output
    dice = json.loads((tmp_path / "scores/scores.json").read_text())["labels"]["disc"]["dice"]
    assert f"{dice:.4f}" in table
    assert len((tmp_path / "scores/disc_scores.csv").read_text().splitlines()) == 5


def test_a_new_kind_needs_only_its_definition(tiny_run, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "glare", Kind("glare", "map", "glare"))
    monkeypatch.setitem(KINDS, "dim", Kind("dim", "score", "how dim the photo is"))
    rows = ["image,dim"]
    for seed in range(12):
        photo, glare = generate(seed, 128).image // (1 + 3 * (seed % 2)), np.zeros((128, 128), bool)
        glare[30 + 3 * seed :][:40, 20 + 4 * seed :][:, :40] = True
        write_image(tmp_path / f"set/images/{seed}.png", np.where(glare[..., None], 255, photo))
        write_image(tmp_path / f"set/glare/{seed}.png", glare)
        rows.append(f"{seed}.png,{seed % 2}")
    (tmp_path / "set/points.csv").write_text("\n".join(rows))
    recipe = OVERVIEW.changed({"network_options": {"outputs": ["glare", "dim", "fovea"]}})
    fit(tmp_path / "set", tmp_path / "run", recipe, start_from=tiny_run, steps=120)
    labels = evaluate(tmp_path / "set", tmp_path / "run").scores["labels"]
    assert labels["glare"]["dice"] > 0.85
    assert labels["dim"]["agreement"] > 0.8
    assert set(Segmenter.load(tmp_path / "run").segment(photo).outputs) == {"vessels", "glare", "dim"}, "none untrained"
