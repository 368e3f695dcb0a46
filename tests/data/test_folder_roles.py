"""No photo changes its split, its role or its patient by accident, and no output of ours is read as an input."""

from pathlib import PurePosixPath

import numpy as np
import pytest
from fake_sets import av_picture, fake_av, fake_example, save, write_folder

from tfretina.data.example_files import ids_of
from tfretina.data.subjects import find_subjects
from tfretina.datasets import open_dataset
from tfretina.errors import TfretinaError
from tfretina.imaging.inputs import find_files

PATIENTS = ["Training Hospital", "Val Jones", "Val Smith", "Ann Smith", "1st visit", "Ann", "VK", "GT", "Mask", "AV"]


def assert_paired(examples, ids):
    found = {example.fingerprint: example.vessels for example in examples}
    assert len(found) == len(ids)
    for expected in map(fake_example, ids):
        np.testing.assert_array_equal(found[expected.fingerprint], expected.vessels)


@pytest.mark.parametrize("pattern", ["test/{role}/{{}}", "{role}/test/{{}}", "test/{{}}/{role}", "{role}/{{}}"])
def test_a_patients_folder_gives_no_role_and_no_split(tmp_path, pattern):
    patients = PATIENTS + (["Val", "train"] if "test" in pattern else [])
    photos, labels = (pattern.format(role=role) + "/OD.png" for role in ("images", "labels"))
    splits = open_dataset(str(write_folder(tmp_path, patients, image=photos, vessels=labels))).splits
    (examples,) = splits.values()
    assert list(splits) == ["test" if "test" in pattern else "all"]
    assert_paired(examples, patients)
    assert sorted(example.subject for example in examples) == sorted(patients)


def test_a_word_in_a_photos_name_does_not_make_it_a_label(tmp_path):
    ids = ["1", "1_disc", "smith_ann", "jones_vk", "visit_2nd"]
    assert_paired(open_dataset(str(write_folder(tmp_path, ids))).splits["all"], ids)


@pytest.mark.parametrize(("photo", "label"), [("p1/OD", "p9/OD"), ("OD", "p9/OD"), ("Val_OD", "Ann_OD")])
def test_a_label_is_not_paired_with_another_patients_photo(tmp_path, photo, label):
    write_folder(tmp_path, ["1"], image=f"images/{photo}.tif", vessels=f"labels/{label}.gif")
    with pytest.raises(TfretinaError, match=r"OD\.gif is a label that fits no photos"):
        open_dataset(str(tmp_path))


def test_folders_that_only_look_like_splits_are_not_merged(tmp_path):
    write_folder(tmp_path / "clinic_train", ["1"])
    write_folder(tmp_path / "clinic_test", ["2"])
    with pytest.raises(TfretinaError, match="look like splits"):
        open_dataset(str(tmp_path))
    (tmp_path / "clinic_train").rename(tmp_path / "Training Set")
    (tmp_path / "clinic_test").rename(tmp_path / "test_data")
    assert sorted(open_dataset(str(tmp_path)).splits) == ["test", "train"]


def test_only_the_split_in_use_is_checked(tmp_path):
    save(write_folder(tmp_path / "train", ["1", "2"]) / "labels/2.png", np.eye(30, dtype=bool))
    (tmp_path / "train/points.csv").write_text("nonsense")
    write_folder(tmp_path / "test", ["3"])
    splits = open_dataset(str(tmp_path)).splits
    assert_paired(splits["test"], ["3"])
    assert ids_of(splits["train"]) == ["1", "2"]
    for use in (len, list, lambda examples: examples[0]):
        with pytest.raises(TfretinaError, match=r"(?s)points\.csv.*2\.png is 30x30"):
            use(splits["train"])


@pytest.mark.parametrize(
    ("names", "subjects"),
    [
        ("12_left 12_right 13_left 130_right", "12 12 13 130"),
        ("p3_OD p3_OS p4-OI p4_od Image_01L Image_01R", "p3 p3 p4 p4 image_01 image_01"),
        ("1221_OD_f_1 1221_OI_f_3 1222_OD_f_1", "1221 1221 1222"),
        ("left_12 right_12 OD_13 smith_OD1 smith_OS2", "12 12 13 smith smith"),
        ("IMG_L_001 IMG_R_002 IMG_L_003", "img_001 img_002 img_003"),
        ("1 01_dr 01_h 21_training older pool", "- - - - - -"),
        ("p1/a p1/b p2/a p2/2020/a", "p1 p1 p2 p2"),
        ("p1/OD p1/OS", "p1 p1"),
        ("set/p1/x_OD set/p1/y_OS set/p2/x_OD", "p1 p1 p2"),
        ("topcon/1_left Canon_CR2/1_right topcon/2 topcon/3", "1 1 - -"),
        ("glaucoma/p1/a glaucoma/p1/b healthy/p2/a", "p1 p1 p2"),
        ("left/1 right/1 left/2", "1 1 2"),
        (" ".join(f"{folder}/{folder}{n}" for folder in "ab" for n in range(13)), "- " * 26),
    ],
)
def test_subjects(names, subjects):
    found = find_subjects([PurePosixPath(name) for name in names.split()])
    assert [subject or "-" for subject in found] == subjects.split()


def write_outputs(folder, ids, names):
    for name in names:
        write_folder(folder, ids, second_observer=name + "/{}.png")
    (folder / ".tfretina.sqlite").touch()
    (folder / "results.csv").write_text("input,mask,av\n" + "a.png," + ",".join(f"{name}/a.png" for name in names))


@pytest.mark.parametrize("photos", ["images/{}.png", "{}.png"])
def test_our_outputs_are_neither_labels_nor_photos(tmp_path, photos):
    write_folder(tmp_path, ["a"], image=photos)
    write_outputs(tmp_path, ["a"], ["masks", "overlays", "earlier/1/masks"])
    for name in ("scores/error_maps/a.png", "scores/roc_pr.png", "run/curves.png", "export/golden/input.png"):
        save(tmp_path / name, fake_example("a").vessels)
    for name in ("scores/scores.json", "run/run.json", "export/export.json"):
        (tmp_path / name).touch()
    (example,) = open_dataset(str(tmp_path)).splits["all"]
    assert example.vessels is None and not example.labels
    assert find_files([tmp_path], {".png"}) == [tmp_path / photos.format("a")]
    assert find_files([tmp_path / "masks"], {".png"}) == [tmp_path / "masks/a.png"]


def test_the_users_labels_beside_our_outputs_count(tmp_path):
    write_outputs(write_folder(tmp_path, ["a"]), ["a"], ["masks"])
    save(tmp_path / "av/a.png", av_picture(fake_av(fake_example("a"))))
    (example,) = open_dataset(str(tmp_path)).splits["all"]
    assert_paired([example], ["a"])
    assert example.fov_detected and list(example.labels) == ["av"]
