"""Screenshots of whole pages, and the names of their files."""

from __future__ import annotations

import hashlib
import os
import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

from walker._util.files import writeFile
from walker.errors import AbortCrawl, WalkerError

if TYPE_CHECKING:
    from playwright.async_api import Page

#: The fact that names a crawl's folder of screenshots.
FOLDER_FACT = "screenshots"
#: In pixels. A taller page is cut off, since Chromium draws the whole picture in memory.
MAX_HEIGHT = 30_000

_SIZE = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
# An application may fill the window and scroll within it.
_HIDDEN_IN_PANES = """Math.max(0, ...window[Symbol.for("walker")].all("*")
    .filter((each) => 2 * each.clientHeight > innerHeight && /auto|scroll/.test(getComputedStyle(each).overflowY))
    .map((each) => each.scrollHeight - each.clientHeight))"""


def screenshotPath(folder: str, url: str) -> str:
    """The name shows the start of the URL, and ends in a hash of all of it."""
    words = re.sub(r"[^A-Za-z0-9]+", "-", unquote(url.partition("://")[2]))[:100].strip("-")
    return os.path.join(folder, f"{words}-{hashlib.sha256(url.encode(errors='replace')).hexdigest()[:12]}.png")


def saveScreenshot(folder: str, url: str, picture: bytes, isPrivate: bool) -> str:
    """It blocks."""
    try:
        os.makedirs(folder, 0o700 if isPrivate else 0o777, exist_ok=True)
        writeFile(path := screenshotPath(folder, url), picture, private=isPrivate)
    except (OSError, WalkerError) as error:
        raise AbortCrawl(f"cannot save a screenshot in {folder}: {getattr(error, 'strerror', error)}") from None
    return path


async def takeScreenshot(tab: Page) -> bytes:
    """A PNG of the whole page. If the page is a pane that grows with the window, the window is made tall enough."""
    window = tab.viewport_size
    assert window
    if hidden := await tab.evaluate(_HIDDEN_IN_PANES):
        await tab.set_viewport_size({"width": window["width"], "height": min(window["height"] + hidden, MAX_HEIGHT)})
        if await tab.evaluate(_HIDDEN_IN_PANES) >= hidden:
            await tab.set_viewport_size(window)
    width, height = await tab.evaluate(_SIZE)
    picture = await tab.screenshot(
        full_page=True,
        clip={
            "x": 0,
            "y": 0,
            "width": min(max(width, 1), 2 * window["width"]),
            "height": min(max(height, 1), MAX_HEIGHT),
        },
        animations="disabled",
        timeout=0,
    )
    if hidden:
        await tab.set_viewport_size(window)
    return picture
