"""The command, on a toy network that exports in a moment."""

import keras
import numpy as np
import pytest
from click.testing import CliRunner
from exporting import write_run

from tfretina import Segmenter, TfretinaError, export_model
from tfretina.cli import main
from tfretina.data.synthetic import generate
from tfretina.export import int8, writer
from tfretina.export.calibration import calibration_crops, photos_in, photos_of
from tfretina.imaging.writing import write_image
from tfretina.inference.card import ModelCard, TrainingSet

CARD = ModelCard("toy", 64, 128, training_sets=[TrainingSet("Doe_1961", "private", ["Jo Doe"], ["f00d"], ["Jo Doe"])])


def toy(weight=1e-3, activation=None):
    photo = keras.Input((None, None, 3))
    logits = keras.layers.Conv2D(
        1, 3, padding="same", activation=activation, kernel_initializer=keras.initializers.Constant(weight)
    )(photo)
    return keras.Model(photo, keras.ops.sigmoid(logits))


def export(*arguments):
    return CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, arguments, status, message):
    before = contents(folder)
    result = export(*arguments)
    assert (result.exit_code, contents(folder)) == (status, before)
    assert message in result.output


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", toy(), CARD)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "edge"


def test_by_default_it_writes_the_tflite_and_reports(run, out):
    result = export(run, "-o", out)
    assert result.exit_code == 0
    assert contents(out).keys() == {"model.tflite", "export.json", "golden/input.png", "golden/output.f32"}
    for fact in (" KB", "float32 [1, 128, 128, 3]", "1 CONV_2D", "GPU", " ms", "Dice 1.0000"):
        assert fact in result.output
    assert Segmenter.load(out).card.max_size == 128


def test_size_fixes_the_working_size(run, out):
    assert "[1, 96, 96, 3]" in export(run, "--size", 96, "-o", out).output
    card = Segmenter.load(out / "model.tflite").card
    assert (card.min_size, card.max_size) == (96, 96)


def test_exports_do_not_name_the_training_photos(run, out):
    export(run, "--tflite", "--saved-model", "-o", out)
    assert not any(b"Doe" in content for content in contents(out).values())
    assert Segmenter.load(out).card.training_sets[0].fingerprints == ["f00d"]


def test_it_prints_the_terms_and_adds_only_open_ones(run, out):
    terms = export(run, "--saved-model", "-o", out).output.partition("before you ship them:")[2]
    own, *borrowed, advice = terms.strip().splitlines()
    assert (own, advice.endswith("export fundus-open.")) == ("a private set: private", True)
    assert borrowed
    assert all(": CC BY 4.0; " in line or line.strip().startswith("synthetic: ") for line in borrowed)


def test_a_run_gets_its_missing_tflite_and_keeps_it(run):
    before = contents(run)
    assert export(run, "--tflite", "-o", run).exit_code == 0
    assert before.items() < contents(run).items()
    assert Segmenter.load(run).segment(generate(0, 128).image).mask.any()
    assert_refused(run, [run, "--quantize", "int8", "-o", run], 1, "Choose another folder")


def test_exporting_again_replaces_the_file_with_its_golden_files_and_nothing_else(run, out):
    export(run, "--tflite", "--saved-model", "-o", out)
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    assert export(run, "--size", 96, "-o", out).exit_code == 0
    changed = {name for name, _ in before.items() ^ contents(out).items()}
    assert changed == {"model.tflite", "golden/input.png", "golden/output.f32"}


def test_another_models_folder_is_refused(run, out, tmp_path):
    other = write_run(tmp_path / "other", toy(2e-3), CARD)
    assert_refused(other, [run, "-o", other], 1, "another training run")
    export(other, "-o", out)
    assert_refused(out, [run, "--saved-model", "-o", out], 1, "not from this model")
    (out / "export.json").unlink()
    assert_refused(out, [other, "-o", out], 1, "not from this model: golden, model.tflite")


def test_a_failed_check_keeps_the_earlier_export(run, out, monkeypatch):
    export(run, "-o", out)
    monkeypatch.setattr(int8, "_LOGIT_LIMIT", 0.1)  # flattens every answer
    assert_refused(out, [run, "--quantize", "int8", "-o", out], 1, "differ from Keras's")


@pytest.mark.parametrize(("options", "message"), [({"activation": "softplus"}, "EXP"), ({"weight": np.nan}, "NaN")])
def test_an_unfit_network_leaves_nothing(tmp_path, out, options, message):
    run = write_run(tmp_path / "run", toy(**options), CARD)
    assert_refused(tmp_path, [run, "-o", out], 1, message)
    assert not out.exists()


def test_a_file_for_cpus_alone_is_written_when_asked_for(tmp_path, out):
    result = export(write_run(tmp_path / "run", toy(activation="softplus"), CARD), "--any-operator", "-o", out)
    assert (result.exit_code, "not every phone runs (EXP" in result.output) == (0, True)


def test_int8_that_loses_a_trained_networks_mask_is_refused(tmp_path, out, monkeypatch):
    quantize = int8.quantize

    def too_faint(graph, crops):
        graph = quantize(graph, crops)
        last_bias = graph.tensors[[op for op in graph.operators if graph.name_of(op) == "CONV_2D"][-1].inputs[2]]
        buffer = graph.model.buffers[last_bias.buffer]
        shifted = np.frombuffer(buffer.data, np.int32) - 3 / np.array(last_bias.quantization.scale)
        buffer.data = shifted.astype(np.int32).view(np.uint8)
        return graph

    monkeypatch.setattr(int8, "quantize", too_faint)
    assert_refused(tmp_path, ["--quantize", "int8", "--size", 448, "-o", out], 1, "at a Dice of only")


def test_a_second_export_into_a_busy_folder_is_refused_and_harms_nothing(run, out, monkeypatch):
    convert, answers = writer.convert, []

    def meanwhile(*arguments):
        monkeypatch.setattr(writer, "convert", convert)
        with pytest.raises(TfretinaError, match="Another export") as refusal:
            export_model(run, out, size=96)
        answers.append(refusal)
        return convert(*arguments)

    monkeypatch.setattr(writer, "convert", meanwhile)
    export_model(run, out)
    assert (len(answers), Segmenter.load(out).card.max_size) == (1, 128)


def test_int8_calibrates_on_the_photos_given(run, tmp_path):
    for split, grey in [("train", 100), ("test", 200)]:
        write_image(tmp_path / "set" / split / "images/a.png", np.full((80, 80, 3), grey, np.uint8))
        write_image(tmp_path / "set" / split / "labels/a.png", np.eye(80, dtype=bool))
    assert calibration_crops(list(photos_of(str(tmp_path / "set")))).max() == 100
    assert calibration_crops(list(photos_in([tmp_path / "set/test/images"]))).max() == 200
    sources = ["--dataset", tmp_path / "set", "--calibrate", tmp_path / "set/test/images"]
    assert "uint8 [1, 128, 128, 3]" in export(run, "--quantize", "int8", *sources, "-o", tmp_path / "edge").output


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "--size", 500], 2, "Try 512"),
        (["run", "--size", 0], 2, "Try 64"),
        (["run", "--size", 99968], 2, "Try 2048"),
        (["run", "--saved-model", "--quantize", "int8"], 2, "Add --tflite"),
        (["run", "--calibrate", "run"], 2, "Add --quantize int8"),
        (["run", "--quantize", "int8", "--calibrate", "run"], 1, "no photos"),
        (["nowhere"], 1, "does not exist"),
        (["."], 1, "holds no model"),
    ],
)
def test_mistakes_get_advice(run, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    assert_refused(tmp_path, [*arguments, "-o", "edge"], status, message)


def test_an_export_cannot_be_exported(run, out, tmp_path):
    export(run, "-o", out)
    assert_refused(tmp_path, [out / "model.tflite", "-o", tmp_path / "again"], 1, "tfretina fit")
