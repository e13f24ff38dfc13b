"""The plugin that reads pages as they arrive, and refuses the variants and traps that they show."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from twisted.python.failure import Failure
from zope.interface import Interface, implementer

from walker._util.jsontext import JSON
from walker._util.waiting import settled
from walker.errors import DownloadError, RequestRefused
from walker.interfaces import (
    IDownloadEndHook,
    IDownloadFailedHook,
    IFactHook,
    ILifecycle,
    ILinkFilter,
    ILinkRanker,
    ISender,
    IVisitFilter,
)
from walker.model import urls
from walker.model.link import Link, Refusal
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.filters import firstMatch
from walker.policy.loops import evidence, history, traps, variants
from walker.policy.loops.addresses import Address
from walker.policy.loops.history import Finding, History
from walker.policy.loops.novelty import LARGEST_READ, Memory, Novelty
from walker.policy.loops.probing import Prober
from walker.policy.loops.shapes import Placement, Shapes

#: The target of a WARC record that lists skipped variants and loops, as JSON: the reason and the rule, by URL.
SKIPPED = "urn:walker:skipped"

_JUDGED_KINDS = ("link", "frame")
_RELEASED = " released"
_LISTED = "site sitemap "
#: Reading a page costs more than crawling it. After the first pages, and while all is well, one in so many is read.
_READ_IN_FULL, _SAMPLE = 500, 16
_INDEXED = 5
_MOST_REMEMBERED = 200_000


class IRecording(Interface):
    """A collector that replays a crawl. Which samples a crawl takes depends on timing, so a replay is told."""

    def verdictOn(url: str) -> bool | Refusal | None:
        """True if the crawl fetched `url`, a refusal if it skipped it as a variant or a loop, or None if not known."""


@implementer(ILifecycle, IFactHook, ILinkFilter, ILinkRanker, IVisitFilter, IDownloadEndHook, IDownloadFailedHook)
class Sampler:
    """URLs that match one of `allowed` are neither judged nor refused. `filters` are the built-in link filters."""

    def __init__(self, allowed: Sequence[str], filters: Sequence[object], recording: IRecording | None = None) -> None:
        self._recording = recording
        self._filters = filters
        self._allowed = [re.compile(pattern) for pattern in allowed]
        self._isReady = False

    def open(self, sender: ISender) -> None:
        if self._isReady:
            return
        self._isReady, self._sender = True, sender
        self._memory, self._shapes, self._history = Memory(), Shapes(), History(sender.learn)
        self._variants = variants.Variants(sender.learn)
        self._traps = traps.Traps(Prober(sender, [*self._filters, *sender.plugins]), self._memory, sender.learn)
        # Each of these holds hashes of URLs.
        self._read: set[int] = set()
        self._nofollow: set[int] = set()
        self._listed: set[int] = set()
        self._sitemaps: set[str] = set()
        # The pages that were judged views, until it is seen what they lead to.
        self._views: dict[str | None, Placement] = {}
        # By pattern, how many more of its pages were new than empty.
        self._balance: Counter[str] = Counter()
        self._indexable: Counter[str] = Counter()
        self._unread = self._gap = 0

    def close(self) -> None:
        self._history.save()

    def notifyFact(self, key: str, value: JSON) -> None:
        if key.startswith(variants.FACT):
            self._variants.restore(key.removeprefix(variants.FACT), value)
        elif key.startswith(traps.FACT):
            self._traps.restore(key.removeprefix(traps.FACT), value)
        elif key.startswith(_LISTED):
            self._sitemaps.add(key.removeprefix(_LISTED))
        elif key.startswith(history.FACT):
            for url, finding in self._history.restore(value):
                address = Address(url)
                if Finding.CONTENT in finding:
                    self._variants.restoreContent(self._shapes.place(address))
                self._shapes.add(address)

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        if not (self._variants.hasVerdicts or self._traps.hasVerdicts or self._recording) or link.rel == "sitemap":
            return True
        if link.kind == "redirect":  # it is judged as a visit, which knows what it is wanted as
            return True
        return self.allowVisit(Visit(link.url, page.depth + 1, page.url, link.kind))

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        if self._recording and (verdict := self._recording.verdictOn(visit.url)) is not None:
            return verdict if self._mayRefuse(visit) else True
        if not (self._variants.hasVerdicts or self._traps.hasVerdicts) or not self._mayRefuse(visit):
            return True
        address, parent = Address(visit.url), visit.parent or ""
        placement = self._shapes.place(address, parent)
        # A page of a kind that is mostly content is a way out, even from a page in a trap.
        isWayOut = self._balance[placement.pattern] > 0 and not address.continues(parent)
        isSuspect = (placement.isRearranged or self._history.isEmpty(parent)) and not isWayOut
        if trap := self._traps.ruleAgainst(address, parent, isSuspect):
            return Refusal(trap, "loop")
        if visit.kind == "redirect":
            return True
        # A refresh takes no new sample from an old page, or it would differ from the run before for no reason.
        shape = self._variants.ruleAgainst(visit, placement, maySample=not self._history.isEarlier(parent))
        return Refusal(shape, "variant") if shape else True

    def rankLink(self, link: Link, page: Page) -> float:
        """What may be a view comes last: by then the crawl has the content to compare it with."""
        if "?" not in link.url or link.kind not in _JUDGED_KINDS or link.rel == "sitemap":
            return 0
        address = Address(link.url)
        if not address.parameters or firstMatch(self._allowed, link.url):
            return 0
        isNofollow = "nofollow" in link.rel
        if isNofollow:
            _note(self._nofollow, link.url)
        if hash(page.url) not in self._read and _isReadable(page) and not self._memory.isFull:
            self._readPage(page, own := Address(page.url))
            self._shapes.add(own)
        if page.url not in self._history:  # a target, or a plain file
            self._history.add(page.url, Finding.NONE)
        placement = self._shapes.place(address, page.url)
        isLikelyContent = placement.isNew and placement.identifiers == len(address.parameters) == 1 and not isNofollow
        return 0 if isLikelyContent or self._variants.isTrusted(placement) else -len(address.parameters)

    async def notifyDownloadEnd(self, page: Page) -> None:
        visit = page.visit
        if not page.isHTML and (visit.purpose == "sitemap" or (page.links and page.links[0].rel == "sitemap")):
            self._noteSitemap(page)
        if visit.purpose not in _JUDGED_KINDS or _isAskedFor(visit) or page.isPartial:
            return
        if self._indexable[origin := urls.originOf(page.url)] < _INDEXED and page.isHTML and page.status in (200, 304):
            self._indexable[origin] += not page.forbids("noindex", "robots")
        if _isPlainFile(page) and not self._history.isEmpty(page.parent):
            await self._release(self._creditParent(page))
        elif page.url not in self._history and not firstMatch(self._allowed, page.url):
            await self._judge(page, Address(page.url))

    def notifyDownloadFailed(self, visit: Visit, failure: Failure) -> None:
        page = failure.value.page if isinstance(failure.value, DownloadError) else None
        if visit.purpose in _JUDGED_KINDS and not _isAskedFor(visit) and visit.url not in self._history:
            placement = self._shapes.place(address := Address(visit.url), visit.parent)
            if page and page.status in (400, 401, 403, 404, 405) and not placement.isNew:
                self._variants.countView(placement, evidence.ERROR, visit.parent)
            if address.parameters:
                self._shapes.add(address)
            self._history.add(visit.url, Finding.NONE)

    async def _judge(self, page: Page, address: Address) -> None:
        placement = self._shapes.place(address, page.parent)
        self._shapes.add(address)
        isParentEmpty = self._history.isEmpty(page.parent)
        novelty = None
        if page.location:
            isEmpty, against = isParentEmpty, evidence.REDIRECT if page.location.startswith(address.origin) else None
        elif not _isReadable(page) or not self._isWorthReading(page, placement, isParentEmpty):
            isEmpty, against = False, None
        else:
            if self._variants.hasBeenVariant(placement) and page.parent and hash(page.parent) not in self._read:
                await self._readAgain(page.parent)
            novelty = self._readPage(page, address)
            isEmpty = not self._traps.isNew(address, novelty)
            against = evidence.evidenceAgainst(placement, novelty, self._declarationOn(page), isPaged=address.isPaged)
            self._gap = 0 if isEmpty else min(self._gap + 1, _SAMPLE)
        verdict = Finding.CONTENT if against is None else Finding.VIEW if placement.shapes else Finding.NONE
        self._history.add(page.url, verdict | Finding.EMPTY if isEmpty else verdict)

        if novelty and (placement.pattern in self._balance or len(self._balance) < _MOST_REMEMBERED):
            self._balance[placement.pattern] += -1 if isEmpty else 1
        if against is None:
            await self._release(self._variants.countContent(placement))
            if placement.isNew or not address.parameters:
                await self._release(self._creditParent(page))
        elif placement.shapes and not address.continues(page.parent):  # a series is for the traps to judge
            self._variants.countView(placement, against, page.parent)
            if len(self._views) >= _MOST_REMEMBERED // 10:
                del self._views[next(iter(self._views))]
            self._views[page.url] = placement
        if isEmpty and (isParentEmpty or placement.isRearranged):
            await self._traps.countEmpty(page, address, novelty)
        elif (isParentEmpty or placement.isRearranged) and page.contentType != "text/calendar":
            self._traps.countContent(address)
        if not isEmpty and page.isHTML and page.status == 200:
            await self._traps.countPage(page, address)

    def _isWorthReading(self, page: Page, placement: Placement, isParentEmpty: bool) -> bool:
        isInDoubt = placement.shapes and not (self._memory.isFull and self._variants.isTrusted(placement))
        self._unread += 1
        isEarly = len(self._read) < _READ_IN_FULL and not self._memory.isFull
        if isEarly or isInDoubt or isParentEmpty or page.parent in self._views or self._unread > self._gap:
            self._unread = 0
        return not self._unread

    def _readPage(self, page: Page, address: Address) -> Novelty:
        _note(self._read, page.url)
        return self._memory.read(page, address)

    async def _readAgain(self, url: str) -> None:
        """A sample would look new beside a page that an earlier run or another worker read."""
        _note(self._read, url)
        with suppress(DownloadError, RequestRefused):
            if _isReadable(page := await self._sender.fetch(Visit(url, kind="probe"))):
                self._readPage(page, Address(url))

    def _declarationOn(self, page: Page) -> str | None:
        siteIsIndexed = self._indexable[urls.originOf(page.url)] >= _INDEXED
        declared = evidence.declarationOn(page, siteIsIndexed=siteIsIndexed, isFetched=self._history.__contains__)
        return declared or (evidence.NOFOLLOW if hash(page.url) in self._nofollow else None)

    def _creditParent(self, page: Page) -> list[Visit]:
        """A list with nothing new of its own is no mere view if it is the way to a page that has."""
        isFeed = not page.isHTML and re.search("xml|json|calendar", page.contentType or "")
        placement = None if isFeed else self._views.pop(page.parent, None)
        return self._variants.countContent(placement) if placement else []

    async def _release(self, visits: list[Visit]) -> None:
        if visits:  # the tag lets the frontier take a URL that it has dropped
            unseen = await settled(self._sender.frontier.unseen([visit.url for visit in visits], 2**29))
            again = [visit if visit.url in unseen else replace(visit, tag=_RELEASED) for visit in visits]
            await settled(self._sender.frontier.add(again))

    def _noteSitemap(self, page: Page) -> None:
        if page.url not in self._sitemaps:
            self._sitemaps.add(page.url)
            self._sender.learn(_LISTED + page.url, True)
        for link in page.links:
            _note(self._listed, link.url)

    def _mayRefuse(self, visit: Visit) -> bool:
        if visit.purpose not in _JUDGED_KINDS or visit.isSteered or not urls.isWeb(visit.url):
            return False
        isListed = visit.parent in self._sitemaps or hash(visit.url) in self._listed
        return not (isListed or visit.url in self._history or firstMatch(self._allowed, visit.url))


def _isAskedFor(visit: Visit) -> bool:
    return visit.isSteered and visit.tag != _RELEASED


def _isReadable(page: Page) -> bool:
    return 200 <= page.status < 300 and page.size <= LARGEST_READ


def _isPlainFile(page: Page) -> bool:
    """A file on a disk is no view and no filler. It is in a trap only if a server gives it for any path."""
    isStatic = "?" not in page.url and ("last-modified" in page.headers or page.status == 304)
    return isStatic and not (page.url.count("/") > 6 and page.url.count("/") > (page.parent or "").count("/") > 5)


def _note(hashes: set[int], url: str) -> None:
    if len(hashes) >= _MOST_REMEMBERED:
        hashes.clear()
    hashes.add(hash(url))
