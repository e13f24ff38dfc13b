from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from zope.interface import implementer

from walker.interfaces import Eventually, ILifecycle, ILinkParser
from walker.model.link import Link
from walker.model.page import Page
from walker.parsing.links import LinkParser
from walker.threads import Threads

_WORTH_A_THREAD = 32 * 1024


@implementer(ILinkParser, ILifecycle)
class ThreadedParser:
    """Parses large pages in a thread. lxml lets go of the GIL, so they use another core and stall nothing."""

    def __init__(self, reactor: Any, parser: LinkParser) -> None:
        self._parser = parser
        self._threads = Threads(reactor, "walker-parser", 2)

    def parse(self, page: Page) -> Eventually[Iterable[Link]]:
        # A small sitemap may inflate to a large one.
        if len(page.body) < _WORTH_A_THREAD and not page.body.startswith(b"\x1f\x8b"):
            return self._parser.parse(page)
        return self._threads.run(self._parser.parse, page)

    def open(self, sender: object) -> None:
        """Threads start when they are needed."""

    def close(self) -> None:
        self._threads.stop()
