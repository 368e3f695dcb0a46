import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from cohort_folders import open_in_spreadsheet
from pictures import fundus

from tfretina.cli import main
from tfretina.cohort import Settings, predict_cohort
from tfretina.data.synthetic import generate
from tfretina.imaging.writing import write_image
from tfretina.morphometry import measure
from tfretina.tables import write_csv

EYES = [generate(seed, 256) for seed in range(2)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TFRETINA_VERBOSE", "1")  # or the command silences the test process's logs for good
    for site, eye in zip("ab", EYES, strict=True):
        write_image(Path(f"masks/{site}/глаз 1.png"), eye.vessels)
        write_image(Path(f"fovs/{site}/глаз 1_mask.png"), eye.fov)


def run(arguments):
    return CliRunner().invoke(main, ["measure", *arguments.split()], catch_exceptions=False)


def read(name):
    with Path(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_masks_are_paired_with_their_fields_and_segments_come_on_request():
    assert run("masks --fov fovs --microns-per-pixel 4 --segments parts.csv -o all.csv").exit_code == 0
    for row, eye in zip(read("all.csv"), EYES, strict=True):
        expected = measure(eye.vessels, eye.fov, 4)
        assert {column: float(row[column]) for column in expected.summary} == pytest.approx(expected.summary)
        assert sum(part["input"] == row["input"] for part in read("parts.csv")) == len(expected.segments)


def test_an_estimated_field_is_declared():
    assert "estimated" in run("masks -o all.csv").stdout
    assert [(row["fov"], row["length_um"]) for row in read("all.csv")] == [("estimated", "")] * 2


def test_every_file_gets_a_row():
    Path("masks/cut.png").write_bytes(Path("masks/a/глаз 1.png").read_bytes()[:200])
    write_image(Path("masks/empty.png"), EYES[0].vessels & False)
    write_image(Path("masks/photo.png"), EYES[0].image)
    result = run("masks -o all.csv")
    assert result.exit_code == 1
    assert "2 measured, 1 flagged, 2 failed" in result.stdout
    rows = {Path(row["input"]).stem: row for row in read("all.csv")}
    assert "damaged" in rows["cut"]["reason"] and "photo" in rows["photo"]["reason"]
    assert [rows["empty"][column] for column in ("status", "density", "width_mean_px")] == ["ok", "0.0", ""]


def test_a_mask_without_its_field_fails_and_fields_are_not_measured():
    write_image(Path("masks/other.png"), EYES[0].vessels)
    assert run(". --fov fovs -o all.csv").exit_code == 1
    assert sorted(row["status"] for row in read("all.csv")) == ["failed", "ok", "ok"]


def test_only_an_earlier_table_is_replaced():
    assert run("masks -o all.csv").exit_code == run("masks/a -o all.csv").exit_code == 0
    assert len(read("all.csv")) == 1
    Path("patients.csv").write_text("id,age\n")
    assert run("masks -o patients.csv").exit_code == run("masks -o new.csv --segments patients.csv").exit_code == 1
    assert Path("patients.csv").read_text() == "id,age\n"
    assert sorted(path.name for path in Path().glob("*.csv")) == ["all.columns.csv", "all.csv", "patients.csv"]


@pytest.mark.parametrize(
    "arguments",
    ["-o masks/x.png", "-o t.csv --segments ./t.csv", "-o t.csv --microns-per-pixel -1", "-o t.csv --fov masks"],
)
def test_wrong_usage(arguments):
    assert run(f"masks {arguments}").exit_code == 2


def test_a_prediction_folder_gives_one_row_a_photo():
    for number in range(2):
        write_image(Path(f"out/{number}.png"), fundus())
    for flips in (True, False):
        predict_cohort("out", "out", Settings(save="overlay,probability", report=True, flips=flips))
    assert run("out -o all.csv").exit_code == 0
    assert [row["input"] for row in read("all.csv")] == ["out/masks/0.png", "out/masks/1.png"]


@pytest.mark.parametrize("scale", [0.006, 6000])
def test_an_impossible_scale_is_not_used(scale):
    assert "2 flagged" in run(f"masks --microns-per-pixel {scale} -o all.csv").stdout
    for row in read("all.csv"):
        assert (row["length_um"], float(row["length_px"]) > 0, "fits no eye" in row["warnings"]) == ("", True, True)


def test_a_table_that_is_open_gets_a_new_one_beside_it():
    run("masks/a -o all.csv")
    with open_in_spreadsheet("all.csv"):
        result = run("masks -o all.csv --segments parts.csv")
    assert (result.exit_code, "The new table is all.new-1.csv" in result.stdout) == (0, True)
    assert (len(read("all.csv")), len(read("all.new-1.csv")), len(read("parts.csv")) > 2) == (1, 2, True)


def test_no_heavy_library_is_imported():
    command = [sys.executable, "-X", "importtime", "-m", "tfretina", "measure", "masks", "-o", "all.csv"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "cv2" in imported
    assert not imported & {"tensorflow", "keras", "tensorflow_datasets", "sklearn", "scipy", "skimage"}


def test_cells_are_safe_in_a_spreadsheet():
    values = ["=1+1.png", Path("@a.png"), " -b", 'a,"b"\nc', "bad\udcff", -1.5, None, float("nan"), 0]
    write_csv(Path("t.csv"), ["value", "absent"], ({"value": value, "extra": 1} for value in values))
    expected = ["'=1+1.png", "'@a.png", "' -b", 'a,"b"\nc', "bad\\udcff", "-1.5", "", "", "0"]
    assert read("t.csv") == [{"value": value, "absent": ""} for value in expected]


def test_each_table_comes_with_its_dictionary_and_its_method():
    write_image(Path("eye.png"), generate(0).image)
    predict_cohort("eye.png", "out", Settings(measure=True, microns_per_pixel=20))
    run("out -o again.csv")
    for table in ("out/results", "again"):
        dictionary = {row["column"]: row for row in read(f"{table}.columns.csv")}
        assert list(dictionary) == list(read(f"{table}.csv")[0])
        assert all(row["definition"] for row in dictionary.values())
        assert dictionary["tortuosity_curvature_per_um"]["unit"] == "1/microns"
    method = json.loads(Path("out/results.method.json").read_text())
    assert (method["settings"]["microns_per_pixel"], method["rows_by_version"]) == (20, {method["version"]: 1})
    assert "drive" in method["model"]["networks"]["model"]["trained_on"]
