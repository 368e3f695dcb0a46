"""Full-integer quantisation, with activation ranges that minimise the error.

The converter's own calibration keeps each tensor's extremes, which spends most of the 256 levels on outliers.
"""

from collections.abc import Iterator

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
_REARRANGEMENTS = {"DEPTH_TO_SPACE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "RESHAPE"}


def quantize(graph: Graph, crops: np.ndarray) -> Graph:
    """From a float graph and (N, H, W, C) uint8 calibration crops to a graph from uint8 to float32."""
    for index, (low, high) in _activation_ranges(graph, crops).items():
        graph.tensors[index].quantization = schema.QuantizationParametersT(min=[low], max=[high])
    quantized = Graph(mlir_quantize(graph.to_bytes()))
    # The first operator is QUANTIZE, which takes plain bytes as readily as floats.
    quantized.input.type = schema.TensorType.UINT8
    quantized.input.quantization = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
    return quantized


def _activation_ranges(graph: Graph, crops: np.ndarray) -> dict[int, tuple[float, float]]:
    probe = _Probe(graph, crops.shape[1])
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
    for index in samples:
        # A pooled value is one number a crop, so other photos will lie outside what the few crops gave.
        if np.prod(graph.tensors[index].shape[:-1]) == 1:
            ranges[index] = -(reach := 2 * max(np.abs(ranges[index]))), reach
    ranges[graph.subgraph.inputs[0]] = 0, 255
    return ranges | dict.fromkeys(_logits(graph), (-_LOGIT_LIMIT, _LOGIT_LIMIT))


def _logits(graph: Graph) -> Iterator[int]:
    """The tensors that a final sigmoid takes, as they were before they were rearranged."""
    producers = {operator.outputs[0]: operator for operator in graph.operators}

    def rearranged(index: int) -> list[int]:
        """This tensor, and those from which it came by rearrangement alone."""
        is_rearranged = index in producers and graph.name_of(producers[index]) in _REARRANGEMENTS
        return [index, *rearranged(producers[index].inputs[0])] if is_rearranged else [index]

    for index in graph.subgraph.outputs:
        # The converter moves a sigmoid ahead of a reshape.
        if (last := producers.get(rearranged(index)[-1])) and graph.name_of(last) == "LOGISTIC":
            yield from rearranged(last.inputs[0])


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
    """Runs a float graph, at the crops' size if it can, and gives every operator's output, flat, by tensor index."""

    def __init__(self, graph: Graph, side: int) -> None:
        content = graph.to_bytes()
        small = Graph(reshaped(content, side, side) or content)
        self._side = small.input.shape[1]
        self._input = small.subgraph.inputs[0]
        self._outputs = small.subgraph.outputs = [operator.outputs[0] for operator in small.operators]
        self._interpreter = Interpreter(model_content=small.to_bytes())
        self._interpreter.allocate_tensors()

    def __call__(self, crop: np.ndarray) -> dict[int, np.ndarray]:
        extra = (0, max(0, self._side - len(crop)))
        filled = np.pad(crop, [extra, extra, (0, 0)], "symmetric")[: self._side, : self._side]
        self._interpreter.set_tensor(self._input, filled[None].astype(np.float32))
        self._interpreter.invoke()
        return {index: self._interpreter.get_tensor(index).ravel() for index in self._outputs}
