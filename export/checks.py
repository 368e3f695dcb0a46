"""The checks that an export must pass before it is kept."""

import contextlib
import io
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfretina.errors import TfretinaError
from tfretina.inference.runtime import Runtime

from .graph import Graph
from .metadata import OUTPUT_NAME
from .report import Agreement, Report

# Those that both the GPU delegate and XNNPACK list, in float and in int8.
PORTABLE_OPERATORS = {
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "MAX_POOL_2D", "RESIZE_BILINEAR", "CONCATENATION"),
    *("ADD", "SUB", "MUL", "PAD", "DEPTH_TO_SPACE", "LOGISTIC", "QUANTIZE", "DEQUANTIZE"),
}
# How far probabilities may lie from Keras's: (at the worst pixel, on average).
TOLERANCES = {"none": (1e-3, 1e-5), "float16": (0.2, 2e-3), "int8": (1.0, 0.02)}


def keras_probability(network: keras.Model, frame: np.ndarray) -> np.ndarray:
    # As a graph, which frees each layer's output; on the CPU, because recent GPUs round to ten bits.
    with tf.device("CPU"):
        forward = tf.function(lambda photo: network(photo, training=False), autograph=False)
        return forward(frame[None].astype(np.float32)).numpy()[0, ..., 0]


def check_tflite(path: Path, frame: np.ndarray, expected: np.ndarray, quantization: str) -> tuple[Report, np.ndarray]:
    """Also returns the file's output for `frame`, which must have the file's input size."""
    content = path.read_bytes()
    operators = portable_operators(content)
    runtime = Runtime(content)
    probability, latency_ms = _timed(lambda: runtime(frame))
    input_type = "uint8" if quantization == "int8" else "float32"
    shape = f"1, {len(frame)}, {len(frame)}"
    interface = f"{input_type} [{shape}, 3] RGB from 0 to 255 -> float32 [{shape}, 1]"
    agreement = _compare(probability, expected, quantization)
    return Report(path.name, len(content), interface, latency_ms, agreement, operators), probability


def portable_operators(content: bytes) -> dict[str, int]:
    """How often each occurs. Fails unless the GPU delegate runs them all."""
    graph = Graph(content)
    operators = Counter(map(graph.name_of, graph.operators))
    if strangers := sorted(operators.keys() - PORTABLE_OPERATORS):
        raise _failure(f"it needs operators that not every phone runs ({', '.join(strangers)}).")
    with contextlib.redirect_stdout(io.StringIO()) as analysis:
        tf.lite.experimental.Analyzer.analyze(model_content=content, gpu_compatibility=True)
    if warnings := [line.strip() for line in analysis.getvalue().splitlines() if "COMPATIBILITY WARNING" in line]:
        raise _failure(warnings[0])
    return dict(operators.most_common())


def check_saved_model(path: Path, frame: np.ndarray, expected: np.ndarray) -> Report:
    with tf.device("CPU"):
        signatures = (model := tf.saved_model.load(str(path))).signatures
        batch = tf.constant(frame[None], tf.float32)
        probability, latency_ms = _timed(lambda: signatures["network"](photo=batch)[OUTPUT_NAME].numpy()[0, ..., 0])
        if model(frame[:, 1:])[OUTPUT_NAME].shape != frame[:, 1:].shape[:2]:
            raise _failure("its map does not have the photo's size.")
    size_bytes = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
    interface = "uint8 [H, W, 3] RGB photo -> float32 [H, W]"
    return Report(path.name, size_bytes, interface, latency_ms, _compare(probability, expected, "none"))


def _timed(run: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    """The result, and the least milliseconds that it took in up to five runs or about a second."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 1:
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return result, 1000 * min(seconds)


def _compare(probability: np.ndarray, expected: np.ndarray, quantization: str) -> Agreement:
    if not np.isfinite(expected).all():
        raise _failure("the Keras model gives NaN, so its training diverged. Train it again.")
    difference = np.abs(probability - expected)
    largest, mean = float(difference.max()), float(difference.mean())
    largest_allowed, mean_allowed = TOLERANCES[quantization]
    if quantization == "int8":
        # Rounding grows with the map's contrast. Losing half of that contrast is a fault.
        mean_allowed += np.abs(expected - np.median(expected)).mean() / 2
    if not (largest <= largest_allowed and mean <= mean_allowed):
        advice = {
            "int8": " Try --calibrate with your own photos, or --quantize float16.",
            "float16": " Try --quantize none.",
        }
        raise _failure(
            f"its probabilities differ from Keras's by {mean:.2g} on average and {largest:.2g} at most."
            + advice.get(quantization, "")
        )
    mask, truth = probability >= 0.5, expected >= 0.5
    marked = np.count_nonzero(mask) + np.count_nonzero(truth)
    return Agreement(largest, mean, 2 * np.count_nonzero(mask & truth) / marked if marked else 1.0)


def _failure(reason: str) -> TfretinaError:
    return TfretinaError(f"The export failed its check and was not written: {reason}")
