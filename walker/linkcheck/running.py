"""The setup of a check, from a site, a folder or a crawl file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import cast

from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor
from walker.config.checkoptions import CHECK_OPTIONS
from walker.config.plan import Plan
from walker.engine.fetching.throttle import SharedHosts
from walker.engine.sender import WalkerSender
from walker.interfaces import ICollector
from walker.linkcheck.checker import Checker
from walker.linkcheck.folder import Folder
from walker.linkcheck.report import Report
from walker.linkcheck.sources import Source, optionsOf, requireFile, run, targetsOf
from walker.model.settings import Settings

__all__ = ["CHECK_OPTIONS", "Check", "check", "makeCheckingSender"]


def check(
    reactor: object,
    target: str | os.PathLike[str] | Iterable[str],
    *,
    settings: Settings | None = None,
    plugins: Iterable[object] = (),
    collector: object = None,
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
    targets, options = targetsOf(target), optionsOf(store, external, ignore, baseURL, cleanURLs)
    return run(
        cast(IReactor, reactor),
        lambda: Check(targets, options, settings),
        plugins,
        cast("ICollector | None", collector),
    )


def makeCheckingSender(
    plan: Plan, reactor: IReactor, plugins: Iterable[object] = (), hosts: SharedHosts | None = None
) -> WalkerSender:
    """The sender that does a whole check of a plan that has a store. `readFindings` then has the result."""
    return plan.makeSender(reactor, [*plugins, _checkerFor(plan, plan.options.get("store", ""))], hosts=hosts)


class Check(Source[Report]):
    """A check as its targets and options describe it."""

    needsText = False

    def report(self) -> Report:
        report = self._checker.report()
        for finding in report.findings if self._scratch else ():
            finding.since = None  # with no memory, it would always be now
        return report

    def _plugin(self) -> Checker:
        self._checker = _checkerFor(self._plan, self._store, folder=self._folder, keepsText=not self._scratch)
        return self._checker


def _checkerFor(plan: Plan, store: str, folder: Folder | None = None, keepsText: bool = True) -> Checker:
    requireFile(store)
    external, ignore = not plan.options.get("no-external"), plan.options.get("ignore", ())
    return Checker(store, external=external, ignore=ignore, folder=folder, keepsText=keepsText)
