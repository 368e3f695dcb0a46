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
from tfretina.cohort.pictures import Findings, refusal_pictures, report_pictures
from tfretina.cohort.settings import REPORT_KINDS, Settings
from tfretina.errors import TfretinaError
from tfretina.files import write_atomically
from tfretina.imaging.drawing import av_map
from tfretina.imaging.photos import UnreadablePhotoError
from tfretina.imaging.writing import write_image
from tfretina.morphometry.columns import SEGMENT_COLUMNS
from tfretina.tables import write_csv


class _RefusedPhotoError(Exception):
    pass


def process(photo: str, record: Record, segmenter: Segmenter, settings: Settings, out: Path) -> Record:
    """Complete the record. A fault of this photo's fails its row; one that would fail them all is raised."""
    if not record.is_ok:
        # Taken first: a photo that changes meanwhile then counts as changed in the next run.
        record.state, record.digest = state_of(photo), digest_of(photo)
    record.version = __version__
    record.measured |= settings.measure
    record.has_zones |= settings.zones
    try:
        record.row = {"input": photo, "status": "ok", **_analyse(photo, record, segmenter, settings, out)}
        return record
    except UnreadablePhotoError as error:
        reason = error.reason
    except _RefusedPhotoError as error:
        reason = str(error)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
            raise TfretinaError(f"Cannot write to {out}: {error.strerror}. Put that right and run again.") from error
        reason = f"Cannot write {error.filename}: {error.strerror}."
    except TfretinaError:
        raise
    except Exception as error:  # one odd photo must not end a run of thousands
        reason = f"Unexpected error, please report it: {error!r}"
    record.row = {"input": photo, "status": "failed", "reason": reason}
    record.sizes = {kind: size for kind, size in record.sizes.items() if kind in REPORT_KINDS}
    return record


def _analyse(path: str, record: Record, segmenter: Segmenter, settings: Settings, out: Path) -> dict[str, Any]:
    result = segmenter.segment(path, microns_per_pixel=settings.microns_per_pixel)
    if result.refusal:
        if settings.report and not record.is_ok:
            _save(refusal_pictures(result.photo.rgb), record, out)
        raise _RefusedPhotoError(result.refusal)
    warnings, figures = result.warnings, {}
    if record.measured:
        measurements = result.measure(zones=record.has_zones)
        warnings, figures = [*warnings, measurements.warning], measurements.summary
    classes = record.measured or "av" in settings.save or "av" in record.sizes

    if settings.report:  # drawn afresh, since this run may add arteries and veins
        _save(report_pictures(Findings.of(result, classes=classes)), record, out)
    # The result keeps the probability, at four bytes a pixel, so that comes last.
    for kind in sorted(settings.file_kinds - record.sizes.keys(), key=lambda kind: (kind == "probability", kind)):
        file = out / file_of(record.name, kind)
        if kind == "segment_table":
            write_csv(file, ["input", *SEGMENT_COLUMNS], ({"input": path} | row for row in measurements.segments))
        else:
            write_image(file, _picture(kind, result, classes))
        record.sizes[kind] = file.stat().st_size
    return figures | _photo_columns(result) | {"warnings": "; ".join(filter(None, warnings))}


def _save(contents: dict[str, bytes], record: Record, out: Path) -> None:
    for kind, content in contents.items():
        write_atomically(out / file_of(record.name, kind), content)
        record.sizes[kind] = len(content)


def _picture(kind: str, result: Segmentation, classes: bool) -> np.ndarray:
    if kind == "overlay":
        return Findings.of(result, classes=classes).overlay()
    return av_map(result.arteries, result.veins) if kind == "av" else getattr(result, kind)


def _photo_columns(result: Segmentation) -> dict[str, Any]:
    height, width = result.field.shape
    row = {
        "reason": result.advice,
        "gradable": "true" if result.gradable else "false",
        "quality": result.quality,
        "usable_share": result.usable_share,
        "laterality": result.laterality,
        "image_width_px": width,
        "image_height_px": height,
        "microns_per_pixel": result.microns_per_pixel,
        **result.photo_figures,
    }
    if disc := result.disc_circle:
        row |= {"disc_x_px": disc.centre.real, "disc_y_px": disc.centre.imag, "disc_diameter_px": disc.diameter}
    if result.fovea is not None:
        row["fovea_x_px"], row["fovea_y_px"] = map(float, result.fovea)
    return row
