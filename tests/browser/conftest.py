import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.lab import running_lab

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 1400}) as context:
        yield context.new_page()


@pytest.fixture
def lab(page, tmp_path):
    with running_lab(page, tmp_path) as lab:
        yield lab
