"""The few requests that an audit adds to its crawl."""

from __future__ import annotations

from itertools import groupby, islice

from twisted.internet.defer import Deferred, DeferredSemaphore, gatherResults
from zope.interface import implementer

from walker._util.jsontext import JSON, unpack
from walker._util.threads import Threads
from walker.auditing.site import OUTSIDE_FACT
from walker.errors import DownloadError, RequestRefused
from walker.interfaces import ICrawlExhaustedHook, ILifecycle, ISender
from walker.linkcheck.folder import Folder
from walker.model import urls
from walker.model.visit import MAX_REDIRECTS, Request
from walker.policy.scope import Scope
from walker.site.folders import FOLDER_FACT
from walker.store.sqlite.crawlfile import CrawlFile
from walker.store.sqlite.reader import StoredCrawl

#: A staging site's every page names one on the live site, and a sample of those tells as much.
_MOST_A_HOST = 200
_REQUEST = Request(documentsOnly=True, keepBody=True, render=False)
_PROFILES = """SELECT profile FROM results JOIN contents ON contents.id = content
               WHERE +run = ? AND (profile LIKE '%"canonical"%' OR profile LIKE '%"hreflang"%')"""


@implementer(ILifecycle, ICrawlExhaustedHook)
class AlternatesFetcher:
    """
    A plugin for an audit.

    When a crawl is exhausted, it requests the canonical URLs and translations that the crawl did not.
    """

    def __init__(self, path: str, folder: Folder | None, *, external: bool) -> None:
        self._path = path
        self._folder = folder
        self._external = external
        self._answers: dict[str, dict[str, JSON]] = {}

    def open(self, sender: ISender) -> None:
        self._threads = Threads(sender.reactor, "walker-audit")
        if self._folder:
            sender.learn(FOLDER_FACT, self._folder.base)

    def close(self) -> None:
        self._threads.stop()

    async def notifyCrawlExhausted(self, sender: ISender) -> None:
        if isinstance(sender.frontier, CrawlFile):
            await sender.frontier.commit()
        slots = DeferredSemaphore(sender.settings.concurrency)
        wanted = [url for url in await self._threads.run(self._unanswered) if url not in self._answers]
        await gatherResults(
            [slots.run(lambda url: Deferred.fromCoroutine(self._follow(sender, url)), url) for url in wanted]
        )
        sender.learn(OUTSIDE_FACT, self._answers)

    def _unanswered(self) -> list[str]:
        with StoredCrawl(self._path) as stored:
            self._scope = Scope(stored.run.settings.get("scope", "host"), lambda key, value: None)
            for key, value in stored.facts().items():
                self._scope.notifyFact(key, value)
            profiles = (unpack(profile) for (profile,) in stored.query(_PROFILES, [stored.run.id]))
            named = {
                url for each in profiles for url in (each.get("canonical", ""), *each.get("hreflang", {}).values())
            }
            named = {url.partition("#")[0] for url in named if urls.isWeb(url)}
            named.difference_update(url for (url,) in stored.query("SELECT url FROM records"))
            named.difference_update(skip.url for skip in stored.skips() if skip.reason not in ("scope", "variant"))
        byHost = groupby(sorted(named, key=lambda url: (urls.hostOf(url), url)), urls.hostOf)
        return [url for _, alike in byHost for url in islice(alike, _MOST_A_HOST)]

    async def _follow(self, sender: ISender, first: str) -> None:
        url, redirects = first, list[int]()
        while len(redirects) <= MAX_REDIRECTS:
            if not (self._external or self._scope.contains(url)):
                return
            try:
                page = await sender.fetch(url, _REQUEST)
            except RequestRefused:
                return
            except DownloadError as error:
                answer: dict[str, JSON] = {"status": error.page.status if error.page else None, "error": str(error)}
                break
            if not (page.location and urls.isWeb(page.location)):
                answer = {"status": page.status, "hasProfile": page.isHTML, "hreflang": page.meta["hreflang"]}
                answer["excluded"] = "noindex" if page.forbids("noindex", "googlebot") else None
                break
            url = page.location.partition("#")[0]
            redirects.append(page.status)
        else:
            answer = {"status": redirects[-1], "location": url}
        self._answers[url] = answer
        if url != first:
            self._answers[first] = {"status": redirects[0], "final": url, "hops": len(redirects)}
