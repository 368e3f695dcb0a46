"""DICOM photographs. Only the pixels, the eye and the scale leave this file; no message quotes a tag."""

import io

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, convert_color_space, pixel_array

from tfretina.errors import TfretinaError
from tfretina.imaging.decoding import DAMAGED, decode_pixels
from tfretina.imaging.pixels import as_rgb, check_size

# Cameras without a calibration write a placeholder, such as 1 mm.
_PLAUSIBLE_MICRONS = (0.1, 200)


def decode_dicom(content: bytes) -> tuple[np.ndarray, str | None, float | None]:
    """The pixels at their own depth, the laterality, and the microns per pixel."""
    try:
        dataset = pydicom.dcmread(io.BytesIO(content), force=True)
        if not dataset.file_meta.get("TransferSyntaxUID"):
            dataset.file_meta.TransferSyntaxUID = _implied_syntax(dataset)
        _refuse_other_kinds(dataset)
        return _pixels(dataset), _laterality(dataset), _microns_per_pixel(dataset)
    except TfretinaError:
        raise
    except Exception:
        # From None, since pydicom's errors can quote the values of tags.
        raise TfretinaError(DAMAGED) from None


def _implied_syntax(dataset: pydicom.Dataset) -> uid.UID:
    return uid.ImplicitVRLittleEndian if dataset.original_encoding[0] else uid.ExplicitVRLittleEndian


def _refuse_other_kinds(dataset: pydicom.Dataset) -> None:
    if dataset.get("Modality") == "OPT" or dataset.get("SOPClassUID") == uid.OphthalmicTomographyImageStorage:
        raise TfretinaError("This is an OCT scan, not a photo. Export the fundus photo that goes with it.")
    if "PixelData" not in dataset:
        raise TfretinaError("The DICOM file holds no picture: it is a report, or it is truncated.")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise TfretinaError(
            "The DICOM file holds several frames, as an OCT volume or a film does. Export each photo by itself."
        )
    check_size(dataset.Columns, dataset.Rows)


def _pixels(dataset: pydicom.Dataset) -> np.ndarray:
    syntax, colours = dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation
    if syntax in uid.JPEG2000TransferSyntaxes or (syntax in uid.JPEGTransferSyntaxes and dataset.BitsStored <= 8):
        frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
        # pydicom's own route through Pillow reads neither lossless JPEG nor 16-bit colour JPEG 2000.
        pixels = decode_pixels(frame)
        if colours == "RGB" and syntax == uid.JPEGBaseline8Bit and b"JFIF" not in frame[:16]:
            pixels = dataset.pixel_array  # only the tag says that this JPEG is not YCbCr
        elif dataset.SamplesPerPixel == 1:
            pixels = np.atleast_3d(pixels)[..., 0]
    elif syntax.is_compressed and syntax != uid.RLELossless:
        raise TfretinaError("The DICOM file's compression is not supported. Export it uncompressed or as JPEG 2000.")
    else:
        pixels = pixel_array(dataset, raw=True)
    if colours.startswith("YBR_FULL") and syntax not in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        return convert_color_space(as_rgb(pixels), "YBR_FULL", "RGB")
    if colours == "PALETTE COLOR":
        return apply_color_lut(pixels, dataset)
    return (1 << dataset.BitsStored) - 1 - pixels if colours == "MONOCHROME1" else pixels


def _laterality(dataset: pydicom.Dataset) -> str | None:
    side = dataset.get("ImageLaterality") or dataset.get("Laterality")
    return side if side in ("L", "R", "B") else None


def _microns_per_pixel(dataset: pydicom.Dataset) -> float | None:
    """None unless the pixels are square: one number cannot scale the others."""
    try:
        down, across = (1000 * float(millimetres) for millimetres in dataset.PixelSpacing)
    except (AttributeError, TypeError, ValueError):
        return None
    plausible = _PLAUSIBLE_MICRONS[0] <= across <= _PLAUSIBLE_MICRONS[1]
    return round((down + across) / 2, 6) if plausible and abs(down - across) <= 0.01 * across else None
