"""The browser's cache."""

from __future__ import annotations

import re
from collections.abc import Callable

from walker.model.page import Page

CAPACITY = 64 * 2**20
#: How long a script, a stylesheet or a frame is taken to stay the same.
LIFETIME = 600.0
_OVERHEAD = 2048
_MAX_AGE = re.compile(r"\bmax-age=([0-9]{1,9})")


class Cache:
    """
    A response cache. Answers that the next page will want too. Without it, each page would download the site's bundle.
    """

    def __init__(self, clock: Callable[[], float], capacity: int = CAPACITY) -> None:
        self._clock = clock
        self._room = capacity
        self._entries: dict[object, tuple[float, Page]] = {}  # the one used last comes last

    def get(self, key: object) -> Page | None:
        if key not in self._entries:
            return None
        expires, page = self._entries[key] = self._entries.pop(key)
        return _copyOf(page) if expires > self._clock() else None

    def put(self, key: object, page: Page, *, isData: bool) -> None:
        """Data is kept only for as long as its server says."""
        control = page.headers.get("cache-control", "").lower()
        maxAge = None if "no-cache" in control else _MAX_AGE.search(control)
        lifetime = (int(maxAge[1]) if maxAge else 0) if isData else LIFETIME
        if lifetime and page.status in (200, 301, 308) and "no-store" not in control:
            self._drop(key)
            self._entries[key] = self._clock() + lifetime, _copyOf(page)
            self._room -= _weightOf(page)
            while self._room < 0:
                self._drop(next(iter(self._entries)))

    def _drop(self, key: object) -> None:
        if entry := self._entries.pop(key, None):
            self._room += _weightOf(entry[1])


def _weightOf(page: Page) -> int:
    return len(page.body) + len(page.exchange.body or b"") + _OVERHEAD


def _copyOf(page: Page) -> Page:
    copy = Page(page.url, page.status, page.headers, page.body, extra=dict(page.extra))
    copy.exchange = page.exchange
    return copy
