"""Open a page in headless Chromium, and check its requests, console and layout."""

import shutil
from contextlib import contextmanager

import pytest

PAPER_WIDTH = 690  # A4 less its margins, in CSS pixels.


@contextmanager
def open_page(path, width=1280):
    """Yield the page, then assert that it made no request and logged no message."""
    playwright = pytest.importorskip("playwright.sync_api")
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable)
        page = browser.new_page(viewport={"width": width, "height": 800})
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())
        yield page
        browser.close()
    assert (requests, errors) == ([path.as_uri()], [])


def has_overflow(page, width, media="screen"):
    """Return whether the content is wider than a viewport of `width`."""
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    return page.evaluate("document.documentElement.scrollWidth") > width
