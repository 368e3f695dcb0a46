"""The publishers' own files."""

import zipfile

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tfretina.data.sources import open_dataset
from tfretina.imaging.labels import read_mask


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


def test_tensorflow_gives_the_publishers_pixels_and_grey_labels_are_cut_at_127(real_data, tmp_path):
    open_dataset("hrf", real_data)
    (record,) = tfds.as_numpy(tfds.load("hrf", split="test[17:18]"))
    assert (record["id"], record["group"]) == (b"11_h", b"healthy")
    with zipfile.ZipFile(real_data / "hrf/all.zip") as archive:
        np.testing.assert_array_equal(record["image"], Image.open(archive.open("images/11_h.jpg")))
        label = archive.extract("manual1/11_h.tif", tmp_path)
    np.testing.assert_array_equal(record["vessels"][..., 0], np.asarray(Image.open(label)) > 127)
    np.testing.assert_array_equal(record["vessels"][..., 0], read_mask(label))
