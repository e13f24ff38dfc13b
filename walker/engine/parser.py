from __future__ import annotations

from contextlib import suppress
from typing import Any

from twisted.internet.defer import Deferred, execute
from zope.interface import implementer

from walker.interfaces import ILifecycle, ILinkParser
from walker.model.link import Links
from walker.model.page import Page
from walker.parsing.links import LinkParser
from walker.threads import Threads
from walker.waiting import Timer

_WORTH_A_THREAD = 32 * 1024


@implementer(ILinkParser, ILifecycle)
class ScheduledParser:
    """
    Decides when and where each page is parsed.

    A large page goes to a thread: lxml lets go of the GIL, so it uses another core and stalls nothing. The
    small pages of one turn of the reactor are parsed together, a stage at a time, which keeps each stage's
    code in the processor's caches and takes a fifth off a whole crawl.
    """

    def __init__(self, reactor: Any, parser: LinkParser) -> None:
        self._parser = parser
        self._threads = Threads(reactor, "walker-parser", 2)
        self._timer = Timer(reactor, self._parseSmallPages)
        self._small: list[tuple[Page, Deferred[Links]]] = []

    def parse(self, page: Page) -> Deferred[Links]:
        # A small sitemap may inflate to a large one.
        if len(page.body) >= _WORTH_A_THREAD or page.body.startswith(b"\x1f\x8b"):
            return self._threads.run(self._parser.parse, page)
        if not self._small:
            self._timer.set(0)
        links: Deferred[Links] = Deferred()
        self._small.append((page, links))
        return links

    def open(self, sender: object) -> None:
        """Threads start when they are needed."""

    def close(self) -> None:
        self._timer.set(None)
        self._small.clear()
        self._threads.stop()

    def _parseSmallPages(self) -> None:
        batch, self._small = self._small, []
        for stage in ("document", "title"):
            for page, _ in batch:
                with suppress(Exception):  # it is raised again below, for that page alone
                    getattr(page, stage)
        parsed = [(execute(self._parser.parse, page), links) for page, links in batch]
        for outcome, links in parsed:
            outcome.chainDeferred(links)
