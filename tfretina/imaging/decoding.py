"""Decoding picture files, photos and labels alike. Pillow reads the header, and each format goes to its decoder."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from tfretina.errors import TfretinaError
from tfretina.imaging.decoders import DAMAGED, SEVERAL_PICTURES, missing_library, with_opencv, with_pillow
from tfretina.imaging.jpeg import decode_jpeg
from tfretina.imaging.pixels import TRANSPOSED, Picture, SizeLimit, upright
from tfretina.imaging.tiff import decode_tiff, tiff_size

# Pillow knows dozens more, and hands some of them to other programs.
_FORMATS = ["JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF"]
_HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1"}
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def decode_picture(file: BinaryIO, limit: SizeLimit) -> Picture:
    """Too large a picture is refused from its header."""
    with _plain_errors(limit):
        if _start(file).startswith(_TIFF_STARTS):
            return decode_tiff(file, limit)
        image = _open(file)
        limit.check(*image.size)
        if _has_several_pictures(image):
            raise TfretinaError(SEVERAL_PICTURES)
        return _decode(image, file)


def header_size(file: BinaryIO) -> tuple[int, int]:
    """The upright width and height. A damaged header raises whatever its library does."""
    if _start(file).startswith(_TIFF_STARTS):
        return tiff_size(file)
    image = _open(file)
    return image.size[::-1] if _orientation(image.info.get("exif")) in TRANSPOSED else image.size


@contextmanager
def _plain_errors(limit: SizeLimit) -> Iterator[None]:
    try:
        yield
    except (TfretinaError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        raise missing_library("pi-heif-decoder" if error.name == "pi_heif" else str(error.name)) from error
    except Image.DecompressionBombError as error:
        pillow_limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        other_formats = f" as a PNG, and {pillow_limit} in this format" if pillow_limit < limit.megapixels else ""
        raise TfretinaError(
            f"The picture is too large: the limit is {limit.megapixels} megapixels{other_formats}. Scale it down."
        ) from error
    except UnidentifiedImageError as error:
        raise TfretinaError(
            "The file is damaged, or is not a picture in a format that tfretina reads. Export it as PNG, TIFF or JPEG."
        ) from error
    except Exception as error:  # each decoder fails in ways of its own
        raise TfretinaError(DAMAGED) from error


def _start(file: BinaryIO) -> bytes:
    file.seek(0)
    start = file.read(12)
    file.seek(0)
    return start


def _open(file: BinaryIO) -> ImageFile.ImageFile:
    start = _start(file)
    if start.startswith(b"\x89PNG"):
        return PngImagePlugin.PngImageFile(file)  # `Image.open` would apply a size limit of its own
    if start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS:
        from pi_heif import HeifImageFile

        return HeifImageFile(file)
    return Image.open(file, formats=_FORMATS)


def _has_several_pictures(image: Image.Image) -> bool:
    if image.format != "MPO":
        return getattr(image, "is_animated", False)
    # Cameras append previews and gain maps to a JPEG.
    image.seek(1)
    second = image.size, image.mode
    image.seek(0)
    return second == (image.size, image.mode)


def _decode(image: ImageFile.ImageFile, file: BinaryIO) -> Picture:
    exif, is_jpeg = image.info.get("exif"), image.format in ("JPEG", "MPO")
    file.seek(0)
    if is_jpeg:
        pixels = decode_jpeg(file.read())
    elif image.format in ("PNG", "PPM", "JPEG2000") and (image.format, image.mode) != ("JPEG2000", "LA"):
        pixels, exif = with_opencv(file.read())  # Pillow would cut colour to 8 bits
    else:
        pixels = with_pillow(image)
    return Picture(upright(pixels, _orientation(exif)), _stated_white(image), is_jpeg)


def _stated_white(image: ImageFile.ImageFile) -> int | None:
    """A PPM's highest value, which Pillow notes only where it is unusual."""
    if image.format != "PPM" or not isinstance(arguments := image.tile[0].args, tuple) or image.mode == "F":
        return None
    widened_by_opencv = image.tile[0].codec_name == "ppm_plain" and arguments[-1] <= 255
    return None if widened_by_opencv or arguments[-1] == 65535 else arguments[-1]


def _orientation(exif: bytes | None) -> int:
    tags = Image.Exif()
    with suppress(SyntaxError, struct.error):  # broken notes do not spoil the picture
        tags.load(exif or b"")
    return tags.get(ExifTags.Base.Orientation, 1)
