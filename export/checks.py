"""The checks that an export must pass before it is kept."""

import contextlib
import io
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfretina.inference.card import ModelCard
from tfretina.inference.runtime import Runtime
from tfretina.inference.tiling import Outputs

from .agreement import compare, failure
from .graph import Graph
from .metadata import tensor_name, terms_of
from .report import Report

# Those that both the GPU delegate and XNNPACK list.
PORTABLE_OPERATORS = {
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "MAX_POOL_2D", "AVERAGE_POOL_2D", "MEAN"),
    *("RESIZE_BILINEAR", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "CONCATENATION", "PAD", "RESHAPE", "STRIDED_SLICE"),
    *("ADD", "SUB", "MUL", "DIV", "QUANTIZE", "DEQUANTIZE"),
    *("LOGISTIC", "SOFTMAX", "TANH", "RELU", "RELU6", "LEAKY_RELU", "PRELU", "HARD_SWISH", "ELU", "GELU"),
    "RESIZE_NEAREST_NEIGHBOR",  # the GPU delegate's alone; on a CPU, LiteRT runs it itself
}


def check_tflite(
    path: Path, card: ModelCard, frame: np.ndarray, expected: Outputs, quantization: str, any_operator: bool
) -> tuple[Report, Outputs]:
    """Also returns the file's outputs for `frame`, which must have the file's input size."""
    content = path.read_bytes()
    operators, obstacle = inspect_operators(content)
    if obstacle and not any_operator:
        raise failure(f"{obstacle} To write it for CPUs all the same, add --any-operator.")
    runtime = Runtime(content)
    outputs, latency_ms = _timed(lambda: runtime(frame))
    taken = f"{'uint8' if quantization == 'int8' else 'float32'} {[1, *frame.shape]} {', '.join(['RGB', *card.inputs])}"
    given = ", ".join(f"{tensor_name(output)} {[1, *outputs[output.name].shape]}" for output in card.outputs)
    interface = f"{taken} from 0 to 255 -> float32 {given}"
    agreement = compare(outputs, expected, card, frame, quantization)
    return Report(
        path.name, len(content), interface, latency_ms, agreement, terms_of([card]), operators, obstacle
    ), outputs


def inspect_operators(content: bytes) -> tuple[dict[str, int], str | None]:
    """How often each occurs, and what, if anything, keeps the graph from a phone's GPU."""
    graph = Graph(content)
    operators = dict(Counter(map(graph.name_of, graph.operators)).most_common())
    if strangers := sorted(operators.keys() - PORTABLE_OPERATORS):
        return operators, f"it needs operators that not every phone runs ({', '.join(strangers)})."
    with contextlib.redirect_stdout(io.StringIO()) as analysis:
        tf.lite.experimental.Analyzer.analyze(model_content=content, gpu_compatibility=True)
    warnings = (line.strip() for line in analysis.getvalue().splitlines() if "COMPATIBILITY WARNING" in line)
    return operators, next(warnings, None)


def check_saved_model(path: Path, card: ModelCard, frame: np.ndarray, expected: Outputs) -> Report:
    with tf.device("CPU"):
        signatures = (model := tf.saved_model.load(str(path))).signatures
        batch = tf.constant(frame[None], tf.float32)
        given, latency_ms = _timed(lambda: signatures["network"](photo=batch))
        shapes = {name: values.shape for name, values in model(frame[:, 1:]).items()}
    if any(len(shape) > 1 and shape[:2] != frame[:, 1:].shape[:2] for shape in shapes.values()):
        raise failure("its map does not have the photo's size.")
    outputs = {output.name: given[tensor_name(output)].numpy()[0] for output in card.outputs}
    size_bytes = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
    sides = {
        name: ", ".join(map(str, ("H", "W", *shape[2:]) if len(shape) > 1 else shape)) for name, shape in shapes.items()
    }
    interface = f"uint8 [H, W, 3] RGB photo -> {', '.join(f'{name} [{text}]' for name, text in sides.items())}"
    return Report(
        path.name,
        size_bytes,
        interface,
        latency_ms,
        compare(outputs, expected, card, frame, "none"),
        terms_of(card.by_role.values()),
    )


def _timed(run: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the least milliseconds that it took in up to five runs or about a second."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 1:
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return result, 1000 * min(seconds)
