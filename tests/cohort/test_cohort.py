import errno
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from cohort_folders import EYE, OTHER_EYE, mask, put, snapshot, table
from pictures import PATIENT, dicom, fundus, with_opencv, with_pillow

from tfretina import Segmenter, TfretinaError
from tfretina.cli.predict import predict
from tfretina.cohort import Settings, predict_cohort
from tfretina.cohort.folder import DESCRIPTIONS
from tfretina.cohort.ledger import LEDGER_NAME, open_ledger
from tfretina.errors import UsageError
from tfretina.inference.bundle import open_model


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_row_for_each_input_whatever_it_is():
    good = {
        "in/a/eye.bmp": EYE,
        "in/a/eye.PNG": with_opencv(fundus() * np.uint16(16), ".png"),
        "in/a/EYE.tif": with_pillow(fundus(), "TIFF"),
        "in/b/eye.bmp": EYE,
        "in/b/eye.png/left.bmp": EYE,
        "in/b/左 眼.v1.2.Jpg": EYE,
        "in/b/1.2.840.7": dicom(fundus()),
        "in/b/IM0001": dicom(fundus()),
        f"in/{'x' * 250}.bmp": EYE,
    }
    bad = {
        "in/empty.jpg": (b"", "empty"),
        "in/cut.jpg": (with_pillow(fundus(), "JPEG")[:9000], "truncated"),
        "in/blank.png": (with_pillow(np.full((200, 200), 90, np.uint8), "PNG"), "blank"),
        "in/icon.png": (with_pillow(fundus()[::20, ::20], "PNG"), "too small"),
        "in/words.jpg": (b"not a photo", "format"),
        "in/raw.NEF": (with_pillow(fundus(), "TIFF"), "does not read"),
        "in/oct.dcm": (dicom(fundus(), Modality="OPT"), "OCT"),
    }
    put(good | {name: content for name, (content, _) in bad.items()})
    put({"in/.DS_Store": b"", "in/Thumbs.db": b"", "in/notes.txt": b"", "in/DICOMDIR": dicom(fundus())})
    Path("in/broken.jpg").symlink_to("nowhere")
    os.mkfifo("in/pipe.jpg")
    bad |= {"in/broken.jpg": (b"", "No such file"), "in/pipe.jpg": (b"", "not an ordinary file")}

    result = predict_cohort("in", "out")

    rows = table()
    assert rows.keys() == good.keys() | bad.keys()
    assert (result.ok, result.failed, result.passed_over) == (len(good), len(bad), 2)
    assert len({rows[name]["mask"].casefold() for name in good}) == len(good)
    assert rows["in/b/eye.bmp"]["mask"] == "masks/b/eye.png"
    expected = Segmenter.load().segment(fundus()).mask
    assert 0.02 < expected.mean() < 0.2
    for name in good:
        np.testing.assert_array_equal(mask(rows[name]), expected)
    for name, (_, reason) in bad.items():
        assert (rows[name]["status"], rows[name]["mask"]) == ("failed", "")
        assert reason in rows[name]["reason"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_utf8_gets_a_mask_that_the_table_can_name():
    put({os.fsdecode(b"in/caf\xe9.bmp"): EYE})
    predict_cohort("in", "out", Settings(report=True))
    (row,) = table().values()
    assert mask(row).any()


def test_surround_margins_and_text_leave_the_mask_alone():
    inside = cv2.circle(np.zeros(fundus().shape[:2], np.uint8), (255, 240), 225, 1, -1)[..., None]
    photos = {f"in/{level}.png": np.where(inside, fundus(), np.uint8(level)) for level in (0, 128, 255)}
    photos["in/text.png"] = cv2.putText(photos["in/0.png"].copy(), "OD 45", (2, 24), 0, 0.8, (255, 255, 255), 2)
    photos["in/wide.png"] = np.pad(photos["in/0.png"], ((0, 111), (0, 333), (0, 0)))
    put({name: with_opencv(rgb, ".png") for name, rgb in photos.items()})
    predict_cohort("in", "out")
    masks = [mask(row)[:480, :520] for row in table().values()]
    assert min(2 * (other & masks[0]).sum() / (other.sum() + masks[0].sum()) for other in masks) > 0.98


def test_every_output():
    put({"=1+1.dcm": dicom(fundus(), ImageLaterality="R", PixelSpacing=[0.02, 0.02]), "eye.bmp": EYE})
    options = "--save probability,overlay --save uncertainty --segments --report --microns-per-pixel 10"
    result = CliRunner().invoke(predict, [".", "-o", "out", *options.split()], catch_exceptions=False)
    assert result.exit_code == 0
    rows = table()
    scanned, plain = rows["'=1+1.dcm"], rows["eye.bmp"]
    assert (scanned["laterality"], plain["laterality"]) == ("R", "L")
    assert float(scanned["length_um"]) == pytest.approx(20 * float(scanned["length_px"]), rel=1e-5)
    assert float(plain["length_um"]) == pytest.approx(10 * float(plain["length_px"]), rel=1e-5)

    expected = Segmenter.load(flips=True).segment(fundus())
    pictures = {
        kind: cv2.imread(f"out/{plain[kind]}", 0) for kind in ["probability", "uncertainty", "overlay", "thumbnail"]
    }
    np.testing.assert_allclose(pictures["probability"] / 255, expected.probability, atol=0.0021)
    np.testing.assert_allclose(pictures["uncertainty"] / 255, expected.uncertainty, atol=0.0021)
    assert (pictures["overlay"].shape, max(pictures["thumbnail"].shape)) == ((480, 520), 256)
    assert len(Path("out", plain["segment_table"]).read_text().splitlines()) == int(plain["segments"]) + 1
    assert plain["thumbnail"] in Path("out/report.html").read_text(encoding="utf-8")
    everything = result.output.encode() + b"".join(snapshot("out").values()) + Path("out", LEDGER_NAME).read_bytes()
    assert not any(value.encode() in everything for value in PATIENT.values())


def test_a_second_run_does_only_what_is_missing():
    put({"in/a.bmp": EYE, "in/b.bmp": EYE})
    predict_cohort("in", "out")
    before = snapshot("out")
    assert predict_cohort("in", "out").reused == 2
    Path("out/masks/b.png").unlink()
    assert predict_cohort("in", "out").reused == 1
    assert snapshot("out") == before

    put({"in/0.bmp": EYE})
    result = predict_cohort("in", "out")
    assert (result.reused, result.ok, result.set_aside_in) == (2, 3, None)


def test_asking_for_more_keeps_what_is_there_and_asking_for_less_drops_nothing():
    put({"a.bmp": EYE})
    predict_cohort("a.bmp", "out")
    written = Path("out/masks/a.png").stat().st_mtime_ns
    predict_cohort("a.bmp", "out", Settings(measure=True))
    predict_cohort("a.bmp", "out", Settings(save="overlay"))
    assert predict_cohort("a.bmp", "out").reused == 1
    row = table()["a.bmp"]
    assert (row["overlay"], float(row["density"]) > 0) == ("overlays/a.jpg", True)
    assert Path("out/masks/a.png").stat().st_mtime_ns == written


def test_a_changed_photo_is_redone_though_its_size_and_date_are_the_same():
    put({"a.bmp": EYE})
    predict_cohort("a.bmp", "out", Settings(save="overlay"))
    before, status = snapshot("out"), Path("a.bmp").stat()
    put({"a.bmp": OTHER_EYE})
    os.utime("a.bmp", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert predict_cohort("a.bmp", "out").reused == 0
    np.testing.assert_array_equal(mask(table()["a.bmp"]), Segmenter.load().segment("a.bmp").mask)
    assert snapshot("out/earlier/1") == before
    assert not Path("out/overlays/a.jpg").exists()


@pytest.mark.parametrize(
    "change",
    [{"model": "other.tflite"}, {"settings": Settings(flips=True)}, {"settings": Settings(microns_per_pixel=7)}],
)
def test_other_settings_reuse_nothing_and_lose_nothing(change):
    put({"a.bmp": EYE, "other.tflite": open_model().tflite_file().read_bytes() + bytes(4)})
    predict_cohort("a.bmp", "out", Settings(report=True))
    before = snapshot("out")
    result = predict_cohort("a.bmp", "out", **change)
    assert (result.ok, result.reused, result.set_aside) == (1, 0, 1)
    assert snapshot(result.set_aside_in) == before


def test_edited_results_are_kept():
    put({"a.bmp": EYE})
    predict_cohort("a.bmp", "out")
    before = snapshot("out")
    for number, edit in enumerate([{"masks/a.png": b"corrected"}, {"results.csv": b"input,grade\r\na.bmp,2\r\n"}], 1):
        put({f"out/{name}": content for name, content in edit.items()})
        predict_cohort("a.bmp", "out")
        assert edit.items() <= snapshot(f"out/earlier/{number}").items()
        assert before.items() <= snapshot("out").items()


def test_runs_with_other_inputs_add_up(monkeypatch, tmp_path):
    put({"a/eye.bmp": EYE, "b/eye.bmp": OTHER_EYE})
    for site in "ab":
        monkeypatch.chdir(tmp_path / site)
        result = predict_cohort("eye.bmp", "../out")
    monkeypatch.chdir(tmp_path)
    first, second = table()[str(tmp_path.resolve() / "a/eye.bmp")], table()["eye.bmp"]
    assert result.other_rows == 1
    assert (mask(first) != mask(second)).any()


@pytest.mark.parametrize("out", ["in", "in/out", "in/new/out", "."])
def test_results_among_the_inputs_are_not_taken_for_photos(out):
    put({"in/a.png": EYE, "in/notes.txt": b"mine"})
    for _ in range(2):
        result = predict_cohort("in", out, Settings(save="overlay"))
    assert (list(table(out)), result.reused) == (["in/a.png"], 1)
    assert predict_cohort("in", "elsewhere").ok == 1
    assert {"a.png": EYE, "notes.txt": b"mine"}.items() <= snapshot("in").items()
    with pytest.raises(UsageError, match="among the results"):
        predict_cohort(Path(out, "overlays"), out)


@pytest.mark.parametrize(
    "theirs", ["out/results.csv", "out/results.columns.csv", "out/masks/a.png", "out/report.html", "out"]
)
def test_other_peoples_files_are_left_alone(theirs):
    put({"a.bmp": EYE, theirs: b"theirs"})
    with pytest.raises(TfretinaError, match=r"already holds|is a file"):
        predict_cohort("a.bmp", "out")
    assert snapshot(".") == {"a.bmp": EYE, theirs: b"theirs"}


def test_a_file_put_among_the_masks_keeps_its_name():
    put({"a.bmp": EYE, "b.bmp": EYE})
    predict_cohort("a.bmp", "out")
    put({"out/masks/b.png": b"theirs"})
    predict_cohort("b.bmp", "out")
    assert (table()["b.bmp"]["mask"], Path("out/masks/b.png").read_bytes()) == ("masks/b_bmp.png", b"theirs")


def test_a_folder_in_use_or_from_a_newer_version_is_refused():
    put({"a.bmp": EYE})
    predict_cohort("a.bmp", "out")
    with open_ledger(Path("out")), pytest.raises(TfretinaError, match="Another run"):
        predict_cohort("a.bmp", "out")
    with closing(sqlite3.connect(Path("out", LEDGER_NAME))) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(TfretinaError, match="Upgrade"):
        predict_cohort("a.bmp", "out")


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), RuntimeError("odd")])
def test_a_full_disk_stops_the_run_and_an_odd_photo_does_not(monkeypatch, fault):
    def fail(*_):
        raise fault

    put({"a.bmp": EYE})
    with monkeypatch.context() as patch:
        patch.setattr("tfretina.cohort.photo.write_image", fail)
        if isinstance(fault, OSError):
            with pytest.raises(TfretinaError, match="No space left"):
                predict_cohort("a.bmp", "out")
        else:
            assert predict_cohort("a.bmp", "out").failed == 1
    assert predict_cohort("a.bmp", "out").ok == 1
    assert table()["a.bmp"]["reason"] == ""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_is_finished_by_the_next(stop):
    put({f"in/{number:02}.bmp": EYE for number in range(24)})
    command = [sys.executable, "-m", "tfretina", "predict", "in", "-o", "out"]
    # A test run in the background would otherwise pass on that it ignores SIGINT.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while process.poll() is None and not Path("out/masks/07.png").exists():
            time.sleep(0.005)
        process.send_signal(stop)
    assert process.returncode != 0
    put({"out/masks/.partial-gone.png": b"half"})

    result = predict_cohort("in", "out")

    assert (result.ok, 0 < result.reused < 24) == (24, True)
    files = snapshot("out")
    assert files.keys() == {"results.csv", *DESCRIPTIONS, *(f"masks/{number:02}.png" for number in range(24))}
    assert len(set(files.values())) == 4


def test_a_moved_output_folder_still_counts():
    put({"a.bmp": EYE})
    predict_cohort("a.bmp", "first")
    shutil.copytree("first", "out")
    assert predict_cohort("a.bmp", "out").reused == 1


def test_the_sample_needs_no_heavy_library():
    heavy = ["tensorflow", "keras", "tensorflow_datasets", "sklearn", "skimage", "scipy", "pydicom", "matplotlib"]
    code = (
        "import sys; from tfretina.cli import main; main('predict --sample -o out'.split(), standalone_mode=False);"
        f"assert not set({heavy}) & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    (row,) = table().values()
    assert (row["status"], row["warnings"], mask(row).shape) == ("ok", "", (1411, 1411))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "--sample"),
        ("typo", 2, "typo does not exist"),
        ("a.bmp --save masks", 2, "Choose from: mask, probability"),
        ("a.bmp --microns-per-pixel nan", 2, "above 0"),
        ("a.bmp --jobs 0", 2, "1 or more"),
        ("notes", 1, "No photos found"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(cli, arguments, status, message):
    put({"a.bmp": EYE, "notes/a.txt": b""})
    result = cli("predict", *arguments.split(), "-o", "out")
    assert (result.returncode, message in result.stderr, Path("out").exists()) == (status, True, False)


def test_a_failed_photo_is_named_and_the_status_is_1():
    put({"in/a.bmp": EYE, "in/b.jpg": b""})
    result = CliRunner().invoke(predict, ["in", "-o", "out"], catch_exceptions=False)
    assert result.exit_code == 1
    assert "in/b.jpg: The file is empty" in result.stderr
    assert "1 ok (0 with warnings), 1 failed" in result.stdout
