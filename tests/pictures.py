"""Pictures and DICOM files for the tests of reading, the field of view and cohorts."""

import io
import struct
import zlib
from functools import cache

import cv2
import numpy as np
import pydicom
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from tfretina.imaging.photos import read_photo, sample_photo_path

PATIENT = {"PatientName": "Zebedee^Quux", "PatientID": "ID-884422", "PatientBirthDate": "19310417"}


@cache
def fundus():
    """The public-domain sample photo, 470 pixels across and not square. Do not change it in place."""
    rgb = cv2.resize(read_photo(sample_photo_path()).rgb, (470, 470), interpolation=cv2.INTER_AREA)
    return np.pad(rgb, ((5, 5), (20, 30), (0, 0)))


def gradient():
    """What the HEIC fixtures show."""
    y, x = np.mgrid[:64, :96]
    return np.dstack([60 + 2 * x, 20 + 2 * y, 90 - x // 2]).astype(np.uint8)


def with_pillow(image, format, **options):
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, format, **options)
    return buffer.getvalue()


def with_opencv(rgb, suffix, *options):
    return cv2.imencode(suffix, rgb[..., ::-1] if rgb.ndim == 3 else rgb, options)[1].tobytes()


def with_tifffile(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def with_size(png, width, height):
    """A PNG whose header claims another size."""
    header = png[12:16] + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def dicom(pixels, colours="RGB", syntax=uid.ExplicitVRLittleEndian, frame=None, preamble=True, **tags):
    """`frame` is the compressed form of `pixels`, for a compressed syntax."""
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    bits = 8 * pixels.itemsize
    dataset.update(
        {
            "SOPClassUID": uid.OphthalmicPhotography8BitImageStorage,
            "SOPInstanceUID": "1.2.3.4",
            "Modality": "OP",
            "Rows": pixels.shape[0],
            "Columns": pixels.shape[1],
            "SamplesPerPixel": 3 if pixels.ndim == 3 else 1,
            "PlanarConfiguration": 0,
            "PhotometricInterpretation": colours,
            "BitsAllocated": bits,
            "BitsStored": bits,
            "HighBit": bits - 1,
            "PixelRepresentation": 0,
            "PixelData": encapsulate([frame]) if frame else pixels.tobytes(),
        }
        | PATIENT
        | tags
    )
    buffer = io.BytesIO()
    if preamble:
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(buffer, enforce_file_format=preamble, implicit_vr=syntax.is_implicit_VR, little_endian=True)
    return buffer.getvalue()
