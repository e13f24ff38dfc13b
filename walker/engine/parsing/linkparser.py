"""The built-in link parser, and the choice of where it parses each page."""

from __future__ import annotations

import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from twisted.internet.defer import Deferred, DeferredSemaphore, TimeoutError, execute
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.processes import usableCores
from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import Timer, settled
from walker.document import media
from walker.document.links import asLinks, withinLimit
from walker.document.sitemaps import mayBeSitemap, sitemapLinks
from walker.engine.parsing.pool import ParsingProcesses
from walker.interfaces import Eventually, ILifecycle, ILinkParser, ISender, IStore
from walker.model.link import Link, Links
from walker.model.page import Page
from walker.policy.markers import IReadsParts

_WORTH_A_THREAD = 32 * 1024
#: The time that one page's parse may take: so many seconds, and so many more for each MiB.
PARSE_TIME, PARSE_TIME_PER_MIB = 30.0, 3.0
_THREADS = 2
_MOST_STUCK_THREADS = 6
_PAGES_A_TURN = 12  # since each may bring hundreds of new links, and the reactor must not stall
_LARGEST_SENT = 2**22  # since a plugin that asks for the tree has it made again, on the reactor


@implementer(ILinkParser)
class LinkParser:
    """
    A parser that finds the links in HTML, SVG, CSS, PDF, sitemaps and feeds, and in the Refresh header.

    It makes no request, and works alone: ``LinkParser().parse(Page(url, body=html))``.
    """

    def parse(self, page: Page) -> Links:
        if not isSitemap(page):
            return page.parsed.links
        onLimit = partial(setattr, page, "missingLinks")
        listed = sitemapLinks(page.body, page.url, page.headers.get("content-type", ""), onLimit)
        inHeaders = page.parsed.replace(body=b"").links
        return asLinks([*inHeaders, *withinLimit(listed, page.url, onLimit)], inHeaders.invalid)


def isSitemap(page: Page) -> bool:
    return bool(page.body) and mayBeSitemap(page.body, page.contentType, page.visit.purpose)


@implementer(ILinkParser, ILifecycle)
class ScheduledParser:
    """
    The default parser, which decides when and where `LinkParser` parses each page.

    A large page goes to a thread: lxml lets go of the GIL, so it uses another core and stalls nothing. The
    small pages of one turn of the reactor are parsed together, a stage at a time, which keeps each stage's
    code in the processor's caches and takes a fifth off a whole crawl.

    Once a crawl is fast enough to be short of processor, other processes take over.
    """

    def __init__(self, reactor: IReactor, parser: LinkParser) -> None:
        self._reactor = reactor
        self._parser = parser
        self._processes: ParsingProcesses | None = None
        self._threads = Threads(reactor, "walker-parser", _THREADS + _MOST_STUCK_THREADS)
        self._turns = DeferredSemaphore(_THREADS)
        self._timer = Timer(reactor, self._parseSmallPages)
        self._small: list[tuple[Page, Deferred[Links]]] = []

    def parse(self, page: Page) -> Deferred[Links]:
        if self._processes and _canBeSent(page) and (elsewhere := self._processes.parse(page)):
            return elsewhere
        return self._parseHere(page)

    def _parseHere(self, page: Page) -> Deferred[Links]:
        # A small sitemap may inflate to a large one.
        if len(page.body) >= _WORTH_A_THREAD or page.body.startswith(b"\x1f\x8b") or page.contentType == media.PDF:
            return self._turns.run(self._parseInThread, page).addErrback(_giveUp, page)
        if not self._small:
            self._timer.set(0)
        links: Deferred[Links] = Deferred()
        self._small.append((page, links))
        return links.addErrback(_giveUp, page)

    def _parseInThread(self, page: Page) -> Deferred[Links]:
        """Parse within a time limit. A thread cannot be stopped, so one that is stuck is left behind and replaced."""
        seconds = PARSE_TIME + PARSE_TIME_PER_MIB * len(page.body) / 2**20
        return self._threads.run(self._parser.parse, page).addTimeout(seconds, self._reactor)

    def open(self, sender: ISender) -> None:
        # A hook that may want a page's body may want its tree, and would then parse it a second time.
        isWorthIt = IStore.providedBy(sender.frontier) or not sender.settings.keepBodies
        # On Windows the reactor has this method, but no socket can be a process's standard input.
        isPossible = hasattr(self._reactor, "adoptStreamConnection") and hasattr(socket, "AF_UNIX")
        isPossible &= type(self._parser) is LinkParser
        if isWorthIt and isPossible and usableCores() > 1:
            self._processes = ParsingProcesses(self._reactor, _partsReadBy(sender), self._parseHere)

    async def close(self) -> None:
        self._timer.set(None)
        self._small.clear()
        self._threads.stop()
        processes, self._processes = self._processes, None
        if processes:
            await processes.close()

    def _parseSmallPages(self) -> None:
        batch, self._small = self._small[:_PAGES_A_TURN], self._small[_PAGES_A_TURN:]
        if self._small:
            self._timer.set(0)
        for part in ("tree", "title"):
            for page, _ in batch:
                with suppress(Exception):  # it is raised again below, for that page alone
                    getattr(page.parsed, part)
        parsed = [(execute(self._parser.parse, page), links) for page, links in batch]
        for outcome, links in parsed:
            outcome.chainDeferred(links)


@implementer(ILinkParser, ILifecycle)
class WithSitemaps:
    """A custom parser, with the built-in one beside it for sitemaps, which few custom parsers would read."""

    def __init__(self, custom: ILinkParser, builtIn: ScheduledParser) -> None:
        self._custom = custom
        self._builtIn = builtIn

    def parse(self, page: Page) -> Eventually[Iterable[Link]]:
        return self._parseSitemap(page) if page.visit.purpose == "sitemap" else self._custom.parse(page)

    def open(self, sender: ISender) -> None:
        """Sitemaps never go to another process, so none need start."""

    async def close(self) -> None:
        await self._builtIn.close()

    async def _parseSitemap(self, page: Page) -> Iterable[Link]:
        return await self._builtIn.parse(page) or await settled(self._custom.parse(page))


def _giveUp(failure: Failure, page: Page) -> Links:
    """After a failed parse, keep whatever is asked of the page from parsing it again, on the reactor."""
    page.parsed = page.parsed.replace(**{part: None for part in ("tree", "pdf") if not page.parsed.has(part)})
    failure.trap(TimeoutError)
    page.missingLinks = "the parser ran out of time"
    return Links.of(())


def _partsReadBy(sender: ISender) -> list[str]:
    """The parts of a `Document` that a crawl is known to read from every page."""
    parts = ["title", "robotsTags"]
    if sender.hasCredentials:  # the words on every link are then read
        parts += ["links"]
    if IStore.providedBy(sender.frontier):
        parts += ["links", "anchors", "profile"]
        parts += ["text", "packedOutline", "compressed"] if IStore(sender.frontier).keepText else []
    if not sender.settings.keepBodies:  # or a hook may edit the tree before an output reads it
        parts += [part for plugin in sender.plugins if IReadsParts.providedBy(plugin) for part in plugin.parts]
    return list(dict.fromkeys(parts))


def _canBeSent(page: Page) -> bool:
    """Whether a process may parse the page: it is HTML and no sitemap, and has not been parsed already."""
    isOrdinary = page.isHTML and not page.parsed.has("tree") and not isSitemap(page)
    return isOrdinary and 0 < len(page.body) < _LARGEST_SENT
