"""A whole export: convert, check, and only then write."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfretina.errors import TfretinaError, UsageError
from tfretina.imaging.frame import SIDE_MULTIPLE
from tfretina.inference.bundle import is_bare_network, open_model
from tfretina.inference.card import MAIN, ModelCard

from .folder import ExportFolder
from .report import Report

if TYPE_CHECKING:
    import keras

QUANTIZATIONS = ("none", "float16", "int8")
SMALLEST_SIZE, LARGEST_SIZE = 64, 2048
BARE_NETWORK_SIZES = 704, 1152
"""The working sizes of a network that has no card: those that `fit` uses by default."""


def export_model(
    model: "str | Path | keras.Model | None",
    out: str | Path,
    *,
    tflite: bool = True,
    saved_model: bool = False,
    quantization: str = "none",
    size: int | None = None,
    photos: Iterable[np.ndarray] | None = None,
    any_operator: bool = False,
) -> list[Report]:
    """Write each network as `out`/ROLE.tflite with its golden files, `out`/saved_model, or both.

    >>> export_model("run", "edge", quantization="int8")[0].agreement.dice

    Args:
        model: a run folder, a bundled model's name, a `.keras` file or a Keras model; None for the default.
        quantization: of the TFLite files: `none`, `float16` or `int8`.
        size: the side of `model.tflite`'s input, and then the one working size of both exports.
        photos: RGB arrays for int8 to calibrate on.
        any_operator: write a TFLite file even if phone GPUs cannot run it.

    Returns:
        A report on each part that was written.

    Raises:
        TfretinaError: if a check fails or the folder is another model's. Nothing is written then.
    """
    _check_options(tflite, quantization, size, photos is not None)
    out = Path(out).expanduser()
    if isinstance(model, str | Path | None) and not is_bare_network(model):
        files = open_model(model)
        card, own, is_source = files.card, None, out.is_dir() and out.samefile(files.path)
        weights = [files.keras_file(role).read_bytes() for role in card.by_role]
    else:
        from tfretina.models import load_network
        from tfretina.models.contract import adopted, describe_outputs

        own, is_source = adopted(load_network(model) if isinstance(model, str | Path) else model), False
        card = ModelCard("custom", *BARE_NETWORK_SIZES, outputs=describe_outputs(own))
        weights = [weight.tobytes() for weight in own.get_weights()]
    if is_source and tflite and (size or quantization != "none"):
        raise TfretinaError(
            f"--size and --quantize would change the TFLite files that the run in {out} predicts with. "
            "Choose another folder with -o."
        )
    card = replace(card, min_size=size, max_size=size) if size else card
    photos = None if photos is None else list(photos)
    digest = hashlib.sha256(b"".join(weights)).hexdigest()
    with ExportFolder(out, digest, [f"{role}.tflite" for role in card.by_role], is_source).staging() as stage:
        # Imported only now, so that mistakes are reported without waiting for TensorFlow.
        from tfretina.models import load_network

        from .writer import Writer

        networks = {MAIN: own} if own else {role: load_network(files.keras_file(role)) for role in card.by_role}
        writer = Writer(stage, card, networks)
        reports = [writer.tflite(role, quantization, photos, any_operator) for role in networks if tflite]
        return [*reports, writer.saved_model()] if saved_model else reports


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
