"""The checks that this machine has what rendering needs."""

from __future__ import annotations

import os
import shutil
from importlib.util import find_spec

from walker.errors import UsageError

_PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "chrome-headless-shell"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def findBrowser(named: str | None) -> str:
    """The path of Chromium. Raises `UsageError`, with what to install, if it or Playwright is missing."""
    found = next(filter(None, map(shutil.which, _PROGRAMS if named is None else [named])), None)
    missing = []
    if find_spec("playwright") is None:
        missing.append("Playwright: install walker's [render] extra, or pip install playwright")
    if found is None and named is None:
        missing.append("Chromium: install it (apt install chromium), or name it with --browser")
    elif found is None:
        missing.append(f"Chromium, and {named!r} is no program: install it, or correct --browser")
    if missing or found is None:
        raise UsageError("rendering needs " + "; and ".join(missing))
    return os.path.abspath(found)
