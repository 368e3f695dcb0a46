"""How an `Example` is stored in TFDS, in both directions."""

import io
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import tensorflow_datasets as tfds
from PIL import ExifTags, Image

from tfretina.data.example import Example

UNLABELLED = 255
"""Fills a label that does not exist, since TFDS has no absent images and 0 would mean "no vessel"."""


class Photo(tfds.features.Image):
    """A PNG or the publisher's JPEG, which TensorFlow decodes to the same pixels as OpenCV."""

    def decode_example(self, example: Any) -> Any:
        import tensorflow as tf

        # TensorFlow's default for JPEG is a faster, rougher transform. The op also decodes PNG.
        return tf.io.decode_jpeg(example, channels=3, dct_method="INTEGER_ACCURATE")


def make_features(*, second_observer: bool) -> tfds.features.FeaturesDict:
    def mask(doc: str) -> tfds.features.Image:
        return tfds.features.Image(shape=(None, None, 1), encoding_format="png", use_colormap=True, doc=doc)

    features = {
        "id": tfds.features.Text(doc="The photo's file name without its suffix."),
        "image": Photo(shape=(None, None, 3), doc="RGB, at the publisher's resolution."),
        "fov": mask("1 inside the field of view, else 0."),
        "fov_detected": tfds.features.Scalar(np.bool_, doc="tfretina found `fov`; the publisher has none."),
        "group": tfds.features.Text(doc="The disease group, or empty."),
        "subject": tfds.features.Text(doc="Shared by the photos of one person, or empty."),
    }
    for label in ("vessels", "second_observer") if second_observer else ("vessels",):
        features[label] = mask(f"1 on vessels, else 0. All {UNLABELLED} unless `has_{label}`.")
        features[f"has_{label}"] = tfds.features.Scalar(np.bool_)
    return tfds.features.FeaturesDict(features)


def to_record(example: Example, *, second_observer: bool, photo_file: bytes = b"") -> dict[str, Any]:
    """`photo_file` is kept as it is when TFDS can decode it to `example.image`."""
    record = {
        "id": example.id,
        "image": photo_file if _is_storable(photo_file) else _png(example.image[..., ::-1]),
        "fov": _png(example.fov),
        "fov_detected": example.fov_detected,
        "group": example.group,
        "subject": example.subject,
    }
    for name in ("vessels", "second_observer") if second_observer else ("vessels",):
        label = getattr(example, name)
        record[name] = _png(np.full(example.fov.shape, UNLABELLED) if label is None else label)
        record[f"has_{name}"] = label is not None
    return record


def from_record(record: Mapping[str, Any]) -> Example:
    def label(name: str) -> np.ndarray | None:
        return record[name][..., 0].view(bool) if record.get(f"has_{name}") else None

    return Example(
        id=record["id"].decode(),
        image=record["image"],
        vessels=label("vessels"),
        fov=record["fov"][..., 0].view(bool),
        fov_detected=bool(record["fov_detected"]),
        second_observer=label("second_observer"),
        group=record["group"].decode(),
        subject=record["subject"].decode(),
    )


def _is_storable(content: bytes) -> bool:
    """TFDS reads JPEG and PNG, but keeps an alpha channel and ignores EXIF rotation."""
    if not content.startswith((b"\xff\xd8", b"\x89PNG")):
        return False
    with Image.open(io.BytesIO(content)) as picture:
        return picture.mode == "RGB" and picture.getexif().get(ExifTags.Base.Orientation, 1) == 1


def _png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", pixels.astype(np.uint8))[1].tobytes()
