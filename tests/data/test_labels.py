import io

import numpy as np
import pytest
from fake_sets import fake_example
from PIL import ExifTags, Image

from tfretina.errors import TfretinaError
from tfretina.imaging.labels import decode_mask, read_mask, read_probability

EXAMPLE = fake_example("label")
MASK = EXAMPLE.vessels
CLASSES = MASK * np.arange(MASK.size).reshape(MASK.shape) % 3 + MASK


def painted(*colours, dtype=np.uint8, index=MASK):
    return Image.fromarray(np.array(colours, dtype)[index.astype(int)])


def with_palette(*colours):
    picture = painted(0, 1)
    picture.putpalette(np.ravel(colours).tolist())
    return picture


def encoded(picture, format_="PNG", **options):
    picture.save(file := io.BytesIO(), format_, **options)
    return file.getvalue()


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
    "JPEG": encoded(painted(0, 255), "JPEG", quality=75),
    "RGB JPEG": encoded(painted((0, 0, 0), (255, 255, 255)), "JPEG", quality=75),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_mask(way):
    mask = decode_mask(SAVED[way])
    assert mask.dtype == bool
    np.testing.assert_array_equal(mask.view(np.uint8), MASK)


def test_soft_edges_are_cut_above_127():
    ramp = np.zeros((8, 256), np.uint8)
    ramp[0] = np.arange(256)
    np.testing.assert_array_equal(decode_mask(encoded(Image.fromarray(ramp))), ramp > 127)


@pytest.mark.parametrize(("level", "expected"), [(0, False), (4, False), (1, True), (255, True)])
def test_a_flat_picture_is_all_or_nothing(level, expected):
    assert (decode_mask(encoded(painted(level, level))) == expected).all()


def test_a_rotated_label_comes_upright():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    np.testing.assert_array_equal(decode_mask(encoded(Image.fromarray(np.rot90(MASK)), exif=exif)), MASK)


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
        (painted(0, 1), (0, 1)),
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
