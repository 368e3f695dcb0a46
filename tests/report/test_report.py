import io
import shutil

import cv2
import numpy as np
import pytest
from browsing import browser  # noqa: F401
from PIL import Image

from tfretina.cohort.pictures import Findings
from tfretina.imaging import drawing
from tfretina.imaging.writing import write_image
from tfretina.report import write_report
from tfretina.report.contents import short_names
from tfretina.tables import Column, write_csv


@pytest.fixture
def page(browser, tmp_path):  # noqa: F811
    """Fails the test if it logs an error or reaches beyond its folder."""
    page = browser.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def open_report(page, tmp_path):
    def show(rows, *about):
        page.goto(write_report(tmp_path, rows, *about).as_uri())
        return page

    return show


def ok(name, **more):
    return {"input": name, "status": "ok", "gradable": "true", **more}


ROWS = [
    ok("a/eye10.jpg", density=0.12, junctions=7, laterality="L"),
    ok("a/eye2.jpg", warnings="only 80% in view; dark", density=0.05, junctions=9),
    {"input": "b/eye3.jpg", "status": "failed", "reason": "The file is empty.", "density": None},
    ok("b/eye4.jpg", warnings="only 61% in view", density=0.1, tortuosity=float("nan"), junctions=8),
    ok("b/eye5.jpg", gradable="false", reason="Ungradable: blurred; dark. Retake it."),
]


def names(page):
    return page.locator("article h3").all_text_contents()


def counts(page):
    return {tile[0]: tile[1] for tile in map(str.splitlines, page.locator("#counts button").all_inner_texts())}


def test_each_count_is_the_tables_and_lists_its_photos(open_report):
    page = open_report(ROWS)
    expected = {"Photos": 5, "OK": 4, "Gradable": 3, "Ungradable": 1, "Failed": 1, "With warnings": 2}
    assert counts(page) == {label: str(total) for label, total in expected.items()}
    for tile, total in zip(page.locator("#counts button").all(), expected.values(), strict=True):
        tile.click()
        assert len(names(page)) == total


def test_rows_without_a_verdict_are_counted_apart(open_report):
    found = counts(open_report([*ROWS, {"input": "old.jpg", "status": "ok"}]))
    assert (found["OK"], found["Gradable"], found["Not graded"]) == ("5", "3", "1")


def test_every_reason_is_listed_and_lists_its_photos(open_report):
    page = open_report([*ROWS, *(ok(f"{letter}.jpg", warnings=letter) for letter in "uvwxyz")])
    assert page.locator(".note").first.text_content() == "2 warnedonly …% in view"
    page.locator(".note").first.click()
    assert names(page) == ["a/eye2.jpg", "b/eye4.jpg"]
    page.click("text=4 more")
    page.locator("#more-notes .note").last.click()
    assert (names(page), page.locator(".note").count()) == (["z.jpg"], 10)
    page.click("#filters button")
    assert len(names(page)) == 8


def test_a_bar_lists_the_photos_that_it_counts(open_report):
    page = open_report(ok(f"{i}.jpg", density=value) for i, value in enumerate(np.linspace(0.01, 0.2, 50) ** 2))
    assert page.locator("figcaption").all_text_contents() == ["Vessel densitymedian 0.01103, n\xa0=\xa050"]
    seen = []
    for bar in page.locator("#charts .bars button").all():
        bar.dispatch_event("click")
        assert len(names(page)) == int(bar.get_attribute("title").split()[0])
        seen += names(page)
    assert seen == [f"{i}.jpg" for i in range(50)]


def test_groups_are_compared_on_any_figure(open_report):
    page = open_report(ROWS)
    page.select_option("[name=compare]", "junctions")
    assert [text.replace("\xa0", " ") for text in page.locator(".group:has(.name)").all_text_contents()] == [
        "a2 gradablemedian 8, n = 2",
        "b1 gradable1 ungradable1 failedmedian 8, n = 1",
    ]
    page.click(".group >> text=1 ungradable")
    assert names(page) == ["b/eye5.jpg"]
    page.select_option("[name=by]", "eye")
    page.click(".group >> text=Left")
    assert names(page) == ["a/eye10.jpg"]


def test_a_long_list_of_groups_says_that_it_is_cut(open_report):
    page = open_report(ok(f"{patient}/eye.jpg", quality=0.5) for patient in range(30))
    assert "24 largest of 30 groups" in page.text_content("#groups")


def test_problems_come_first_and_the_gallery_sorts_and_filters(open_report):
    def order():
        return [int(name[5:-4]) for name in names(page)]

    page = open_report(ROWS)
    assert order() == [3, 5, 2, 4, 10]
    assert page.locator("article p").nth(1).text_content() == "Ungradable: blurred; dark. Retake it."
    page.select_option("[name=sort]", label="Vessel density")
    assert order() == [2, 4, 10, 3, 5]
    page.select_option("[name=order]", label="Descending")
    assert order() == [10, 4, 2, 3, 5]
    page.select_option("[name=sort]", "junctions")
    assert order() == [2, 4, 10, 3, 5]
    page.select_option("[name=sort]", label="File name")
    assert order() == [5, 4, 3, 10, 2]
    page.select_option("[name=show]", label="With warnings")
    assert order() == [4, 2]
    page.fill("[name=find]", "DARK")
    assert order() == [2]


def test_photos_sort_as_in_the_table_to_its_last_digit(open_report, tmp_path):
    values = 1.0800005 + np.random.default_rng(0).normal(size=60) * np.tile([1e-5, 1e-8], 30)
    rows = [ok(f"{i}.jpg", tortuosity=value) for i, value in enumerate(values)]
    write_csv(tmp_path / "results.csv", ["input", "tortuosity"], rows)
    cells = dict(line.split(",") for line in (tmp_path / "results.csv").read_text().splitlines()[1:])
    page = open_report(rows)
    page.select_option("[name=sort]", "tortuosity")
    assert names(page) == sorted(cells, key=lambda name: float(cells[name]))
    assert page.locator(".sorted dd").all_text_contents() == [cells[name] for name in names(page)]


def test_a_reload_and_back_keep_the_place(open_report):
    page = open_report(ok(f"{i}.jpg", density=i) for i in range(200))
    page.select_option("[name=sort]", "density")
    page.select_option("[name=order]", label="Descending")
    page.fill("#page", "3")
    page.press("#page", "Enter")
    page.locator("article button").last.click()
    page.keyboard.press("ArrowRight")
    page.reload()
    assert (page.text_content("#title"), page.text_content("#position")) == ("19.jpg", "181 of 200")
    assert page.text_content("#range") == "181 to 200 of 200"
    page.go_back()
    assert (page.locator("#viewer").is_visible(), page.text_content("#range")) == (False, "121 to 180 of 200")


def test_an_address_from_another_report_opens(open_report):
    page = open_report(ROWS)
    page.goto(page.url + "#sort=gone&show=x&page=99&photo=99&figure=gone&grouping=constructor&compare=gone&order=")
    assert len(names(page)) == 5


def test_the_model_the_settings_and_the_definitions_are_given(open_report):
    page = open_report(ROWS, {"density": Column("share", "Of vessels.")}, {"settings": {"flips": False}})
    assert page.text_content("#method dl") == "settingsflipsfalse"
    assert page.get_attribute("figcaption", "title") == "density (share): Of vessels."


def pictures_of(folder, name, *, classes):
    """A grey photo, twice the size of its preview."""
    blank = np.zeros((1500, 2048), bool)
    usable, arteries, veins = ~blank, blank.copy(), blank.copy()
    usable[:300], arteries[500:540], veins[900:940] = False, True, True
    disc = cv2.circle(blank.astype(np.uint8), (500, 720), 120, 1, -1).view(bool)
    rgb = np.full((*blank.shape, 3), 100, np.uint8)
    masks = ~blank, usable, arteries | veins, arteries if classes else None, disc
    preview = Findings(rgb, (0, 0, 2048, 1500), *masks, np.array([1200, 720])).preview()
    write_image(folder / f"{name}.jpg", preview.rgb)
    (folder / f"{name}.png").write_bytes(preview.layers_png())
    return {"thumbnail": f"{name}.jpg", "preview": f"{name}.jpg", "layers": f"{name}.png"}


def layers_shown(page):
    """The legend's names for the colours that the viewer's picture holds."""
    page.wait_for_selector("#stage[aria-busy=false]")
    pixels = np.array(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"))
    marks = {"vessel": drawing.VESSEL, "artery": drawing.ARTERY, "vein": drawing.VEIN}
    marks |= {"landmark": drawing.LANDMARK, "left-out": drawing.LEFT_OUT}
    found = set()
    for name, mark in marks.items():
        legend = page.eval_on_selector(f"i.{name}", "swatch => getComputedStyle(swatch).backgroundColor")
        assert legend == f"rgb{tuple(drawing.PALETTE[mark, :3].tolist())}"
        colour = drawing.overlay(np.full((1, 1, 3), 100, np.uint8), np.uint8([[mark]]))[0, 0].astype(float)
        if cv2.inRange(pixels, colour - 3, colour + 3).sum() > 255 * 100:
            found.add(name)
    return found


def test_the_viewer_switches_layers_and_photos_in_a_moved_folder(page, tmp_path):
    rows = [ok(name, junctions=3, **pictures_of(tmp_path / "out", name, classes=name == "a")) for name in "ab"]
    rows.append(ok("older", thumbnail="a.jpg"))
    write_report(tmp_path / "out", rows)
    page.goto((shutil.move(tmp_path / "out", tmp_path / "sent #1") / "report.html").as_uri())
    page.locator("article button").first.click()
    assert layers_shown(page) == {"artery", "vein", "landmark", "left-out"}
    for key, expected in [
        ("ArrowRight", {"vessel", "landmark", "left-out"}),
        ("ArrowLeft", {"artery", "vein", "landmark", "left-out"}),
        ("1", {"vessel", "landmark", "left-out"}),
        ("4", {"vessel", "landmark"}),
        ("0", set()),
        ("0", {"vessel", "landmark"}),
        ("2", {"artery", "vein", "landmark"}),
        ("2", {"landmark"}),
        ("3", set()),
    ]:
        page.keyboard.press(key)
        assert layers_shown(page) == expected
    page.click("text=All figures")
    page.wait_for_selector("#all-figures >> text=junctions")
    page.click("#after")
    page.click("#after")
    assert (layers_shown(page), page.locator("canvas").is_visible()) == (set(), True)
    page.keyboard.press("Escape")
    page.wait_for_selector("article:last-child button:focus")


def test_file_names_stay_text_and_their_pictures_load(open_report, tmp_path):
    awkward = ["<b>bold<b> &amp 'x' \"y\"", "<!--<script>", "50% #1 ?a=$data", "глаз 眼", "</template><h1>x"]
    for name in awkward:
        write_image(tmp_path / f"{name}.png", np.zeros((8, 8, 3), np.uint8))
    page = open_report(ok(name, warnings=name, thumbnail=f"{name}.png") for name in awkward)
    assert names(page) == awkward
    assert page.locator("h1").count() == 1
    page.locator("#gallery").scroll_into_view_if_needed()
    page.wait_for_load_state("networkidle")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [8] * len(awkward)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (["/home/ann/study/eye.jpg"], ["eye.jpg"]),
        (["/home/ann/study/a/1/eye.jpg", "/home/ann/study/b/eye.jpg"], ["a/1/eye.jpg", "b/eye.jpg"]),
        (["a/1/eye.jpg", "b/eye.jpg"], ["a/1/eye.jpg", "b/eye.jpg"]),
        (["/home/ann/a/eye.jpg", "/mnt/disk/b/eye.jpg", "c/1/eye.jpg"], ["a/eye.jpg", "b/eye.jpg", "c/1/eye.jpg"]),
    ],
)
def test_the_page_does_not_hold_the_senders_paths(tmp_path, inputs, expected):
    assert short_names(inputs) == expected
    assert "/ann/" not in write_report(tmp_path, map(ok, inputs)).read_text(encoding="utf-8")


def test_nothing_overflows_a_phone(open_report):
    long = "wide" * 30
    rows = [ok(f"{long}{i}/{long}.jpg", warnings=long, usable_share=0.0001234567 * i, **{long: 1e9}) for i in (1, 2)]
    page = open_report(rows, {}, {"model": {"sha256": long}})
    page.set_viewport_size({"width": 320, "height": 640})
    page.select_option("[name=sort]", long)
    page.click("#method summary")
    overflowing = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.outerHTML)"
    assert page.eval_on_selector_all("html, article, figure, .group, #counts button, nav", overflowing) == []
    page.locator("article button").first.click()
    assert page.eval_on_selector_all("dialog, aside, #bar", overflowing) == []


def test_fifty_thousand_measured_photos_open_in_two_seconds(page, tmp_path):
    names = ["quality", "crae_dd", "crve_dd", "avr", "density", "tortuosity", *(f"figure_{i}" for i in range(140))]
    figures = [dict(zip(names, row, strict=True)) for row in np.random.default_rng(0).random((999, 146)).tolist()]
    rows = (ok(f"camera {i % 3}/patient_{i}.jpg", **figures[i % 999]) for i in range(50_000))
    path = write_report(tmp_path, rows)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    page.goto(path.as_uri())
    # The processor's time, which other tests that run meanwhile do not add to.
    metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
    assert metrics["ProcessTime"] < 2
    page.click("#next")
    assert page.text_content("#range") == "61 to 120 of 50,000"


def test_no_rows(open_report):
    page = open_report([])
    assert page.text_content("#range") == "No photo matches"
    assert page.locator("#distributions").is_hidden()
