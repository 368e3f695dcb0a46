"""A run changes only the rows of the photos that it is given, and a photo has changed only if its content has."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from cohort_folders import EYE, OTHER_EYE, open_in_spreadsheet, put, snapshot, table

from tfretina import TfretinaError
from tfretina.cli.predict import predict
from tfretina.cohort import Settings, predict_cohort
from tfretina.inference.bundle import open_model


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        put({"in/a.bmp": EYE, "in/b.bmp": OTHER_EYE})
        predict_cohort("in", "out")
    return folder


@pytest.fixture(autouse=True)
def before(finished, tmp_path, monkeypatch):
    """The rows of a project of two photos, in a copy whose original is still there."""
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "project"))
    assert predict_cohort("in", "out").reused == 2
    assert snapshot("out") == snapshot(finished / "out")
    return table()


def run(arguments):
    return CliRunner().invoke(predict, arguments.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    "event",
    [
        lambda: shutil.rmtree("in"),
        lambda: Path("in/a.bmp").chmod(0o444),
        lambda: put({"in/a.bmp": OTHER_EYE}),
        lambda: put({"out/masks/a.png": b"corrected"}),
        lambda: Path("out/masks/a.png").unlink(),
    ],
)
def test_other_photos_keep_their_rows_and_files(before, event):
    put({"later/c.bmp": EYE})
    event()
    masks = snapshot("out/masks")
    result = predict_cohort("later", "out")
    assert (result.other_rows, result.set_aside_in, len(table())) == (2, None, 3)
    assert before.items() <= table().items()
    assert masks.items() <= snapshot("out/masks").items()


def test_touched_photos_are_read_once_and_not_redone(before, monkeypatch):
    Path("in/a.bmp").chmod(0o444)
    put({"in/b.bmp": OTHER_EYE})
    assert predict_cohort("in", "out").reused == 2
    monkeypatch.delattr("hashlib.file_digest")
    assert (predict_cohort("in", "out").reused, table()) == (2, before)


def test_a_photo_that_cannot_be_read_keeps_its_results(before):
    Path("in/a.bmp").unlink()
    Path("in/a.bmp").symlink_to("unplugged")
    assert predict_cohort("in", "out").reused == 2
    assert predict_cohort("in", "out", Settings(save="overlay")).failed == 1
    assert table()["in/a.bmp"] == before["in/a.bmp"] | {"overlay": ""}


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_project_keeps_one_row_a_photo(before, move, tmp_path, monkeypatch):
    monkeypatch.chdir(move(tmp_path / "project", tmp_path / "renamed"))
    put({"in/b.bmp": EYE, "in/c.bmp": EYE})
    assert predict_cohort("in/c.bmp", "out").other_rows == 2
    assert before.items() <= table().items()
    result = predict_cohort("in", "out")
    assert (result.ok, result.reused, result.other_rows) == (3, 2, 0)
    assert table()["in/b.bmp"]["mask"] == "masks/b.png"


def test_moved_and_renamed_photos_keep_their_results_and_a_copy_gets_its_own():
    put({"new/a.bmp": EYE, "new/copy.bmp": EYE})
    Path("in/a.bmp").unlink()
    Path("in/b.bmp").rename("new/renamed.bmp")
    assert predict_cohort("new", "out").reused == 2
    masks = {name: Path(row["mask"]).stem for name, row in table().items()}
    assert masks == {"new/a.bmp": "a", "new/copy.bmp": "copy", "new/renamed.bmp": "b"}


def test_a_colleagues_photo_of_the_same_name_takes_no_row_over(before, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree("out", tmp_path / "colleague/out").parent)
    shutil.rmtree(tmp_path / "project")
    put({"in/a.bmp": OTHER_EYE})
    predict_cohort("in", "out")
    assert sorted(Path(row["mask"]).stem for row in table().values()) == ["a", "a_bmp", "b"]
    assert table()["in/b.bmp"] == before["in/b.bmp"]


def test_other_settings_say_how_many_rows_go():
    assert "other settings made them: 2" in run("in/a.bmp --no-screen -o out").stdout
    assert (len(table()), len(table("out/earlier/1"))) == (1, 2)


def test_a_new_version_keeps_the_rows_and_says_so(before, monkeypatch):
    monkeypatch.setattr("tfretina.cohort.run.__version__", "99")
    assert "another version of tfretina: 2" in run("in -o out").stdout
    assert table() == before


def test_a_damaged_model_moves_nothing():
    shutil.copytree(open_model().tflite_file().parent, "model")
    put({"model/model.tflite": open_model().tflite_file().read_bytes()[:100_000]})
    files = snapshot("out")
    with pytest.raises(TfretinaError):
        predict_cohort("in", "out", model="model")
    assert (predict_cohort("in", "out").reused, snapshot("out")) == (2, files)


def test_photos_in_the_output_folder_count():
    put({"p/2024/a.bmp": EYE})
    for _ in range(2):
        assert predict_cohort("p", "p/2024").ok == 1


def test_a_report_is_kept_up_without_being_asked_for():
    predict_cohort("in", "out", Settings(report=True))
    put({"in/a.bmp": OTHER_EYE, "in/c.bmp": EYE})
    with pytest.raises(ZeroDivisionError):
        predict_cohort("in", "out", on_progress=lambda progress: 1 / 0)
    page = predict_cohort("in", "out").report.read_text(encoding="utf-8")
    assert all(f"thumbnails/{name}.jpg" in page for name in "abc")


@pytest.mark.parametrize("new", [{"in/c.bmp": EYE}, {"in/c.bmp": EYE, "in/a.bmp": OTHER_EYE}])
def test_an_open_table_ends_no_run(before, new):
    put(new)
    with open_in_spreadsheet("out/results.csv", "out/masks/a.png"):
        result = run("in -o out")
    assert (result.exit_code, "could not be replaced" in result.stdout, table()) == (0, True, before)
    spare = table(name="results.new-1.csv")
    assert len(spare) == predict_cohort("in", "out").reused == 3
    assert (table(), list(Path("out").glob("*new*"))) == (spare, [])
