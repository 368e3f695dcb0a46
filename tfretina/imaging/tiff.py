"""TIFF files: which page is the picture, and its pixels."""

from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2 as Page

from tfretina.errors import TfretinaError
from tfretina.imaging.decoders import DAMAGED, SEVERAL_PICTURES, from_opencv, missing_library, with_pillow
from tfretina.imaging.pixels import TRANSPOSED, Picture, SizeLimit, inverted, upright

_MOST_PAGES = 64
_LARGEST_UNMARKED_PREVIEW = 0.3
"""As a share of the picture's pixels."""
_PREVIEW_OR_MASK = 0b101
_WHITE_IS_ZERO, _RGB = 0, 2


def tiff_size(file: BinaryIO) -> tuple[int, int]:
    return _size(_main_page(file)[1])


def decode_tiff(file: BinaryIO, limit: SizeLimit) -> Picture:
    index, page = _main_page(file)
    limit.check(*_size(page))
    bits, colours = np.max(page.get(Tag.BitsPerSample, 1)), page.get(Tag.PhotometricInterpretation, 1)
    if bits <= 8 or colours > _RGB:
        image = Image.open(file, formats=["TIFF"])
        image.seek(index)
        return Picture(with_pillow(image))
    file.seek(0)
    # Pillow would cut colour to 8 bits. OpenCV scrambles planes and takes thrice the memory, but needs no more codecs.
    is_planar = page.get(Tag.PlanarConfiguration) == 2 and page.get(Tag.SamplesPerPixel, 1) > 1
    if is_planar or (page.get(Tag.Compression, 1) == 1 and bits % 8 == 0):
        pixels = upright(_with_tifffile(file, index, is_planar), page.get(Tag.Orientation, 1))
        white = (1 << int(bits)) - 1 if bits < 16 else _stated_white(page)
    else:
        pages = cv2.imdecodemulti(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED, range=(index, index + 1))
        pixels = from_opencv(next(iter(pages[1]), None))
        white = 65535 if bits < 16 else _stated_white(page)  # OpenCV widens 10 to 14 bits
    return inverted(Picture(pixels, white)) if colours == _WHITE_IS_ZERO else Picture(pixels, white)


def _with_tifffile(file: BinaryIO, index: int, is_planar: bool) -> np.ndarray:
    import tifffile

    page = tifffile.TiffFile(file).pages[index].aspage()
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise missing_library("imagecodecs")
    pixels = cv2.merge(list(page.asarray())) if is_planar else np.atleast_3d(page.asarray())
    return np.ascontiguousarray(pixels[..., :4] if pixels.shape[2] > 2 else pixels[..., 0])


def _stated_white(page: Page) -> int | None:
    """Some programs note the brightest pixel in this tag, and others the sensor's range."""
    highest = int(np.max(page.get(Tag.MaxSampleValue, 0)))
    return highest if highest in (1023, 4095, 16383) else None


def _main_page(file: BinaryIO) -> tuple[int, Page]:
    pages = _pages(file)
    areas = {index: np.prod(_size(page), dtype=float) for index, page in enumerate(pages)}
    index = max(areas, key=lambda index: (not _is_preview(pages[index]), areas[index]))
    full = [other for other in areas if areas[other] > _LARGEST_UNMARKED_PREVIEW * areas[index]]
    if sum(not _is_preview(pages[other]) for other in full) > 1:
        raise TfretinaError(SEVERAL_PICTURES)
    if _is_preview(pages[index]) and Tag.SubIFDs in pages[index]:
        raise TfretinaError("Only a preview can be read, as in a camera's raw file. Export it as PNG or plain TIFF.")
    return index, pages[index]


def _pages(file: BinaryIO) -> list[Page]:
    """The tags alone, which Pillow can read even where it cannot read the pixels."""
    file.seek(0)
    header = file.read(16)
    header = header if 43 in header[2:4] else header[:8]  # BigTIFF's is longer
    pages: dict[int, Page] = {}
    offset = Page(header).next
    while offset and offset not in pages:
        if len(pages) == _MOST_PAGES:
            raise TfretinaError(SEVERAL_PICTURES)
        page = pages[offset] = Page(header)
        file.seek(offset)
        page.load(file)
        if Tag.ImageWidth not in page:
            raise TfretinaError(DAMAGED)
        offset = getattr(page, "next", 0)
    return list(pages.values())


def _is_preview(page: Page) -> bool:
    return bool(page.get(Tag.NewSubfileType, 0) & _PREVIEW_OR_MASK)


def _size(page: Page) -> tuple[int, int]:
    width, height = page[Tag.ImageWidth], page[Tag.ImageLength]
    return (height, width) if page.get(Tag.Orientation) in TRANSPOSED else (width, height)
