"""Running an audit: a crawl with the few requests that the rules need beside it, and then its report."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from twisted.internet.defer import Deferred, DeferredSemaphore, gatherResults
from zope.interface import implementer

from walker._util.jsontext import JSON
from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.auditing.auditor import Auditor, chooseRules, reportOn
from walker.auditing.model import OUTSIDE_FACT, SEVERITIES, AuditedSite
from walker.auditing.report import AuditReport
from walker.config.options import OptionValues
from walker.config.plan import Plan
from walker.errors import DownloadError, RequestRefused
from walker.interfaces import IAuditRule, ICollector, ICrawlExhaustedHook, ILifecycle, ISender
from walker.linkcheck.baseline import EMPTY, Baseline, onThisOrigin
from walker.linkcheck.folder import Folder
from walker.linkcheck.inspection import Inspection, describeCrawl, inspect, optionsOf, targetsOf
from walker.model import urls
from walker.model.settings import Settings
from walker.model.visit import MAX_REDIRECTS, Request
from walker.policy.filters import compileIgnored
from walker.store.sqlite.crawlfile import CrawlFile
from walker.store.sqlite.reader import StoredCrawl

#: The limit for each other host. Every page of a staging site names one on the live site, and a sample is enough.
_MOST_A_HOST = 200
_REQUEST = Request(documentsOnly=True, keepBody=True, render=False)


def audit(
    reactor: IReactor,
    target: str | os.PathLike[str] | Iterable[str],
    *,
    rules: Iterable[IAuditRule] = (),
    skip: Collection[str] = (),
    thresholds: Mapping[str, float] | None = None,
    settings: Settings | None = None,
    plugins: Iterable[object] = (),
    collector: ICollector | None = None,
    store: str | os.PathLike[str] | None = None,
    external: bool = True,
    ignore: str | Sequence[str] = (),
    baseURL: str | None = None,
    cleanURLs: bool = False,
) -> Deferred[AuditReport]:
    """
    Audit a URL or several, a built site's folder, or a crawl file, as ``walker audit`` does.

    `rules`, `skip` and `thresholds` are as for `readAudit`, and the rest as for `check`.
    """
    targets, options = targetsOf(target), optionsOf(store, external, ignore, baseURL, cleanURLs)
    options |= {"skip-rule": skip, "threshold": thresholds or {}}
    return inspect(reactor, lambda: Audit(targets, options, settings, list(rules)), plugins, collector)


class Audit(Inspection[AuditReport]):
    """An audit as its targets and options describe it. It makes no request if it is given a crawl file."""

    def __init__(
        self,
        targets: Sequence[str],
        options: OptionValues,
        settings: Settings | None = None,
        rules: Sequence[IAuditRule] = (),
    ) -> None:
        # A mistake in the rules or the patterns is raised now, and not after the crawl.
        self._rules = chooseRules(rules, options.get("skip-rule", ()), dict(options.get("threshold", ())))
        self._ignore = options.get("ignore", ())
        for pattern in self._ignore:
            compileIgnored(pattern)
        self._readsSitemaps = options.get("sitemaps", True)
        super().__init__(targets, options, settings)
        self.makesRequests = not self.isOfStoredCrawl

    def report(self, known: Baseline = EMPTY) -> AuditReport:
        with StoredCrawl(self._store) as stored:
            report = reportOn(stored, self._rules, self._ignore)
            if unfound := known.issues - replace(report, failOn=SEVERITIES).baseline.issues:
                couldFind = Auditor(stored, self._rules, self._ignore).couldFind
                self.unseen = {
                    (url, rule) for url, rule in unfound if not couldFind(onThisOrigin(url, report.targets), rule)
                }
        return replace(report, fileOf=self._folder.sourceOf) if self._folder else report

    def _plugin(self) -> AlternatesFetcher:
        return AlternatesFetcher(self._store, self._folder, external=not self._plan.options.get("no-external"))

    def _planOf(self, targets: Sequence[str], options: OptionValues) -> Plan:
        plan = super()._planOf(targets, options)
        plan.settings = replace(plan.settings, sitemaps=self._readsSitemaps)
        return plan

    def _planOfFolder(self, path: str, options: OptionValues) -> Plan:
        """At any other address, every page's canonical URL would be another site's."""
        return super()._planOfFolder(path, {"base-url": Folder(path).publicURL, **options})


@implementer(ILifecycle, ICrawlExhaustedHook)
class AlternatesFetcher:
    """A plugin that requests the canonical URLs and translations that a crawl has left out, once it is exhausted."""

    def __init__(self, path: str, folder: Folder | None, *, external: bool) -> None:
        self._path = path
        self._folder = folder
        self._external = external
        self._answers: dict[str, dict[str, JSON]] = {}

    def open(self, sender: ISender) -> None:
        self._threads = Threads(sender.reactor, "walker-audit")
        describeCrawl(sender, self._folder)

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
            site = AuditedSite(stored)
            self._isOwn, rows = site.model.isOwn, site.table.rows
            named = {row.canonical or "" for row in rows} | {url for row in rows for _, url in site.translationsOf(row)}
            named = {url.partition("#")[0] for url in named}
            named.difference_update(row.url for row in rows)
            named.difference_update(skip.url for skip in stored.skips() if skip.reason not in ("scope", "variant"))
        byHost = groupby(sorted(filter(urls.isWeb, named), key=lambda url: (urls.hostOf(url), url)), urls.hostOf)
        return [
            url for _, alike in byHost for count, url in enumerate(alike) if count < _MOST_A_HOST or self._isOwn(url)
        ]

    async def _follow(self, sender: ISender, first: str) -> None:
        url, redirects = first, list[int]()
        while len(redirects) <= MAX_REDIRECTS:
            if not (self._external or self._isOwn(url)):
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
