"""DICOM photographs. Only the pixels, the eye and the scale leave this file; no message quotes a tag."""

import io
import math
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import pydicom
from PIL import Image, UnidentifiedImageError
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import (
    apply_color_lut,
    apply_modality_lut,
    apply_voi_lut,
    convert_color_space,
    get_decoder,
    pixel_array,
)

from tfretina.errors import TfretinaError
from tfretina.imaging.decoders import DAMAGED, SEVERAL_PICTURES, missing_library, with_opencv
from tfretina.imaging.jpeg import decode_jpeg
from tfretina.imaging.pixels import PHOTO_LIMIT, Picture, as_rgb, by_strips, inverted

# Ophthalmic, external-camera and other photography, and what converters write when they do not know.
_PHOTO_MODALITIES = {"OP", "XC", "OT", "SC", "VL", ""}
_PHOTO_CLASSES = (
    "1.2.840.10008.5.1.4.1.1.77.1.",  # visible light, with ophthalmic photography
    f"{uid.SecondaryCaptureImageStorage}.",
)
_OCT_CLASSES = {
    uid.OphthalmicTomographyImageStorage,
    uid.OphthalmicOpticalCoherenceTomographyEnFaceImageStorage,
    uid.OphthalmicOpticalCoherenceTomographyBscanVolumeAnalysisStorage,
}
_DYES = {"FA", "ICG"}
_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
# Named, since pydicom prefers GDCM where it is installed, and GDCM can end the process on a damaged header.
_PLUGINS = {
    uid.RLELossless: "pydicom",
    uid.JPEGLSLossless: "pyjpegls",
    uid.JPEGLSNearLossless: "pyjpegls",
    uid.JPEG2000Lossless: "pillow",
    uid.JPEG2000: "pillow",
}


def decode_dicom(file: BinaryIO) -> tuple[np.ndarray, str | None, float | None]:
    """The (H, W, 3) uint8 picture, the laterality, and the microns per pixel."""
    try:
        dataset = pydicom.dcmread(file, force=True)
        if not dataset.file_meta.get("TransferSyntaxUID"):
            dataset.file_meta.TransferSyntaxUID = _implied_syntax(dataset)
        _refuse_other_kinds(dataset)
        return _rgb(dataset), _laterality(dataset), _microns_per_pixel(dataset)
    except (TfretinaError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        raise missing_library(str(error.name)) from None
    except Exception:
        # From None, since pydicom's errors can quote the values of tags.
        raise TfretinaError(DAMAGED) from None


def dicom_size(file: BinaryIO) -> tuple[int, int]:
    """The width and height. A damaged header raises whatever pydicom does."""
    dataset = pydicom.dcmread(file, force=True, stop_before_pixels=True)
    return int(dataset.Columns), int(dataset.Rows)


def _implied_syntax(dataset: pydicom.Dataset) -> uid.UID:
    return uid.ImplicitVRLittleEndian if dataset.original_encoding[0] else uid.ExplicitVRLittleEndian


def _refuse_other_kinds(dataset: pydicom.Dataset) -> None:
    modality, kind = str(dataset.get("Modality") or "").upper(), uid.UID(dataset.get("SOPClassUID") or "")
    if modality.startswith("OPT") or kind in _OCT_CLASSES:
        raise TfretinaError("This is an OCT scan, not a photo. Export the fundus photo that goes with it.")
    if "PixelData" not in dataset:
        raise TfretinaError("The DICOM file holds no picture: it is a report, or it is truncated.")
    if modality in _DYES or _used_a_dye(dataset):
        raise TfretinaError("Its tags say that this is an angiogram. Export the photo that was taken without dye.")
    if modality not in _PHOTO_MODALITIES or not (kind.is_private or f"{kind}.".startswith(_PHOTO_CLASSES)):
        raise TfretinaError(
            "Its tags give another modality than photography, such as CT, MRI, X-ray or ultrasound. "
            "Give fundus photos only."
        )
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise TfretinaError(SEVERAL_PICTURES)
    PHOTO_LIMIT.check(dataset.Columns, dataset.Rows)


def _used_a_dye(dataset: pydicom.Dataset) -> bool:
    # The agent may be noted on every photo of the visit, so the image's own type comes first.
    if lights := {*_DYES, "COLOR", "REDFREE"}.intersection(np.ravel(dataset.get("ImageType") or [])):
        return bool(lights & _DYES)
    agents = [agent.get("CodeMeaning") for agent in dataset.get("ContrastBolusAgentSequence") or []]
    names = str([*agents, dataset.get("ContrastBolusAgent")]).lower()
    return any(dye in names for dye in ("fluoresc", "indocyanin", "icg"))


def _rgb(dataset: pydicom.Dataset) -> np.ndarray:
    pixels, colours = _stored_pixels(dataset), dataset.PhotometricInterpretation
    del dataset.PixelData  # to free its memory
    # A depth that fills its words states nothing: that is also how 12-bit data is commonly passed on.
    white = (1 << dataset.BitsStored) - 1 if dataset.BitsStored % 8 else None
    if colours == "PALETTE COLOR":
        return as_rgb(by_strips(lambda strip: apply_color_lut(strip, dataset), pixels))
    if colours.startswith("MONOCHROME"):
        grey = _windowed(pixels, dataset) or Picture(pixels, white)
        grey = inverted(grey) if colours == "MONOCHROME1" else grey
        return as_rgb(grey.pixels, grey.white)
    rgb = as_rgb(pixels, white)
    if colours.startswith("YBR_FULL") and dataset.file_meta.TransferSyntaxUID not in _LOSSY_JPEG:
        return by_strips(lambda strip: convert_color_space(strip, "YBR_FULL", "RGB"), rgb)
    return rgb


def _stored_pixels(dataset: pydicom.Dataset) -> np.ndarray:
    """As the tags describe them, except that lossy JPEG comes as RGB. EXIF in a frame means nothing to DICOM."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.JPEGTransferSyntaxes:
        return _jpeg(dataset)
    if syntax in uid.JPEG2000TransferSyntaxes:
        frame = _frame(dataset)
        if syntax not in _PLUGINS or (dataset.SamplesPerPixel > 1 and dataset.BitsStored > 8):
            return with_opencv(frame)[0]  # pydicom's plugin reads neither deep colour nor the high-throughput kind
    if not syntax.is_compressed:
        return pixel_array(dataset, raw=True)
    if syntax not in _PLUGINS:
        raise TfretinaError("The DICOM file's compression is not supported. Export it uncompressed or as JPEG 2000.")
    if _PLUGINS[syntax] not in get_decoder(syntax).available_plugins:
        raise missing_library(_PLUGINS[syntax])
    return pixel_array(dataset, raw=True, decoding_plugin=_PLUGINS[syntax])


def _jpeg(dataset: pydicom.Dataset) -> np.ndarray:
    """pydicom's plugin neither notices damage nor reads the lossless and the deep kinds."""
    frame = _frame(dataset)
    if dataset.BitsStored > 8:
        import imagecodecs

        return imagecodecs.jpeg8_decode(frame)
    pixels = decode_jpeg(frame)
    is_lossy = dataset.file_meta.TransferSyntaxUID in _LOSSY_JPEG
    if is_lossy and dataset.PhotometricInterpretation == "RGB" and b"JFIF" not in frame[:16]:
        return pixel_array(dataset, decoding_plugin="pillow")  # only the tag says that this JPEG is not YCbCr
    return pixels


def _frame(dataset: pydicom.Dataset) -> bytes:
    """The compressed picture. Its own header decides how much memory decoding takes."""
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    with suppress(UnidentifiedImageError):  # Pillow does not know JPEG of over 8 bits
        PHOTO_LIMIT.check(*Image.open(io.BytesIO(frame), formats=["JPEG", "JPEG2000"]).size)
    return frame


def _windowed(pixels: np.ndarray, dataset: pydicom.Dataset) -> Picture | None:
    """The 8-bit grey that a viewer shows, if the file has a usable window."""
    has_window = np.ravel(dataset.get("WindowWidth") or 0)[0] > 1 and dataset.get("WindowCenter") is not None
    if pixels.itemsize > 2 or not (has_window or dataset.get("VOILUTSequence")):
        return None
    words = np.dtype(f"u{pixels.itemsize}")
    values = np.arange(np.iinfo(words).max + 1, dtype=words).view(pixels.dtype.newbyteorder("="))
    shown = apply_voi_lut(apply_modality_lut(values, dataset), dataset).astype(float)
    if not np.ptp(shown):
        return None
    table = ((shown - shown.min()) * 256 / np.ptp(shown)).clip(max=255).astype(np.uint8)
    return Picture(by_strips(lambda strip: table[strip.astype(words)], pixels), white=255)


def _laterality(dataset: pydicom.Dataset) -> str | None:
    side = dataset.get("ImageLaterality") or dataset.get("Laterality")
    return side if side in ("L", "R", "B") else None


def _microns_per_pixel(dataset: pydicom.Dataset) -> float | None:
    """None unless the pixels are square: one number cannot scale the others."""
    try:
        down, across = (1000 * float(millimetres) for millimetres in dataset.PixelSpacing)
    except (AttributeError, TypeError, ValueError):
        return None
    is_square = 0 < across < math.inf and abs(down - across) <= 0.01 * across
    return round((down + across) / 2, 6) if is_square else None
