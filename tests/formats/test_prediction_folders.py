"""The output folder that `tfretina predict` 0.1.0 wrote."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import pytest
from cohort_folders import put, snapshot, table

from tfretina.cohort import Settings, predict_cohort


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version_1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return table("predictions")


def predict(photos="clinic/images"):
    return predict_cohort(photos, "predictions", Settings(["probability"], True, screen=False), model="finished_run")


def keeps(rows):
    return all(row.items() <= table("predictions")[name].items() for name, row in rows.items())


def pictures():
    return snapshot("predictions/masks"), snapshot("predictions/probabilities")


def test_the_same_command_redoes_nothing(rows):
    before = pictures()
    for _ in range(2):
        result = predict()
        assert (result.reused, result.other_rows, keeps(rows), pictures()) == (3, 0, True, before)


def test_old_rows_have_no_verdict_until_more_is_asked_of_them(rows):
    before = pictures()
    predict()
    assert {row["gradable"] for row in table("predictions").values()} == {""}
    settings = Settings(report=True, screen=False)
    assert predict_cohort("clinic/images", "predictions", settings, model="finished_run").ok == 3
    assert all(row["gradable"] and row["layers"] for row in table("predictions").values())
    assert (pictures(), table("predictions/earlier/1")) == (before, rows)


def test_a_new_photo_joins_the_rows(rows):
    put({"later/0.png": Path("clinic/labels/0.png").read_bytes()})
    assert (predict("later").other_rows, keeps(rows)) == (3, True)


def test_photos_are_known_at_another_path():
    result = predict(Path("clinic").rename("renamed").resolve() / "images")
    assert (result.reused, result.other_rows) == (3, 0)


def test_a_changed_photo_is_redone(rows):
    shutil.copy("clinic/images/1.png", "clinic/images/0.png")
    result = predict()
    assert (result.ok, result.reused, result.other_rows) == (3, 2, 0)
    assert table(result.set_aside_in) == rows


def test_uncompressed_photos_of_one_size_are_told_apart():
    with closing(sqlite3.connect("predictions/.tfretina.sqlite")) as ledger, ledger:
        for number, shown in enumerate([0, 1, 0]):
            png = Path(f"clinic/images/{number}.png")
            cv2.imwrite(f"clinic/images/{number}.bmp", cv2.imread(f"clinic/images/{shown}.png"))
            sizes = [f" {file.stat().st_size} " for file in (png, png.with_suffix(".bmp"))]
            ledger.execute("UPDATE photos SET record = replace(record, ?, ?)", sizes)
        ledger.execute(
            "UPDATE photos SET record = replace(record, '.png', '.bmp'),"
            "photo = CAST(replace(CAST(photo AS TEXT), '.png', '.bmp') AS BLOB)"
        )
    result = predict(Path("clinic/images").glob("*.bmp"))
    assert (result.ok, result.reused, result.other_rows) == (3, 2, 0)
