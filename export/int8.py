"""Full-integer quantisation, with activation ranges that minimise the error.

The converter's own calibration keeps each tensor's extremes, which spends most of the 256 levels on outliers.
"""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from tensorflow.lite.python.convert import mlir_quantize

from tfretina.inference.flatbuffer import reshaped

from .graph import Graph

_SAMPLES_PER_CROP = 2048
_CLIP_FRACTIONS = np.geomspace(0.1, 1, 16, dtype=np.float32)
_LOGIT_LIMIT = 6.4  # beyond it, an 8-bit sigmoid is flat
_CONVOLUTIONS = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"}


def quantize(graph: Graph, crops: np.ndarray) -> Graph:
    """From a float graph and (N, H, W, 3) uint8 calibration crops to a graph from uint8 to float32."""
    for index, (low, high) in _activation_ranges(graph, crops).items():
        graph.tensors[index].quantization = schema.QuantizationParametersT(min=[low], max=[high])
    quantized = Graph(mlir_quantize(graph.to_bytes()))
    # The first operator is QUANTIZE, which takes plain bytes as readily as floats.
    quantized.input.type = schema.TensorType.UINT8
    quantized.input.quantization = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
    return quantized


def _activation_ranges(graph: Graph, crops: np.ndarray) -> dict[int, tuple[float, float]]:
    probe = _Probe(graph, *crops.shape[1:3])
    # Layers ahead of the first convolution only rescale colours. They must not clip, however dim the crops.
    black_and_white = np.zeros_like(crops[0])
    black_and_white[len(black_and_white) // 2 :] = 255
    ranges = {index: (values.min(), values.max()) for index, values in probe(black_and_white).items()}

    random = np.random.default_rng(0)
    samples: dict[int, list[np.ndarray]] = {index: [] for index in _learnt_tensors(graph)}
    for crop in crops:
        for index, values in probe(crop).items():
            if index in samples:
                samples[index].append(values[random.integers(len(values), size=_SAMPLES_PER_CROP)])
            else:
                ranges[index] = min(ranges[index][0], values.min()), max(ranges[index][1], values.max())
    ranges |= {index: _least_error_range(np.concatenate(parts)) for index, parts in samples.items()}
    ranges[graph.subgraph.inputs[0]] = 0, 255
    logits = [operator for operator in graph.operators if graph.name_of(operator) in _CONVOLUTIONS][-1].outputs[0]
    ranges[logits] = -_LOGIT_LIMIT, _LOGIT_LIMIT
    return ranges


def _learnt_tensors(graph: Graph) -> list[int]:
    """Those that depend on a convolution."""
    learnt: set[int] = set()
    for operator in graph.operators:
        if graph.name_of(operator) in _CONVOLUTIONS or learnt.intersection(operator.inputs):
            learnt.update(operator.outputs)
    return sorted(learnt)


def _least_error_range(values: np.ndarray) -> tuple[float, float]:
    """The range with the least squared error: that of clipping at each end plus that of rounding within."""
    lows, highs = min(values.min(), 0) * _CLIP_FRACTIONS, max(values.max(), 1e-6) * _CLIP_FRACTIONS
    below = np.square(np.maximum(lows[:, None] - values[values < lows[0]], 0)).sum(axis=1)
    above = np.square(np.maximum(values[values > highs[0]] - highs[:, None], 0)).sum(axis=1)
    rounding = np.count_nonzero(values) * np.square((highs - lows[:, None]) / 255) / 12
    low, high = np.unravel_index((below[:, None] + above + rounding).argmin(), rounding.shape)
    return float(lows[low]), float(highs[high])


class _Probe:
    """Runs a float graph at another size, and gives every operator's output, flat, by tensor index."""

    def __init__(self, graph: Graph, height: int, width: int) -> None:
        small = Graph(reshaped(graph.to_bytes(), height, width))
        self._input = small.subgraph.inputs[0]
        self._outputs = small.subgraph.outputs = [operator.outputs[0] for operator in small.operators]
        self._interpreter = Interpreter(model_content=small.to_bytes())
        self._interpreter.allocate_tensors()

    def __call__(self, crop: np.ndarray) -> dict[int, np.ndarray]:
        self._interpreter.set_tensor(self._input, crop[None].astype(np.float32))
        self._interpreter.invoke()
        return {index: self._interpreter.get_tensor(index).ravel() for index in self._outputs}
