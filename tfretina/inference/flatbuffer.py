"""Reading a `.tflite` file's model card, and giving its graph another input size."""

from collections.abc import Callable

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfretina.errors import TfretinaError

CARD_ENTRY = "tfretina"

_CODES = schema.BuiltinOperator
_SIZE_CONSTANTS = {
    _CODES.RESIZE_BILINEAR: (1, slice(0, 2)),
    _CODES.RESIZE_NEAREST_NEIGHBOR: (1, slice(0, 2)),
    _CODES.TRANSPOSE_CONV: (0, slice(1, 3)),
    _CODES.RESHAPE: (1, slice(1, 3)),
}
"""Operators that take their output's size from a constant: which input that is, and where the size is in it."""
_SIZE_FREE = {
    getattr(_CODES, name)
    for names in (
        "CONV_2D DEPTHWISE_CONV_2D MAX_POOL_2D AVERAGE_POOL_2D DEPTH_TO_SPACE SPACE_TO_DEPTH CONCATENATION PAD MEAN",
        "ADD SUB MUL DIV LOGISTIC SOFTMAX TANH RELU RELU6 LEAKY_RELU HARD_SWISH ELU GELU QUANTIZE DEQUANTIZE",
    )
    for name in names.split()
}


def _each(item: Callable, count: int) -> list:
    return [item(index) for index in range(count)]


def stored_card(content: bytes) -> bytes:
    """The card's JSON. Raises TfretinaError if the file was not exported by tfretina."""
    try:
        if schema.Model.ModelBufferHasIdentifier(content, 0):
            model = schema.Model.GetRootAs(content)
            for entry in _each(model.Metadata, model.MetadataLength()):
                if entry.Name() == CARD_ENTRY.encode():
                    return model.Buffers(entry.Buffer()).DataAsNumpy().tobytes()
    except Exception as error:  # flatbuffers reads wherever a broken offset points
        raise TfretinaError("The file is damaged or cut short.") from error
    raise TfretinaError("The file is no TFLite model exported by tfretina.")


def input_size(content: bytes) -> int:
    graph = schema.Model.GetRootAs(content).Subgraphs(0)
    return graph.Tensors(graph.Inputs(0)).Shape(1)


def reshaped(content: bytes, height: int, width: int) -> bytes | None:
    """The same graph for an input of another size, or None if it is not fully convolutional.

    Phones need static shapes, which LiteRT cannot resize, so this scales the sizes stored in the file.
    """
    edited = bytearray(content)  # the arrays below are views of it
    model = schema.Model.GetRootAs(edited)
    graph = model.Subgraphs(0)
    sizes = {graph.Inputs(0): graph.Tensors(graph.Inputs(0)).ShapeAsNumpy()[1:3]}
    original = sizes[graph.Inputs(0)].copy()
    if tuple(original) == (height, width):
        return content
    constants = {}  # by buffer, which operators may share
    for operator in _each(graph.Operators, graph.OperatorsLength()):
        if sizes.keys().isdisjoint(operator.InputsAsNumpy().tolist()):  # float16 weights, or a pooled head
            continue
        code = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        shape = graph.Tensors(operator.Outputs(0)).ShapeAsNumpy()
        if code == _CODES.RESHAPE and (len(shape) != 4 or shape[1] != sizes.get(operator.Inputs(0), [0])[0]):
            return None  # it does more than to bundle the pixels of a row
        if code in _SIZE_CONSTANTS:
            position, part = _SIZE_CONSTANTS[code]
            buffer = graph.Tensors(operator.Inputs(position)).Buffer()
            constants[buffer] = model.Buffers(buffer).DataAsNumpy().view(np.int32)[part]
        elif code not in _SIZE_FREE:
            return None
        if len(shape) == 4 and (code != _CODES.MEAN or shape[1:3].min() > 1):
            sizes[operator.Outputs(0)] = shape[1:3]
    for size in (*sizes.values(), *constants.values()):
        size[:], remainder = np.divmod(size * (height, width), original)
        if remainder.any():
            return None
    return bytes(edited)
