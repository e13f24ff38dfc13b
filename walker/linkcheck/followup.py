"""One round of a follow-up is a small crawl of its own, so robots.txt, pace, retries and redirects all hold."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace

from twisted.python.failure import Failure
from zope.interface import implementer

from walker import interfaces
from walker._util.threads import Threads
from walker.engine.parser import ScheduledParser
from walker.engine.sender import WalkerSender
from walker.errors import DownloadError
from walker.interfaces import ICollector
from walker.linkcheck.answers import Answer
from walker.linkcheck.collector import HeadThenGet
from walker.linkcheck.graph import Survey
from walker.linkcheck.planner import Round
from walker.linkcheck.verdicts import MISSING
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Links, Refusal, Skip
from walker.model.page import Page
from walker.model.visit import Visit
from walker.model.work import Pace
from walker.parsing.links import LinkParser
from walker.store.rows import contentOf

_NOT_NOW = Refusal("not for this round")
_WORTH_A_THREAD = 32 * 1024


@implementer(
    interfaces.ILifecycle,
    interfaces.ILinkFilter,
    interfaces.ILinkSkippedHook,
    interfaces.IPaceHook,
    interfaces.IDownloadEndHook,
    interfaces.IDownloadFailedHook,
)
class FollowUp:
    """`refusalOf` says which URLs may not be requested, and `keep` is given each answer."""

    def __init__(
        self,
        crawler: WalkerSender,
        survey: Survey,
        planned: Round,
        refusalOf: Callable[[Visit], Refusal | None],
        keep: Callable[[Answer], Awaitable[None]],
    ) -> None:
        self._crawler = crawler
        self._survey = survey
        self._round = planned
        self._refusalOf = refusalOf
        self._keep = keep
        self._threads = Threads(crawler.reactor, "walker-check")

    def makeSender(self, collector: ICollector, maxPages: int | None) -> WalkerSender:
        crawler, isLastTry = self._crawler, self._round.isLastTry
        settings = replace(
            crawler.settings,
            scope="any",
            assets=True,
            maxDepth=None,
            maxPages=maxPages,
            # The crawl has seen to these, or goes on doing so.
            maxTime=None,
            sitemaps=False,
            headFirst=False,
            login=None,
            loginFields={},
            retries=0 if isLastTry else crawler.settings.retries,
        )
        return WalkerSender(
            crawler.reactor,
            plugins=[self],
            settings=settings,
            collector=HeadThenGet(collector, crawler, self._needsBody, self._survey.isOwn, trustsHead=not isLastTry),
            parser=ScheduledParser(crawler.reactor, _SomeLinks(self._isSource)),
        )

    async def open(self, sender: WalkerSender) -> None:
        self._sender = sender
        for host, seconds in self._survey.quietHosts(sender.reactor.seconds()).items():
            await sender.heed(Page(f"http://{host}/", 429, {"Retry-After": str(seconds)}))
        sender.frontier.add(self._round.visits)
        self._crawler.stats.queued = len(self._round.visits)

    def close(self) -> None:
        self._threads.stop()
        self._crawler.stats.queued = self._crawler.stats.inFlight = 0

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        kind = page.visit.purpose if link.kind == "redirect" else link.kind
        if self._survey.isSettled(link.url):
            return _NOT_NOW
        # What a page leads to on other sites waits for the next round, which knows if its anchors are needed.
        if link.kind != "redirect" and not self._survey.isOwn(link.url, kind):
            return _NOT_NOW
        refusal = self._refusalOf(Visit(link.url, link.depthFrom(page.depth), page.url, kind))
        return True if refusal is None else refusal

    def notifyLinkSkipped(self, skip: Skip) -> None:
        if not self._survey.isSettled(skip.url) and skip.rule != _NOT_NOW.rule and skip.reason != "invalid":
            self._survey.refused[skip.url] = Refusal(skip.rule, skip.reason)

    def notifyPace(self, host: str, pace: Pace) -> None:
        """Passed on, so that other crawls that share the host keep to it too."""
        for plugin in self._crawler.plugins:
            if interfaces.IPaceHook.providedBy(plugin):
                interfaces.IPaceHook(plugin).notifyPace(host, pace)

    async def notifyDownloadEnd(self, page: Page) -> None:
        await self._note(page.visit, page, None)

    async def notifyDownloadFailed(self, visit: Visit, failure: Failure) -> None:
        error = failure.value
        assert isinstance(error, DownloadError)
        await self._note(visit, error.page, error)

    async def _note(self, visit: Visit, page: Page | None, error: DownloadError | None) -> None:
        isLarge = page is not None and len(page.body) > _WORTH_A_THREAD
        answer = await self._threads.run(self._read, visit, page, error) if isLarge else self._read(visit, page, error)
        shown, own = self._crawler.stats, self._sender.stats
        shown.queued, shown.inFlight = own.queued, own.inFlight
        earlier = self._survey.answer(visit.url)
        # A URL that was missing stays missing, if its host now only fails to say.
        if earlier and earlier.status in MISSING and answer.hasFailed and answer.status not in MISSING:
            answer = replace(earlier, isLastTry=answer.isLastTry, quietUntil=answer.quietUntil)
        # One that was fine, and is asked again only for its body, stays fine.
        if earlier is None or earlier.hasFailed or not answer.hasFailed:
            answer.storedLinks = answer.storedLinks or (earlier.storedLinks if earlier else ())
            await self._keep(answer)

    def _read(self, visit: Visit, page: Page | None, error: DownloadError | None) -> Answer:
        answer = Answer.of(visit.url, page, error, self._crawler.reactor.seconds())
        answer.isLastTry = self._round.isLastTry
        if page and not error and page.status < 300 and not page.extra.get("partial"):
            answer.isRead, answer.digest, answer.anchors = True, page.digest, sorted(page.anchors)
            answer.text = page.text if _isAmong(visit, self._round.forText) else None
            if self._isSource(visit):
                content = contentOf(page, withText=False)
                answer.storedLinks = content.links, content.invalid_links
        return answer

    def _isSource(self, visit: Visit) -> bool:
        """Whether its links are the site's own, and have not been read by the crawl."""
        crawled = self._survey.crawled.get(visit.url)
        isNew = (crawled is None or crawled.hasFailed) and not _isAmong(visit, self._round.forText)
        mayRefer = visit.purpose not in ASSET_KINDS - {"stylesheet"} or urls.pathOf(visit.url).endswith(
            (".css", ".svg")
        )
        return isNew and mayRefer and self._survey.isOwn(visit.url, visit.purpose)

    def _needsBody(self, visit: Visit) -> bool:
        planned = self._round
        return self._isSource(visit) or _isAmong(visit, planned.forAnchors) or _isAmong(visit, planned.forText)


class _SomeLinks(LinkParser):
    def __init__(self, isSource: Callable[[Visit], bool]) -> None:
        super().__init__()
        self._isSource = isSource

    def parse(self, page: Page) -> Links:
        return super().parse(page) if self._isSource(page.visit) else Links.of(())


def _isAmong(visit: Visit, addresses: set[str]) -> bool:
    return visit.url in addresses or not addresses.isdisjoint(visit.redirects)
