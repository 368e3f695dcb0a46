import csv
import re

import cv2
import numpy as np
import pytest
from pictures import fundus

from tfretina.cohort import Settings, predict_cohort
from tfretina.data.synthetic import generate
from tfretina.imaging.photos import read_photo, sample_photo_path
from tfretina.imaging.writing import write_image

OTHER_PICTURES = [
    *("astronaut.png", "brick.png", "camera.png", "chelsea.png", "chessboard_RGB.png", "coffee.png", "color.png"),
    *("grass.png", "horse.png", "hubble_deep_field.jpg", "ihc.png", "logo.png", "moon.png", "page.png"),
    *("phantom.png", "rocket.jpg", "text.png"),
]


def shipped(name):
    return read_photo(sample_photo_path().with_name(name)).rgb


def results(folder, pictures, **settings):
    for name, rgb in pictures.items():
        write_image(folder / "in" / f"{name}.bmp", rgb)
    table = predict_cohort(folder / "in", folder / "out", Settings(measure=True, **settings)).table
    with table.open(newline="") as file:
        rows = {row["input"]: row for row in csv.DictReader(file)}
    return {name: rows[str(folder / "in" / f"{name}.bmp")] for name in pictures}


def test_other_pictures_fail(tmp_path):
    pictures = {name: shipped(name) for name in OTHER_PICTURES}
    pictures["face"] = cv2.resize(shipped("astronaut.png")[60:190, 170:280], (440, 520))
    pictures["stereo pair"] = np.hstack([fundus()] * 2)
    pictures["contact sheet"] = np.pad(
        np.tile(fundus()[::2, ::2], (2, 3, 1)), ((99, 9), (9, 9), (0, 0)), constant_values=255
    )
    y, x = np.ogrid[:400, :600]
    pictures["sunset"] = np.where((y > 220 + 30 * np.sin(x / 70))[..., None], *np.uint8([(70, 35, 20), (240, 130, 60)]))
    for name, row in results(tmp_path, pictures).items():
        assert (name, row["status"], row["density"]) == (name, "failed", "")


def test_a_round_thing_without_vessels_gets_no_measurements(tmp_path):
    shading = np.linspace(0.6, 1, 500)[:, None] * cv2.circle(
        np.zeros((500, 500, 3)), (250, 250), 230, (200, 90, 40), -1
    )
    row = results(tmp_path, {"ball": shading.astype(np.uint8)})["ball"]
    assert (row["density"], "no vessel tree" in row["warnings"]) == ("", True)


def test_no_screen_keeps_and_flags(tmp_path):
    row = results(tmp_path, {"cat": shipped("chelsea.png")}, screen=False)["cat"]
    assert (row["status"], "may not be a fundus photo" in row["warnings"]) == ("ok", True)


@pytest.fixture(scope="module")
def poor(tmp_path_factory):
    eye = fundus()
    pictures = {
        "clean": eye,
        "soft": cv2.GaussianBlur(eye, (0, 0), 1),
        "blurred": cv2.GaussianBlur(eye, (0, 0), 4),
        "dim": eye // 2,
        "dark": eye // 7,
        "overexposed": cv2.convertScaleAbs(eye, alpha=3.5),
        "low contrast": cv2.convertScaleAbs(eye, alpha=0.15, beta=150),
        "low resolution": eye[::2, ::2],
        "no round field": eye[90:390, 105:405],
        "on a page": np.pad(eye, ((99, 600), (300, 99), (0, 0)), constant_values=255),
        "red-free": eye[..., [1, 1, 1]],
        "tinted red-free": eye * np.uint8([0, 1, 0]),
    }
    pictures |= {f"synthetic {seed}": generate(seed).image for seed in range(4)}
    return results(tmp_path_factory.mktemp("poor"), pictures)


def test_poor_photos_are_kept_and_flagged(poor):
    assert {row["status"] for row in poor.values()} == {"ok"}
    for name in ("clean", "red-free"):  # whose disc lies near the rim
        assert re.fullmatch(r"only \d+% of the ring round the disc is usable", poor[name]["warnings"])
    for fault in ["blurred", "dark", "overexposed", "low contrast", "low resolution", "no round field"]:
        assert fault in poor[fault]["warnings"]


def test_quality_figures_follow_their_own_fault_only(poor):
    sharpness, exposure = (
        {name: float(row[column]) for name, row in poor.items()} for column in ("sharpness", "exposure")
    )
    assert sharpness["clean"] > sharpness["soft"] > sharpness["blurred"]
    assert sharpness["dim"] == pytest.approx(sharpness["clean"], rel=0.02)
    assert exposure["dim"] == pytest.approx(exposure["clean"] / 2, rel=0.02)
    assert exposure["blurred"] == pytest.approx(exposure["clean"], rel=0.02)
