import io
import tracemalloc
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import PATIENT, dicom, fundus, gradient, with_opencv, with_pillow, with_size, with_tifffile
from PIL import Image
from pydicom import uid
from pydicom.pixels import convert_color_space
from pydicom.pixels.encoders import RLELosslessEncoder

from tfretina import TfretinaError
from tfretina.imaging.photos import as_rgb, decode_photo, picture_size, read_photo

RGB = fundus()
GREY = np.ascontiguousarray(RGB[..., 1])
DEEP, TWELVE = RGB * np.uint16(257), np.rint(RGB * (4095 / 255)).astype(np.uint16)
GREY_12 = GREY * np.uint16(16)
YBR = convert_color_space(RGB, "RGB", "YBR_FULL")
JPEG = with_pillow(RGB, "JPEG", quality=98, subsampling=0)
JPEG2000_LOSSLESS = (cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000)


def with_alpha(alpha):
    return np.dstack([RGB, np.broadcast_to(np.uint8(alpha), GREY.shape)])


def tiff_pages(*pages):
    """A page in a list is marked as a preview."""
    with tifffile.TiffWriter(buffer := io.BytesIO()) as file:
        for page in pages:
            file.write(page[0] if isinstance(page, list) else page, subfiletype=int(isinstance(page, list)))
    return buffer.getvalue()


def planar(rgb, **options):
    return with_tifffile(rgb.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", **options)


def turned_by(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def lossless_jpeg(pixels, bits):
    colours = {"colorspace": "rgb", "outcolorspace": "rgb"} if pixels.ndim == 3 else {}
    return bytes(imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=bits, **colours))


def rle(rgb):
    return RLELosslessEncoder.encode(pydicom.dcmread(io.BytesIO(dicom(rgb))))


def compressed(pixels, syntax, frame, bits=8, colours=None):
    colours = colours or ("RGB" if pixels.ndim == 3 else "MONOCHROME2")
    return dicom(pixels, colours, syntax, bytes(frame), BitsStored=bits, HighBit=bits - 1)


def codestream(jp2):
    return jp2[jp2.index(b"\xff\x4f\xff\x51") :]


def tiff_with_preview():
    return with_pillow(RGB, "TIFF", save_all=True, append_images=[Image.fromarray(RGB[::8, ::8])])


EXACT = {
    **{name: lambda name=name: with_pillow(RGB, name) for name in ["PNG", "TIFF", "BMP", "PPM", "JPEG2000"]},
    "webp": lambda: with_pillow(RGB, "WEBP", lossless=True),
    "lzw tiff": lambda: with_pillow(RGB, "TIFF", compression="tiff_lzw"),
    "tiff with preview": tiff_with_preview,
    "alpha png": lambda: with_pillow(with_alpha(128), "PNG"),
    "alpha tiff": lambda: with_pillow(with_alpha(128), "TIFF"),
    "alpha webp": lambda: with_pillow(with_alpha(200), "WEBP", lossless=True),
    "cmyk tiff": lambda: with_pillow(Image.fromarray(RGB).convert("CMYK"), "TIFF"),
    **{f"16-bit {end}": lambda end=end: with_opencv(DEEP, end) for end in [".png", ".tif", ".ppm"]},
    **{f"12 in 16 {end}": lambda end=end: with_opencv(TWELVE, end) for end in [".png", ".tif", ".ppm"]},
    "10 in 16": lambda: with_opencv(RGB * np.uint16(4), ".png"),
    "8 in 16": lambda: with_opencv(RGB.astype(np.uint16), ".png"),
    "16-bit big-endian tiff": lambda: with_tifffile(DEEP, photometric="rgb", byteorder=">"),
    "planar tiff": lambda: planar(RGB),
    "16-bit planar tiff": lambda: planar(DEEP),
    "16-bit planar lzw tiff": lambda: planar(DEEP, compression="lzw"),
    "big tiff": lambda: with_tifffile(RGB, bigtiff=True),
    "float tiff": lambda: with_tifffile(RGB / np.float32(255), photometric="rgb"),
    "preview first": lambda: tiff_pages([RGB[::2, ::2]], RGB),
    "unmarked preview first": lambda: tiff_pages(RGB[::4, ::4], RGB),
    "preview before 16 bits": lambda: tiff_pages([RGB], DEEP),
    "dicom jpeg-ls": lambda: compressed(RGB, uid.JPEGLSLossless, imagecodecs.jpegls_encode(RGB)),
    "dicom lossless jpeg": lambda: compressed(RGB, uid.JPEGLosslessSV1, lossless_jpeg(RGB, 8)),
    "dicom rle": lambda: compressed(RGB, uid.RLELossless, rle(RGB)),
    "dicom secondary capture": lambda: dicom(RGB, Modality="OT", SOPClassUID=uid.SecondaryCaptureImageStorage),
    "dicom before the dye": lambda: dicom(
        RGB, ImageType=["ORIGINAL", "PRIMARY", "", "COLOR"], ContrastBolusAgent="ICG"
    ),
    "16-bit alpha tiff": lambda: with_tifffile(with_alpha(255) * np.uint16(257), photometric="rgb"),
    "dicom": lambda: dicom(RGB),
    "dicom implicit": lambda: dicom(RGB, syntax=uid.ImplicitVRLittleEndian),
    "dicom deflated": lambda: dicom(RGB, syntax=uid.DeflatedExplicitVRLittleEndian),
    "dicom without preamble": lambda: dicom(RGB, syntax=uid.ImplicitVRLittleEndian, preamble=False),
    "dicom planar": lambda: dicom(RGB, PlanarConfiguration=1, PixelData=RGB.transpose(2, 0, 1).tobytes()),
    "dicom 16": lambda: dicom(DEEP),
    "dicom 12": lambda: dicom(TWELVE, BitsStored=12, HighBit=11),
    "dicom j2k": lambda: dicom(RGB, "RGB", uid.JPEG2000Lossless, with_pillow(RGB, "JPEG2000", no_jp2=True)),
    "dicom j2k rct": lambda: dicom(RGB, "YBR_RCT", uid.JPEG2000, with_pillow(RGB, "JPEG2000", no_jp2=True, mct=1)),
    "dicom j2k 16": lambda: dicom(DEEP, "RGB", uid.JPEG2000, codestream(with_opencv(DEEP, ".jp2", *JPEG2000_LOSSLESS))),
}
LOSSY = {
    "jpeg": lambda: JPEG,
    "progressive jpeg": lambda: with_pillow(RGB, "JPEG", quality=98, progressive=True),
    "jpeg with trailer": lambda: JPEG + b"camera's notes \xff\xda" * 20,
    "cmyk jpeg": lambda: with_pillow(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=98),
    "gif": lambda: with_pillow(RGB, "GIF"),
    "avif": lambda: with_pillow(RGB, "AVIF", quality=95, speed=10),
    "dicom ybr": lambda: dicom(YBR, "YBR_FULL"),
    "dicom ybr 422": lambda: dicom(YBR, "YBR_FULL_422", PixelData=YBR.reshape(-1, 6)[:, [0, 3, 1, 2]].tobytes()),
    "dicom ybr 16": lambda: dicom(YBR * np.uint16(256), "YBR_FULL"),
    "dicom jpeg": lambda: dicom(RGB, "YBR_FULL_422", uid.JPEGBaseline8Bit, JPEG),
    "dicom jpeg with exif": lambda: dicom(
        RGB, "YBR_FULL_422", uid.JPEGBaseline8Bit, with_pillow(RGB, "JPEG", quality=98, exif=turned_by(3))
    ),
    "jpeg padded with zeros": lambda: JPEG[:-2] + bytes(1000) + JPEG[-2:],
    "jpeg with stray bytes": lambda: JPEG[:-2] + bytes(range(1, 30)) + JPEG[-2:],
    "jpeg with a gap in its header": lambda: JPEG.replace(b"\xff\xdb", bytes(range(99)) + b"\xff\xdb", 1),
    "jpeg with odd scan parameters": lambda: JPEG.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00", 1),
    "jpeg with broken exif": lambda: with_pillow(RGB, "JPEG", quality=98, exif=b"Exif\0\0nonsense"),
    "jpeg with preview": lambda: with_pillow(
        RGB, "MPO", quality=98, save_all=True, append_images=[Image.fromarray(RGB[::4, ::4])]
    ),
    "dicom jpeg mislabelled rgb": lambda: dicom(RGB, "RGB", uid.JPEGBaseline8Bit, JPEG),
    "dicom jpeg rgb": lambda: dicom(RGB, "RGB", uid.JPEGBaseline8Bit, with_pillow(RGB, "JPEG", keep_rgb=True)),
    "dicom j2k ybr": lambda: dicom(YBR, "YBR_FULL", uid.JPEG2000, with_pillow(YBR, "JPEG2000", no_jp2=True)),
}
GREYS = {
    **{name: lambda name=name: with_pillow(GREY, name) for name in ["PNG", "TIFF", "PPM", "JPEG2000"]},
    "alpha": lambda: with_pillow(Image.fromarray(GREY).convert("LA"), "PNG"),
    "12 in 16": lambda: with_opencv(GREY * np.uint16(16), ".tif"),
    "alpha jpeg 2000": lambda: with_pillow(Image.fromarray(GREY).convert("LA"), "JPEG2000"),
    "white is zero": lambda: with_tifffile(255 - GREY, photometric="miniswhite"),
    "white is zero 16": lambda: with_tifffile(65535 - GREY * np.uint16(257), photometric="miniswhite", byteorder=">"),
    "white is zero 12 in 16": lambda: with_tifffile(4095 - GREY_12, photometric="miniswhite"),
    "dicom": lambda: dicom(GREY, "MONOCHROME2"),
    "dicom inverted 8": lambda: dicom(255 - GREY, "MONOCHROME1"),
    "dicom inverted 12 in 16": lambda: dicom(4095 - GREY_12, "MONOCHROME1"),
    "dicom inverted window": lambda: dicom(4095 - GREY_12, "MONOCHROME1", WindowCenter=2048, WindowWidth=4096),
    "dicom window": lambda: dicom(GREY_12 + 9000, "MONOCHROME2", WindowCenter=[11048, 1], WindowWidth=[4096, 9]),
    "dicom empty window": lambda: dicom(GREY, "MONOCHROME2", WindowCenter=0, WindowWidth=0),
    "dicom signed": lambda: dicom(
        GREY_12.astype(np.int16) - 2048, "MONOCHROME2", PixelRepresentation=1, WindowCenter=0, WindowWidth=4096
    ),
    "dicom lossless jpeg": lambda: compressed(GREY, uid.JPEGLosslessSV1, lossless_jpeg(GREY, 8)),
    "dicom lossless jpeg 12": lambda: compressed(GREY_12, uid.JPEGLosslessSV1, lossless_jpeg(GREY_12, 12), 12),
    "dicom jpeg-ls": lambda: compressed(GREY, uid.JPEGLSLossless, imagecodecs.jpegls_encode(GREY)),
    "dicom inverted j2k": lambda: compressed(
        GREY_12, uid.JPEG2000, imagecodecs.jpeg2k_encode(4095 - GREY_12, level=0, bitspersample=12), 12, "MONOCHROME1"
    ),
    "dicom inverted": lambda: dicom(4095 - GREY * np.uint16(16), "MONOCHROME1", BitsStored=12, HighBit=11),
    "dicom j2k 16": lambda: dicom(
        deep := GREY * np.uint16(257), "MONOCHROME2", uid.JPEG2000, with_pillow(deep, "JPEG2000", no_jp2=True)
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_lossless_files_give_the_same_pixels(name):
    np.testing.assert_array_equal(decode_photo(EXACT[name]()).rgb, RGB, strict=True)


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_files_give_nearly_the_same_pixels(name):
    assert cv2.absdiff(decode_photo(LOSSY[name]()).rgb, RGB).mean() < 1.5


@pytest.mark.parametrize("name", GREYS)
def test_grey_files(name):
    np.testing.assert_array_equal(decode_photo(GREYS[name]()).rgb, np.dstack([GREY] * 3), strict=True)


def test_a_palette_gives_its_colours():
    picture = Image.fromarray(RGB).quantize()
    np.testing.assert_array_equal(decode_photo(with_pillow(picture, "PNG")).rgb, picture.convert("RGB"))


def test_heic_comes_upright():
    rgb = read_photo(Path(__file__).with_name("gradient_rotated.heic")).rgb
    assert cv2.absdiff(rgb, gradient()).mean() < 2


STORED_FOR_ORIENTATION = {
    2: np.fliplr,
    3: lambda rgb: np.rot90(rgb, 2),
    4: np.flipud,
    5: lambda rgb: rgb.swapaxes(0, 1),
    6: np.rot90,
    7: lambda rgb: np.rot90(rgb, 2).swapaxes(0, 1),
    8: lambda rgb: np.rot90(rgb, -1),
}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "16-bit TIFF", "16-bit LZW TIFF", "planar TIFF"])
@pytest.mark.parametrize("orientation", STORED_FOR_ORIENTATION)
def test_exif_orientation(tmp_path, format, orientation):
    stored = np.ascontiguousarray(STORED_FOR_ORIENTATION[orientation](gradient()))
    exif, tags = turned_by(orientation), [(274, "H", 1, orientation)]
    if format == "16-bit TIFF":
        content = with_tifffile(stored * np.uint16(257), photometric="rgb", extratags=tags)
    elif format == "16-bit LZW TIFF":
        content = with_tifffile(stored * np.uint16(257), photometric="rgb", extratags=tags, compression="lzw")
    elif format == "planar TIFF":
        content = planar(stored * np.uint16(257), extratags=tags)
    else:
        content = with_pillow(stored, format, exif=exif, **({} if format == "TIFF" else {"quality": 95}))
    assert cv2.absdiff(decode_photo(content).rgb, gradient()).mean() < 2
    (tmp_path / "photo").write_bytes(content)
    assert picture_size(tmp_path / "photo") == (96, 64)


def test_the_size_comes_from_the_header_alone(tmp_path):
    for content, size in [
        (JPEG[:1000], (520, 480)),
        (dicom(RGB)[:2000], (520, 480)),
        (tiff_pages([RGB[::2, ::2]], RGB), (520, 480)),
        (with_size(with_pillow(GREY, "PNG"), 30_000, 20_000), (30_000, 20_000)),
        (b"notes", None),
    ]:
        (tmp_path / "photo").write_bytes(content)
        assert picture_size(tmp_path / "photo") == size
    assert picture_size(tmp_path / "absent.png") is None


@pytest.mark.parametrize("place", [np.s_[240, 240], np.s_[:, 240], np.s_[200:210, 200:210]])
def test_hot_pixels_do_not_decide_the_depth(place):
    pixels, expected = TWELVE.copy(), RGB.copy()
    pixels[place], expected[place] = 60_000, 255
    np.testing.assert_array_equal(as_rgb(pixels), expected)


@pytest.mark.parametrize(
    "save",
    [
        lambda dark: dicom(dark, BitsStored=12, HighBit=11),
        lambda dark: b"P6 520 480 4095\n" + dark.astype(">u2").tobytes(),
        lambda dark: with_tifffile(dark, photometric="rgb", extratags=[(281, "H", 3, (4095,) * 3)]),
    ],
    ids=["dicom", "ppm", "tiff"],
)
def test_a_dark_photo_keeps_its_stated_depth(save):
    np.testing.assert_array_equal(decode_photo(save(RGB // 5 * np.uint16(16))).rgb, RGB // 5)


def test_a_deep_photo_needs_no_second_deep_copy():
    deep = np.tile(DEEP, (8, 8, 1))
    tracemalloc.start()
    as_rgb(deep)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < deep.nbytes


@pytest.mark.parametrize("options", [{"quality": 80}, {"quality": 98}, {"quality": 95, "optimize": True}])
@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
def test_a_jpeg_with_a_lost_sector_is_refused(options, share):
    whole = with_pillow(RGB, "JPEG", **options)
    at = int(share * len(whole))
    damaged = whole[:at] + bytes(512) + whole[at + 512 :]
    for content in (damaged, dicom(RGB, "YBR_FULL_422", uid.JPEGBaseline8Bit, damaged)):
        with pytest.raises(TfretinaError, match="damaged"):
            decode_photo(content)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"Modality": "CT", "SOPClassUID": uid.CTImageStorage}, "another modality"),
        ({"Modality": "US", "SOPClassUID": uid.SecondaryCaptureImageStorage}, "another modality"),
        ({"Modality": "OT", "SOPClassUID": uid.UltrasoundImageStorage}, "another modality"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "", "FA"]}, "angiogram"),
        ({"ContrastBolusAgent": "Indocyanine green"}, "angiogram"),
    ],
)
def test_dicom_files_that_are_no_photo(tags, cause):
    with pytest.raises(TfretinaError, match=cause):
        decode_photo(dicom(GREY, "MONOCHROME2", **tags))


def test_text_drawn_at_65535_does_not_darken_a_12_bit_photo():
    pixels = TWELVE.copy()
    pixels[:10] = 65535
    np.testing.assert_array_equal(as_rgb(pixels)[10:], RGB[10:])


@pytest.mark.parametrize("array", [RGB / 255, RGB.astype(np.float32), RGB.astype(int), DEEP, with_alpha(0)])
def test_arrays(array):
    np.testing.assert_array_equal(as_rgb(array), RGB, strict=True)


@pytest.mark.parametrize(
    "array", [RGB.transpose(2, 0, 1), RGB[None], RGB[:0], RGB / 127.5 - 1, np.full((9, 9), np.nan), None, b"photo"]
)
def test_arrays_that_are_no_photo(array):
    with pytest.raises(TfretinaError):
        as_rgb(array)


@pytest.mark.parametrize(
    "name", ["jpeg", "progressive jpeg", "PNG", "TIFF", "BMP", "PPM", "webp", "16-bit .tif", "dicom", "dicom jpeg"]
)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kept", [0.0001, 0.02, 0.6, 0.99])
def test_truncated_files_are_refused(name, kept):
    content = (EXACT | LOSSY)[name]()
    with pytest.raises(TfretinaError, match=r"truncated|damaged|empty"):
        decode_photo(content[: int(len(content) * kept)])


@pytest.mark.parametrize("filler", [b"\xff\xd9", bytes(len(JPEG) // 2)], ids=["end marker", "zeros"])
def test_patched_up_jpegs_are_refused(filler):
    with pytest.raises(TfretinaError, match="truncated"):
        decode_photo(JPEG[: len(JPEG) // 2] + filler)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_100, 12_000, 60_000])
def test_a_huge_size_is_refused_from_the_header(side):
    for content in (with_size(with_pillow(RGB, "PNG"), side, side), dicom(RGB, Rows=side, Columns=side)):
        with pytest.raises(TfretinaError, match=r"too large.*80 megapixels"):
            decode_photo(content)


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "huge.tif").open("wb") as file:
        file.truncate(600_000_000)
    with pytest.raises(TfretinaError, match=r"huge\.tif.*500 MB"):
        read_photo(tmp_path / "huge.tif")


@pytest.mark.parametrize(
    "content",
    [
        lambda: dicom(GREY, "MONOCHROME2", Modality="OPT"),
        lambda: dicom(GREY, "MONOCHROME2", SOPClassUID=uid.OphthalmicTomographyImageStorage),
        lambda: dicom(GREY, "MONOCHROME2", NumberOfFrames=2, PixelData=GREY.tobytes() * 2),
        lambda: with_pillow(GREY, "TIFF", save_all=True, append_images=[Image.fromarray(GREY)]),
        lambda: with_pillow(RGB, "MPO", save_all=True, append_images=[Image.fromarray(RGB[:, ::-1])]),
        lambda: tiff_pages(RGB, [RGB[::4, ::4]], RGB[:, ::-1]),
        lambda: tiff_pages(RGB, RGB[10:, 10:]),
    ],
)
def test_files_of_several_pictures_are_refused(content):
    with pytest.raises(TfretinaError, match="OCT"):
        decode_photo(content())


@pytest.mark.parametrize(
    ("tags", "laterality", "microns"),
    [
        ({"ImageLaterality": "L", "PixelSpacing": [0.0065, 0.0065]}, "L", 6.5),
        ({"Laterality": "R", "PixelSpacing": [1, 1]}, "R", 1000),
        ({"PixelSpacing": [0, 0]}, None, None),
        ({"ImageLaterality": "QUUX", "PixelSpacing": [0.004, 0.008]}, None, None),
        ({"PixelSpacing": None}, None, None),
    ],
)
def test_dicom_eye_and_scale(tags, laterality, microns):
    photo = decode_photo(dicom(RGB, **tags))
    assert (photo.laterality, photo.microns_per_pixel) == (laterality, microns)


SMALL_FILES = [dicom(gradient()), *(with_pillow(gradient(), name) for name in ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(SMALL_FILES), st.dictionaries(st.integers(0, 700), st.integers(0, 255), max_size=6))
def test_damage_gives_a_photo_or_a_message_without_the_patient(content, changes):
    damaged = bytes(changes.get(place, byte) for place, byte in enumerate(content))
    try:
        rgb = decode_photo(damaged).rgb
    except TfretinaError as error:
        assert not any(value in str(error) for value in PATIENT.values())
    else:
        assert (rgb.dtype, rgb.shape[2]) == (np.uint8, 3)
