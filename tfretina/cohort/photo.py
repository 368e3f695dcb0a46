"""One photo of a cohort, from its file to its row and its output files."""

import errno
from pathlib import Path
from typing import Any

import numpy as np

from tfretina import __version__
from tfretina.analysis import Segmentation, Segmenter
from tfretina.cohort.content import digest_of, state_of
from tfretina.cohort.folder import file_of
from tfretina.cohort.ledger import Record
from tfretina.cohort.settings import Settings
from tfretina.errors import TfretinaError
from tfretina.imaging.drawing import overlay
from tfretina.imaging.frame import resize
from tfretina.imaging.photos import UnreadablePhotoError
from tfretina.imaging.writing import write_image
from tfretina.tables import write_csv

_BAND_ROWS = 256


class _UnusablePhotoError(Exception):
    pass


def process(photo: str, record: Record, segmenter: Segmenter, settings: Settings, out: Path) -> Record:
    """Complete the record. A fault of this photo's fails its row; one that would fail them all is raised."""
    if not record.is_ok:
        # Taken first: a photo that changes meanwhile then counts as changed in the next run.
        record.state, record.digest, record.version = state_of(photo), digest_of(photo), __version__
    record.measured |= settings.measure
    try:
        record.row = {"input": photo, "status": "ok", **_analyse(photo, record, segmenter, settings, out)}
        return record
    except UnreadablePhotoError as error:
        reason = error.reason
    except _UnusablePhotoError as error:
        reason = str(error)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
            raise TfretinaError(f"Cannot write to {out}: {error.strerror}. Put that right and run again.") from error
        reason = f"Cannot write {error.filename}: {error.strerror}."
    except TfretinaError:
        raise
    except Exception as error:  # one odd photo must not end a run of thousands
        reason = f"Unexpected error, please report it: {error!r}"
    record.row, record.sizes = {"input": photo, "status": "failed", "reason": reason}, {}
    return record


def _analyse(path: str, record: Record, segmenter: Segmenter, settings: Settings, out: Path) -> dict[str, Any]:
    result = segmenter.segment(path, microns_per_pixel=settings.microns_per_pixel)
    if result.refusal:
        raise _UnusablePhotoError(result.refusal)
    warnings, figures = result.warnings, {}
    if record.measured:
        warnings, figures = [*warnings, result.measurements.warning], result.measurements.summary

    # The result keeps the probability, at four bytes a pixel, so that comes last.
    for kind in sorted(settings.file_kinds - record.sizes.keys(), key=lambda kind: (kind == "probability", kind)):
        file = out / file_of(record.name, kind)
        if kind == "segment_table":
            from tfretina.morphometry import SEGMENT_COLUMNS

            segments = ({"input": path} | segment for segment in result.measurements.segments)
            write_csv(file, ["input", *SEGMENT_COLUMNS], segments)
        else:
            write_image(file, _picture(kind, result))
        record.sizes[kind] = file.stat().st_size
    height, width = result.field.shape
    return {
        "warnings": "; ".join(filter(None, warnings)),
        "image_width_px": width,
        "image_height_px": height,
        "laterality": result.laterality,
        "microns_per_pixel": result.microns_per_pixel,
        **result.photo_figures,
        **figures,
    }


def _picture(kind: str, result: Segmentation) -> np.ndarray:
    if kind == "overlay":
        # In bands, since blending takes eleven more bytes for each pixel.
        painted = np.empty_like(result.photo.rgb)
        for band in (slice(top, top + _BAND_ROWS) for top in range(0, len(painted), _BAND_ROWS)):
            painted[band] = overlay(result.photo.rgb[band], result.mask[band])
        return painted
    if kind == "thumbnail":
        view = result.view
        covered = resize(result.mask[result.frame.window] * np.uint8(255), view.half_shape) / np.float32(255)
        return overlay(resize(view.rgb, view.half_shape), covered)
    return getattr(result, kind)
