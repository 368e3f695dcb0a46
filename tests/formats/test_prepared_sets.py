"""Sets that release 0.1.0 prepared still open, without their archives."""

import shutil
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from click.testing import CliRunner
from fake_sets import SHAPE, fake_example, write_published

from tfretina.cli import main
from tfretina.data.sources import open_dataset
from tfretina.data.synthetic import generate
from tfretina.datasets_tfds import BUILDERS
from tfretina.datasets_tfds.builder import FIRST_VERSION
from tfretina.datasets_tfds.fives import fives_dataset_builder as fives
from tfretina.errors import TfretinaError
from tfretina.kinds import KINDS


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).with_name("version_1.zip")) as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("tfds/")])
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    # For a named version, TFDS first looks in the folder that it chose on import: the user's own.
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


def prepare_first_version(name, files, folder):
    builder = BUILDERS[name]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builder, "VERSION", FIRST_VERSION)
        patch.setattr(builder, "LABELS", ("vessels",))
        patch.setattr(builder, "published_files", classmethod(lambda cls: files))
        open_dataset(name, write_published(builder, folder))
    shutil.rmtree(folder)


def assert_is_generated(example, seed):
    expected = generate(seed, 128)
    assert (example.id, example.fingerprint) == (expected.id, expected.fingerprint)
    for name in KINDS:
        np.testing.assert_array_equal(example.label(name), expected.label(name), strict=True)


def test_synthetic_keeps_its_photos_and_gains_every_label(data_dir):
    train, test = open_dataset("synthetic").splits.values()
    assert (len(train), len(test)) == (24, 8)
    assert_is_generated(test[3], 1003)
    (record,) = tfds.as_numpy(tfds.load("synthetic", split="test[3:4]", download=False))
    np.testing.assert_array_equal(record["image"], test[3].image)
    assert tfds.data_source("synthetic", split="test")[3]["id"] == b"synthetic_01003"
    assert [path.name for path in (data_dir / "synthetic").iterdir()] == ["1.0.0"]


def test_tfds_prepares_the_current_version_when_asked(monkeypatch):
    monkeypatch.setattr(f"{BUILDERS['synthetic'].__module__}.generate", partial(generate, size=128))
    (record,) = tfds.as_numpy(tfds.load("synthetic:1.1.0", split="test[:1]"))
    np.testing.assert_array_equal(record["fovea"], generate(1000, 128).label("fovea"))
    assert BUILDERS["synthetic"]().version == "1.1.0"
    assert_is_generated(open_dataset("synthetic").splits["test"][0], 1000)


def test_a_copy_that_cannot_be_made_again_is_not_deleted(data_dir):
    config = tfds.download.DownloadConfig(download_mode=tfds.GenerateMode.REUSE_CACHE_IF_EXISTS)
    with pytest.raises(TfretinaError, match=r"synthetic:1\.1\.0"):
        tfds.builder("synthetic").download_and_prepare(download_config=config)
    assert (data_dir / "synthetic/1.0.0").exists()


def test_iostar_gains_its_labels_from_a_manual_folder_that_has_them(tmp_path, monkeypatch):
    iostar = BUILDERS["iostar"]
    monkeypatch.setattr(iostar, "SHAPE", SHAPE)
    prepare_first_version("iostar", [replace(files, maps={}) for files in iostar.published_files()], tmp_path / "old")
    (manual := tmp_path / "manual").mkdir()
    before = open_dataset("iostar", manual).splits["test"][0]
    assert not before.labels and len(list(tfds.load("iostar", split="test"))) == 10
    assert "without av and disc" in CliRunner().invoke(main, ["datasets"], env={"TFRETINA_VERBOSE": "1"}).output
    open_dataset("iostar", write_published(iostar, manual))
    after = open_dataset("iostar").splits["test"][0]
    assert (after.fingerprint, set(after.labels)) == (before.fingerprint, {"av", "disc"})


def test_fives_keeps_its_ids_and_loses_the_mislabelled_photo(tmp_path):
    prepare_first_version("fives", fives._half("train", 150) + fives._half("test", 50), tmp_path / "old")
    train = open_dataset("fives").splits["train"]
    ids = ["train/173_D", "train/175_D", "train/600_N"]
    assert len(train) == 599
    for example, id_ in zip((train[172], train[173], train[-1]), ids, strict=True):
        assert (example.id, example.fingerprint) == (id_, fake_example(id_).fingerprint)
    assert [each["id"].decode() for each in tfds.as_numpy(tfds.load("fives", split="train[172:175]"))] == ids[:2]
