import numpy as np
import pytest
from PIL import Image

from tfretina.errors import UsageError
from tfretina.imaging.drawing import INVENTED_COLOUR, MISSED_COLOUR, error_map, overlay
from tfretina.imaging.inputs import find_files
from tfretina.imaging.writing import write_image


def test_search_lists_each_file_once(tmp_path):
    wanted = ["a/deep/眼 1.v2.JPG", "a/x.png", "b.jpg"]
    for name in [*wanted, "a/._x.png", ".git/y.png", "__MACOSX/b.jpg", "notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    found = find_files([tmp_path, tmp_path / "a", tmp_path / "a" / ".." / "b.jpg"], {".jpg", ".png"})
    assert found == [tmp_path / name for name in wanted]


def test_a_named_file_needs_no_suffix_but_must_exist(tmp_path):
    (tmp_path / "eye").touch()
    assert find_files([tmp_path / "eye"], {".jpg"}) == [tmp_path / "eye"]
    with pytest.raises(UsageError, match="typo does not exist"):
        find_files([tmp_path / "typo"], {".jpg"})


@pytest.mark.parametrize(
    ("pixels", "mode", "expected"),
    [
        (np.array([[True, False]]), "1", [[True, False]]),
        (np.array([[0, 0.499, 0.5, 1]], np.float32), "L", [[0, 127, 128, 255]]),
        (np.array([[[200, 100, 0]]], np.uint8), "RGB", [[[200, 100, 0]]]),
    ],
)
def test_written_pictures(tmp_path, pixels, mode, expected):
    write_image(tmp_path / "new" / "眼.png", pixels)
    with Image.open(tmp_path / "new" / "眼.png") as image:
        assert (image.mode, np.array(image).tolist()) == (mode, expected)


def test_overlay_paints_only_vessels():
    painted = overlay(np.full((1, 2, 3), 100, np.uint8), np.array([[False, True]]))
    assert painted.tolist() == [[[100, 100, 100], [20, 224, 196]]]


def test_error_map():
    colours = error_map(np.array([[0, 1, 0, 1]], bool), np.array([[0, 0, 1, 1]], bool))
    assert list(map(tuple, colours[0])) == [(0, 0, 0), INVENTED_COLOUR, MISSED_COLOUR, (255, 255, 255)]
