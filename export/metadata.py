"""What a .tflite says about itself: TFLite metadata and labels for apps, and the model card for tfretina."""

import io
import zipfile
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfretina import __version__
from tfretina.inference.card import ModelCard
from tfretina.inference.flatbuffer import CARD_ENTRY

from .graph import Graph

INPUT_NAME, OUTPUT_NAME = "photo", "probability"
_LABELS_FILE = "labels.txt"

# Enum and union values of TFLite's metadata_schema.fbs.
_RGB, _GRAYSCALE = 1, 2
_IMAGE_PROPERTIES = 2
_NORMALIZATION_OPTIONS = 1
_TENSOR_AXIS_LABELS = 2


def describe(graph: Graph, card: ModelCard) -> bytes:
    """The finished file: the graph with names, a signature, metadata, the card and the labels."""
    graph.input.name, graph.output.name = INPUT_NAME, OUTPUT_NAME
    graph.model.signatureDefs = [
        schema.SignatureDefT(
            inputs=[schema.TensorMapT(INPUT_NAME, graph.subgraph.inputs[0])],
            outputs=[schema.TensorMapT(OUTPUT_NAME, graph.subgraph.outputs[0])],
            signatureKey="serving_default",
        )
    ]
    entries = {"TFLITE_METADATA": _metadata(card), CARD_ENTRY: public_card(card).to_json().encode()}
    graph.model.metadata = [schema.MetadataT(name, graph.add_buffer(data)) for name, data in entries.items()]
    file = io.BytesIO(graph.to_bytes())
    with zipfile.ZipFile(file, "a") as associated_files:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        associated_files.writestr(zipfile.ZipInfo(_LABELS_FILE), "vessel\n")
    return file.getvalue()


def public_card(card: ModelCard) -> ModelCard:
    """Exports travel, and file names can name patients. Fingerprints still tell the training photos."""
    sets = [replace(entry, ids=[], validation_ids=[]) for entry in card.training_sets]
    return replace(card, training_sets=sets)


def _metadata(card: ModelCard) -> bytes:
    """Tables are written as {field number: value}: no maintained package has this schema's classes."""
    photo = {
        0: INPUT_NAME,
        1: "RGB from 0 to 255, cropped to the field of view.",
        3: {0: _IMAGE_PROPERTIES, 1: {0: _RGB}},
        4: [{0: _NORMALIZATION_OPTIONS, 1: {0: 0.0, 1: 1.0}}],
        5: {0: 255.0, 1: 0.0},
    }
    probability = {
        0: OUTPUT_NAME,
        1: "The probability that each pixel is vessel. Cut at 0.5.",
        3: {0: _IMAGE_PROPERTIES, 1: {0: _GRAYSCALE}},
        5: {0: 1.0, 1: 0.0},
        6: [{0: _LABELS_FILE, 1: "The name of the output channel.", 2: _TENSOR_AXIS_LABELS}],
    }
    terms = "; ".join(f"{entry.name} ({entry.terms})" for entry in card.training_sets)
    model = {
        0: f"tfretina {card.network}",
        1: "Finds the blood vessels in a photograph of the retina. Research software, not a medical device.",
        2: __version__,
        3: [{2: [photo], 3: [probability]}],
        5: f"Trained on: {terms or 'not recorded'}",
        7: "1.0.0",
    }
    builder = flatbuffers.Builder()
    builder.Finish(_pack(builder, model), b"M001")
    return bytes(builder.Output())


def _pack(builder: flatbuffers.Builder, value: Any) -> int:
    """Write a string, a float (as a list of one), tables or a table, and return its offset. Integers are bytes."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, float):
        return builder.CreateNumpyVector(np.array([value], np.float32))
    if isinstance(value, list):
        tables = [_pack(builder, table) for table in value]
        builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()
    offsets = {slot: _pack(builder, field) for slot, field in value.items() if not isinstance(field, int)}
    builder.StartObject(max(value) + 1)
    for slot, field in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            builder.PrependUint8Slot(slot, field, 0)
    return builder.EndObject()
