"""The publishers' own files."""

import zipfile
import zlib

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tfretina.datasets import open_dataset
from tfretina.imaging.labels import read_mask

# Of the photos, vessels and fields that release 0.1.0 gave. A stored run resumes only on the same ones.
CHECKSUMS = {"drive": 2723307631, "stare": 1895181971, "chase_db1": 3535292709, "hrf": 191360626, "iostar": 926483199}


def checksum(dataset):
    def of(example):
        masks = np.packbits(example.vessels).tobytes() + np.packbits(example.fov).tobytes()
        return example.id, zlib.crc32(example.fingerprint.encode() + masks)

    return zlib.crc32(repr(sorted(of(example) for split in dataset.splits.values() for example in split)).encode())


@pytest.mark.parametrize(
    ("name", "sizes", "first_test_id", "has_second_observer", "fov_detected"),
    [
        ("drive", [20, 20], "01_test", True, False),
        ("stare", [10, 10], "im0162", True, True),
        ("chase_db1", [20, 8], "Image_11L", True, True),
        ("hrf", [15, 30], "06_dr", False, False),
        ("iostar", [20, 10], "STAR 34_ODC", False, False),
    ],
)
def test_a_set_builds_from_a_folder_that_holds_them_all(
    real_data, name, sizes, first_test_id, has_second_observer, fov_detected
):
    train, test = open_dataset(name, real_data).splits.values()
    assert [len(train), len(test)] == sizes
    assert test[0].id == first_test_id
    fingerprints = set()
    for examples in (train, test):
        for example in examples:
            fingerprints.add(example.fingerprint)
            vessels = np.count_nonzero(example.vessels)
            assert 0.03 < vessels / example.vessels.size < 0.2
            assert np.count_nonzero(example.vessels & example.fov) > 0.97 * vessels
            assert example.fov_detected == fov_detected
    assert (example.second_observer is not None) == has_second_observer
    assert len(fingerprints) == sum(sizes)
    assert checksum(open_dataset(name)) == CHECKSUMS[name]


@pytest.mark.parametrize(("name", "photos"), [("rite", "drive"), ("hrf_av", "hrf"), ("iostar", "iostar")])
def test_the_classes_lie_on_the_vessels_of_the_same_photos(real_data, name, photos):
    dataset = open_dataset(name, real_data)
    assert checksum(dataset) == CHECKSUMS[photos]
    for example in (example for split in dataset.splits.values() for example in split[::7]):
        artery, vein = ((example.label("av")[example.vessels] == 1).mean(axis=0)).tolist()
        assert min(artery, vein) > 0.2 and artery + vein > 0.65
        if name == "iostar":
            assert np.count_nonzero(example.label("disc")) in (22667, 32648)


@pytest.mark.parametrize(
    ("name", "sizes", "kinds"),
    [
        ("idrid", [103, 407], {"fovea", "disc_centre"}),
        ("drishti_gs", [51, 50], {"disc"}),
        ("ords", [24, 100], {"disc"}),
        ("drive_discs", [20, 20], {"disc"}),
        ("avrdb", [19, 80], {"av"}),
        ("fives_sample", [10], {"vessels"}),
        ("clinic_unlabelled", [90], set()),
        ("retakes", [114], set()),
    ],
)
def test_real_folders_open(real_data, name, sizes, kinds):
    splits = open_dataset(str(real_data.parent / "folders" / name)).splits.values()
    assert [len(split) for split in splits] == sizes
    for example in (split[0] for split in splits):
        assert all(example.label(kind) is not None for kind in kinds)
        assert example.subject == ("" if kinds else example.id.partition("_")[0])


def test_tensorflow_gives_the_publishers_pixels_and_grey_labels_are_cut_at_127(real_data, tmp_path):
    open_dataset("hrf", real_data)
    (record,) = tfds.as_numpy(tfds.load("hrf", split="test[17:18]"))
    assert (record["id"], record["group"]) == (b"11_h", b"healthy")
    with zipfile.ZipFile(real_data / "hrf/all.zip") as archive:
        np.testing.assert_array_equal(record["image"], Image.open(archive.open("images/11_h.jpg")))
        label = archive.extract("manual1/11_h.tif", tmp_path)
    np.testing.assert_array_equal(record["vessels"][..., 0], np.asarray(Image.open(label)) > 127)
    np.testing.assert_array_equal(record["vessels"][..., 0], read_mask(label))
