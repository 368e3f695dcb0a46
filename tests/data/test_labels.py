import io
import zipfile

import cv2
import numpy as np
import pytest
from fake_sets import fake_example
from pictures import with_opencv, with_size, with_tifffile
from PIL import ExifTags, Image

from tfretina.errors import TfretinaError
from tfretina.imaging.labels import read_label, read_mask, read_probability

EXAMPLE = fake_example("label")
MASK = EXAMPLE.vessels
CLASSES = MASK * np.arange(MASK.size).reshape(MASK.shape) % 3 + MASK
Y, X = np.indices(MASK.shape)
FOUR_CLASSES = MASK * (1 + X // 8 % 4)
OUTSIDE = np.hypot(X / X.max() - 0.5, Y / Y.max() - 0.5) > 0.5
BLACK, RED, BLUE, GREEN, WHITE = (0, 0, 0), (255, 0, 0), (0, 0, 255), (0, 255, 0), (255, 255, 255)


def painted(*colours, dtype=np.uint8, index=MASK):
    return Image.fromarray(np.array(colours, dtype)[index.astype(int)])


def with_palette(*colours):
    picture = painted(0, 1)
    picture.putpalette(np.ravel(colours).tolist())
    return picture


def encoded(picture, format_="PNG", **options):
    picture.save(file := io.BytesIO(), format_, **options)
    return file.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="label"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else encoded(Image.fromarray(content)))
        return tmp_path / name

    return save


SAVED = {
    "0 and 255": encoded(painted(0, 255)),
    "0 and 1": encoded(painted(0, 1)),
    "1 bit": encoded(Image.fromarray(MASK)),
    "1 bit fax": encoded(Image.fromarray(MASK), "TIFF", compression="group4"),
    "16 bits": encoded(painted(0, 65535, dtype=np.uint16)),
    "16 bits, 0 and 1": encoded(painted(0, 1, dtype=np.uint16)),
    "float": encoded(painted(0, 1, dtype=np.float32), "TIFF"),
    "palette whose black is not 0": encoded(with_palette((4, 2, 4), (252, 254, 252)), "GIF"),
    "palette in dark red": encoded(with_palette((0, 0, 0), (128, 0, 0))),
    "blue": encoded(painted((0, 0, 0), (0, 0, 255))),
    "viridis": encoded(painted((68, 1, 84, 255), (253, 231, 36, 255))),
    "black on a clear layer": encoded(painted((0, 0, 0, 0), (0, 0, 0, 255))),
    "red on a clear white layer": encoded(painted((255, 255, 255, 0), (255, 0, 0, 255))),
    "class numbers": encoded(painted(0, 1, 2, 3, index=CLASSES)),
    "class greys": encoded(painted(0, 29, 76, 150, index=CLASSES)),
    "four class greys": encoded(painted(0, 76, 29, 150, 255, index=FOUR_CLASSES)),
    "four colours": encoded(painted(BLACK, RED, BLUE, GREEN, WHITE, index=FOUR_CLASSES)),
    "colours on white": encoded(painted(WHITE, RED, BLUE, GREEN, index=CLASSES)),
    "0 and 1 in 16-bit RGB": with_opencv(np.dstack([MASK.astype(np.uint16)] * 3), ".png"),
    "0 and 1 in a 16-bit RGB TIFF": with_opencv(np.dstack([MASK.astype(np.uint16)] * 3), ".tif"),
    "0 and 1 in 32 bits": encoded(painted(0, 1, dtype=np.int32), "TIFF"),
    "white is zero": with_tifffile(~MASK * np.uint16(65535), photometric="miniswhite"),
    "PBM": encoded(Image.fromarray(MASK), "PPM"),
    "JPEG": encoded(painted(0, 255), "JPEG", quality=75),
    "RGB JPEG": encoded(painted((0, 0, 0), (255, 255, 255)), "JPEG", quality=75),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_mask(saved, way):
    mask = read_label(saved(SAVED[way]))
    assert mask.dtype == bool
    np.testing.assert_array_equal(mask.view(np.uint8), MASK)


def test_soft_edges_are_cut_above_127(saved):
    ramp = np.zeros((8, 256), np.uint8)
    ramp[0] = np.arange(256)
    np.testing.assert_array_equal(read_mask(saved(ramp)), ramp > 127)


@pytest.mark.parametrize(("level", "expected"), [(0, False), (4, False), (1, True), (255, True)])
def test_a_flat_picture_is_all_or_nothing(saved, level, expected):
    assert (read_mask(saved(encoded(painted(level, level)))) == expected).all()


def test_a_rotated_label_comes_upright(saved):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    np.testing.assert_array_equal(read_mask(saved(encoded(Image.fromarray(np.rot90(MASK)), exif=exif))), MASK)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a picture"),
        (SAVED["JPEG"][:600], "damaged"),
        (encoded(Image.fromarray(EXAMPLE.image)), "is a photo"),
        (encoded(Image.fromarray(EXAMPLE.image[..., 1] + 80 * MASK.astype(np.uint8))), "is a photo"),
    ],
    ids=["empty", "cut short", "colour photo", "grey photo"],
)
def test_what_is_no_mask_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "x.png").write_bytes(content)
    with pytest.raises(TfretinaError, match=rf"x\.png.*{cause}"):
        read_mask(tmp_path / "x.png")


@pytest.mark.parametrize(
    ("picture", "values"),
    [
        (painted(51, 204), (0.2, 0.8)),
        (painted((51,) * 3, (204,) * 3), (0.2, 0.8)),
        (painted(13107, 52428, dtype=np.uint16), (0.2, 0.8)),
        (painted(0.2, 0.8, dtype=np.float32), (0.2, 0.8)),
        (Image.fromarray(MASK), (0, 1)),
        (painted((68, 1, 84), (253, 231, 36)), (0, 1)),
    ],
)
def test_probabilities_are_scaled_by_the_depth_of_the_file(tmp_path, picture, values):
    picture.save(tmp_path / "map.tif")
    np.testing.assert_allclose(read_probability(tmp_path / "map.tif"), np.take(values, MASK), atol=1e-6)


@pytest.mark.parametrize(
    ("picture", "cause"), [(painted(-3, 5, dtype=np.float32), "logits"), (Image.fromarray(EXAMPLE.image), "in colour")]
)
def test_what_is_no_probability_is_refused(tmp_path, picture, cause):
    picture.save(tmp_path / "map.tif")
    with pytest.raises(TfretinaError, match=cause):
        read_probability(tmp_path / "map.tif")


def test_the_files_beside_it_tell_a_faint_map_from_a_mask(saved):
    ones = saved(MASK.astype(np.uint8), "a.png")
    with pytest.raises(TfretinaError, match="values 0 and 1"):
        read_probability(ones)
    saved(MASK.astype(np.uint8)[::-1], "b.png")
    np.testing.assert_array_equal(read_probability(ones), MASK)
    saved(cv2.GaussianBlur(MASK * np.uint8(255), (0, 0), 2), "c.png")
    np.testing.assert_allclose(read_probability(ones), MASK / 255)


@pytest.mark.parametrize(
    "pixels",
    [
        np.where(OUTSIDE, 255, MASK).astype(np.uint8),
        np.where(OUTSIDE, 255, CLASSES).astype(np.uint8),
        np.where(OUTSIDE, 128, MASK * 255).astype(np.uint8),
        with_tifffile(np.where(OUTSIDE, np.nan, MASK).astype(np.float32)),
    ],
    ids=["255", "classes and 255", "grey surround", "NaN"],
)
def test_ignored_pixels(saved, pixels):
    expected = np.where(OUTSIDE, np.nan, MASK).astype(np.float32)
    np.testing.assert_array_equal(read_label(saved(pixels)), expected, strict=True)
    np.testing.assert_array_equal(read_mask(saved(pixels)), MASK & ~OUTSIDE, strict=True)


def test_probabilities_stay_soft_unless_they_are_a_jpeg(saved):
    soft = cv2.GaussianBlur(MASK * np.uint8(255), (0, 0), 1.5)
    np.testing.assert_allclose(read_label(saved(soft)), soft / 255, atol=1e-6)
    np.testing.assert_allclose(read_label(saved(soft * np.uint16(257))), soft / 255, atol=1e-6)
    assert read_label(saved(encoded(Image.fromarray(soft), "JPEG"))).dtype == bool


@pytest.mark.parametrize("factor", [0.5, 0.77, 2])
def test_a_resized_mask_stays_hard(saved, factor):
    large = np.kron(MASK, np.full((3, 3), 255, np.uint8))
    resized = cv2.resize(large, None, fx=factor, fy=factor)
    np.testing.assert_array_equal(read_label(saved(resized)), resized > 127, strict=True)


@pytest.mark.parametrize(
    ("pixels", "found"),
    [
        (np.where((X == 1) & (Y == 1), 1, MASK * 255), "0, 1, 255"),
        (np.where(OUTSIDE, 255, MASK * 128), "0, 128, 255"),
        (np.where(MASK, 255 * (CLASSES > 1), 128), "0, 128, 255"),
        (np.where((abs(X - 30) < 12) & (abs(Y - 30) < 12), 128, MASK * 255), "0, 128, 255"),
        (np.array([0, 64, 128, 191, 255])[X // 8 % 5], "0, 64, 128, 191, 255"),
        (cv2.resize(np.where(OUTSIDE, 128, MASK * 255).astype(np.uint8), None, fx=2.3, fy=2.3), "0 to 255"),
        (np.array([(0, 0, 128), (128, 0, 0)])[MASK * 1], "blue.*red"),
        (np.array([WHITE, RED, BLUE, BLACK])[CLASSES], "black.*blue.*red.*white"),
        (np.array([BLACK, RED, WHITE])[np.where(OUTSIDE, 2, MASK)], "black.*red.*white"),
    ],
)
def test_what_is_uncertain_is_refused_with_its_values(saved, pixels, found):
    with pytest.raises(TfretinaError, match=found):
        read_label(saved(pixels.astype(np.uint8)))


ARTERY_AND_VEIN = np.float32([(0, 0), (1, 0), (0, 1), (1, 1), (np.nan, np.nan)])


@pytest.mark.parametrize("ground", [BLACK, WHITE, (255, 255, 255, 0)])
def test_arteries_and_veins_on_any_ground(saved, ground):
    colours = [ground, *((*colour, 255)[: len(ground)] for colour in (RED, BLUE, GREEN))]
    label = read_label(saved(encoded(painted(*colours, index=CLASSES))), channels=2)
    np.testing.assert_array_equal(label, ARTERY_AND_VEIN[CLASSES] > 0, strict=True)


def test_white_on_black_is_a_vessel_of_unknown_class(saved):
    label = read_label(saved(SAVED["four colours"]), channels=2)
    np.testing.assert_array_equal(label, ARTERY_AND_VEIN[FOUR_CLASSES], strict=True)


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (SAVED["0 and 255"], "greys 0, 255"),
        (SAVED["viridis"], "yellow"),
        (encoded(painted(BLACK, (255, 0, 255), (0, 255, 255), BLUE, index=CLASSES)), "cyan.*magenta"),
    ],
    ids=["grey", "viridis", "another convention"],
)
def test_other_colours_are_no_arteries_and_veins(saved, content, found):
    with pytest.raises(TfretinaError, match=found):
        read_label(saved(content), channels=2)


@pytest.mark.parametrize(("size", "cause"), [((20_000, 20_001), "400 megapixels"), ((32_001, 9), "32000 a side")])
def test_a_huge_mask_is_refused_from_its_header(saved, size, cause):
    with pytest.raises(TfretinaError, match=cause):
        read_mask(saved(with_size(SAVED["0 and 255"], *size)))


def test_pillows_own_limit_does_not_apply_to_a_png(saved, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    np.testing.assert_array_equal(read_mask(saved(SAVED["0 and 255"])), MASK)


def test_real_labels_with_grey_values(real_data, saved):
    with zipfile.ZipFile(real_data / "hrf/all.zip") as archive:
        for number in (11, 12, 13):
            path = saved(archive.read(f"manual1/{number}_h.tif"))
            np.testing.assert_array_equal(read_label(path), np.array(Image.open(path).convert("L")) > 127, strict=True)
