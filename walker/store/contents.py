"""The stored form of page bodies."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.model.page import Page
from walker.model.result import Result
from walker.store.rows import Content, contentOf

_WORTH_A_THREAD = 128 * 1024


class Contents:
    """The maker of each page's `Content`. A large page's is made in a thread, before the page is finished."""

    def __init__(self, reactor: IReactor, *, withText: bool) -> None:
        self._threads = Threads(reactor, "walker-contents")
        self._withText = withText
        self._prepared: WeakKeyDictionary[Page, Content] = WeakKeyDictionary()

    def prepare(self, page: Page) -> Deferred[None] | None:
        if len(page.body) < _WORTH_A_THREAD and len(page.links) < 1000:
            return None
        return self._threads.run(self._of, page).addCallback(lambda content: self._prepared.update({page: content}))

    def of(self, result: Result) -> Content | None:
        if result.page is None or result.error:
            return None
        return self._prepared.pop(result.page, None) or self._of(result.page)

    def close(self) -> None:
        self._threads.stop()

    def _of(self, page: Page) -> Content:
        return contentOf(page, withText=self._withText)
