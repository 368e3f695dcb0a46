import numpy as np
import pytest
from fake_sets import fake_example, save, write_folder

from tfretina.datasets import open_dataset
from tfretina.errors import TfretinaError, UsageError

IDS = ["1", "10", "2 é.v1"]
LAYOUTS = {
    "plain": {"image": "images/{}.png", "vessels": "labels/{}.png"},
    "masks are labels": {"image": "IMG/{}.PNG", "vessels": "Masks/{}_mask.gif"},
    "as DRIVE": {
        "image": "images/{}_training.tif",
        "vessels": "1st_manual/{}_manual1.gif",
        "second_observer": "2nd_manual/{}_manual2.gif",
        "fov": "mask/{}_training_mask.gif",
    },
    "as CHASE_DB1": {"image": "a_{}.png", "vessels": "a_{}_1stHO.png", "second_observer": "a_{}_2ndHO.png"},
    "as STARE": {"image": "images/{}.ppm", "vessels": "labels/{}.ah.ppm", "second_observer": "labels/{}.vk.ppm"},
    "as FIVES": {"image": "Wrapper/Original/{}.png", "vessels": "Wrapper/Ground truth/{}.png"},
    "prefixes": {"image": "photos/image_{}.png", "vessels": "GT/label-{}.jpg", "fov": "fov_masks/{}_FOV.bmp"},
    "double suffix": {"image": "images/{}.tif", "vessels": "annotations/{}.tif_gt.png"},
    "photos at the top": {"image": "{}.png", "vessels": "vessels/{}.png"},
    "a folder a patient": {"image": "images/p{}/left.png", "vessels": "labels/p{}/left_gt.png"},
    "the patient first": {"image": "p{}/images/left.png", "vessels": "p{}/labels/left.png"},
    "labels without the patient": {"image": "images/p{0}/{0}.png", "vessels": "labels/{}.png"},
    "a wrapper named as a role": {"image": "fundus/images/{}.png", "vessels": "fundus/vessel_masks/{}.png"},
    "as STARE's archives": {"image": "stare-images/im{}.ppm", "vessels": "labels-ah/im{}.ah.ppm"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_photo_gets_its_own_files(tmp_path, layout):
    patterns = LAYOUTS[layout]
    dataset = open_dataset(str(write_folder(tmp_path, IDS, **patterns)))
    assert list(dataset.splits) == ["all"]
    found = {example.fingerprint: example for example in dataset.splits["all"]}
    assert len({example.id for example in found.values()}) == len(IDS)
    for expected in map(fake_example, IDS):
        example = found[expected.fingerprint]
        for field in patterns:
            np.testing.assert_array_equal(getattr(example, field), getattr(expected, field))
        assert (example.second_observer is not None) == ("second_observer" in patterns)
        assert example.fov_detected == ("fov" not in patterns)
        assert (example.fov == expected.fov).mean() > 0.9


@pytest.mark.parametrize("pattern", ["{split}/{role}", "{role}/{split}", "set/{split}_{role}"])
def test_splits_are_found_and_repeated_names_stay_apart(tmp_path, pattern):
    for split, ids in {"Training": ["1", "2"], "val": ["3"], "TEST": ["1"]}.items():
        photos, labels = (pattern.format(split=split, role=role) + "/{}.png" for role in ("images", "labels"))
        write_folder(tmp_path, ids, image=photos, vessels=labels)
    splits = open_dataset(str(tmp_path)).splits
    ids = {split: [example.id for example in examples] for split, examples in splits.items()}
    assert ids == {"train": ["train/1", "2"], "validation": ["3"], "test": ["test/1"]}


def test_clutter_and_unrelated_folders_are_passed_over(tmp_path):
    write_folder(tmp_path, ["1"])
    for name in ("images/._1.png", "labels/Thumbs.db", "__MACOSX/images/1.png", "run/curves.png", "cover.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    assert [example.id for example in open_dataset(str(tmp_path)).splits["all"]] == ["1"]


def test_all_problems_are_named_at_once(tmp_path):
    write_folder(tmp_path, ["fine", "lonely", "orphan", "small", "twice"])
    (tmp_path / "labels/lonely.png").unlink()
    (tmp_path / "images/orphan.png").unlink()
    save(tmp_path / "labels/small.png", np.eye(30, dtype=bool))
    save(tmp_path / "labels/twice_gt.png", fake_example("twice").vessels)
    with pytest.raises(TfretinaError) as error:
        open_dataset(str(tmp_path))
    problems = ["lonely.png has no label", "orphan.png is a label that fits no", "small.png is 30x30", "twice_gt.png"]
    assert [problem for problem in problems if problem not in str(error.value)] == []
    assert "fine.png" not in str(error.value)


def test_photos_outside_the_splits_are_named(tmp_path):
    write_folder(write_folder(tmp_path, ["stray"]) / "train", ["1"])
    with pytest.raises(TfretinaError, match=r"stray\.png is in none of the split folders"):
        open_dataset(str(tmp_path))


def test_a_test_half_without_labels_has_none(tmp_path):
    write_folder(tmp_path / "train", ["1"], image="images/{}.png", vessels="manual/{}.png", fov="mask/{}.png")
    write_folder(tmp_path / "test", ["2"], image="images/{}.png", fov="mask/{}.png")
    assert open_dataset(str(tmp_path)).splits["test"][0].vessels is None


@pytest.mark.parametrize(
    ("patterns", "cause"),
    [
        ({"image": "images/{}.png", "fov": "mask/{}.png"}, "field-of-view mask or is inverted"),
        (
            {"image": "images/{}.png", "second_observer": "labels/{}.png", "vessels": "masks/{}.png"},
            "not a field-of-view mask",
        ),
        ({"vessels": "labels/{}.png"}, "has no photos"),
    ],
)
def test_files_in_the_wrong_role_are_refused(tmp_path, patterns, cause):
    with pytest.raises(TfretinaError, match=cause):
        list(open_dataset(str(write_folder(tmp_path, ["1"], **patterns))).splits["all"])


def test_a_label_turned_on_its_side_is_refused(tmp_path):
    save(write_folder(tmp_path, ["1"]) / "labels/1.png", fake_example("1").vessels.T)
    with pytest.raises(TfretinaError, match=r"is 72x80, but its photo 1\.png is 80x72"):
        open_dataset(str(tmp_path)).splits["all"][0]


def test_a_name_wins_over_a_folder_unless_written_as_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "synthetic", ["1"])
    assert list(open_dataset("./synthetic").splits) == ["all"]
    assert list(open_dataset("synthetic").splits) == ["train", "test"]


@pytest.mark.parametrize(
    ("name", "hint"),
    [("driv", "drive, stare"), ("", "drive, stare"), ("stare/loo", "loo_im0001"), ("drive/test", "--split")],
)
def test_a_wrong_name_lists_the_right_ones(name, hint):
    with pytest.raises(UsageError, match=hint):
        open_dataset(name)
