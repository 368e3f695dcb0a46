"""A .tflite opened for editing."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils


class _AlignedBuffer(schema.BufferT):
    """The schema asks for data on 16-byte boundaries, which its Python classes do not see to."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(16, 0 if self.data is None else len(self.data))
        return super().Pack(builder)


class Graph:
    def __init__(self, content: bytes) -> None:
        self.model = flatbuffer_utils.read_model_from_bytearray(content)
        (self.subgraph,) = self.model.subgraphs
        self.tensors, self.operators = self.subgraph.tensors, self.subgraph.operators
        self.input = self.tensors[self.subgraph.inputs[0]]

    def name_of(self, operator: schema.OperatorT) -> str:
        return flatbuffer_utils.opcode_to_name(self.model, operator.opcodeIndex)

    def add_buffer(self, data: bytes) -> int:
        self.model.buffers.append(schema.BufferT(np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def to_bytes(self) -> bytes:
        self.model.buffers = [_AlignedBuffer(buffer.data) for buffer in self.model.buffers]
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self.model))
