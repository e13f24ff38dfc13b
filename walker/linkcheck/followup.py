"""
The follow-up: the requests that a check adds to its crawl, for assets, other sites and last tries.

They go through the crawl's fetcher, which sees to robots.txt, pace and retries, and download no more than is needed.
"""

from __future__ import annotations

import mimetypes
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from twisted.internet.defer import CancelledError, Deferred, DeferredQueue
from zope.interface import implementer

from walker._util.jsontext import unpack
from walker._util.threads import Threads
from walker._util.waiting import Timer, settled
from walker.document import media
from walker.engine.parsing.linkparser import LinkParser
from walker.errors import DownloadError, RequestRefused
from walker.interfaces import ICollector, ISender
from walker.linkcheck.planning import FollowUpFilters, Round
from walker.linkcheck.replies import MISSING, CheckedSite, Reply
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Links
from walker.model.page import Page
from walker.model.settings import Settings
from walker.model.visit import MAX_REDIRECTS, Request, Visit, WatchedRequest
from walker.policy.schedule import Schedule
from walker.site.summaries import References
from walker.store.rows import contentOf

_FIRST_BYTES = 16 * 1024  # enough for a challenge's title
_HEAD_PATIENCE = 10.0
_BEFORE_ANY_REQUEST = ("dns", "connect", "tls")
_REFRESH = re.compile(b"refresh", re.IGNORECASE)
_WORTH_A_THREAD = 32 * 1024
# Some visits only wait for a slow host's turn or for a retry, and must not keep the other hosts idle.
_VISITS_A_SLOT = 4
#: A page that comes back at its last try may lead into a trap, so only this many more are read than were crawled.
_MOST_DOCUMENTS = 2000


@dataclass(frozen=True, slots=True)
class FollowUpRequest(Request):
    """A request that a check adds to the crawl."""

    documentsOnly: bool = True
    keepBody: bool = True
    #: False where the status is enough.
    needsBody: bool = True


@implementer(ICollector)
class CheckingCollector:
    """
    A collector wrapper that hangs up early: on a crawled URL that can hold no links, and on a follow-up's status.

    With `keepsText`, it hangs up on a crawled URL only if that is named like a binary file, since text can be searched.
    """

    def __init__(self, collector: ICollector, *, keepsText: bool) -> None:
        self._collector = collector
        self._keepsText = keepsText
        self._hostsThatHang: set[str] = set()

    def open(self, sender: ISender) -> None:
        self._reactor = sender.reactor
        self._headPatience = min(_HEAD_PATIENCE, sender.settings.timeout)

    async def collect(self, visit: Visit) -> Page:
        request = visit.request
        if isinstance(request, FollowUpRequest) and not request.needsBody:
            return await self._status(visit)
        if visit.kind not in ("robots", "login", "fetch") and not request.keepBody and not self._mayBeText(visit.url):
            request = replace(request, documentsOnly=True)
        return await self._ask(visit, request)

    def _mayBeText(self, url: str) -> bool:
        return self._keepsText and (_typeByName(url) or "text/").startswith("text/")

    async def _status(self, visit: Visit) -> Page:
        """Applications get HEAD wrong in every way, so it is believed only where it says that a file is there."""
        isFile = visit.purpose in ASSET_KINDS or _typeByName(visit.url) not in (None, *media.HTML)
        isFirstTry = not visit.failures and urls.hostOf(visit.url) not in self._hostsThatHang
        if isFile and isFirstTry and (page := await self._head(visit)):
            page.isPartial = True
            return page
        page = await self._ask(visit, replace(visit.request, firstBytes=_FIRST_BYTES, render=False))
        page.isPartial |= len(page.body) >= _FIRST_BYTES or not page.isHTML
        return page

    async def _head(self, visit: Visit) -> Page | None:
        def giveUp() -> None:
            self._hostsThatHang.add(urls.hostOf(visit.url))
            asking.cancel()

        patience = Timer(self._reactor, giveUp)
        request = WatchedRequest.of(Request("HEAD"), lambda: patience.set(self._headPatience))
        asking = Deferred.fromCoroutine(self._ask(visit, request))
        try:
            page = await asking
        except CancelledError:
            if patience.isSet or urls.hostOf(visit.url) not in self._hostsThatHang:
                raise
            return None
        except DownloadError as error:
            if error.error in _BEFORE_ANY_REQUEST:
                raise
            return None
        finally:
            patience.set(None)
        # The host has asked for a pause, so a GET would tell no more.
        isToldToWait = page.status in (429, 503) and "retry-after" in page.headers
        isThere = page.status < 300 and page.contentType not in (None, *media.HTML)
        return page if isThere or isToldToWait else None

    async def _ask(self, visit: Visit, request: Request) -> Page:
        return await settled(self._collector.collect(replace(visit, request=request)))


def _typeByName(url: str) -> str | None:
    return mimetypes.guess_type(urls.pathOf(url))[0]


class FollowUp:
    """One round of requests. Each reply is added to `checked`, and passed to `save`."""

    def __init__(
        self,
        sender: ISender,
        checked: CheckedSite,
        planned: Round,
        filters: FollowUpFilters,
        save: Callable[[Reply], Awaitable[None]],
    ) -> None:
        self._sender = sender
        self._checked = checked
        self._round = planned
        self._filters = filters
        self._save = save
        self._threads = Threads(sender.reactor, "walker-check", 2)
        self._parser = LinkParser()
        self._queued: set[str] = set()

    async def run(self, maxPages: int | None) -> bool:
        """Make the requests, and return whether the round came to its end."""
        settings, stats = self._sender.settings, self._sender.stats
        self._schedule = Schedule(Settings(perHost=settings.perHost, maxPages=maxPages), self._sender.reactor.seconds)
        for visit in self._round.visits:
            self._enqueue(visit)
        running: dict[str, Deferred[None]] = {}
        ended: DeferredQueue[str] = DeferredQueue()
        try:
            while not (batch := self._schedule.lease(_VISITS_A_SLOT * settings.concurrency - len(running))).ending:
                for visit in batch.visits:
                    running[visit.url] = Deferred.fromCoroutine(self._followChain(visit, ended))
                stats.queued, stats.inFlight = batch.queued, len(running)
                url = await ended.get()
                self._schedule.finish(url)
                await running.pop(url)
            return batch.ending == "exhausted"
        finally:
            for task in running.values():
                task.addErrback(lambda failure: None).cancel()
            self._threads.stop()
            stats.queued = stats.inFlight = 0

    def _enqueue(self, visit: Visit) -> None:
        if visit.url not in self._queued:
            self._queued.add(visit.url)
            self._schedule.add(visit)

    async def _followChain(self, first: Visit, ended: DeferredQueue[str]) -> None:
        """Redirects are kept only when their chain has ended, since a cookie check may lead back to its start."""
        replies: dict[str, Reply] = {}
        visit, hasNewCookie = first, False
        try:
            while (page := await self._request(visit, replies)) and page.location:
                hops, url = (*visit.redirects, visit.url), page.location.partition("#")[0]
                visit = Visit(url, visit.depth, visit.url, "redirect", hops, visit.purpose)
                hasNewCookie |= "set-cookie" in page.headers
                if len(hops) > MAX_REDIRECTS:
                    replies[page.url].error = "redirect-loop"
                    break
                if not ((hasNewCookie and hops.count(url) == 1) or self._isWanted(visit)):
                    break
                self._queued.add(url)
            for reply in replies.values():
                await self._keep(reply)
        finally:
            ended.put(first.url)

    async def _request(self, visit: Visit, replies: dict[str, Reply]) -> Page | None:
        """Request `visit` and put its reply in `replies`. Returns the page, unless it failed."""
        planned, isSource = self._round, self._isSource(visit)
        request = FollowUpRequest(
            needsBody=isSource or _isAmong(visit, planned.forAnchors) or _isAmong(visit, planned.forText),
            documentsOnly=not _isManifest(visit.url, visit.purpose),
            retry=not planned.isLastTry,
            render=self._checked.isOwn(visit.url),  # another site's scripts would crawl it for us
        )
        try:
            page = await self._sender.fetch(replace(visit, failures=int(planned.isLastTry)), request)
            if page.status >= 400:
                raise DownloadError(None, f"status {page.status}", page)
        except RequestRefused as refused:
            if not self._checked.isSettled(visit.url):
                self._checked.refused[visit.url] = refused.refusal
            return None
        except DownloadError as error:
            replies[visit.url] = Reply.of(visit.url, error.page, error, self._sender.reactor.seconds())
            return None
        isLarge = len(page.body) > _WORTH_A_THREAD
        reply = await self._threads.run(self._read, page, isSource) if isLarge else self._read(page, isSource)
        replies[visit.url] = reply
        if isSource and reply.isRead:
            # What a page leads to on other sites waits for the next round, which knows if its anchors are needed.
            for link in References(*reply.storedLinks):
                onward = Visit(link.url, link.depthFrom(page.depth), page.url, link.kind)
                if self._checked.isOwn(link.url, link.kind) and self._isWanted(onward, (link, page)):
                    self._enqueue(onward)
        return page

    def _isWanted(self, visit: Visit, found: tuple[Link, Page] | None = None) -> bool:
        isNew = visit.url not in self._queued and not self._checked.isSettled(visit.url)
        return isNew and urls.isWeb(visit.url) and self._filters.allows(visit, found)

    def _read(self, page: Page, isSource: bool) -> Reply:
        reply = Reply.of(page.url, page, None, self._sender.reactor.seconds())
        if page.status < 300 and not page.isPartial:
            reply.isRead, reply.digest, reply.anchors = True, page.digest, sorted(page.anchors)
            if _isAmong(page.visit, self._round.forText):
                reply.text, reply.heading = page.content.text, next(filter(None, page.meta["h1"]), "")
            if isSource or (page.isHTML and _REFRESH.search(page.utf8)):
                try:
                    page.links = (
                        _imagesIn(page) if _isManifest(page.url, page.visit.purpose) else self._parser.parse(page)
                    )
                except Exception as error:
                    page.missingLinks = f"the parser failed with {type(error).__name__}"
                reply.refresh = _refreshAmong(Links.of(page.links))
            if isSource:
                content = contentOf(page, withText=False)
                reply.storedLinks = content.links, content.invalid_links, content.profile or ""
                reply.unread = content.unread or None
        return reply

    async def _keep(self, reply: Reply) -> None:
        reply.isLastTry = self._round.isLastTry
        earlier = self._checked.reply(reply.url)
        # Keep the earlier failure if the new one says less, as a timeout after a 404 does.
        saysLess = earlier and (earlier.status in MISSING or (earlier.status and not reply.status))
        if earlier and earlier.hasFailed and saysLess and reply.hasFailed and reply.status not in MISSING:
            reply = replace(earlier, isLastTry=reply.isLastTry, quietUntil=reply.quietUntil)
        # A URL that worked, and is requested again only for its body, does not start to fail.
        if earlier is None or earlier.hasFailed or not reply.hasFailed:
            if earlier and not reply.storedLinks:
                reply.storedLinks, reply.unread = earlier.storedLinks, earlier.unread
            self._checked.add(reply)
            await self._save(reply)

    def _isSource(self, visit: Visit) -> bool:
        """Whether the follow-up is to read the links in a URL, because the check covers them and the crawl has not."""
        checked, url = self._checked, visit.url
        isNew = (url not in checked.crawled or checked.crawled[url].hasFailed) and not _isAmong(
            visit, self._round.forText
        )
        isDocument = visit.purpose not in ASSET_KINDS - {"stylesheet"}
        mayRefer = isDocument or urls.pathOf(url).endswith((".css", ".svg")) or _isManifest(url, visit.purpose)
        hasRoom = visit.purpose in ASSET_KINDS or len(checked.documents) < _MOST_DOCUMENTS + len(checked.crawled)
        isCovered = checked.mayCrawl(url, visit.purpose) and checked.unfollowed.isdisjoint(visit.redirects)
        return isNew and mayRefer and hasRoom and isCovered


def _isAmong(visit: Visit, addresses: set[str]) -> bool:
    return visit.url in addresses or not addresses.isdisjoint(visit.redirects)


def _refreshAmong(links: Links) -> str | None:
    """The URL, with its fragment, to which a page's meta refresh leads."""
    refreshes = (links[index] for index, rel in enumerate(links.rels) if rel == "refresh")
    return next((f"{link.url}#{link.fragment}" if link.fragment else link.url for link in refreshes), None)


def _isManifest(url: str, kind: str) -> bool:
    return kind == "media" and urls.pathOf(url).endswith((".webmanifest", "manifest.json"))


def _imagesIn(manifest: Page) -> Links:
    """The pictures that a web app manifest names. One that is not valid names none."""
    try:
        members = unpack(manifest.source)
        sources = [image["src"] for name in ("icons", "screenshots") for image in members.get(name, ())]
        joined = [(urls.join(manifest.url, raw) or "", raw) for raw in sources]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        joined = []
    return Links.of([Link(url, kind="image", raw=raw) for url, raw in joined if urls.isWeb(url)])
