"""Finding, downloading, checking and reading the published sets, on generated files."""

import functools
import gzip
import hashlib
import http.server
import shutil
import struct
import subprocess
import sys
import tarfile
import threading
import zlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from click.testing import CliRunner
from fake_sets import SHAPE, av_picture, fake_av, fake_disc, fake_example, save, write_published
from filelock import FileLock

from tfretina.cli import main
from tfretina.datasets import NAMES, open_dataset
from tfretina.datasets_tfds import BUILDERS, search
from tfretina.datasets_tfds.published import Archive, PublishedBuilder, Sha256Only
from tfretina.errors import TfretinaError
from tfretina.evaluation.scoring import evaluate

PUBLISHED = {name: builder for name, builder in BUILDERS.items() if issubclass(builder, PublishedBuilder)}


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """The folder behind a loopback server, which takes the place of every publisher."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    folder = tmp_path / "served"
    folder.mkdir()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    for builder in PUBLISHED.values():
        archives = [
            Archive(a.name, a.url and f"http://127.0.0.1:{server.server_port}/{a.name}") for a in builder.ARCHIVES
        ]
        monkeypatch.setattr(builder, "ARCHIVES", tuple(archives))
        monkeypatch.setattr(builder, "SHAPE", SHAPE)
    server.folder, server.requests = folder, requests
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def unpacked(tmp_path):
    return lambda name: write_published(BUILDERS[name], tmp_path / "unpacked" / name)


def pack(folder, archive, format_="zip"):
    archive.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.make_archive(str(archive), format_, folder))


def pack_rar(folder, archive):
    """RAR 5 without compression, since no free program writes it."""

    def number(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    def block(header):
        sized = number(len(header)) + header
        return struct.pack("<I", zlib.crc32(sized)) + sized

    with archive.open("wb") as file:
        file.write(b"Rar!\x1a\x07\x01\x00" + block(b"\x01\x00\x00"))
        for path in folder.rglob("*.png"):
            content, name = path.read_bytes(), path.relative_to(folder.parent).as_posix().encode()
            size, crc = number(len(content)), struct.pack("<I", zlib.crc32(content))
            fields = (b"\x02\x02", size, b"\x04", size, number(0o100644), crc, b"\x00\x01", number(len(name)), name)
            file.write(block(b"".join(fields)) + content)
        file.write(block(b"\x05\x00\x00"))


def assert_is_generated_set(dataset):
    for example in (example for examples in dataset.splits.values() for example in examples):
        np.testing.assert_array_equal(example.vessels, fake_example(example.id).vessels)


def test_no_config_has_a_photo_or_a_child_in_both_splits():
    assert tuple(BUILDERS) == NAMES
    for builder in PUBLISHED.values():
        subjects = {files.id: files.subject or files.id for files in builder.published_files()}
        for config in builder.BUILDER_CONFIGS or [None]:
            train, test = builder(config=config).split_ids().values()
            assert train and test and sorted(train + test) == sorted(subjects)
            assert not {subjects[id_] for id_ in train} & {subjects[id_] for id_ in test}


def test_the_known_checksums_are_registered():
    assert sorted(info.filename for info in BUILDERS["stare"].url_infos.values()) == sorted(
        archive.name for archive in BUILDERS["stare"].ARCHIVES
    )
    assert [len(info.checksum) for info in BUILDERS["fives"].url_infos.values()] == [64]


def test_load_and_data_source_share_one_copy_and_give_the_same_pixels(tmp_path):
    write_published(BUILDERS["iostar"], tmp_path / "tfds/downloads/manual")
    source = tfds.data_source("iostar", split="test[20%:50%]")
    pairs = tfds.as_numpy(tfds.load("iostar", split="test[20%:50%]", as_supervised=True))
    examples = open_dataset("iostar").splits["test"][2:5]
    for record, (image, vessels), example in zip(source, pairs, examples, strict=True):
        assert record["id"].decode() == example.id
        np.testing.assert_array_equal(record["image"], example.image)
        np.testing.assert_array_equal(image, example.image)
        np.testing.assert_array_equal(vessels, fake_example(example.id).vessels[..., None])
    assert len(list(tfds.load("iostar", split="test", shuffle_files=True).batch(5))) == 2


@pytest.mark.parametrize("form", ["deep", "upper case", "zip", "gztar", "zip in zip", "the archive itself"])
def test_the_manual_folder_may_hold_the_set_in_any_form(tmp_path, unpacked, served, form):
    files, manual = unpacked("hrf"), tmp_path / "manual"
    if form == "deep":
        shutil.copytree(files, manual / "a/b/c")
    elif form == "upper case":
        manual.mkdir()
        for path in files.rglob("*.*"):
            path.rename(manual / path.name.upper())
    elif form == "zip in zip":
        pack(pack(files, tmp_path / "inner/all").parent, manual / "outer")
    elif form == "the archive itself":
        manual = pack(files, manual / "all")
    else:
        pack(files, manual / "x/repacked", form)
    assert_is_generated_set(open_dataset("hrf", manual))
    assert served.requests == []
    assert not list((tmp_path / "tfds").rglob("unpacked-*"))


def test_files_of_the_same_name_elsewhere_are_not_taken(tmp_path, unpacked):
    pack(unpacked("hrf"), tmp_path / "manual/all")
    save(tmp_path / "manual/predictions/01_h.tif", fake_example("other").vessels)
    (tmp_path / "manual/broken.zip").write_bytes(b"PK")
    assert_is_generated_set(open_dataset("hrf", tmp_path / "manual"))


def test_two_copies_that_differ_are_refused(unpacked):
    files = unpacked("chase_db1")
    save(files / "edited/Image_01L_1stHO.png", fake_example("other").vessels)
    with pytest.raises(TfretinaError, match=r"Image_01L_1stHO\.png.* differ"):
        open_dataset("chase_db1", files)


def test_an_incomplete_set_is_refused_by_name_and_not_downloaded(unpacked, served):
    files = unpacked("hrf")
    (files / "manual1/03_g.tif").unlink()
    (files / "images/15_h.jpg").unlink()
    with pytest.raises(TfretinaError, match=r"Missing files:\n  manual1/03_g.tif\n  images/15_h.jpg$"):
        open_dataset("hrf", files)
    assert served.requests == []
    assert not BUILDERS["hrf"]().is_prepared()


def test_a_damaged_archive_is_named_and_not_replaced_by_a_download(tmp_path, unpacked, served):
    archive = pack(unpacked("hrf"), tmp_path / "manual/all")
    archive.write_bytes(archive.read_bytes()[:9000])
    with pytest.raises(TfretinaError, match=r"all\.zip cannot be unpacked"):
        open_dataset("hrf", archive.parent)
    assert served.requests == []


def test_a_resized_copy_is_refused(unpacked, monkeypatch):
    monkeypatch.setattr(BUILDERS["drive"], "SHAPE", (584, 565))
    with pytest.raises(TfretinaError, match="is 80x72, but the photos of drive are 565x584"):
        open_dataset("drive", unpacked("drive"))


def test_a_manual_set_that_is_absent_says_where_to_get_it():
    with pytest.raises(TfretinaError, match=r"drive\.grand-challenge\.org.*--manual-dir"):
        open_dataset("drive")


@pytest.mark.parametrize("labels", ["absent", "blank"])
def test_drive_without_test_labels_builds_but_is_not_scored(unpacked, labels):
    files = unpacked("drive")
    for path in files.glob("test/*_manual/*"):
        path.unlink() if labels == "absent" else save(path, np.zeros(SHAPE, bool))
    drive = open_dataset("drive", files)
    assert drive.splits["train"][0].vessels.any()
    record = tfds.data_source("drive", split="test")[0]
    assert not record["has_vessels"] and (record["vessels"] == 255).all()
    with pytest.raises(TfretinaError, match="01_test has no label"):
        evaluate(drive, lambda example: example.fov)


def test_drive_with_some_test_labels_is_incomplete(unpacked):
    files = unpacked("drive")
    (files / "test/1st_manual/07_manual1.gif").unlink()
    with pytest.raises(TfretinaError, match=r"07_manual1\.gif"):
        open_dataset("drive", files)


def test_a_download_is_made_once_for_all_configs(unpacked, served):
    pack(unpacked("chase_db1"), served.folder / "CHASEDB1")
    assert_is_generated_set(open_dataset("chase_db1"))
    dataset = open_dataset("chase_db1/8_20")
    assert served.requests == ["/CHASEDB1.zip"]
    example = dataset.splits["test"][0]
    assert (dataset.name, example.id, example.subject) == ("chase_db1/8_20", "Image_05L", "Image_05")
    assert example.fov_detected


@pytest.mark.parametrize(("page", "cause"), [(None, "Cannot download"), ("<html>Moved", "cannot be unpacked")])
def test_a_failed_download_says_what_to_do_and_is_tried_again(unpacked, served, page, cause):
    if page:
        (served.folder / "all.zip").write_text(page)
    with pytest.raises(TfretinaError, match=cause) as error:
        open_dataset("hrf")
    assert "--manual-dir" in str(error.value)
    pack(unpacked("hrf"), served.folder / "all")
    assert len(open_dataset("hrf").splits["test"]) == 30


@pytest.mark.parametrize("is_intact", [True, False])
def test_a_download_must_have_the_known_checksum(unpacked, served, monkeypatch, is_intact):
    files, stare, known = unpacked("stare"), BUILDERS["stare"], {}
    for archive, pattern in zip(stare.ARCHIVES, ("im????.ppm", "*.ah.ppm", "*.vk.ppm"), strict=True):
        with tarfile.open(served.folder / archive.name, "w") as tar:
            for path in files.glob(pattern):
                path.write_bytes(gzip.compress(path.read_bytes()))
                tar.add(path, f"{path.name}.gz")
        content = (served.folder / archive.name).read_bytes() if is_intact else b"other"
        known[archive.url] = Sha256Only(0, hashlib.sha256(content).hexdigest(), archive.name)
    monkeypatch.setattr(stare, "url_infos", known)
    if is_intact:
        assert_is_generated_set(open_dataset("stare"))
    else:
        with pytest.raises(TfretinaError, match="SHA-256"):
            open_dataset("stare")


@pytest.mark.skipif(not any(shutil.which(command[0]) for command in search._RAR_COMMANDS), reason="nothing reads RAR")
def test_fives_downloads_and_keeps_its_halves_apart(unpacked, served):
    files = unpacked("fives")
    save(files / "train/Ground truth/447_G.png", np.zeros((*SHAPE, 3), np.uint8))
    pack_rar(files, served.folder / BUILDERS["fives"].ARCHIVES[0].name)
    train, test = open_dataset("fives").splits.values()
    for example, id_, group in (
        (train[0], "train/1_A", "amd"),
        (test[0], "test/1_A", "amd"),
        (test[-1], "test/200_N", "healthy"),
    ):
        assert (example.id, example.group, example.fingerprint) == (id_, group, fake_example(id_).fingerprint)
    assert (train[445].id, train[445].vessels) == ("train/447_G", None)
    assert len(train) == 599 and "train/174_D" not in train.ids


def test_fives_is_not_downloaded_if_nothing_can_unpack_it(served, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(TfretinaError, match="needs one of unrar"):
        open_dataset("fives")
    assert served.requests == []


@pytest.mark.parametrize("victim", ["iostar-test*-00000-*", "dataset_info.json"])
def test_a_damaged_prepared_copy_says_what_to_delete(tmp_path, unpacked, victim):
    open_dataset("iostar", unpacked("iostar"))
    next((tmp_path / "tfds").rglob(victim)).unlink()
    with pytest.raises(TfretinaError, match=r"Delete .*iostar"):
        open_dataset("iostar").splits["test"][0]


def test_tfrecord_can_be_asked_for(unpacked):
    config = tfds.download.DownloadConfig(manual_dir=unpacked("iostar"))
    tfds.builder("iostar", file_format="tfrecord").download_and_prepare(download_config=config)
    assert len(list(tfds.load("iostar", split="test"))) == 10
    with pytest.raises(TfretinaError, match="Delete"):
        open_dataset("iostar").splits["test"][0]


def test_rite_has_drives_vessels_and_its_own_classes(unpacked, tmp_path):
    files = unpacked("rite")
    expected = fake_example("01_test")
    picture = av_picture(fake_av(expected))
    picture[:2] = True
    save(files / "test/av/01_test.png", picture)
    for folder in ("a_tool", "another_tool", "test/vessel"):
        save(files / folder / "01_test.png", fake_example(folder).vessels)
    save(files / "z/test/images/01_test.tif", expected.image, compression="tiff_lzw")
    dataset = open_dataset("rite", files)
    assert dataset.is_public
    assert_is_generated_set(dataset)
    av = dataset.splits["test"][0].label("av")
    assert av.dtype == np.float32 and np.isnan(av[:2]).all()
    np.testing.assert_array_equal(av[2:], fake_av(expected)[2:])
    (record,) = tfds.as_numpy(tfds.load("rite", split="test[:1]"))
    np.testing.assert_array_equal(record["av"][..., :2], np.nan_to_num(av, nan=255))


def test_rite_builds_without_drives_labels_but_not_from_namesakes_of_its_own(unpacked):
    files = unpacked("rite")
    for folder in [*files.glob("*/1st_manual"), *files.glob("*/mask")]:
        shutil.rmtree(folder)
    (files / "test/av").rename(files / "test/predictions")
    with pytest.raises(TfretinaError, match=r"test/av/01_test\.png"):
        open_dataset("rite", files)
    (files / "test/predictions").rename(files / "test/av")
    example = open_dataset("rite", files).splits["train"][0]
    assert example.vessels is None and example.fov_detected and example.label("av").any()


def test_hrf_av_downloads_the_photos_once_it_has_the_classes(unpacked, served, tmp_path):
    pack(unpacked("hrf"), served.folder / "all")
    with pytest.raises(TfretinaError, match="HRF_AV_GT"):
        open_dataset("hrf_av")
    assert served.requests == []
    pack(unpacked("hrf_av") / "HRF_AV_GT", tmp_path / "manual/HRF_AV_GT")
    example = open_dataset("hrf_av/bscn", tmp_path / "manual").splits["test"][0]
    assert (example.id, example.label("av").dtype, served.requests) == ("10_dr", bool, ["/all.zip"])
    np.testing.assert_array_equal(example.label("av"), fake_av(fake_example("10_dr")))


@pytest.mark.parametrize("has_disc", [True, False])
def test_iostar_has_the_labels_that_are_present(unpacked, has_disc):
    files = unpacked("iostar")
    shutil.rmtree(files / ("AV_GT" if has_disc else "mask_OD"))
    example = open_dataset("iostar", files).splits["test"][0]
    name, make = ("disc", fake_disc) if has_disc else ("av", fake_av)
    assert list(example.labels) == [name]
    np.testing.assert_array_equal(example.label(name), make(fake_example(example.id)))


def test_what_a_killed_preparation_left_is_removed(tmp_path, unpacked):
    script = "import os, tfretina.datasets_tfds as sets; sets.Synthetic._record = lambda *_: os._exit(9); "
    assert subprocess.run([sys.executable, "-c", script + "sets.Synthetic().open()"], check=False).returncode == 9
    (left,) = (tmp_path / "tfds").rglob("incomplete.*")
    for name in ("bscn/incomplete.ABCDEF_1.0.0", "default/incomplete.GHIJKL_1.0.0"):
        shutil.copytree(left, tmp_path / "tfds/hrf" / name)
        open_dataset("hrf", unpacked("hrf"))
        assert list((tmp_path / "tfds").rglob("incomplete.*")) == [left]


def test_a_preparation_that_is_running_is_left_alone(tmp_path, unpacked):
    open_dataset("hrf", unpacked("hrf"))
    (running := tmp_path / "tfds/hrf/bscn/incomplete.ABCDEF_1.0.0").mkdir(parents=True)
    with FileLock(tmp_path / "tfds/downloads/hrf.lock"):
        open_dataset("hrf")
    assert running.exists()


def test_the_list_says_what_is_prepared(tmp_path, unpacked):
    open_dataset("hrf/bscn", unpacked("hrf"))
    output = CliRunner().invoke(main, ["datasets"], env={"TFRETINA_VERBOSE": "1"}).output
    assert all(f"{name}\n" in output and builder.TERMS in output for name, builder in BUILDERS.items())
    assert str(tmp_path / "tfds/hrf/bscn") in output
    assert output.count("prepared  no") == len(BUILDERS) - 1
