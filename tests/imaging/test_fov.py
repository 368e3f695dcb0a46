import gzip
import io
import re
import tarfile
import zipfile

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import fundus, with_pillow
from PIL import Image

from tfretina import TfretinaError
from tfretina.imaging.fov import FieldOfView, find_fov
from tfretina.imaging.photos import decode_photo

RETINA = fundus()[90:390, 105:405]


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def camera(shape=(600, 800), centre=(411.3, 296.6), radius=280.2, surround=0):
    """A photo whose field is known exactly."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    field = (x - centre[0]) ** 2 + (y - centre[1]) ** 2 <= radius**2
    return np.where(field[..., None], cv2.resize(RETINA, shape[::-1]), np.uint8(surround)), field


def noisy(rgb, sigma):
    return (rgb + np.random.default_rng(0).normal(0, sigma, rgb.shape)).clip(0, 255).astype(np.uint8)


def with_text(rgb):
    rgb = rgb.copy()
    for y in (25, 55, 85, 590):
        cv2.putText(rgb, "DOE, JANE 1970", (3, y), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    return rgb


def with_tab(rgb):
    return cv2.circle(rgb.copy(), (615, 95), 22, (200, 90, 50), -1)


RAMP = np.linspace(-0.4, 1, 800).clip(0)[:, None] ** 1.5
SPOILERS = {
    "clean": lambda rgb: rgb,
    "dark": lambda rgb: noisy(rgb / 10, 1.5),
    "dark with text": lambda rgb: with_text(noisy(rgb / 6, 1.5)),
    "fading to nothing": lambda rgb: noisy(rgb * RAMP, 1),
    "hazy": lambda rgb: (rgb * 0.3 + 130).astype(np.uint8),
    "noisy": lambda rgb: noisy(rgb, 12),
    "red-free": lambda rgb: rgb[..., [1, 1, 1]],
    "tab": with_tab,
    "uneven surround": lambda rgb: np.maximum(rgb, (RAMP * [30, 50, 35]).astype(np.uint8)),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_poor_photos(name):
    rgb, field = camera()
    found = find_fov(SPOILERS[name](rgb))
    assert found.has_rim
    assert iou(found.mask, field) > (0.98 if "fading" in name else 0.99)


@pytest.mark.parametrize("surround", [0, 128, 255])
@pytest.mark.parametrize("margins", [((0, 0), (0, 0)), ((37, 90), (201, 11)), ((700, 500), (900, 800))])
def test_the_box_stays_put(surround, margins):
    expected = find_fov(camera()[0]).box
    rgb = np.pad(with_text(camera(surround=surround)[0]), (*margins, (0, 0)), constant_values=surround)
    assert tuple(np.subtract(find_fov(rgb).box, [margins[1][0], margins[0][0]] * 2)) == expected


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(380, 420), st.floats(270, 330), st.floats(90, 400), st.sampled_from([0, 40, 128, 255]))
def test_the_outline_is_within_two_pixels_and_inside(x, y, radius, surround):
    rgb, field = camera(centre=(x, y), radius=radius, surround=surround)
    found = find_fov(rgb)
    assert not (cv2.erode(field.view(np.uint8), np.ones((5, 5))).view(bool) & ~found.mask).any()
    assert (found.mask & ~field).sum() < 0.002 * field.sum()
    left, top, width, height = cv2.boundingRect(found.mask.view(np.uint8))
    assert found.box == (left, top, left + width, top + height)


@pytest.mark.parametrize("sigma", [4, 8, 14])
def test_a_blurred_rim(sigma):
    rgb, field = camera()
    found = find_fov(cv2.GaussianBlur(rgb, (0, 0), sigma))
    assert found.has_rim
    assert iou(found.mask, field) > 0.9


def test_sixteen_megapixels():
    found = find_fov(camera((3264, 4928), (2470.4, 1620.2), 1790.3)[0])
    assert found.box == pytest.approx((681, 0, 4261, 3264), abs=2)


@pytest.mark.parametrize("surround", [0, 255])
@pytest.mark.parametrize(("depth", "angle"), [(8, 0), (30, 0), (100, 0), (70, 33)])
def test_straight_cuts(surround, depth, angle):
    rgb, field = camera(centre=(400, 300), radius=280)
    y, x = np.ogrid[-300:300, -400:400]
    field &= np.abs(y * np.cos(np.radians(angle)) + x * np.sin(np.radians(angle))) <= 280 - depth
    found = find_fov(np.where(field[..., None], rgb, np.uint8(surround)))
    assert iou(found.mask, field) > 0.992
    assert found.box[1] == pytest.approx(field.any(axis=1).argmax(), abs=2)


def test_a_photo_squashed_to_a_square():
    rgb, field = camera()
    found = find_fov(cv2.resize(rgb, (512, 512)))
    assert iou(found.mask, cv2.resize(field.view(np.uint8), (512, 512)).view(bool)) > 0.99


def test_a_photo_on_a_white_page():
    rgb, field = camera(radius=320)
    margins = (150, 400), (200, 90)
    found = find_fov(np.pad(rgb, (*margins, (0, 0)), constant_values=255))
    assert iou(found.mask, np.pad(field, margins)) > 0.99


def test_a_montage_keeps_both_fields():
    (_, left), (_, right) = (camera(centre=(x, 300), radius=220) for x in (240, 560))
    both = left | right
    assert iou(find_fov(cv2.resize(RETINA, (800, 600)) * both[..., None]).mask, both) > 0.98


@pytest.mark.parametrize(
    "crop", [RETINA, RETINA[..., [1, 1, 1]], fundus()[170:270, 50:150]], ids=["colour", "grey", "disc"]
)
def test_borderless_crops(crop):
    found = find_fov(crop)
    assert found.mask.all()
    assert not found.has_rim
    assert find_fov(np.pad(crop, ((20, 5), (7, 40), (0, 0)))).box == (7, 20, 7 + crop.shape[1], 20 + crop.shape[0])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 40), st.sampled_from([1, 2, 256]))
def test_any_picture_has_a_field_inside_it(height, width, coarseness, levels):
    blots = np.random.default_rng(height).integers(0, levels, (coarseness, coarseness, 3)) * (255 // max(levels - 1, 1))
    found = find_fov(cv2.resize(blots.astype(np.uint8), (width, height)))
    left, top, right, bottom = found.box
    assert 0 <= left < right <= width
    assert 0 <= top < bottom <= height
    assert found.mask.any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_colour_bars_have_a_field(seed):
    bars = [(255, 0, 0), (255, 128, 128), (0, 255, 0), (128, 255, 128), (0, 0, 255), (128, 128, 255)]
    bars = np.uint8(bars + [(grey,) * 3 for grey in (0, 64, 192, 255)])
    bars = np.random.default_rng(seed).permutation(bars) if seed else bars
    rgb = decode_photo(with_pillow(bars.repeat(10, 0)[:, None].repeat(100, 1), "JPEG", quality=90)).rgb
    assert find_fov(rgb).mask.any()


def test_a_given_mask_is_kept_exactly():
    field = camera()[1]
    field[300, 400] = False
    given = FieldOfView.from_mask(field)
    np.testing.assert_array_equal(given.mask, field)
    assert (given.box, given.diameter) == ((132, 17, 692, 577), 560)
    with pytest.raises(TfretinaError, match="empty"):
        FieldOfView.from_mask(np.zeros((9, 9), bool))


def members(archives, pattern):
    """The contents of the matching files, in the order of their names."""
    for path in archives:
        if path.suffix == ".tar":
            with tarfile.open(path) as tar:
                yield from (gzip.decompress(tar.extractfile(name).read()) for name in sorted(tar.getnames()))
        else:
            with zipfile.ZipFile(path) as archive:
                yield from (archive.read(name) for name in sorted(archive.namelist()) if re.search(pattern, name))


@pytest.mark.parametrize(
    ("archives", "photos", "mask_archives", "masks", "count"),
    [
        ("drive/*.zip", r"images/.+", "drive/*.zip", r"mask/.+", 40),
        ("stare/stare-images.tar", "", "published/fov*.zip", r"STARE/.+", 20),
        ("chase_db1/*.zip", r"\.jpg", "published/fov*.zip", r"CHASE_DB1/.+", 28),
        ("hrf/*.zip", r"images/.+", "hrf/*.zip", r"mask/.+", 45),
        ("iostar/*.zip", r"image/.+", "iostar/*.zip", r"mask/.+", 30),
    ],
)
def test_every_real_photo(real_data, archives, photos, mask_archives, masks, count):
    photos = members(sorted(real_data.glob(archives)), photos)
    masks = members(sorted(real_data.glob(mask_archives)), masks)
    scores = [
        iou(find_fov(decode_photo(photo).rgb).mask, np.array(Image.open(io.BytesIO(mask)).convert("L")) > 127)
        for photo, mask in zip(photos, masks, strict=True)
    ]
    assert len(scores) == count
    assert min(scores) > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 1), (5, 900), (47, 30_000)])
def test_a_strip_has_a_field(shape):
    assert find_fov(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)).mask.any()
