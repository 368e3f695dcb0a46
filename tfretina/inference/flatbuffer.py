"""Reading a `.tflite` file's model card, and giving its graph another input size."""

from collections.abc import Callable

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfretina.errors import TfretinaError
from tfretina.inference.card import ModelCard

CARD_ENTRY = "tfretina"


def _each(item: Callable, count: int) -> list:
    return [item(index) for index in range(count)]


def read_card(content: bytes) -> ModelCard:
    """Raises TfretinaError if the file was not exported by tfretina."""
    try:
        if schema.Model.ModelBufferHasIdentifier(content, 0):
            model = schema.Model.GetRootAs(content)
            for entry in _each(model.Metadata, model.MetadataLength()):
                if entry.Name() == CARD_ENTRY.encode():
                    return ModelCard.from_json(model.Buffers(entry.Buffer()).DataAsNumpy().tobytes())
    except TfretinaError:
        raise
    except Exception as error:  # flatbuffers reads wherever a broken offset points
        raise TfretinaError("The file is damaged or cut short.") from error
    raise TfretinaError("The file is no TFLite model exported by tfretina.")


def reshaped(content: bytes, height: int, width: int) -> bytes:
    """The same fully convolutional graph for an input of another size.

    Phones need static shapes, which LiteRT cannot resize, so this scales the sizes stored in the file.
    """
    edited = bytearray(content)  # the arrays below are views of it
    model = schema.Model.GetRootAs(edited)
    graph = model.Subgraphs(0)
    original = graph.Tensors(graph.Inputs(0)).ShapeAsNumpy()[1:3].copy()
    sizes = {graph.Inputs(0): graph.Tensors(graph.Inputs(0)).ShapeAsNumpy()[1:3]}
    for operator in _each(graph.Operators, graph.OperatorsLength()):
        code = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        if code == schema.BuiltinOperator.RESIZE_BILINEAR:  # takes its size from a constant, which others may share
            buffer = graph.Tensors(operator.Inputs(1)).Buffer()
            sizes[-buffer] = model.Buffers(buffer).DataAsNumpy().view(np.int32)
        if code != schema.BuiltinOperator.DEQUANTIZE or operator.Inputs(0) in sizes:  # not float16 weights
            sizes[operator.Outputs(0)] = graph.Tensors(operator.Outputs(0)).ShapeAsNumpy()[1:3]
    for size in sizes.values():
        size[:] = size * (height, width) // original
    return bytes(edited)
