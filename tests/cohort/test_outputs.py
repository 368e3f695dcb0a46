"""What `predict` writes of the verdict, the disc, the fovea, and arteries and veins."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from cohort_folders import EYE, mask, put, snapshot, table
from pictures import fundus, with_opencv
from PIL import Image

from tfretina import Segmenter
from tfretina.cli.measure import measure
from tfretina.cli.predict import predict
from tfretina.cohort import Settings, predict_cohort
from tfretina.cohort.pictures import Findings
from tfretina.cohort.settings import FILE_KINDS
from tfretina.data.layout import Layout
from tfretina.data.naming import Vocabulary
from tfretina.imaging import drawing
from tfretina.imaging.inputs import is_own_output
from tfretina.imaging.photos import read_photo, sample_photo_path

BLURRED = with_opencv(cv2.GaussianBlur(fundus(), (0, 0), 7), ".bmp")
CAT = sample_photo_path().with_name("chelsea.png").read_bytes()
LANDMARKS = ["disc_x_px", "disc_y_px", "disc_diameter_px", "fovea_x_px", "fovea_y_px"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(arguments, command=predict):
    return CliRunner().invoke(command, arguments.split(), catch_exceptions=False)


def picture(row, kind):
    with Image.open(Path("out", row[kind])) as image:
        return np.array(image)


def test_masks_alone_give_the_verdict_and_the_landmarks_and_skip_the_costly_steps(monkeypatch):
    put({"a.bmp": EYE})
    expected = Segmenter.load().segment("a.bmp")
    for costly in ("arteries", "veins", "measure"):
        monkeypatch.delattr(f"tfretina.analysis.Segmentation.{costly}")
    assert run("a.bmp --save overlay,disc,usable --report -o out").exit_code == 0
    row, disc = table()["a.bmp"], expected.disc_circle
    assert (row["gradable"], row["reason"], row["laterality"], "avr" in row) == ("true", "", "L", False)
    figures = [expected.quality, expected.usable_share, disc.centre.real, disc.centre.imag, disc.diameter]
    names = ["quality", "usable_share", *LANDMARKS]
    assert [float(row[name]) for name in names] == pytest.approx([*figures, *expected.fovea])


@pytest.mark.parametrize("option", ["", "--measure", "--zones"])
def test_the_columns_follow_the_options_and_each_is_defined(option):
    put({"a.bmp": EYE, "empty.jpg": b""})
    run(f"a.bmp {option} -o out")
    run(f"empty.jpg {option} -o failed")
    row = table()["a.bmp"]
    with Path("out/results.columns.csv").open(encoding="utf-8") as file:
        defined = [entry["column"] for entry in csv.DictReader(file) if entry["definition"]]
    assert list(row) == list(table("failed")["empty.jpg"]) == defined
    assert ("artery_density" in row, "zone_b_density" in row) == (bool(option), option == "--zones")
    assert not option or list(row)[8:11] == ["crae_px", "crve_px", "avr"]
    assert len(json.loads(Path("out/results.method.json").read_text())["model"]["networks"]) == 3


def test_zones_are_added_to_measured_rows_and_then_stay():
    put({"a.bmp": EYE})
    predict_cohort("a.bmp", "out", Settings(measure=True))
    assert predict_cohort("a.bmp", "out", Settings(zones=True)).reused == 0
    predict_cohort("a.bmp", "out", Settings(save="disc"))
    assert float(table()["a.bmp"]["zone_c_density"]) > 0


def test_an_ungradable_photo_keeps_its_row_and_its_mask_and_is_measured_only_on_request():
    put({"in/a.bmp": EYE, "in/b.bmp": BLURRED})
    advice = Segmenter.load().segment("in/b.bmp").advice
    for _ in range(2):
        result = run("in --segments -o out")
        assert (result.exit_code, "Ungradable among the ok: 1." in result.stdout) == (0, True)
    row = table()["in/b.bmp"]
    assert (row["status"], row["gradable"], row["reason"], row["density"]) == ("ok", "false", advice, "")
    assert mask(row).shape == fundus().shape[:2]
    assert advice in run("in --measure --no-screen -o out").stderr
    row = table()["in/b.bmp"]
    assert (row["gradable"], row["reason"], row["density"] != "") == ("false", advice, True)


def test_the_saved_maps_are_the_results_and_measure_reads_them_back():
    put({"in/a/eye.bmp": EYE, "in/b/eye.bmp": with_opencv(np.fliplr(fundus()), ".bmp")})
    run("in --measure --save av,disc,usable -o out")
    row, expected = table()["in/a/eye.bmp"], Segmenter.load().segment(fundus())
    colours = np.dstack([expected.arteries, np.zeros_like(expected.mask), expected.veins]) * 255
    for kind, pixels in {"av": colours, "disc": expected.disc, "usable": expected.usable}.items():
        np.testing.assert_array_equal(picture(row, kind), pixels)

    arguments = "out/predicted_av --av --disc out/predicted_disc --fov out/predicted_usable -o again.csv"
    assert run(arguments, measure).exit_code == 0
    for row in table().values():
        again = table(".", "again.csv")[f"out/{row['av']}"]
        for name in ("disc_x_px", "artery_density", "vein_density", "vein_width_mean_px"):
            assert float(again[name]) == pytest.approx(float(row[name]), rel=0.02)


def test_a_dataset_may_hold_its_own_predictions():
    labels = {f"set/{kind}/a.png": with_opencv(fundus(), ".png") for kind in ("av", "disc", "usable")}
    put({"set/images/a.bmp": EYE, **labels})
    before, files = snapshot("set"), Layout(Path("set")).files
    assert run("set/images --save av,disc,usable --report -o set").exit_code == 0
    assert (before.items() <= snapshot("set").items(), Layout(Path("set")).files) == (True, files)
    assert all(is_own_output(Path("set", folder)) for folder, _ in FILE_KINDS.values())
    assert {Vocabulary().of_folder(FILE_KINDS[kind][0])[0] for kind in ("av", "disc", "usable")} == {None}


def test_the_report_gains_arteries_and_veins_when_a_later_run_measures():
    put({"a.bmp": EYE})
    for option, layers in [("--report", 3), ("--measure", 4), ("--save disc", 4)]:
        run(f"a.bmp {option} -o out")
        row = table()["a.bmp"]
        assert len(picture(row, "layers")) == layers * len(picture(row, "preview"))


def test_a_refused_picture_is_shown_in_the_report_for_as_long_as_it_is_the_same():
    put({"a.png": CAT})
    for _ in range(2):
        result = predict_cohort("a.png", "out", Settings(report=True))
    row = table()["a.png"]
    assert (result.failed, result.set_aside_in, row["gradable"], row["mask"]) == (1, None, "", "")
    assert np.abs(picture(row, "preview") - read_photo("a.png").rgb.astype(int)).mean() < 4
    assert max(picture(row, "thumbnail").shape) == 256
    put({"a.png": b""})
    predict_cohort("a.png", "out")
    assert (table()["a.png"]["preview"], Path("out", row["preview"]).exists()) == ("", False)


@pytest.mark.parametrize("classes", [False, True])
def test_an_overlay_and_a_preview_show_each_finding_in_its_place(classes):
    fov, vessels, arteries, disc = np.zeros((4, 2400, 3000), bool)
    fov[200:2200, 600:2600] = vessels[1000:1020, 700:2500] = arteries[1000:1020, 700:1500] = True
    disc[1400:1600, 1000:1200] = True
    usable = fov & (np.arange(2400) >= 600)[:, None]
    rgb = np.full((*fov.shape, 3), 100, np.uint8)
    whole = Findings(
        rgb, (600, 200, 2600, 2200), fov, usable, vessels, arteries if classes else None, disc, np.array([2000, 1500])
    )
    marks = {
        (1000, 1010): drawing.ARTERY if classes else drawing.VESSEL,
        (2000, 1010): drawing.VEIN if classes else drawing.VESSEL,
        (1000, 1500): drawing.LANDMARK,
        (2000, 1500): drawing.LANDMARK,
        (1600, 400): drawing.LEFT_OUT,
        (1100, 1500): 0,
        (560, 400): 0,
    }
    expected = drawing.overlay(rgb[:1, : len(marks)], np.uint8([list(marks.values())]))[0]
    points = np.array(list(marks))
    for findings, places in [(whole, points), (whole.preview(), (points - (540, 140)) * 1024 // 2120)]:
        np.testing.assert_array_equal(findings.overlay()[places[:, 1], places[:, 0]], expected)
