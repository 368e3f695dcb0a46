"""examples/web in headless Chromium, at a phone's size."""

import base64
import functools
import http.server
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from browsing import browser  # noqa: F401
from exporting import dice, missing, sample_photo
from PIL import Image

from tfretina import Segmenter
from tfretina.data.synthetic import generate
from tfretina.imaging.photos import sample_photo_path
from tfretina.imaging.writing import write_image

WEB = Path(__file__).resolve().parents[2] / "examples" / "web"


@pytest.fixture
def open_page(browser, tmp_path):  # noqa: F811
    """Serves the page with a model file, and afterwards sees that it only ever read from that server."""
    if not (WEB / "node_modules").is_dir():
        missing("run `npm install` in examples/web")
    site = tmp_path / "site"
    site.mkdir()
    for path in WEB.iterdir():
        if path.name != "model.tflite":
            (site / path.name).symlink_to(path)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    requests = []
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        browser.new_context(viewport={"width": 360, "height": 740}, is_mobile=True) as context,
    ):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        context.on("request", lambda request: requests.append(request))

        def open_page(model):
            if model:
                (site / "model.tflite").symlink_to(model)
            page = context.new_page()
            page.goto(address)
            page.wait_for_selector("body:not([data-state=busy])")
            return page

        yield open_page
        server.shutdown()
    assert all(request.method == "GET" and request.url.startswith(address) for request in requests)


def choose(page, path, button="#file"):
    page.set_input_files(button, path)
    page.wait_for_selector("body:not([data-state=busy])", timeout=120_000)


def shown_mask(page):
    assert page.is_visible("#vessels"), page.inner_text("#status")
    png = base64.b64decode(page.locator("#vessels").evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)[..., 3] > 0


@pytest.mark.parametrize("quantization", ["none", "float16", "int8"])
def test_the_page_finds_what_predict_finds(open_page, bundled_export, quantization):
    model = bundled_export(quantization) / "model.tflite"
    page = open_page(model)
    choose(page, sample_photo_path())
    assert dice(shown_mask(page), Segmenter.load(model).segment(sample_photo_path()).mask) >= 0.97
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_margins_cut_fields_crops_and_turned_cameras(open_page, bundled_export, tmp_path):
    model = bundled_export("none") / "model.tflite"
    write_image(tmp_path / "margins.png", np.pad(generate(100).image, ((20, 90), (300, 50), (0, 0)), "edge"))
    write_image(tmp_path / "cut.png", np.pad(generate(101).image[70:-70], ((30, 30), (0, 0), (0, 0))))
    write_image(tmp_path / "crop.png", sample_photo()[300:900, 300:1000])
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(generate(103).image[40:-40]).save(tmp_path / "turned.jpg", exif=turned, quality=95)
    page = open_page(model)
    for name in ["margins.png", "cut.png", "crop.png", "turned.jpg"]:
        choose(page, tmp_path / name, "#camera")
        assert dice(shown_mask(page), Segmenter.load(model).segment(tmp_path / name).mask) >= 0.97, name

    (tmp_path / "<b>.jpg").write_text("no photo")
    choose(page, tmp_path / "<b>.jpg")
    assert "cannot read <b>.jpg" in page.inner_text("#status")
    assert not page.is_visible("#vessels")


def test_a_missing_model_gets_advice(open_page):
    assert "tfretina export" in open_page(None).inner_text("#status")
