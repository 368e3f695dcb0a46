import csv

import numpy as np
import pytest
from browsing import browser  # noqa: F401

from tfretina.imaging.writing import write_image
from tfretina.report import write_report
from tfretina.tables import write_csv


@pytest.fixture
def open_report(browser, tmp_path):  # noqa: F811
    """Opens the report of some rows, and fails if the page logs an error or reaches beyond its folder."""
    page = browser.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or faults.append(request.url))

    def show(rows):
        page.goto(write_report(tmp_path, rows).as_uri())
        page.wait_for_selector("#range:not(:empty)")
        return page

    yield show
    page.close()
    assert not faults


ROWS = [
    {"input": "eye10.jpg", "status": "ok", "density": 0.12},
    {"input": "eye2.jpg", "status": "ok", "warnings": "blurred; dark", "density": 0.05},
    {"input": "eye3.jpg", "status": "failed", "reason": "the file is empty", "density": None},
    {"input": "eye4.jpg", "status": "ok", "warnings": "dark", "density": 0.1, "tortuosity": float("nan")},
]


def names(page):
    return page.locator("article h3").all_text_contents()


def test_counts_notes_and_distributions(open_report):
    page = open_report(ROWS)
    assert page.locator("#counts div").all_text_contents() == ["Photos4", "Failed1", "Flagged2", "OK1"]
    assert page.locator("#notes li").first.text_content() == "2 flaggeddark"
    assert page.locator("figcaption").all_text_contents() == ["Vessel densitymedian 0.1, n\xa0=\xa03"]
    assert page.locator(".bars div[title='1 of 3']").count() == 3


def test_problems_come_first_and_the_gallery_sorts_and_filters(open_report):
    page = open_report(ROWS)
    assert names(page) == ["eye3.jpg", "eye2.jpg", "eye4.jpg", "eye10.jpg"]
    page.select_option("#sort", label="Vessel density")
    assert names(page) == ["eye2.jpg", "eye4.jpg", "eye10.jpg", "eye3.jpg"]
    page.select_option("#order", label="Descending")
    assert names(page) == ["eye10.jpg", "eye4.jpg", "eye2.jpg", "eye3.jpg"]
    page.select_option("#sort", label="File name")
    assert names(page) == ["eye10.jpg", "eye4.jpg", "eye3.jpg", "eye2.jpg"]
    page.select_option("#show", label="Flagged")
    assert names(page) == ["eye4.jpg", "eye2.jpg"]
    page.fill("#find", "BLUR")
    assert names(page) == ["eye2.jpg"]


def test_rows_read_back_from_the_table_give_the_same_page(tmp_path):
    write_csv(tmp_path / "results.csv", ["input", "status", "reason", "warnings", "density"], ROWS)
    with (tmp_path / "results.csv").open() as file:
        from_text = write_report(tmp_path, csv.DictReader(file)).read_bytes()
    assert from_text == write_report(tmp_path, ROWS).read_bytes()


def test_file_names_stay_text_and_their_pictures_load(open_report, tmp_path):
    awkward = ["<b>bold<b> & 'x' \"y\"", "<!--<script>", "50% #1 ?a=$data", "глаз 眼", "</script><h1>x"]
    for name in awkward:
        write_image(tmp_path / f"{name}.png", np.zeros((8, 8, 3), np.uint8))
    page = open_report({"input": n, "status": "ok", "warnings": n, "thumbnail": f"{n}.png"} for n in awkward)
    assert names(page) == awkward
    assert page.locator("h1").count() == 1
    page.wait_for_load_state("networkidle")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [8] * len(awkward)


def test_fifty_thousand_photos_are_shown_a_page_at_a_time_and_fit_a_phone(open_report):
    page = open_report(
        {"input": f"{'folder' * 9}/{i}.jpg", "status": "failed" if i == 49_999 else "ok", "density": i / 1e6}
        for i in range(50_000)
    )
    assert names(page)[0].endswith("/49999.jpg")
    assert page.locator("*").count() < 2000
    page.click("#next")
    assert page.text_content("#range") == "61 to 120 of 50,000"
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_no_rows(open_report):
    page = open_report([])
    assert page.text_content("#range") == "No photo matches"
    assert page.locator("#distributions").is_hidden()
