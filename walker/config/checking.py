"""The setup of a check, from a site, a folder or a crawl file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryDirectory

from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.config.checkoptions import CHECK_OPTIONS
from walker.config.options import OptionValues
from walker.config.plan import Plan
from walker.engine.defaults import defaultCollector
from walker.engine.frontier import DictFrontier
from walker.engine.sender import WalkerSender
from walker.engine.slots import SharedHosts
from walker.errors import SiteIsDown, StoreError, UsageError
from walker.interfaces import ICollector, IFrontier
from walker.linkcheck.checker import Checker
from walker.linkcheck.folder import Folder, FolderCollector
from walker.linkcheck.report import Report
from walker.model import urls
from walker.model.settings import Settings
from walker.policy.filters import firstMatch
from walker.store.sqlite.crawlfile import CrawlFile
from walker.store.sqlite.reader import StoredCrawl

__all__ = ["CHECK_OPTIONS", "Check", "check", "makeCheckingSender"]

# What is far likelier a mistyped path than a bare host.
_PATH = re.compile(r"[./~].*|(?!localhost\b)[^.:]+(?:/.*)?|[^/:]+\.(?:db|sqlite3?|crawl|walker|html?)", re.DOTALL)
_OF_A_CRAWL = ("store", "refresh", "keep-runs", "output", "warc", "mirror", "urls")


def check(
    reactor: IReactor,
    target: str | os.PathLike[str] | Iterable[str],
    *,
    settings: Settings | None = None,
    plugins: Iterable[object] = (),
    collector: ICollector | None = None,
    store: str | os.PathLike[str] | None = None,
    external: bool = True,
    ignore: str | Sequence[str] = (),
    baseURL: str | None = None,
    cleanURLs: bool = False,
) -> Deferred[Report]:
    """
    Check a URL or several, a built site's folder, or a crawl file, as ``walker check`` does.

    It fails with `UsageError` or `AbortCrawl` where the command could not run. Cancelling it stops the check.
    A site that goes down gives a report that is not complete.
    """
    targets = [os.fspath(target)] if isinstance(target, str | os.PathLike) else list(target)
    given = {
        "store": store and os.path.abspath(store),
        "no-external": not external,
        "ignore": [ignore] if isinstance(ignore, str) else ignore,
        "base-url": baseURL,
        "clean-urls": cleanURLs,
    }

    async def run(threads: Threads) -> Report:
        try:
            prepared = await threads.run(Check, targets, {name: each for name, each in given.items() if each}, settings)
            try:
                with suppress(SiteIsDown):  # what was found until then is still worth a report
                    await prepared.makeSender(reactor, plugins, collector).run()
                return await threads.run(prepared.report)
            finally:
                await threads.run(prepared.close)
        finally:
            threads.stop()

    return Deferred.fromCoroutine(run(Threads(reactor, "walker-check")))


def makeCheckingSender(
    plan: Plan, reactor: IReactor, plugins: Iterable[object] = (), hosts: SharedHosts | None = None
) -> WalkerSender:
    """The sender that does a whole check of a plan that has a store. `readFindings` then has the result."""
    return plan.makeSender(reactor, [*plugins, _checkerFor(plan, plan.options.get("store", ""))], hosts=hosts)


class Check:
    """
    A check as its targets and options describe it. Like a `Plan`, it looks at files as it is made.

    With no store, the crawl goes into a temporary one, which `close` removes.
    """

    def __init__(self, targets: Sequence[str], options: OptionValues, settings: Settings | None = None) -> None:
        self._folder: Folder | None = None
        self._scratch: TemporaryDirectory[str] | None = None
        self._settings = settings
        path = _pathAmong(targets, options)
        self.isOfStoredCrawl = path is not None and not os.path.isdir(path)
        if (path is None or self.isOfStoredCrawl) and ("base-url" in options or options.get("clean-urls")):
            raise UsageError("--base-url and --clean-urls are for checking a folder")
        if path is None:
            self._plan = self._planOf(targets, options)
        elif self.isOfStoredCrawl:
            self._plan = self._planOfStoredCrawl(path, options)
        else:
            self._plan = self._planOfFolder(path, options)

        if path and self.isOfStoredCrawl:
            self._store = path
        elif "store" in options:
            self._store = options["store"]
            self._plan.options["refresh"] = bool(options.get("refresh") or self._folder or self._wasFinished())
        else:
            self._scratch = TemporaryDirectory(prefix="walker-check-")
            self._store = os.path.join(self._scratch.name, "crawl.db")

    def makeSender(
        self, reactor: IReactor, plugins: Iterable[object] = (), collector: ICollector | None = None
    ) -> WalkerSender:
        frontier: IFrontier | None = None
        if self._folder:
            others = collector or defaultCollector(reactor, self._plan.settings)
            collector = FolderCollector(reactor, self._folder, others)
        if self.isOfStoredCrawl:
            frontier = DictFrontier()
        elif self._scratch:
            frontier = CrawlFile(self._store, keepText=False)
        self._checker = _checkerFor(self._plan, self._store, folder=self._folder, keepsText=not self._scratch)
        return self._plan.makeSender(reactor, [*plugins, self._checker], collector=collector, frontier=frontier)

    def report(self) -> Report:
        """For when the sender has ended. It blocks."""
        report = self._checker.report()
        for finding in report.findings if self._scratch else ():
            finding.since = None  # with no memory, it would always be now
        return report

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _planOf(self, targets: Sequence[str], options: OptionValues) -> Plan:
        plan = Plan(targets, options)
        plan.settings = self._settings or plan.settings
        return plan

    def _planOfFolder(self, path: str, options: OptionValues) -> Plan:
        folder = self._folder = Folder(path, options.get("base-url"), cleanURLs=options.get("clean-urls", False))
        plan = self._planOf([folder.base], options)
        plan.settings = settings = replace(plan.settings, scope="prefix", sitemaps=False)
        include, exclude = ([re.compile(each) for each in given] for given in (settings.include, settings.exclude))
        pages = (url for url in folder.pages() if firstMatch(exclude, url) is None)
        plan.targets = [url for url in pages if not include or firstMatch(include, url) is not None]
        if not plan.targets:
            raise UsageError(f"--include and --exclude leave no page of {path} to check")
        plan.targets += folder.sitemaps()
        return plan

    def _planOfStoredCrawl(self, path: str, options: OptionValues) -> Plan:
        """The crawl's own filters hold, unless others are given."""
        if os.path.realpath(options.get("store", path)) != os.path.realpath(path):
            raise UsageError(f"{path} is a crawl file already: leave out --store")
        with StoredCrawl(path) as stored:
            run = stored.run
        plan = self._planOf(run.targets, {name: each for name, each in options.items() if name not in _OF_A_CRAWL})
        unchanged = (name for name, default in vars(Settings()).items() if getattr(plan.settings, name) == default)
        plan.settings = replace(
            plan.settings, **{name: run.settings[name] for name in unchanged if name in run.settings}
        )
        return plan

    def _wasFinished(self) -> bool:
        """Whoever checks a site again wants to know how it is now."""
        with suppress(StoreError), StoredCrawl(self._store) as stored:
            return stored.run.finished and set(stored.run.targets) <= set(map(urls.withoutUserinfo, self._plan.targets))
        return False


def _checkerFor(plan: Plan, store: str, folder: Folder | None = None, keepsText: bool = True) -> Checker:
    if not store or "://" in store:
        raise UsageError("a check keeps its crawl in a file: for a shared crawl, check a `walker snapshot` of it")
    external, ignore = not plan.options.get("no-external"), plan.options.get("ignore", ())
    return Checker(store, external=external, ignore=ignore, folder=folder, keepsText=keepsText)


def _pathAmong(targets: Sequence[str], options: OptionValues) -> str | None:
    """The folder or the crawl file that is to be checked, if it is not a site."""
    if not targets and not options.keys() & {"urls", "store"}:
        raise UsageError("give a URL, a folder or a crawl file to check")
    if any(target.startswith(urls.POSTGRESQL) for target in targets):
        raise UsageError("to check a shared crawl, make a crawl file of it with `walker snapshot POSTGRESQL-URL FILE`")
    for target in (each for each in targets if "://" not in each):
        if not os.path.exists(target):
            if _PATH.fullmatch(target):
                raise UsageError(f"there is no folder or crawl file {target}; a URL starts with https://")
        elif len(targets) > 1:
            raise UsageError(f"a folder or a crawl file is checked alone, and {target} is one")
        elif os.path.isfile(target) and target.lower().endswith((".html", ".htm")):
            raise UsageError(f"{target} is one page: give the folder of its site")
        else:
            return target
    return None
