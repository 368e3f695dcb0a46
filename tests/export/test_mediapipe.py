"""The app's path of docs/mobile.md, with MediaPipe's own ImageSegmenter."""

import shutil

import cv2
import numpy as np
import pytest
from clients import MEDIAPIPE_PYTHON, is_gradable_in_app, mediapipe_masks
from exporting import dice, missing, sample_photo

from tfretina import Segmenter
from tfretina.data.synthetic import generate
from tfretina.inference.bundle import open_model


@pytest.mark.parametrize("quantization", ["none", "float16", "int8"])
def test_image_segmenter_finds_what_predict_finds(bundled_export, quantization):
    if not MEDIAPIPE_PYTHON:
        missing("TFRETINA_MEDIAPIPE_PYTHON does not name a Python that has mediapipe")
    photos = {"sample": sample_photo()}
    if quantization == "int8":
        photos["cut"] = sample_photo()[200:-200]
        photos["off centre"] = np.pad(generate(100).image, ((20, 90), (300, 50), (0, 0)), "edge")
    export = bundled_export(quantization)
    segmenter = Segmenter.load(export, threads=1)
    for name, mask in zip(photos, mediapipe_masks(export, list(photos.values())), strict=True):
        assert dice(mask, segmenter.segment(photos[name]).mask) >= 0.93, name


def test_one_look_at_the_raw_frame_tells_whether_to_retake(bundled_export):
    photo = np.pad(sample_photo()[::2, ::2], ((0, 0), (120, 120), (0, 0)))
    frames = [photo, cv2.GaussianBlur(photo, (0, 0), 9), np.full_like(photo, 200)]
    assert [is_gradable_in_app(bundled_export("int8"), frame) for frame in frames] == [True, False, False]


@pytest.mark.parametrize(("blur", "noise"), [(8, 2), (10, 8)])
def test_a_large_frames_noise_does_not_pass_for_detail(tmp_path, blur, noise):
    shutil.copy(open_model("fundus-open").tflite_file("overview"), tmp_path / "overview.tflite")
    soft = cv2.GaussianBlur(sample_photo(), (0, 0), blur)
    assert not is_gradable_in_app(tmp_path, np.uint8(np.random.default_rng(0).normal(soft, noise).clip(0, 255)))
