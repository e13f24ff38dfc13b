from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from twisted.internet.defer import Deferred

from walker.model.page import Page, Result
from walker.store.reading import ReadingProcess
from walker.store.rows import Content, contentOf, contentWith
from walker.threads import Threads

_WORTH_A_THREAD = 128 * 1024
WORTH_A_PROCESS = 1_000_000  # bytes of HTML so far


class Contents:
    """Works out what a store keeps of each page, without stalling the reactor, and on a second core if it pays."""

    def __init__(self, reactor: Any, *, withText: bool, mayUseProcess: bool = False) -> None:
        self._threads = Threads(reactor, "walker-contents")
        self._withText = withText
        self._prepared: WeakKeyDictionary[Page, Callable[[], Content]] = WeakKeyDictionary()
        self._mayUseProcess = mayUseProcess and withText and self._threads.areReal and (os.cpu_count() or 1) > 1
        self._process: ReadingProcess | None = None
        self._read = 0

    def prepare(self, page: Page) -> Deferred[None] | None:
        if len(page.body) < _WORTH_A_THREAD and len(page.links) < 1000:
            return None
        starting = self._threads.run(_start, page, self._processFor(page), self._withText)
        return starting.addCallback(lambda content: self._prepared.update({page: content}))

    def later(self, result: Result) -> Callable[[], Content] | None:
        """A function that gives the content, and may block until it is ready. It does not keep the page alive."""
        page = result.page
        if page is None or result.error:
            return None
        return self._prepared.pop(page, None) or _start(page, self._processFor(page), self._withText)

    def of(self, result: Result) -> Content | None:
        """Without `mayUseProcess`, this waits for nothing."""
        content = self.later(result)
        return content() if content else None

    def close(self) -> None:
        self._threads.stop()
        if self._process:
            self._process.stop()

    def _processFor(self, page: Page) -> ReadingProcess | None:
        if not self._mayUseProcess or not page.isHTML or "reading" in vars(page) or "anchors" in vars(page):
            return None
        self._read += len(page.body)
        if self._process is None and self._read > WORTH_A_PROCESS:
            self._process = ReadingProcess()
        return None if self._process is None or self._process.isBehind else self._process


def _start(page: Page, process: ReadingProcess | None, withText: bool) -> Callable[[], Content]:
    if process is None:
        content = contentOf(page, withText=withText)
        return lambda: content
    words = process.submit(page.utf8)
    rest = contentWith(page, ("", "", ""))
    return lambda: rest._replace(**dict(zip(("anchors", "outline", "text"), words.result(), strict=True)))
