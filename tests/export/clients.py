"""The web page and MediaPipe as their users drive them. As a script, it compares both with `predict`:

python tests/export/clients.py EXPORT_FOLDER PHOTO...
"""

import base64
import http.server
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tfretina import Segmenter
from tfretina.errors import TfretinaError

WEB = Path(__file__).resolve().parents[2] / "examples" / "web"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True}
MEDIAPIPE_PYTHON = os.environ.get("TFRETINA_MEDIAPIPE_PYTHON")
"""MediaPipe's OpenCV collides with ours, so it lives in another environment."""
MEDIAPIPE_CLIENT = """
import sys
import mediapipe, numpy
from mediapipe.tasks.python.vision import ImageSegmenter

with ImageSegmenter.create_from_model_path(sys.argv[1]) as segmenter:
    assert segmenter.labels == ["vessel"]
    for path in sys.argv[2:]:
        result = segmenter.segment(mediapipe.Image(mediapipe.ImageFormat.SRGB, numpy.load(path)))
        numpy.save(path, result.confidence_masks[0].numpy_view().squeeze())
"""


class _Files(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if not self.path.endswith(self.server.unreachable):
            super().do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def serving(export):
    """The page with an export's networks. The server hangs up on paths that end as one of its `unreachable`."""
    with tempfile.TemporaryDirectory() as site:
        for path in [*(path for path in WEB.iterdir() if path.suffix != ".tflite"), *export.glob("*.tflite")]:
            Path(site, path.name).symlink_to(path.resolve())
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=site)) as server:
            server.address, server.unreachable = f"http://127.0.0.1:{server.server_port}/", ()
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield server
            finally:
                server.shutdown()


def settled(page):
    """The page's state, once it is not busy."""
    return page.wait_for_selector("body:not([data-state=busy])", timeout=120_000).get_attribute("data-state")


def opened(context, server):
    page = context.new_page()
    page.goto(server.address)
    settled(page)
    return page


def choose(page, path, button="#file"):
    """What the page says of the photo."""
    page.set_input_files(button, path)
    settled(page)
    return page.inner_text("#status")


def shown_layer(page):
    """The vessels' canvas as BGRA."""
    assert page.is_visible("#vessels"), page.inner_text("#status")
    png = base64.b64decode(page.locator("#vessels").evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)


def shown_mask(page):
    return shown_layer(page)[..., 3] > 0


def mediapipe_masks(export, photos):
    """The vessels of each photo, by the app's path of docs/mobile.md."""
    overview = Interpreter(str(export / "overview.tflite"))
    run, kind = overview.get_signature_runner(), overview.get_input_details()[0]["dtype"]
    retinas = [run(photo=cv2.resize(photo, (256, 256))[None].astype(kind))["retina"][0] for photo in photos]
    squares = [_square_round(retina, photo) for retina, photo in zip(retinas, photos, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{n}.npy") for n in range(len(photos))]
        for file, photo, (left, top, side) in zip(files, photos, squares, strict=True):
            np.save(file, _moved(photo, -left, -top, (side, side)))
        subprocess.run([MEDIAPIPE_PYTHON, "-c", MEDIAPIPE_CLIENT, export / "model.tflite", *files], check=True)
        for file, photo, retina, (left, top, _) in zip(files, photos, retinas, squares, strict=True):
            size = photo.shape[1::-1]
            yield (_moved(np.load(file), left, top, size) >= 0.5) & (cv2.resize(retina, size) >= 0.5)


def _square_round(retina, photo):
    left, top, width, height = cv2.boundingRect(np.uint8(retina >= 0.5)) * np.tile(photo.shape[1::-1], 2) / 256
    side = round(1.02 * max(width, height))
    return round(left + (width - side) / 2), round(top + (height - side) / 2), side


def _moved(image, right, down, size):
    return cv2.warpAffine(image, np.float32([[1, 0, right], [0, 1, down]]), size, flags=cv2.INTER_NEAREST)


def _compare(export, paths):
    from exporting import dice
    from playwright.sync_api import sync_playwright

    segmenter, rows, gradable = Segmenter.load(export), {}, {}
    with serving(export) as server, sync_playwright() as playwright:
        page = opened(playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context(**PHONE), server)
        for path in paths:
            said = choose(page, path)
            try:
                result = segmenter.segment(path)
                advice = result.advice
            except TfretinaError as error:
                advice = str(error)
            agrees = said.startswith("Gradable") == (advice is None)
            rows[path] = f"verdict {'same' if agrees else 'DIFFERS'}"
            if advice is None and agrees:
                gradable[path] = result.photo.rgb, result.mask
                rows[path] += f", page {dice(shown_mask(page), result.mask):.4f}"
            elif said != advice:
                rows[path] += f"\n    page: {said}\n    predict: {advice}"
    if MEDIAPIPE_PYTHON:
        for path, mask in zip(gradable, mediapipe_masks(export, [rgb for rgb, _ in gradable.values()]), strict=True):
            rows[path] += f", MediaPipe {dice(mask, gradable[path][1]):.4f}"
    for path, row in rows.items():
        print(f"{Path(path).name}: {row}")


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1]))
    _compare(Path(sys.argv[1]), sys.argv[2:])
