"""The plugin that gives a crawl's pages to the ledger, and holds back or leaves the URLs that are not due."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from twisted.internet.defer import CancelledError, Deferred
from zope.interface import implementer

from walker import interfaces
from walker._util.waiting import Timer
from walker.document.blocks import Block
from walker.document.document import Document
from walker.errors import DownloadError, RequestRefused
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Refusal, Skip
from walker.model.page import Page
from walker.model.result import Result
from walker.model.visit import Visit
from walker.policy.filters import firstMatch
from walker.policy.markers import IFirstSkipHook
from walker.policy.traps import addresses
from walker.policy.traps.ledger import Arrival, Entry, Judgement, Lead, Ledger, State

MAX_URL_LENGTH = 8192
#: A larger page is taken to have content, since reading it would hold up the reactor.
LARGEST_READ = 2**20
#: The seconds for which a site's connections may stand idle behind one slow page.
LONGEST_STALL = 0.5

_FACT = "trap "
_LAST = -100  # a priority


@implementer(
    interfaces.ILoopPreventer,
    interfaces.ILinkRanker,
    interfaces.IVisitHolder,
    interfaces.IVisitFilter,
    interfaces.IDownloadEndHook,
    interfaces.IOutput,
    interfaces.IFactHook,
    interfaces.ILifecycle,
    IFirstSkipHook,
)
class Traps:
    """
    The built-in loop preventer. URLs and groups whose names match one of `allowed` are never suspect.

    `filters` are the link filters that may refuse a URL on one page and allow it on another.
    """

    def __init__(self, allowed: Sequence[str], filters: Sequence[interfaces.ILinkFilter]) -> None:
        self._allowed = [re.compile(pattern) for pattern in allowed]
        self._filters = filters
        self._ledgers: dict[str, Ledger] = {}
        self._isOrdered = False
        # By the digests of URLs: the groups in which other runs and workers put them, and those that are not suspect.
        self._suspects: dict[int, str] = {}
        self._cleared: set[int] = set()
        self._left: set[str] = set()
        # The pages that are being reported and have nothing new, and the sites that wait for a slow page.
        self._stale: set[str] = set()
        self._stalled: dict[Ledger, Entry | None] = {}

    def open(self, sender: interfaces.ISender) -> None:
        self._sender = sender
        self._isStored = interfaces.IStore.providedBy(sender.frontier)
        self._stall = Timer(sender.reactor, self._noteStalls)

    def close(self) -> None:
        self._stall.set(None)
        for ledger in self._ledgers.values():
            if self._isStored:  # a resumed run knows only what has been judged
                ledger.flush()
            for entry in list(ledger.entries.values()):
                entry.release()
        if self._isStored:
            self._ledgers.clear()

    def isLoop(self, link: Link, page: Page) -> bool | str:
        if len(link.url) > MAX_URL_LENGTH and not self._isAllowed(link.url):
            return f"{addresses.rootOf(link.url)} (over {MAX_URL_LENGTH:,} characters)"
        if link.kind == "redirect" and (ledger := self._ledgerOf(page.url)) is self._ledgerOf(link.url):
            ledger.find(link.url).isStarted = True
        return False

    def rankLink(self, link: Link, page: Page) -> float:
        """Plain URLs come first, and suspects last. The link is about to be queued, so the ledger notes it too."""
        if link.kind in ASSET_KINDS and not addresses.repeatsItself(link.url):
            return 0
        if (ledger := self._ledgerOf(page.url)) is self._ledgerOf(link.url):
            entry = ledger.find(link.url)
            if page.visit.kind == "robots":  # a sitemap, whose page is never reported
                ledger.accept(entry)
        if (page.url in self._stale or _isMarked(link)) and not self._isAllowed(link.url):
            return _LAST
        return -addresses.rankOf(link.url)

    def holdVisit(self, visit: Visit) -> Deferred[None] | None:
        self._isOrdered = True
        ledger = self._ledgerOf(visit.url)
        if (entry := self._entryFor(visit, ledger)) is None:
            return None
        if entry.state is State.WAITING:
            ledger.advance()
        if entry.state in (State.DUE, State.JUDGED) or entry.isLetGo or entry.isLeft:
            entry.isStarted = True
            return None
        if not self._stall.isSet and entry.state is State.FOUND:
            self._stall.set(LONGEST_STALL)
        entry.hold = Deferred()
        return entry.hold

    def notifyOnlyHeld(self) -> None:
        for ledger in list(self._ledgers.values()):
            if not ledger.isJudging:
                ledger.breakDeadlock()

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        if visit.isSteered or visit.purpose in ("target", "probe", "fetch") or visit.kind == "redirect":
            return True
        ledger = self._ledgerOf(visit.url)
        entry = self._entryFor(visit, ledger)
        if not (entry and entry.group and entry.state is State.WAITING) or entry.isLetGo:
            return True
        if entry.group.patienceLeft > 0 and not entry.isLeft:
            return True
        self._left.add(visit.url)
        ledger.forget(entry)
        return Refusal(entry.group.name, "loop")

    def notifyLinkSkipped(self, skip: Skip) -> None:
        """A URL that is dropped at its turn, as by robots.txt, must not be waited for."""
        if skip.reason != "limit" and urls.isWeb(skip.url):
            ledger = self._ledgers.get(addresses.siteOf(skip.url))
            if ledger and (entry := ledger.entries.get(skip.url)) and entry.isStarted and not entry.arrival:
                ledger.arrive(entry, Arrival())

    def notifyDownloadEnd(self, page: Page) -> None:
        ledger = self._ledgerOf(page.url)
        if _isReadable(page) and not ledger.gapFor(page.url) and not ledger.newIn(page.url, page.parsed.blocks):
            self._stale.add(page.url)
        elif self._left:  # a page with content may link to a URL that was left before it came
            for link in page.links:
                if link.url in self._left and not _isMarked(link) and self._isFollowable(link, page):
                    self._left.remove(link.url)
                    page.follow(link)

    def write(self, result: Result) -> None:
        visit, page = result.visit, result.page
        ledger, isStale = self._ledgerOf(visit.url), visit.url in self._stale
        self._stale.discard(visit.url)
        if entry := self._entryFor(visit, ledger):
            if page and self._suspects and not isStale:
                self._clearLinksOf(page)
            ledger.arrive(entry, self._arrivalOf(result, ledger))
            if ledger in self._stalled:
                self._runAhead(ledger, [entry])

    def notifyFact(self, key: str, value: Any) -> None:
        if key.startswith(_FACT + "group "):
            name = key.removeprefix(_FACT + "group ")
            self._ledgerOf(name).restoreGroup(name, *value)
        elif key.startswith(_FACT):
            if value.get("seen"):
                self._ledgerOf(value["url"]).restorePage(value["url"], value["seen"])
            self._suspects.update(value.get("suspects", ()))
            self._cleared.update(value["cleared"])

    def _ledgerOf(self, url: str) -> Ledger:
        if (site := addresses.siteOf(url)) not in self._ledgers:
            byDepth = self._sender.settings.maxDepth is not None
            self._ledgers[site] = Ledger(self._save, self._fetchAgain, self._isAllowed, byDepth=byDepth)
        ledger = self._ledgers[site]
        ledger.isOrdered = self._isOrdered
        return ledger

    def _entryFor(self, visit: Visit, ledger: Ledger) -> Entry | None:
        """A visit's entry, which is made if it is a target, or was queued by a plugin, another run or another site."""
        entry = ledger.entries.get(visit.url)
        if entry is None and visit.purpose in ASSET_KINDS and not addresses.repeatsItself(visit.url):
            return None
        digest = addresses.digestOf(visit.url) if self._suspects else 0
        isWanted = visit.isSteered or visit.purpose == "target" or digest in self._cleared
        if entry is None:
            entry = ledger.find(visit.url)
            entry.depth = visit.depth
            name = self._suspects.get(digest)
            if name and not (isWanted or self._isAllowed(visit.url) or self._isAllowed(name)):
                ledger.makeWait(entry, ledger.group(name))
            else:
                isWanted = True
        if isWanted and self._isOrdered:
            ledger.makeDue(entry)
        entry.isLetGo |= isWanted
        return entry

    def _arrivalOf(self, result: Result, ledger: Ledger) -> Arrival:
        if (page := result.page) is None or page.status >= 500 or page.status == 429:
            return Arrival()
        leads = list(self._leadsFrom(page, ledger))
        if page.location or page.status >= 400 or page.contentType == "text/calendar":
            return Arrival(leads, isNew=False)
        if _isReadable(page):
            return Arrival(leads, _withoutTree(page.parsed), page.size)
        if page.isHTML or page.isPartial or leads:
            return Arrival(leads)
        file = Block("", "file", page.contentType or "", url=page.digest)
        return Arrival(leads, Document(page.url, page.headers, None, blocks=[file]), isFile=True)

    def _leadsFrom(self, page: Page, ledger: Ledger) -> Iterator[Lead]:
        links, entries = page.links, ledger.entries
        for index, url in enumerate(getattr(links, "urls", None) or [link.url for link in links]):
            if (entry := entries.get(url)) is None or url == page.url:
                continue
            if entry.state is State.DUE:
                yield Lead(entry)
            elif self._isFollowable(link := links[index], page):
                isExempt = link.kind in ("redirect", "sitemap") or link.rel == "sitemap"
                yield Lead(entry, _isMarked(link), isExempt)

    def _noteStalls(self) -> None:
        for ledger in self._ledgers.values():
            if any(entry.hold and entry.state is State.FOUND for entry in ledger.entries.values()):
                self._stall.set(LONGEST_STALL)
                if self._stalled.get(ledger) is not ledger.head and ledger.isStalled:
                    self._stalled[ledger] = ledger.head
                    self._runAhead(ledger, list(ledger.entries.values()))

    def _runAhead(self, ledger: Ledger, entries: Sequence[Entry]) -> None:
        if self._stalled[ledger] is ledger.head:
            ledger.runAhead(entries)
        else:
            del self._stalled[ledger]

    async def _fetchAgain(self, url: str) -> Sequence[Block]:
        try:
            page = await self._sender.fetch(Visit(url, kind="probe"))
        except (DownloadError, RequestRefused, CancelledError):
            return ()
        return page.parsed.blocks if _isReadable(page) else ()

    def _save(self, judgement: Judgement) -> None:
        if not self._isStored:
            return
        for group in judgement.groups:
            self._sender.learn(f"{_FACT}group {group.name}", [group.streak, group.run])
        if judgement.digests or judgement.suspects or judgement.cleared:
            fact = {
                "url": judgement.url,
                "seen": list(judgement.digests),
                "suspects": [[addresses.digestOf(each.url), each.group.name] for each in judgement.suspects],
                "cleared": [addresses.digestOf(each.url) for each in judgement.cleared],
            }
            self._sender.learn(f"{_FACT}page {addresses.digestOf(judgement.url)}", fact)

    def _clearLinksOf(self, page: Page) -> None:
        """A page with content clears its links, also those that another run or worker has found suspect."""
        digests = {addresses.digestOf(link.url) for link in page.links if not _isMarked(link)}
        if cleared := (digests & self._suspects.keys()) - self._cleared:
            self._cleared |= cleared
            self._sender.learn(f"{_FACT}links {addresses.digestOf(page.url)}", {"cleared": list(cleared)})

    def _isAllowed(self, url: str) -> bool:
        return bool(self._allowed) and firstMatch(self._allowed, url) is not None

    def _isFollowable(self, link: Link, page: Page) -> bool:
        return all(each.allowLink(link, page) for each in self._filters)


def _isMarked(link: Link) -> bool:
    return "nofollow" in link.rel


def _isReadable(page: Page) -> bool:
    isWhole = (200 <= page.status < 300 or page.status == 304) and not (page.isPartial or page.missingLinks)
    return isWhole and page.isHTML and page.size <= LARGEST_READ and page.visit.purpose != "sitemap"


def _withoutTree(document: Document) -> Document:
    """A copy that gives the same blocks. A tree is too large to keep for every page that waits to be judged."""
    if document.has("blocks"):
        return Document(document.url, document.headers, document.mediaType, blocks=document.blocks)
    if document.has("tree") and document.body:
        return Document(document.url, document.headers, document.mediaType, document.body)
    return document
