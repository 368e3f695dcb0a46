"""JPEG files, which have no checksum. Of the libraries, only simplejpeg says when their data does not add up."""

import io
import re

import numpy as np
from PIL import Image

from tfretina.errors import TfretinaError
from tfretina.imaging.decoders import DAMAGED, with_pillow

_SPARE_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_MOST_STRAY_BYTES = 64
_BLANK_SECTOR = bytes(512)
_END_OF_IMAGE = b"\xff\xd9"
# How the standard's Huffman table for brightness begins. Only with other tables is a plain area a run of zeros.
_STANDARD_TABLE = bytes([0x10, 0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125])


def decode_jpeg(content: bytes) -> np.ndarray:
    """Grey (H, W) or RGB, as stored."""
    import simplejpeg

    image = Image.open(file := io.BytesIO(content), formats=["JPEG"])
    scan = file.tell()
    after_thumbnail = content.rfind(_END_OF_IMAGE, 0, scan) + 1
    if _STANDARD_TABLE in content[after_thumbnail:scan] and _has_blank_sector(content, scan):
        raise TfretinaError(DAMAGED)
    try:
        pixels = simplejpeg.decode_jpeg(content, "GRAY" if image.mode == "L" else "RGB", strict=True)
    except ValueError as complaint:
        if _has_lost_data(content, scan, str(complaint)):
            raise TfretinaError(DAMAGED) from complaint
        return with_pillow(image)  # which passes over the odd headers and the padding that cameras write
    return pixels[..., 0] if image.mode == "L" else pixels


def _has_blank_sector(content: bytes, scan: int) -> bool:
    """Zeros within the picture's data, and not padding after it."""
    blank = content.find(_BLANK_SECTOR, scan)
    if blank < 0:
        return False
    end = content.find(_END_OF_IMAGE, scan)
    return end < 0 or bool(content[blank:end].strip(b"\0\xff"))


def _has_lost_data(content: bytes, scan: int, complaint: str) -> bool:
    spare = _SPARE_BYTES.search(complaint)
    if not spare:
        return complaint.startswith(("Corrupt JPEG data", "Premature end", "Inconsistent progression"))
    count, marker, end = int(spare[1]), bytes.fromhex("ff" + spare[2]), content.find(_END_OF_IMAGE, scan)
    if marker not in content[scan : end + 2]:
        return False  # they are in the header
    # Where damage made the picture end early, its true end is left over. Padding is short, or repeats one byte.
    return _has_blank_sector(content, scan) or (count > _MOST_STRAY_BYTES and len(set(content[end - count : end])) > 1)
