"""Every kind of label comes from a folder, by its definition alone."""

import numpy as np
import pytest
from fake_sets import av_picture, fake_av, fake_disc, fake_example, save, write_folder

from tfretina.data import example_files
from tfretina.datasets import open_dataset
from tfretina.errors import TfretinaError
from tfretina.kinds import KINDS, Kind

PHOTOS = {"image": "images/{}.png"}


def examples_in(folder, split="all"):
    return {example.id: example for example in open_dataset(str(folder)).splits[split]}


def test_each_photo_has_the_kinds_that_it_was_given(tmp_path):
    a, b = fake_example("a"), fake_example("b")
    write_folder(write_folder(tmp_path, "bc", **PHOTOS), "a")
    save(tmp_path / "AV/b_av.png", av_picture(fake_av(b)))
    save(tmp_path / "discs/a.png", fake_disc(a))
    save(tmp_path / "usable/b.png", b.fov)
    (tmp_path / "points.csv").write_text("image,fovea_x,fovea_y,disc_x,disc_y\nb.png,,,20,21\nc.png,50.5,40,,\n")
    found = examples_in(tmp_path)
    assert [set(found[id_].labels) for id_ in "abc"] == [{"disc"}, {"av", "usable", "disc_centre"}, {"fovea"}]
    assert found["a"].vessels.any() and found["b"].vessels is None
    np.testing.assert_array_equal(found["b"].label("av"), fake_av(b))
    assert found["a"].label("disc_centre").tolist() == [30, 35]
    assert found["c"].label("fovea").tolist() == [50.5, 40]


def test_a_kind_that_is_added_later_is_read(tmp_path, monkeypatch):
    disc = fake_disc(fake_example("a"))
    save(write_folder(tmp_path, "a") / "hard_exudates/a.png", disc)
    assert not examples_in(tmp_path)["a"].labels
    for kind in (
        Kind("hard_exudates", "map", "exudates"),
        Kind("notch", "point", "a notch"),
        Kind("sharp", "score", "sharpness", column="focus"),
        Kind("eye", "score", "the side", channels=("left", "right")),
    ):
        monkeypatch.setitem(KINDS, kind.name, kind)
    (tmp_path / "points.csv").write_text("image,notch_x,notch_y,focus,eye_left,eye_right\na,3,4,25%,TRUE,0\n")
    labels = {name: label.tolist() for name, label in examples_in(tmp_path)["a"].labels.items()}
    assert labels == {"hard_exudates": disc.tolist(), "notch": [3, 4], "sharp": [0.25], "eye": [1, 0]}
    (tmp_path / "points.csv").write_text("image,focus\na,3\n")
    with pytest.raises(TfretinaError, match="focus is 3, but a score lies between 0 and 1"):
        examples_in(tmp_path)


def test_vessels_stay_a_mask_beside_their_soft_label(tmp_path, monkeypatch):
    soft = np.zeros(fake_example("a").fov.shape, np.float32)
    soft[30, 30:34] = 0.4, 0.5, 1, np.nan
    monkeypatch.setattr(example_files, "read_label", lambda path: soft)
    example = examples_in(write_folder(tmp_path, "a"))["a"]
    assert example.vessels[30, 30:34].tolist() == [False, True, True, False]
    np.testing.assert_array_equal(example.label("vessels"), soft)


def test_photos_alone_open(tmp_path):
    write_folder(tmp_path, "ab", image="images/{}.png")
    write_folder(tmp_path, "ab", image="resized/{}.png")
    assert [example.vessels for example in examples_in(tmp_path).values()] == [None, None]
    assert not open_dataset(str(tmp_path)).is_public


@pytest.mark.parametrize(
    ("patterns", "advice"),
    [
        ({**PHOTOS, "vessels": "lables/{}.png"}, "Call it vessels"),
        ({**PHOTOS, "vessels": "drawn/{}.png"}, "such as vessels"),
        ({"image": "{}.png", "vessels": "vesels/{}.png"}, "Call it vessels"),
        ({"image": "my_images/{}.png", "vessels": "my_labels/{}.png"}, "Call it vessels"),
        ({**PHOTOS, "vessels": "labels/{}.png", "second_observer": "disk/{}.png"}, "Call it disc"),
    ],
)
def test_a_misnamed_label_folder_is_refused(tmp_path, patterns, advice):
    with pytest.raises(TfretinaError, match=f"not the name of a label folder.*{advice}"):
        examples_in(write_folder(tmp_path, "ab", **patterns))


def test_other_pictures_beside_the_labels_are_passed_over(tmp_path):
    write_folder(write_folder(tmp_path, "a"), "a", vessels="labels_old/{}.png", second_observer="unet/{}.png")
    assert list(examples_in(tmp_path)) == ["a"]


def test_an_inverted_map_is_refused(tmp_path):
    save(write_folder(tmp_path, "a") / "disc/a.png", ~fake_disc(fake_example("a")))
    with pytest.raises(TfretinaError, match="inverted"):
        examples_in(tmp_path)


@pytest.mark.parametrize(
    "table",
    [
        b"\xef\xbb\xbfimage,fovea_x,fovea_y\r\n007.png,12.5,30\r\n,,\r\n",
        b"sep=;\nImage;Fovea X;Fovea Y (px)\n007.PNG;12,5;30\n",
        b"Marked in May\n\nfile\tnote\tfovea_y\tfovea_x\n007\tn\xe9\t30\t12.500\n007\t\t30.0\t12.5\n",
        b'image, fovea_x, fovea_y, disc_x, disc_y\n7, "12,5", 3E1, NA, NA\n',
        b"image,fovea_x,fovea_y\rC:\\Users\\me\\clinic\\images\\007.png,12.5,30\r",
        b",image,fovea_x,fovea_y\n0,images/007.png,12.5,30\n",
    ],
)
def test_points_as_spreadsheets_save_them(tmp_path, table):
    (write_folder(tmp_path, ["007"], **PHOTOS) / "points.csv").write_bytes(table)
    (example,) = examples_in(tmp_path).values()
    assert {name: label.tolist() for name, label in example.labels.items()} == {"fovea": [12.5, 30]}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("a,12,5,30,0", "line 2: it has more cells"),
        ("a,12,", "fovea_y is empty"),
        ('a,"1,234",30', "thousands or decimals"),
        ("a,0.4,0.5", "not shares"),
        ("a,1200,900", "the photo is 80x72"),
        ("a,12,30\nb,12,30", "line 3: b fits no photos"),
        ("a,12,30\na,13,30", "already has another fovea"),
        ("image,fovea_x,disc_x,disc_y\na,1,2,3", "fovea_x, disc_x, disc_y. They must be"),
        ("image,fova_x,fova_y,disc_x,disc_y\na,1,2,3,4", "a column fova_x, but no fovea_x"),
        ("image,fovea_x,fovea_y\na,12,30".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_points_that_are_wrong_or_ambiguous_are_refused(tmp_path, table, cause):
    if isinstance(table, str):
        table = (table if table.startswith("image") else f"image,fovea_x,fovea_y\n{table}").encode()
    (write_folder(tmp_path, "a", **PHOTOS) / "points.csv").write_bytes(table)
    with pytest.raises(TfretinaError, match=cause):
        examples_in(tmp_path)


def test_a_workbook_is_not_passed_over(tmp_path):
    (write_folder(tmp_path, "a") / "points.xlsx").touch()
    with pytest.raises(TfretinaError, match=r"Save it as points\.csv"):
        examples_in(tmp_path)


def test_one_table_serves_all_splits(tmp_path):
    write_folder(tmp_path / "train", "ab", **PHOTOS)
    write_folder(tmp_path / "test", "a", **PHOTOS)
    (tmp_path / "points.csv").write_text("image,fovea_x,fovea_y\ntrain/a,5,5\ntest/images/a.png,6,6\nb,7,7\n")
    found = examples_in(tmp_path, "train") | examples_in(tmp_path, "test")
    assert {id_: example.label("fovea")[0] for id_, example in found.items()} == {"train/a": 5, "test/a": 6, "b": 7}
