"""One round of a follow-up. Its requests go through the crawl's fetcher, which sees to robots.txt, pace and retries."""

from __future__ import annotations

import re
from dataclasses import replace

from twisted.internet.defer import Deferred, DeferredQueue

from walker._util.threads import Threads
from walker.engine.parsing.linkparser import LinkParser
from walker.errors import DownloadError, RequestRefused
from walker.interfaces import ISender
from walker.linkcheck.answers import Answer
from walker.linkcheck.collector import FollowUpRequest
from walker.linkcheck.filters import FollowUpFilters
from walker.linkcheck.graph import LinkGraph, refreshAmong
from walker.linkcheck.manifests import imagesIn, isManifest
from walker.linkcheck.planner import Round
from walker.linkcheck.storage import AnswerLog
from walker.linkcheck.verdicts import MISSING
from walker.model import urls
from walker.model.link import ASSET_KINDS, Links
from walker.model.page import Page
from walker.model.settings import Settings
from walker.model.visit import MAX_REDIRECTS, Visit
from walker.policy.schedule import Schedule
from walker.store.rows import contentOf

_REFRESH = re.compile(b"refresh", re.IGNORECASE)
_WORTH_A_THREAD = 32 * 1024
# Some visits only wait for a slow host's turn or for a retry, and must not keep the other hosts idle.
_VISITS_A_SLOT = 4


class FollowUp:
    """One round of requests for the links that the crawl did not follow."""

    def __init__(
        self, sender: ISender, graph: LinkGraph, planned: Round, filters: FollowUpFilters, log: AnswerLog
    ) -> None:
        self._sender = sender
        self._graph = graph
        self._round = planned
        self._filters = filters
        self._log = log
        self._threads = Threads(sender.reactor, "walker-check", 2)
        self._parser = LinkParser()
        self._queued: set[str] = set()

    async def run(self, maxPages: int | None) -> bool:
        """Returns whether the round came to its end."""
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
        answers: dict[str, Answer] = {}
        visit, hasNewCookie = first, False
        try:
            while (page := await self._request(visit, answers)) and page.location:
                hops, url = (*visit.redirects, visit.url), page.location.partition("#")[0]
                visit = Visit(url, visit.depth, visit.url, "redirect", hops, visit.purpose)
                hasNewCookie |= "set-cookie" in page.headers
                if len(hops) > MAX_REDIRECTS:
                    answers[page.url].error = "redirect-loop"
                    break
                if not ((hasNewCookie and hops.count(url) == 1) or self._isWanted(visit, page)):
                    break
                self._queued.add(url)
            for answer in answers.values():
                await self._keep(answer)
        finally:
            ended.put(first.url)

    async def _request(self, visit: Visit, answers: dict[str, Answer]) -> Page | None:
        """Put what `visit` answers in `answers`. Returns the page, unless it failed."""
        planned, isSource = self._round, self._isSource(visit)
        request = FollowUpRequest(
            needsBody=isSource or _isAmong(visit, planned.forAnchors) or _isAmong(visit, planned.forText),
            documentsOnly=not isManifest(visit.url, visit.purpose),
            retry=not planned.isLastTry,
            render=self._graph.isOwn(visit.url),  # another site's scripts would crawl it for us
        )
        try:
            page = await self._sender.fetch(replace(visit, failures=int(planned.isLastTry)), request)
            if page.status >= 400:
                raise DownloadError(None, f"status {page.status}", page)
        except RequestRefused as refused:
            if not self._graph.isSettled(visit.url):
                self._graph.refused[visit.url] = refused.refusal
            return None
        except DownloadError as error:
            answers[visit.url] = Answer.of(visit.url, error.page, error, self._sender.reactor.seconds())
            return None
        isLarge = len(page.body) > _WORTH_A_THREAD
        answer = await self._threads.run(self._read, page, isSource) if isLarge else self._read(page, isSource)
        answers[visit.url] = answer
        if isSource and answer.isRead:
            await self._filters.notePage(page)
            # What a page leads to on other sites waits for the next round, which knows if its anchors are needed.
            for link in answer.links:
                onward = Visit(link.url, link.depthFrom(page.depth), page.url, link.kind)
                if self._graph.isOwn(link.url, link.kind) and self._isWanted(onward, page):
                    self._enqueue(onward)
        return page

    def _isWanted(self, visit: Visit, source: Page) -> bool:
        if visit.url in self._queued or self._graph.isSettled(visit.url) or not urls.isWeb(visit.url):
            return False
        if (refusal := self._filters.refusalOf(visit, self._graph, source)) is not None:
            self._graph.refused[visit.url] = refusal
        return refusal is None

    def _read(self, page: Page, isSource: bool) -> Answer:
        answer = Answer.of(page.url, page, None, self._sender.reactor.seconds())
        if page.status < 300 and not page.isPartial:
            answer.isRead, answer.digest, answer.anchors = True, page.digest, sorted(page.anchors)
            if _isAmong(page.visit, self._round.forText):
                answer.text, answer.heading = page.content.text, " ".join(page.meta["h1"])
            if isSource or (page.isHTML and _REFRESH.search(page.utf8)):
                try:
                    page.links = (
                        imagesIn(page) if isManifest(page.url, page.visit.purpose) else self._parser.parse(page)
                    )
                except Exception as error:
                    page.missingLinks = f"the parser failed with {type(error).__name__}"
                answer.refresh = refreshAmong(Links.of(page.links))
            if isSource:
                content = contentOf(page, withText=False)
                answer.storedLinks = content.links, content.invalid_links, content.profile or ""
                answer.unread = content.unread or None
        return answer

    async def _keep(self, answer: Answer) -> None:
        answer.isLastTry = self._round.isLastTry
        earlier = self._graph.answer(answer.url)
        # A URL that failed stays as it was, if its host now only fails to say.
        saysLess = earlier and (earlier.status in MISSING or (earlier.status and not answer.status))
        if earlier and earlier.hasFailed and saysLess and answer.hasFailed and answer.status not in MISSING:
            answer = replace(earlier, isLastTry=answer.isLastTry, quietUntil=answer.quietUntil)
        # One that was fine, and is asked again only for its body, stays fine.
        if earlier is None or earlier.hasFailed or not answer.hasFailed:
            if earlier and not answer.storedLinks:
                answer.storedLinks, answer.unread = earlier.storedLinks, earlier.unread
            self._graph.add(answer)
            await self._log.add(answer)

    def _isSource(self, visit: Visit) -> bool:
        """Whether its links are the site's own, and have not been read by the crawl."""
        crawled = self._graph.crawled.get(visit.url)
        isNew = (crawled is None or crawled.hasFailed) and not _isAmong(visit, self._round.forText)
        isDocument = visit.purpose not in ASSET_KINDS - {"stylesheet"}
        mayRefer = (
            isDocument or urls.pathOf(visit.url).endswith((".css", ".svg")) or isManifest(visit.url, visit.purpose)
        )
        return isNew and mayRefer and self._graph.isOwn(visit.url, visit.purpose)


def _isAmong(visit: Visit, addresses: set[str]) -> bool:
    return visit.url in addresses or not addresses.isdisjoint(visit.redirects)
