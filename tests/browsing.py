"""A headless Chromium for tests: `from browsing import browser`."""

import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """A Playwright browser. Without Chromium on the PATH the test is skipped; in CI it fails."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        instance = playwright.chromium.launch(executable_path=chromium)
        yield instance
        instance.close()
