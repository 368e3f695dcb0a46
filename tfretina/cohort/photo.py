"""One photo of a cohort, from its file to its row and its output files."""

import errno
from pathlib import Path
from typing import Any

import numpy as np

from tfretina.cohort.folder import file_of
from tfretina.cohort.ledger import Record
from tfretina.cohort.quality import View, measure_quality, quality_warnings
from tfretina.cohort.screening import SMALLEST_SIDE, has_other_fields, is_blank, shows_vessel_tree, why_not_fundus
from tfretina.cohort.settings import Settings
from tfretina.errors import TfretinaError
from tfretina.imaging.drawing import overlay
from tfretina.imaging.fov import find_fov
from tfretina.imaging.frame import resize
from tfretina.imaging.photos import UnreadablePhotoError, read_photo
from tfretina.imaging.writing import write_image
from tfretina.inference.segmenter import Segmentation, Segmenter
from tfretina.tables import write_csv


class _UnusablePhotoError(Exception):
    pass


def process(photo: str, record: Record, segmenter: Segmenter, settings: Settings, out: Path) -> Record:
    """Complete the record. A fault of this photo's fails its row; one that would fail them all is raised."""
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
    photo = read_photo(path)
    height, width = photo.rgb.shape[:2]
    if min(height, width) < SMALLEST_SIDE:
        raise _UnusablePhotoError(f"The picture is too small: {width}x{height} pixels. Use the original photo.")
    field = find_fov(photo.rgb)
    view = View.of(photo.rgb, field)
    if is_blank(view):
        raise _UnusablePhotoError("The picture is blank.")
    result = segmenter.segment(photo.rgb, field)
    has_tree = shows_vessel_tree(view, result.frame.without_margin(result.working_probability))
    doubt = why_not_fundus(view, field.has_rim, has_tree)
    if not doubt and has_other_fields(photo.rgb, field):
        doubt = "it shows several pictures, each of which needs a file of its own"
    if doubt and settings.screen:
        raise _UnusablePhotoError(f"This is not a fundus photo: {doubt}. If it is one, use --no-screen.")

    quality = measure_quality(view)
    warnings = quality_warnings(quality, field)
    if doubt:
        warnings.append(f"may not be a fundus photo: {doubt}")
    if not has_tree:
        warnings.append("no vessel tree is visible")
    scale = photo.microns_per_pixel or settings.microns_per_pixel
    figures: dict[str, Any] = {}
    segments: list[dict[str, Any]] = []
    if settings.measure or "density" in record.row:
        from tfretina.morphometry import measure

        figures["density"] = None
        if has_tree or not settings.screen:
            measurements = measure(result.mask, result.fov, scale)
            figures, segments = measurements.summary, measurements.segments if settings.segments else []
            warnings += [measurements.warning] if measurements.warning else []

    for kind in sorted(settings.file_kinds - record.sizes.keys()):
        file = out / file_of(record.name, kind)
        if kind == "segment_table":
            from tfretina.morphometry import SEGMENT_COLUMNS

            write_csv(file, ["input", *SEGMENT_COLUMNS], ({"input": path} | segment for segment in segments))
        else:
            write_image(file, _picture(kind, photo.rgb, view, result))
        record.sizes[kind] = file.stat().st_size
    return {
        "warnings": "; ".join(warnings),
        "image_width_px": width,
        "image_height_px": height,
        "laterality": photo.laterality,
        "microns_per_pixel": scale,
        **quality,
        **figures,
    }


def _picture(kind: str, rgb: np.ndarray, view: View, result: Segmentation) -> np.ndarray:
    if kind == "overlay":
        return overlay(rgb, result.mask)
    if kind == "thumbnail":
        covered = resize(result.mask[result.frame.window] * np.uint8(255), view.half_shape) / np.float32(255)
        return overlay(resize(view.rgb, view.half_shape), covered)
    return getattr(result, kind)
