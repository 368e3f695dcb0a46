"""What a .tflite says about itself: TFLite metadata and labels for apps, and the model card for tfretina."""

import io
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfretina import __version__
from tfretina.inference.card import ModelCard, Output
from tfretina.inference.flatbuffer import CARD_ENTRY
from tfretina.kinds import KINDS

from .graph import Graph

INPUT_NAME = "photo"

# Enum and union values of TFLite's metadata_schema.fbs.
_RGB, _GRAYSCALE = 1, 2
_FEATURE_PROPERTIES, _IMAGE_PROPERTIES = 1, 2
_NORMALIZATION_OPTIONS = 1
_TENSOR_AXIS_LABELS = 2


def tensor_name(output: Output) -> str:
    """What apps call an output."""
    return "probability" if output.name == "vessels" else output.name


def _labels(output: Output) -> tuple[str, list[str]]:
    """The file that names an output's channels, and those names."""
    if output.name == "vessels":
        return "labels.txt", ["vessel"]
    numbered = [f"{output.name}_{n + 1}" for n in range(output.channels)] if output.channels > 1 else [output.name]
    return f"{output.name}_labels.txt", list((output.name in KINDS and KINDS[output.name].channels) or numbered)


def describe(graph: Graph, card: ModelCard) -> bytes:
    """The finished file: the graph with names, a signature, metadata, the card and the labels."""
    card = public_card(card)
    outputs = dict(zip(map(tensor_name, card.outputs), graph.subgraph.outputs, strict=True))
    for name, index in {INPUT_NAME: graph.subgraph.inputs[0], **outputs}.items():
        graph.tensors[index].name = name
    graph.model.signatureDefs = [
        schema.SignatureDefT(
            inputs=[schema.TensorMapT(INPUT_NAME, graph.subgraph.inputs[0])],
            outputs=[schema.TensorMapT(name, index) for name, index in outputs.items()],
            signatureKey="serving_default",
        )
    ]
    entries = {"TFLITE_METADATA": _metadata(card), CARD_ENTRY: card.to_json().encode()}
    graph.model.metadata = [schema.MetadataT(name, graph.add_buffer(data)) for name, data in entries.items()]
    file = io.BytesIO(graph.to_bytes())
    with zipfile.ZipFile(file, "a") as associated_files:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        for name, labels in map(_labels, card.outputs):
            associated_files.writestr(zipfile.ZipInfo(name), "".join(f"{label}\n" for label in labels))
    return file.getvalue()


def public_card(card: ModelCard) -> ModelCard:
    """Exports travel, and the names of files and folders can name patients. Fingerprints still tell the photos."""
    sets = [replace(entry, name=entry.public_name, ids=[], validation_ids=[]) for entry in card.training_sets]
    return replace(card, training_sets=sets, networks={role: public_card(each) for role, each in card.networks.items()})


def terms_of(cards: Iterable[ModelCard]) -> list[str]:
    """What an app that ships these networks must heed, and whom it must credit."""
    return sorted({f"{entry.public_name}: {entry.terms}" for card in cards for entry in card.training_sets})


def _output_metadata(output: Output) -> dict[int, Any]:
    what = KINDS[output.name].description if output.name in KINDS else output.name
    description = {
        "map": f"For each pixel, the probability of: {what}. Cut at {output.threshold}.",
        "point": f"Peaks at {what}, which is out of view if the peak is below {output.threshold}.",
        "score": f"From 0 to 1: {what}.",
    }
    return {
        0: tensor_name(output),
        1: description[output.kind],
        3: {0: _FEATURE_PROPERTIES, 1: {}} if output.kind == "score" else {0: _IMAGE_PROPERTIES, 1: {0: _GRAYSCALE}},
        5: {0: 1.0, 1: 0.0},
        6: [{0: _labels(output)[0], 1: "The names of the output's channels.", 2: _TENSOR_AXIS_LABELS}],
    }


def _metadata(card: ModelCard) -> bytes:
    """Tables are written as {field number: value}: no maintained package has this schema's classes."""
    view = (
        "cropped to the field of view"
        if card.view == "field"
        else "of the whole picture or a part, stretched to a square"
    )
    photo = {
        0: INPUT_NAME,
        1: f"{', then '.join(['RGB', *card.inputs])} from 0 to 255, {view}.",
        3: {0: _FEATURE_PROPERTIES, 1: {}} if card.inputs else {0: _IMAGE_PROPERTIES, 1: {0: _RGB}},
        4: [{0: _NORMALIZATION_OPTIONS, 1: {0: 0.0, 1: 1.0}}],
        5: {0: 255.0, 1: 0.0},
    }
    model = {
        0: f"tfretina {card.network}",
        1: "Analyses a photograph of the retina. Research software, not a medical device.",
        2: __version__,
        3: [{2: [photo], 3: list(map(_output_metadata, card.outputs))}],
        5: f"Trained on: {' | '.join(terms_of([card])) or 'not recorded'}",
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
    builder.StartObject(max(value, default=-1) + 1)
    for slot, field in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            builder.PrependUint8Slot(slot, field, 0)
    return builder.EndObject()
