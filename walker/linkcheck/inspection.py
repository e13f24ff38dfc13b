"""What a check and an audit share: crawling a site or a built site's folder, or opening a crawl file."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Generic, TypeVar

from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.config.options import OptionValues
from walker.config.plan import Plan
from walker.engine.defaults import defaultCollector
from walker.engine.frontier import DictFrontier
from walker.engine.sender import WalkerSender
from walker.errors import SiteIsDown, StoreError, UsageError
from walker.interfaces import ICollector, IFrontier, ISender
from walker.linkcheck.baseline import EMPTY, Baseline, Fault
from walker.linkcheck.folder import Folder, FolderCollector
from walker.model import urls
from walker.model.settings import Settings
from walker.policy.filters import firstMatch
from walker.policy.robots import ROBOTS_FACT
from walker.site.access import noteSession
from walker.site.folders import FOLDER_FACT
from walker.store.sqlite.crawlfile import CrawlFile
from walker.store.sqlite.reader import StoredCrawl

R = TypeVar("R")

# A target like this is far more likely a mistyped path than a bare host name.
_PATH = re.compile(r"[./~].*|(?!localhost\b)[^.:]+(?:/.*)?|[^/:]+\.(?:db|sqlite3?|crawl|walker|html?)", re.DOTALL)
_CRAWL_OPTIONS = ("store", "refresh", "keep-runs", "output", "warc", "mirror", "urls")


class Inspection(ABC, Generic[R]):
    """
    The base of a check and an audit: the crawl that targets and options describe, and the report on it.

    Making one looks at files. With no store, it crawls into a temporary one, which `close` removes.
    """

    #: Whether a temporary store needs each page's text.
    needsText = True
    #: False if the report needs no sender.
    makesRequests = True

    def __init__(self, targets: Sequence[str], options: OptionValues, settings: Settings | None = None) -> None:
        self._folder: Folder | None = None
        self._scratch: TemporaryDirectory[str] | None = None
        self._settings = settings
        #: The entries of a baseline that the report could not have found, even if they still fail.
        self.unseen: set[Fault] = set()
        path = _pathAmong(targets, options)
        if "store" in options:
            requireFile(options["store"])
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

    @abstractmethod
    def report(self, known: Baseline = EMPTY) -> R:
        """Make the report, once the sender has ended, and find which entries of `known` are `unseen`. It blocks."""

    @abstractmethod
    def _plugin(self) -> object:
        """The plugin that makes the requests that a plain crawl would not."""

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
            # Without the markup in the store, a signed-in crawl would download every file whole.
            frontier = CrawlFile(self._store, keepText=self.needsText or self._plan.settings.signsIn)
        return self._plan.makeSender(reactor, [*plugins, self._plugin()], collector=collector, frontier=frontier)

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
        plan = self._planOf(run.targets, {name: each for name, each in options.items() if name not in _CRAWL_OPTIONS})
        unchanged = (name for name, default in vars(Settings()).items() if getattr(plan.settings, name) == default)
        plan.settings = replace(
            plan.settings, **{name: run.settings[name] for name in unchanged if name in run.settings}
        )
        return plan

    def _wasFinished(self) -> bool:
        """Whether the store holds a finished crawl of these targets, which calls for a new run."""
        with suppress(StoreError), StoredCrawl(self._store) as stored:
            return stored.run.finished and set(stored.run.targets) <= set(map(urls.withoutUserinfo, self._plan.targets))
        return False


def describeCrawl(sender: ISender, folder: Folder | None) -> None:
    """Record what a later reader of the store needs to know of how it was crawled."""
    noteSession(sender)
    if folder:
        sender.learn(FOLDER_FACT, folder.base)
        if urls.pathOf(folder.base) == "/":
            sender.learn(ROBOTS_FACT + urls.originOf(folder.base), folder.textOf("robots.txt"))


def inspect(
    reactor: IReactor, make: Callable[[], Inspection[R]], plugins: Iterable[object], collector: ICollector | None
) -> Deferred[R]:
    """Make an inspection, run its crawl and return its report. All that blocks is done in a thread."""

    async def inTurn(threads: Threads) -> R:
        try:
            inspection = await threads.run(make)
            try:
                with suppress(SiteIsDown):  # what was found until then is still worth a report
                    if inspection.makesRequests:
                        await inspection.makeSender(reactor, plugins, collector).run()
                return await threads.run(inspection.report)
            finally:
                await threads.run(inspection.close)
        finally:
            threads.stop()

    return Deferred.fromCoroutine(inTurn(Threads(reactor, "walker-check")))


def targetsOf(target: str | os.PathLike[str] | Iterable[str]) -> list[str]:
    return [os.fspath(target)] if isinstance(target, str | os.PathLike) else list(target)


def optionsOf(
    store: str | os.PathLike[str] | None,
    external: bool,
    ignore: str | Sequence[str],
    baseURL: str | None,
    cleanURLs: bool,
) -> OptionValues:
    """The keywords of `check` and `audit` as the options that they stand for."""
    given = {
        "store": store and os.path.abspath(store),
        "no-external": not external,
        "ignore": [ignore] if isinstance(ignore, str) else ignore,
        "base-url": baseURL,
        "clean-urls": cleanURLs,
    }
    return {name: value for name, value in given.items() if value}


def requireFile(store: str) -> None:
    if not store or "://" in store:
        raise UsageError("this keeps its crawl in a file: for a shared crawl, use a `walker snapshot` of it")


def _pathAmong(targets: Sequence[str], options: OptionValues) -> str | None:
    """The folder or the crawl file that is to be checked, if it is not a site."""
    if not targets and not options.keys() & {"urls", "store"}:
        raise UsageError("give a URL, a folder or a crawl file")
    if any(target.startswith(urls.POSTGRESQL) for target in targets):
        raise UsageError("for a shared crawl, make a crawl file of it with `walker snapshot POSTGRESQL-URL FILE`")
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
