"""examples/web in headless Chromium, at a phone's size."""

import io
import re

import cv2
import numpy as np
import pytest
from browsing import browser  # noqa: F401
from clients import PHONE, WEB, choose, launched, opened, serving, settled, shown_layer, shown_mask
from exporting import dice, missing, sample_photo
from PIL import Image

from tfretina import Segmenter
from tfretina.analysis import grading, landmarks, locating, quality, result
from tfretina.data.synthetic import generate
from tfretina.errors import TfretinaError
from tfretina.imaging import decoders, frame
from tfretina.imaging.photos import decode_photo, sample_photo_path
from tfretina.imaging.writing import write_image
from tfretina.inference import closeups
from tfretina.kinds import KINDS


@pytest.fixture(scope="module")
def export(bundled_export):
    if not (WEB / "build").is_dir():
        missing("run `npm install` in examples/web")
    return bundled_export("int8")


@pytest.fixture(scope="module")
def segmenter(export):
    return Segmenter.load(export, threads=1)


@pytest.fixture(scope="module")
def page(browser, export):  # noqa: F811
    """One page for most tests, which is afterwards seen to have only ever read from its own server."""
    requests = []
    with serving(export) as server, browser.new_context(**PHONE) as context:
        context.on("request", lambda request: requests.append(request))
        yield opened(context, server)
    assert all(each.method == "GET" and each.url.removeprefix("blob:").startswith(server.address) for each in requests)


def eye(side=480):
    return cv2.resize(sample_photo(), (side, side), interpolation=cv2.INTER_AREA)


def blurred(photo):
    return cv2.GaussianBlur(photo, (0, 0), len(photo) / 80)


def figure(page, label):
    return page.inner_text(f"#figures dt:text-is('{label}') + dd")


def numbers(text):
    return [float(number) for number in re.findall(r"[\d.]*\d", text)]


def test_the_page_credits_the_training_sets(page):
    assert any(line.startswith("idrid: CC BY 4.0; Porwal") for line in page.locator("#credits li").all_text_contents())


def test_the_page_finds_what_predict_finds(page, segmenter):
    said, expected = choose(page, sample_photo_path()), segmenter.segment(sample_photo_path())
    layer = shown_layer(page)
    assert dice(layer[..., 3] > 0, expected.mask) >= 0.97
    assert dice(layer[..., 2] > layer[..., 0], expected.mask & (expected.outputs["av"].argmax(axis=2) == 0)) >= 0.95
    assert numbers(said) == pytest.approx([100 * expected.mask[expected.usable].mean()], abs=0.3)
    assert numbers(figure(page, "Quality"))[0] == pytest.approx(expected.quality, abs=0.02)
    disc = expected.disc_circle
    assert numbers(figure(page, "Disc")) == pytest.approx([disc.diameter, disc.centre.real, disc.centre.imag], abs=10)
    assert numbers(figure(page, "Fovea")) == pytest.approx(expected.fovea, abs=2)
    assert figure(page, "Eye")[0].upper() == expected.laterality
    assert page.inner_text("#name") == sample_photo_path().name
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("quantization", ["none", "float16"])
def test_the_other_precisions(browser, export, bundled_export, quantization, tmp_path):  # noqa: F811
    write_image(tmp_path / "cut.png", photo := generate(101).image[70:-70])
    with serving(bundled_export(quantization)) as server, browser.new_context(**PHONE) as context:
        choose(page := opened(context, server), tmp_path / "cut.png")
        expected = Segmenter.load(bundled_export(quantization), threads=1).segment(photo)
        assert dice(shown_mask(page), expected.mask) >= 0.97


def test_a_vessel_network_of_the_first_release_runs(browser, export, version_1):  # noqa: F811
    for name in ("overview.tflite", "av.tflite"):
        (version_1 / "export" / name).symlink_to(export / name)
    write_image(version_1 / "eye.png", eye())
    with serving(version_1 / "export") as server, browser.new_context(**PHONE) as context:
        choose(page := opened(context, server), version_1 / "eye.png")
        assert settled(page) == "done"


def surrounded(colour, margins):
    photo = generate(100)
    inside = np.pad(photo.fov, margins)[..., None]
    return np.where(inside, np.pad(photo.image, (*margins, (0, 0))), np.uint8(colour))


PICTURES = {
    "small field": lambda: surrounded((0, 0, 0), ((300, 400), (900, 400))),
    "white surround": lambda: surrounded((255, 255, 255), ((20, 90), (300, 50))),
    "blue surround": lambda: surrounded((40, 90, 160), ((60, 60), (60, 60))),
    "crop": lambda: sample_photo()[300:900, 300:1000],
}


@pytest.mark.parametrize("name", PICTURES)
def test_the_field_is_found_in_any_surround(page, segmenter, name, tmp_path):
    write_image(tmp_path / "photo.png", photo := PICTURES[name]())
    choose(page, tmp_path / "photo.png")
    assert dice(shown_mask(page), segmenter.segment(photo).mask) >= 0.97


def test_a_turned_camera_and_saving_and_sharing(page, segmenter, tmp_path):
    path, turned = tmp_path / "<b>left eye.jpg", Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(generate(103).image[40:-40]).save(path, exif=turned, quality=95)
    page.evaluate("Object.assign(navigator, {canShare: () => true, share: async (data) => (self.shared = data)}), 0")
    choose(page, path, "#camera")
    assert dice(shown_mask(page), segmenter.segment(path).mask) >= 0.97
    assert page.inner_text("#name") == path.name

    def saved(button, ending):
        with page.expect_download() as download:
            page.click(button)
        assert download.value.suggested_filename.endswith(ending)
        return download.value.path().read_bytes()

    assert saved("#save-photo", "left eye.jpg") == path.read_bytes()
    mask = decode_photo(saved("#save-mask", "left eye-mask.png")).rgb[..., 0]
    np.testing.assert_array_equal(mask, 255 * shown_mask(page))
    sheet = saved("#save", "left eye-result.jpg")
    assert decode_photo(sheet).rgb.shape[0] > 1280
    page.click("#share")
    assert page.wait_for_function("() => self.shared?.files[0].size").json_value() == len(sheet)


UNGRADABLE = {
    "blurred": lambda: blurred(eye()),
    "two eyes": lambda: np.hstack([eye(), eye()]),
    "text": lambda: cv2.putText(np.full((300, 400, 3), 240, np.uint8), "Notes", (30, 170), 0, 3, (30, 30, 90), 3),
    "blank": lambda: np.full((300, 400, 3), 90, np.uint8),
    "tiny": lambda: eye(40),
}


@pytest.mark.parametrize("name", UNGRADABLE)
def test_an_ungradable_picture_gets_predicts_advice_and_no_figure(page, segmenter, name, tmp_path):
    write_image(tmp_path / "photo.png", photo := UNGRADABLE[name]())
    assert choose(page, tmp_path / "photo.png") == segmenter.segment(photo).advice
    assert "Arteries" not in page.inner_text("#figures")


def test_the_page_has_pythons_numbers_and_words(page):
    rules = page.evaluate("async () => ({...await import('./analysis/rules.js')})")
    assert rules.pop("FAULTS") == [list(grading._FAULTS[name]) for name in KINDS["faults"].channels]
    assert rules.pop("CONTENT") == [list(pair) for pair in grading._CONTENT.items()]
    assert rules.pop("CONTENT_CHANNELS") == list(KINDS["content"].channels)
    modules = (closeups, decoders, frame, grading, landmarks, locating, quality, result)
    assert rules == {name: value for module in modules for name, value in vars(module).items() if name in rules}


def encoded(kind="JPEG", **options):
    Image.fromarray(eye()).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def test_jpegs_are_damaged_if_python_says_so(page):
    def is_refused(content):
        try:
            return not decode_photo(content)
        except TfretinaError:
            return True

    plain, fitted, restarting = encoded(), encoded(optimize=True, subsampling=0), encoded(restart_marker_rows=1)
    progressive = encoded(progressive=True)
    whole = [plain, fitted, restarting, progressive, plain + plain[:900], plain[:-2] + bytes(700) + plain[-2:]]
    broken = [progressive[:9000], plain[:300]]
    for each in (plain, fitted, restarting):
        broken += [each[:9000], each[:9000] + each[-2:], each[:6000] + bytes(512) + each[6512:]]
    script = """async (files) => {
        const { isDamagedJpeg } = await import("./analysis/jpeg.js");
        return files.map((hex) => isDamagedJpeg(Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16))));
    }"""
    expected = [False] * len(whole) + [True] * len(broken)
    assert page.evaluate(script, [each.hex() for each in whole + broken]) == expected
    assert list(map(is_refused, whole + broken)) == expected


UNREADABLE = {
    "cut.jpg": (lambda: encoded()[:9000], decoders.DAMAGED),
    "cut.png": (lambda: encoded("PNG")[:90_000], decoders.DAMAGED),
    "empty.jpg": (bytes, "The file is empty."),
    "<b>.jpg": (lambda: b"no photo", "Choose a JPEG or PNG photo."),
    "12 bits.png": (lambda: cv2.imencode(".png", eye().astype(np.uint16) << 4)[1].tobytes(), "Save it with 8 bits"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_gets_its_cause(page, name, tmp_path):
    make, cause = UNREADABLE[name]
    (tmp_path / name).write_bytes(make())
    said = choose(page, tmp_path / name)
    assert f"cannot read {name}" in said
    assert cause in said
    assert not page.is_visible("#picture")


def test_the_worker_may_reach_no_other_server(page, export):
    with serving(export) as other:
        fetching = "(address) => fetch(address, {mode: 'no-cors'}).then(() => 'fetched', () => 'refused')"
        assert page.workers[-1].evaluate(fetching, other.address) == "refused"
        assert page.workers[-1].evaluate(fetching, page.url) == "fetched"


def test_a_missing_network_is_named(browser, export, tmp_path):  # noqa: F811
    for name in ("model.tflite", "av.tflite"):
        (tmp_path / name).symlink_to(export / name)
    with serving(tmp_path) as server, browser.new_context(**PHONE) as context:
        assert re.search("lacks overview.tflite.*tfretina export", opened(context, server).inner_text("#status"))


def test_a_failed_download_is_retried_and_the_page_then_installs_and_works_offline(browser, export, tmp_path):  # noqa: F811
    write_image(tmp_path / "eye.png", eye())
    with serving(export) as server, browser.new_context(**PHONE) as context:
        server.unreachable = ("litert.js",)
        page = opened(context, server)
        for server.unreachable in [(".wasm",), ()]:
            assert page.inner_text("#status") == "The download failed. Check the connection, and try again."
            page.click("#retry")
            settled(page)
        page.wait_for_selector("#offline")
        devtools = context.new_cdp_session(page)
        errors = devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]
        assert {error["errorId"] for error in errors} <= {"in-incognito"}

        server.unreachable = ("",)
        devtools.send("Network.clearBrowserCache")
        page.goto(f"{server.address}index.html?from=home")
        assert settled(page) == "ready"
        assert choose(page, tmp_path / "eye.png").startswith("Gradable")


def test_the_viewfinder_judges_frames_and_keeps_the_best(browser, export, tmp_path):  # noqa: F811
    sharp, soft = (np.pad(each, ((0, 0), (80, 80), (0, 0))) for each in (eye(), blurred(eye())))
    frames = [b"FRAME\n" + cv2.cvtColor(each, cv2.COLOR_RGB2YUV_I420).tobytes() for each in (soft, sharp)]
    (tmp_path / "film.y4m").write_bytes(b"YUV4MPEG2 W640 H480 F2:1 Ip C420jpeg\n" + 3 * frames[0] + 3 * frames[1])
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={tmp_path / 'film.y4m'}"]
    with serving(export) as server, launched(browser.browser_type, flags) as filming:
        page = opened(context := filming.new_context(**PHONE, permissions=[]), server)
        page.click("#watch")
        assert settled(page) == "failed"
        assert "The camera is blocked" in page.inner_text("#status")

        context.grant_permissions(["camera"])
        page.click("#watch")
        page.wait_for_selector("#status:has-text('good enough')")
        page.wait_for_selector("#status:has-text('Focus again')")
        page.click("#keep")
        assert settled(page) == "done"
        assert page.inner_text("#status").startswith("Gradable")
        assert re.fullmatch(r"camera(-\d+){6}\.png", page.inner_text("#name"))
        assert not page.evaluate("document.getElementById('video').srcObject.active")
