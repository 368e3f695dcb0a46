"""Decoding picture files. Pillow reads the header; OpenCV, which is faster and keeps 16 bits, most pixels."""

import io

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from tfretina.errors import TfretinaError
from tfretina.imaging.pixels import MAX_MEGAPIXELS, check_size

DAMAGED = "The file is truncated or damaged. Copy or export it again."
# Pillow knows dozens more, and hands some of them to other programs.
_FORMATS = ["JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF"]
_HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1"}
_JPEG_SCAN, _JPEG_END = b"\xff\xda", b"\xff\xd9"
_TIFF_BITS_PER_SAMPLE, _TIFF_PLANAR_CONFIGURATION = 258, 284


def decode_pixels(content: bytes) -> np.ndarray:
    """Upright grey or RGB, at the file's own depth. Too large a picture is refused from its header."""
    try:
        with _open(content) as image:
            check_size(*image.size)
            _refuse_stacks(image)
            pixels = _decode(image, content)
    except Image.DecompressionBombError as error:
        raise TfretinaError(
            f"The picture is too large: the limit is {MAX_MEGAPIXELS} megapixels. Scale it down."
        ) from error
    except UnidentifiedImageError as error:
        raise TfretinaError(
            "The file is damaged, or in a format that tfretina does not read. Export it as PNG, TIFF or JPEG."
        ) from error
    except TfretinaError:
        raise
    except Exception as error:  # each of Pillow's decoders fails in ways of its own
        raise TfretinaError(DAMAGED) from error
    # Where a JPEG's data stops short of its end marker, decoders fill in mid-grey and say nothing.
    if image.format == "JPEG" and (pixels[-1] == 128).all() and np.abs(pixels[0, 0] - 128.0).max() > 8:
        raise TfretinaError(DAMAGED)
    return pixels


def _open(content: bytes) -> Image.Image:
    if content[4:8] == b"ftyp" and content[8:12] in _HEIF_BRANDS:
        from pi_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(content))
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def _refuse_stacks(image: Image.Image) -> None:
    """Further pages of another size are previews."""
    if image.format not in ("TIFF", "GIF", "PNG", "WEBP") or not getattr(image, "is_animated", False):
        return
    size = image.size
    image.seek(1)
    if image.size == size:
        raise TfretinaError(
            "The file holds several pictures, as an OCT volume or a film does. Save each photo as its own file."
        )
    image.seek(0)


def _decode(image: Image.Image, content: bytes) -> np.ndarray:
    if image.format in ("JPEG", "MPO"):
        if image.mode != "CMYK" and _JPEG_END in content[-3:]:
            return _with_opencv(content)
        # A broken-off download that had its space set aside ends in zeros, which decode without complaint.
        if content.endswith(bytes(256)) and content.rfind(_JPEG_SCAN) > content.rfind(_JPEG_END):
            raise TfretinaError(DAMAGED)
        return _with_pillow(image)  # which tells a trailer from a truncation
    tags = getattr(image, "tag_v2", {})
    if np.max(tags.get(_TIFF_BITS_PER_SAMPLE, 1)) > 8:
        if tags.get(_TIFF_PLANAR_CONFIGURATION) != 2 or len(image.getbands()) == 1:
            return _with_opencv(content)
        import tifffile  # the other two scramble deep colour that is stored plane by plane

        return tifffile.imread(io.BytesIO(content), key=0).transpose(1, 2, 0)
    if image.format in ("PNG", "PPM") or (image.format == "JPEG2000" and image.mode == "RGB"):
        return _with_opencv(content)
    return _with_pillow(image)


def _with_opencv(content: bytes) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise TfretinaError(DAMAGED)
    return pixels


def _with_pillow(image: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    return np.array(image if image.mode in ("RGB", "L", "I;16") else image.convert("RGB"))
