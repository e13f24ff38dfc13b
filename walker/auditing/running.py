"""The setup of an audit, from a site, a folder or a crawl file."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor
from walker.auditing import AuditReport, readAudit
from walker.auditing.alternates import AlternatesFetcher
from walker.auditing.auditing import chooseRules
from walker.config.options import OptionValues
from walker.config.plan import Plan
from walker.interfaces import IAuditRule, ICollector
from walker.linkcheck.folder import Folder
from walker.linkcheck.sources import Source, optionsOf, run, targetsOf
from walker.model.settings import Settings
from walker.policy.filters import compileIgnored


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
    return run(reactor, lambda: Audit(targets, options, settings, list(rules)), plugins, collector)


class Audit(Source[AuditReport]):
    """An audit as its targets and options describe it. That of a crawl file makes no request."""

    def __init__(
        self,
        targets: Sequence[str],
        options: OptionValues,
        settings: Settings | None = None,
        rules: Sequence[IAuditRule] = (),
    ) -> None:
        self._rules, self._skip = rules, options.get("skip-rule", ())
        self._thresholds, self._ignore = dict(options.get("threshold", ())), options.get("ignore", ())
        # A mistake in these is told before the crawl.
        chooseRules(rules, self._skip, self._thresholds)
        for pattern in self._ignore:
            compileIgnored(pattern)
        self._readsSitemaps = options.get("sitemaps", True)
        super().__init__(targets, options, settings)
        self.makesRequests = not self.isOfStoredCrawl

    def report(self) -> AuditReport:
        report = readAudit(
            self._store, rules=self._rules, skip=self._skip, thresholds=self._thresholds, ignore=self._ignore
        )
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
