"""MediaPipe's own ImageSegmenter. Its OpenCV collides with ours, so it lives in another environment."""

import os
import subprocess

import numpy as np
import pytest
from exporting import dice, missing, sample_photo

from tfretina import Segmenter
from tfretina.data.synthetic import generate
from tfretina.imaging.fov import find_fov

CLIENT = """
import sys
import mediapipe, numpy
from mediapipe.tasks.python.vision import ImageSegmenter

with ImageSegmenter.create_from_model_path(sys.argv[1]) as segmenter:
    assert segmenter.labels == ["vessel"]
    for path in sys.argv[2:]:
        result = segmenter.segment(mediapipe.Image(mediapipe.ImageFormat.SRGB, numpy.load(path)))
        numpy.save(path, result.confidence_masks[0].numpy_view().squeeze())
"""


def filled_by_its_field(photo):
    left, top, right, bottom = find_fov(photo).box
    return photo[top:bottom, left:right]


@pytest.mark.parametrize("quantization", ["none", "float16", "int8"])
def test_image_segmenter_finds_what_predict_finds(bundled_export, quantization, tmp_path):
    python = os.environ.get("TFRETINA_MEDIAPIPE_PYTHON")
    if not python:
        missing("TFRETINA_MEDIAPIPE_PYTHON does not name a Python that has mediapipe")
    model = bundled_export(quantization) / "model.tflite"
    photos = {
        tmp_path / "sample.npy": sample_photo(),
        tmp_path / "generated.npy": filled_by_its_field(generate(100).image),
    }
    for path, photo in photos.items():
        np.save(path, np.ascontiguousarray(photo))
    subprocess.run([python, "-c", CLIENT, model, *photos], check=True)
    for path, photo in photos.items():
        assert dice(np.load(path) >= 0.5, Segmenter.load(model).segment(photo).mask) >= 0.9
