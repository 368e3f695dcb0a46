"""How closely an export follows Keras, by what matters for each output."""

import numpy as np

from tfretina.errors import TfretinaError
from tfretina.inference.card import ModelCard, Output
from tfretina.inference.network import peak_of
from tfretina.inference.tiling import Outputs
from tfretina.kinds import KINDS

from .report import Agreement

# How far probabilities may lie from Keras's: (at the worst pixel, on average).
TOLERANCES = {"none": (1e-3, 1e-5), "float16": (0.2, 2e-3), "int8": (1.0, 0.02)}
LOWEST_DICE = 0.8
"""Between a quantised file's mask and Keras's."""
FARTHEST_POINT = 0.02
"""From Keras's, as a share of the input's side."""
_FEW_PIXELS = 1e-3
"""A share of the frame. Masks that differ by less have no Dice worth judging."""
_UNSURE = 0.15
"""A score or a peak this near its threshold may fall either way."""
_ADVICE = {
    "none": "",
    "float16": " Try --quantize none.",
    "int8": " Try --calibrate with your own photos, or --quantize float16.",
}


def failure(reason: str) -> TfretinaError:
    return TfretinaError(f"The export failed its check and was not written: {reason}")


def compare(outputs: Outputs, expected: Outputs, card: ModelCard, frame: np.ndarray, quantization: str) -> Agreement:
    """The worst over the outputs for the input `frame`. Raises TfretinaError if one strays too far."""
    rows = []
    for output in card.outputs:
        values, truth = outputs[output.name], expected[output.name]
        if not np.isfinite(truth).all():
            raise failure("the Keras model gives NaN, so its training diverged. Train it again.")
        within = KINDS[output.name].within if output.name in KINDS else ""
        sorted_pixels = frame[..., 3 + card.inputs.index(within)] > 127 if within in card.inputs else None
        if sorted_pixels is not None and sorted_pixels.any():  # elsewhere, classes mean nothing
            values, truth = values[sorted_pixels], truth[sorted_pixels]
        largest, mean, fault = _differences(values, truth, quantization)
        dice, judged = _judged(values, truth, output, bool(within))
        if fault := fault or ("" if quantization == "none" else judged):
            raise failure(fault + _ADVICE[quantization])
        rows.append((largest, mean, dice))
    largests, means, dices = zip(*rows, strict=True)
    return Agreement(max(largests), max(means), min(dices))


def _differences(values: np.ndarray, expected: np.ndarray, quantization: str) -> tuple[float, float, str]:
    difference = np.abs(values - expected)
    largest, mean = float(difference.max()), float(difference.mean())
    largest_allowed, mean_allowed = TOLERANCES[quantization]
    if quantization == "int8":
        # Rounding grows with the map's contrast. Losing half of that contrast is a fault.
        mean_allowed += np.abs(expected - np.median(expected)).mean() / 2
    fault = f"its probabilities differ from Keras's by {mean:.2g} on average and {largest:.2g} at most."
    return largest, mean, "" if largest <= largest_allowed and mean <= mean_allowed else fault


def _judged(values: np.ndarray, expected: np.ndarray, output: Output, is_class: bool) -> tuple[float, str]:
    """The Dice of two maps, or else 1; and what an app would notice, if anything."""
    cut = output.threshold
    if output.kind == "score":
        flipped = ((values >= cut) != (expected >= cut)) & (np.abs(expected - cut) > _UNSURE)
        return 1.0, f"its {output.name} gives another verdict than Keras's." * bool(flipped.any())
    if output.kind == "point":
        found, point = peak_of(values[..., 0], cut), peak_of(expected[..., 0], cut + _UNSURE)
        is_off = point is not None and (found is None or np.hypot(*found - point) > FARTHEST_POINT * len(values))
        return 1.0, f"its {output.name} is not where Keras finds it." * bool(is_off)
    mask, truth = (x >= (x.max(axis=-1, keepdims=True) if is_class else cut) for x in (values, expected))
    marked = np.count_nonzero(mask) + np.count_nonzero(truth)
    dice = 2 * np.count_nonzero(mask & truth) / marked if marked else 1.0
    is_off = dice < LOWEST_DICE and (mask != truth).mean() > _FEW_PIXELS
    return dice, f"its mask of {output.name} agrees with Keras's at a Dice of only {dice:.2f}." * bool(is_off)
