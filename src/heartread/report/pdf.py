"""A page as a PDF or a picture, made by a browser that runs no script and is offline."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from heartread.errors import InputError, check_extra

if TYPE_CHECKING:
    from playwright.sync_api import Page

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
_PIXELS_PER_DOT = 2


def check_pdf() -> None:
    """Refuse before a long analysis, if its PDF could not be written."""
    check_extra("pdf", "playwright")


def render_pdf(html: str) -> bytes:
    """The page on A4 paper, at its true size.

    Example:
        >>> Path("report.pdf").write_bytes(render_pdf(render_page(analysis, "night")))
    """
    return _in_browser(html, print_page)


def print_page(page: Page) -> bytes:
    return page.pdf(format="A4", landscape=True, print_background=True)


def render_png(html: str) -> bytes:
    """The first drawing on the page."""
    return _in_browser(html, lambda page: page.locator("svg").first.screenshot())


def _in_browser(html: str, take: Callable[[Page], bytes]) -> bytes:
    check_pdf()
    from playwright.sync_api import Error, sync_playwright

    def work() -> bytes:
        with sync_playwright() as playwright:
            installed = next(filter(None, map(shutil.which, _BROWSERS)), None)
            try:
                browser = playwright.chromium.launch(executable_path=installed)
            except Error as error:
                raise InputError(
                    "this needs a Chromium browser, and none could be started. "
                    "Install one with: playwright install chromium"
                ) from error
            page = browser.new_page(
                offline=True,
                java_script_enabled=False,
                user_agent="heartread",
                device_scale_factor=_PIXELS_PER_DOT,
            )
            page.set_default_timeout(0)
            page.set_content(html)
            return take(page)

    # Playwright refuses a notebook's thread, which runs an event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()
