"""One Chromium for all browser tests."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 120_000
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="session")
def browser(playwright):
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags.append("--disable-gpu")  # Emulating one is slow.
    with playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=flags
    ) as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """Return a function that opens a page with the options of a browser context."""
    contexts = []

    def open_page(width=1280, height=1400, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **options))
        contexts[-1].set_default_timeout(TIMEOUT_MS)
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()
