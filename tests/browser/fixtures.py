"""Playwright is imported on use, since the environments of `tests/installed/` do not have it."""

import pytest


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright's event loop runs, this thread cannot talk to a kernel."""
    from playwright.sync_api import expect, sync_playwright

    from tests.browser.chromium import launch

    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = launch(playwright) or pytest.skip("there is no Chromium; `python3 dev.py test` gets one, or says how")
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 1400}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()


@pytest.fixture
def lab(page, tmp_path):
    from tests.browser.lab import running_lab

    with running_lab(page, tmp_path) as lab:
        yield lab
