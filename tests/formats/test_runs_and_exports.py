"""Runs and exports of release 0.1.0 open, resume, fine-tune and export again."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner

from tfretina import Segmenter, evaluate, export_model, fit, load_network, read_photo
from tfretina.cli import main
from tfretina.imaging.labels import read_mask
from tfretina.inference.runtime import Runtime

pytestmark = pytest.mark.usefixtures("version_1")


def test_a_finished_run_predicts_as_it_did():
    segmenter = Segmenter.load("finished_run")
    assert (segmenter.segment("clinic/images/0.png").mask != read_mask("predictions/masks/0.png")).mean() < 1e-3
    stored = Path("finished_run/model.tflite").read_bytes() + Path("finished_run/model.json").read_bytes()
    assert segmenter.digest == hashlib.sha256(stored).hexdigest(), "prediction folders know the model by this"
    assert evaluate("clinic", segmenter).scores["protocol"]["trained_on"] == ["0", "1", "2"]
    assert fit("clinic", "finished_run", "finished_run/recipe.toml").progress.step == 200


def test_a_killed_run_resumes_and_ends_like_the_finished_one():
    assert [row["step"] for row in fit("clinic", "killed_run", "killed_run/recipe.toml").progress.history] == [
        50,
        100,
        150,
        200,
    ]
    resumed, finished = (
        Segmenter.load(run).segment("clinic/images/0.png").probability for run in ("killed_run", "finished_run")
    )
    assert np.abs(resumed - finished).mean() < 0.005


@pytest.mark.parametrize("run", ["finished_run", "bscn_run"])
def test_a_run_is_fine_tuned_and_exported(run):
    Path("small.toml").write_text("patch_size = 32\nbatch_size = 2")
    fit("clinic", "tuned", "small.toml", start_from=run, steps=2)
    np.testing.assert_allclose(load_network("tuned").get_weights()[0], load_network(run).get_weights()[0], atol=0.01)
    assert export_model(run, "edge")[0].agreement.largest_difference < 1e-3
    assert b"clinic" not in Path("edge/model.tflite").read_bytes()


def test_bscn_keeps_its_side_outputs():
    assert CliRunner().invoke(main, ["maps", "bscn_run", "-o", "maps.png"]).exit_code == 0


def test_an_export_runs_and_is_replaced():
    golden = np.fromfile("export/golden/output.f32", "<f4")
    frame = read_photo("export/golden/input.png").rgb
    assert tf.saved_model.load("export/saved_model")(frame)["probability"].shape == (128, 128)
    for _ in range(2):
        answer = Runtime(Path("export/model.tflite").read_bytes())(frame)["vessels"]
        np.testing.assert_allclose(answer.ravel(), golden, atol=1e-4)
        assert Segmenter.load("export").card.max_size == 128
        export_model("finished_run", "export", size=128)
    assert json.loads(Path("export/export.json").read_text())["format_version"] == 1
