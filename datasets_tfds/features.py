"""How an `Example` is stored in TFDS, in both directions."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import tensorflow_datasets as tfds
from PIL import ExifTags, Image

from tfretina.data.example import Example
from tfretina.kinds import KINDS, Kind

UNLABELLED = 255
"""Fills a label that does not exist, since TFDS has no absent images and 0 would mean "no vessel".

It also marks the pixels that a label leaves unknown.
"""


class Photo(tfds.features.Image):
    """A PNG or the publisher's JPEG, which TensorFlow decodes to the same pixels as OpenCV."""

    def decode_example(self, example: Any) -> Any:
        import tensorflow as tf

        # TensorFlow's default for JPEG is a faster, rougher transform. The op also decodes PNG.
        return tf.io.decode_jpeg(example, channels=3, dct_method="INTEGER_ACCURATE")


def make_features(labels: Sequence[str]) -> tfds.features.FeaturesDict:
    """`labels` has names of kinds, and perhaps `second_observer`."""
    features = {
        "id": tfds.features.Text(doc="The photo's file name without its suffix."),
        "image": Photo(shape=(None, None, 3), doc="RGB, at the publisher's resolution."),
        "fov": _mask_feature("1 inside the field of view, else 0."),
        "fov_detected": tfds.features.Scalar(np.bool_, doc="tfretina found `fov`; the publisher has none."),
        "group": tfds.features.Text(doc="The disease group, or empty."),
        "subject": tfds.features.Text(doc="Shared by the photos of one person, or empty."),
    }
    for name in labels:
        features[name] = _label_feature(name)
        features[f"has_{name}"] = tfds.features.Scalar(np.bool_)
    return tfds.features.FeaturesDict(features)


def _kind(name: str) -> Kind:
    return KINDS["vessels" if name == "second_observer" else name]


def _value_count(kind: Kind) -> int:
    return 2 if kind.form == "point" else kind.channel_count


def _mask_feature(doc: str) -> tfds.features.Image:
    return tfds.features.Image(shape=(None, None, 1), encoding_format="png", use_colormap=True, doc=doc)


def _label_feature(name: str) -> tfds.features.FeatureConnector:
    kind = _kind(name)
    if kind.form != "map":
        doc = f"{kind.description.capitalize()}. NaN unless `has_{name}`."
        return tfds.features.Tensor(shape=(_value_count(kind),), dtype=np.float32, doc=doc)
    absent = f"All {UNLABELLED} unless `has_{name}`."
    if not kind.channels:
        return _mask_feature(f"1 on {kind.description}, else 0. {absent}")
    doc = f"The first channels are {', '.join(kind.channels)}: 1, 0, or {UNLABELLED} where unknown. {absent}"
    return tfds.features.Image(shape=(None, None, 3), encoding_format="png", doc=doc)


def to_record(example: Example, labels: Sequence[str], photo_file: bytes = b"") -> dict[str, Any]:
    """`photo_file` is kept as it is when TFDS can decode it to `example.image`."""
    record = {
        "id": example.id,
        "image": photo_file if _is_storable(photo_file) else _png(example.image[..., ::-1]),
        "fov": _png(example.fov),
        "fov_detected": example.fov_detected,
        "group": example.group,
        "subject": example.subject,
    }
    present = {**example.labels, "vessels": example.vessels, "second_observer": example.second_observer}
    for name in labels:
        label = present.get(name)
        record[name] = _encode(_kind(name), label, example.fov.shape)
        record[f"has_{name}"] = label is not None
    return record


def _encode(kind: Kind, label: np.ndarray | None, shape: tuple[int, ...]) -> Any:
    if kind.form != "map":
        return np.full(_value_count(kind), np.nan, np.float32) if label is None else label
    pixels = np.full((*shape, 3 if kind.channels else 1), UNLABELLED if label is None else 0, np.uint8)
    if label is not None:
        levels = label if label.dtype == bool else np.where(np.isnan(label), np.uint8(UNLABELLED), label >= 0.5)
        pixels[..., : kind.channel_count] = np.atleast_3d(levels)
    return _png(pixels[..., ::-1])


def _decode(kind: Kind, stored: Any) -> np.ndarray:
    if kind.form != "map":
        return np.asarray(stored, np.float32)
    levels = np.ascontiguousarray(stored[..., : kind.channel_count] if kind.channels else stored[..., 0])
    return levels.view(bool) if levels.max() <= 1 else np.where(levels == UNLABELLED, np.float32("nan"), levels)


def from_record(record: Mapping[str, Any]) -> Example:
    names = [name for name in record if record.get(f"has_{name}")]
    labels = {name: _decode(_kind(name), record[name]) for name in names}
    return Example(
        id=record["id"].decode(),
        image=record["image"],
        vessels=labels.pop("vessels", None),
        fov=record["fov"][..., 0].view(bool),
        fov_detected=bool(record["fov_detected"]),
        second_observer=labels.pop("second_observer", None),
        group=record["group"].decode(),
        subject=record["subject"].decode(),
        labels=labels,
    )


def _is_storable(content: bytes) -> bool:
    """TFDS reads JPEG and PNG, but keeps an alpha channel and ignores EXIF rotation."""
    if not content.startswith((b"\xff\xd8", b"\x89PNG")):
        return False
    with Image.open(io.BytesIO(content)) as picture:
        return picture.mode == "RGB" and picture.getexif().get(ExifTags.Base.Orientation, 1) == 1


def _png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", pixels.astype(np.uint8))[1].tobytes()
