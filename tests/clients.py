"""The web page and MediaPipe as their users drive them. As a script, it compares both with `predict`:

python tests/clients.py EXPORT_FOLDER PHOTO...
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
from exporting import dice

from tfretina import Segmenter
from tfretina.errors import TfretinaError
from tfretina.imaging.frame import resize
from tfretina.inference.flatbuffer import input_size

WEB = Path(__file__).resolve().parents[1] / "examples" / "web"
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


def launched(chromium, flags=()):
    return chromium.launch(executable_path=shutil.which("chromium") or shutil.which("chromium-browser"), args=flags)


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


def _overview_of(export, photo):
    overview = Interpreter(str(export / "overview.tflite"))
    frame = resize(photo, (256, 256)).astype(overview.get_input_details()[0]["dtype"])
    return {name: values[0] for name, values in overview.get_signature_runner()(photo=frame[None]).items()}


def is_gradable_in_app(export, photo):
    """By the app's path of docs/mobile.md."""
    outputs = _overview_of(export, photo)
    retina = outputs["retina"] >= 0.5
    is_fundus = outputs["content"].max() < 0.5 <= max(outputs["disc_centre"].max(), outputs["fovea"].max())
    return is_fundus and retina.mean() >= 0.01 and (outputs["usable"][retina] >= 0.5).mean() >= 0.6


def mediapipe_masks(export, photos):
    """The vessels of each photo, by the app's path of docs/mobile.md."""
    overviews = [_overview_of(export, photo) for photo in photos]
    retinas = [each["retina"] for each in overviews]
    size = input_size((export / "model.tflite").read_bytes())
    crops = [_crop_round(seen, photo, size) for seen, photo in zip(overviews, photos, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{n}.npy") for n in range(len(photos))]
        for file, photo, (corner, sides) in zip(files, photos, crops, strict=True):
            np.save(file, resize(_moved(photo, *-corner, sides), (size, size)))
        subprocess.run([MEDIAPIPE_PYTHON, "-c", MEDIAPIPE_CLIENT, export / "model.tflite", *files], check=True)
        for file, photo, retina, (corner, sides) in zip(files, photos, retinas, crops, strict=True):
            probability = _moved(cv2.resize(np.load(file), sides), *corner, photo.shape[1::-1])
            yield (probability >= 0.5) & (cv2.resize(retina, photo.shape[1::-1]) >= 0.5)


def _crop_round(seen, photo, size):
    corner, box = np.reshape(cv2.boundingRect(np.uint8(seen["retina"] >= 0.5)), (2, 2)) * photo.shape[1::-1] / 256
    disc_area = (seen["disc"] >= 0.7).mean() * photo[..., 0].size
    zoom = max(box.max() / box.max().clip(704, 1280), 2 * np.sqrt(disc_area / np.pi) / 220)
    sides = np.maximum(box, size * zoom).round()
    return (corner + (box - sides) / 2).round(), sides.astype(int)


def _moved(image, right, down, size):
    return cv2.warpAffine(image, np.float32([[1, 0, right], [0, 1, down]]), size, flags=cv2.INTER_NEAREST)


def _compare(export, paths):
    from playwright.sync_api import sync_playwright

    segmenter, rows, gradable = Segmenter.load(export, threads=1), {}, {}
    with serving(export) as server, sync_playwright() as playwright:
        page = opened(launched(playwright.chromium).new_context(**PHONE), server)
        for path in paths:
            said = choose(page, path)
            try:
                result = segmenter.segment(path)
            except TfretinaError as error:
                rows[path] = f"{error} | page: {said}"
                continue
            rows[path] = f"gradable {result.gradable}, in an app {is_gradable_in_app(export, result.photo.rgb)}"
            if result.gradable and said.startswith("Gradable"):
                gradable[path] = result.photo.rgb, result.mask
                rows[path] += f", page {dice(shown_mask(page), result.mask):.4f}"
            elif said != result.advice:
                rows[path] += f", DIFFERS: {result.advice} | page: {said}"
    if MEDIAPIPE_PYTHON:
        for path, mask in zip(gradable, mediapipe_masks(export, [rgb for rgb, _ in gradable.values()]), strict=True):
            rows[path] += f", MediaPipe {dice(mask, gradable[path][1]):.4f}"
    for path, row in rows.items():
        print(f"{Path(path).name}: {row}")


if __name__ == "__main__":
    _compare(Path(sys.argv[1]), sys.argv[2:])
