"""A whole export: convert, check, and only then write."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfretina.errors import TfretinaError, UsageError
from tfretina.imaging.fov import find_fov
from tfretina.imaging.frame import MARGIN, SIDE_MULTIPLE, Frame
from tfretina.imaging.photos import read_photo, sample_photo_path
from tfretina.imaging.writing import write_image
from tfretina.inference.bundle import TFLITE_FILE, open_model
from tfretina.inference.card import ModelCard

from .folder import GOLDEN, SAVED_MODEL, ExportFolder
from .report import Report

QUANTIZATIONS = ("none", "float16", "int8")
SMALLEST_SIZE, LARGEST_SIZE = 64, 2048


def export_model(
    model: str | Path | None,
    out: str | Path,
    *,
    tflite: bool = True,
    saved_model: bool = False,
    quantization: str = "none",
    size: int | None = None,
    photos: Iterable[np.ndarray] | None = None,
) -> list[Report]:
    """Write `out`/model.tflite with its golden files, `out`/saved_model, or both; nothing if a check fails.

    Args:
        model: a run folder or a bundled model's name; None for the default.
        quantization: of the TFLite file: `none`, `float16` or `int8`.
        size: the side of the TFLite file's input, and then the one working size of both exports.
        photos: RGB arrays for int8 to calibrate on.
    """
    _check_options(tflite, quantization, size, photos is not None)
    files = open_model(model)
    weights = files.keras_file()
    folder = ExportFolder(Path(out).expanduser(), weights)
    if folder.is_source and tflite and (size or quantization != "none"):
        raise TfretinaError(
            f"--size and --quantize would change the {TFLITE_FILE} that the run in {out} predicts with. "
            "Choose another folder with -o."
        )
    card = replace(files.card, min_size=size, max_size=size) if size else files.card
    photos = None if photos is None else list(photos)
    with folder.staging() as stage:
        return _write(stage, weights, card, tflite, saved_model, quantization, photos)


def _write(
    stage: Path,
    weights: Path,
    card: ModelCard,
    tflite: bool,
    saved_model: bool,
    quantization: str,
    photos: list[np.ndarray] | None,
) -> list[Report]:
    # Imported only now, so that mistakes are reported without waiting for TensorFlow.
    import keras

    from tfretina.models import load_network

    from . import checks
    from .saved_model import save
    from .tflite import convert, input_size

    if keras.backend.backend() != "tensorflow":
        raise TfretinaError("Exporting needs KERAS_BACKEND=tensorflow, whichever backend trained the model.")
    network = load_network(weights)
    # The sample photo, never the user's: the golden input goes into an app's repository.
    sample = read_photo(sample_photo_path()).rgb
    frame = Frame(find_fov(sample), (input_size(card) - 2 * MARGIN,) * 2, MARGIN).to_working(sample)
    expected = checks.keras_probability(network, frame)
    reports = []
    if tflite:
        (stage / TFLITE_FILE).write_bytes(convert(network, card, quantization=quantization, photos=photos))
        report, probability = checks.check_tflite(stage / TFLITE_FILE, frame, expected, quantization)
        reports.append(report)
        write_image(stage / GOLDEN / "input.png", frame)
        probability.astype("<f4").tofile(stage / GOLDEN / "output.f32")
    if saved_model:
        save(network, card, stage / SAVED_MODEL)
        reports.append(checks.check_saved_model(stage / SAVED_MODEL, frame, expected))
    return reports


def _check_options(tflite: bool, quantization: str, size: int | None, calibrating: bool) -> None:
    if quantization not in QUANTIZATIONS:
        raise UsageError(f"Unknown quantization {quantization!r}. Choose from: {', '.join(QUANTIZATIONS)}.")
    if quantization != "none" and not tflite:
        raise UsageError("--quantize applies to the TFLite file. Add --tflite.")
    if calibrating and quantization != "int8":
        raise UsageError("Only int8 calibrates on photos. Add --quantize int8.")
    if size is not None:
        nearest = min(max(round(size / SIDE_MULTIPLE) * SIDE_MULTIPLE, SMALLEST_SIZE), LARGEST_SIZE)
        if size != nearest:
            raise UsageError(
                f"--size must be a multiple of {SIDE_MULTIPLE} from {SMALLEST_SIZE} to {LARGEST_SIZE}. Try {nearest}."
            )
