"""The views of what is wrong: the link check's findings, and the audit's issues."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from walker._util.jsontext import JSONObject
from walker.auditing import AuditReport, readAudit
from walker.config.checkoptions import FORMATS
from walker.daemon.cache import ReportCache
from walker.daemon.health import NOT_REQUESTED, faultsBefore
from walker.daemon.run import isChecked
from walker.daemon.views.query import Download, Query, Source, about
from walker.linkcheck import Finding, Report, readFindings
from walker.linkcheck.graph import NOT_REACHED
from walker.site.table import readPages
from walker.store.runs import Run
from walker.store.sqlite.checks import readFaultHistory
from walker.store.sqlite.reader import StoredCrawl

_REFERRERS_SHOWN = 10
_CHECK_IS_OFF = "images, files and other sites, which only a crawl with the check on requests"


def findings(source: Source, query: Query) -> JSONObject | Download:
    """``kind`` is a verdict, ``failing`` or ``new``. ``page`` keeps links on a page, and ``url`` those to one."""
    report = source.cached(readFindings)
    with StoredCrawl(source.store) as stored:
        run, before = stored.run, faultsBefore(readFaultHistory(stored), stored.run.id)

    def isNew(finding: Finding) -> bool:
        return before is not None and report.fails(finding) and finding.target not in before

    matching = list(_matching(report.findings, query))
    tests = {"failing": report.fails, "new": isNew}
    chosen = list(filter(tests.get(query.kind, lambda each: query.kind in ("", each.verdict)), matching))
    if format := query.format(FORMATS):
        return Download(format, replace(report, findings=query.cut(chosen)).render(format))
    if not query.wantsAbout:
        return replace(report, findings=query.cut(chosen)).asJSON()
    chosen.sort(key=lambda each: not isNew(each))
    return {
        "findings": [_inBrief(each) | {"new": isNew(each)} for each in query.cut(chosen)],
        "about": about(
            len(chosen), report.complete, _caveatsOn(report, run, source), (each.verdict for each in matching)
        )
        | {"new": None if before is None else sum(map(isNew, matching))},
    }


def _caveatsOn(report: Report, run: Run, source: Source) -> Iterator[str]:
    """A report on a file cannot tell a link that is still to be requested from one that never will be."""
    unchecked = Counter(report.unchecked)
    if run.ending is None:
        unchecked[NOT_REQUESTED] += unchecked.pop(NOT_REACHED.rule, 0)
    elif run.finished and not isChecked(source.options):
        unchecked[_CHECK_IS_OFF] = unchecked.pop(NOT_REQUESTED, 0)
    return replace(report, unchecked=+unchecked).caveats()


def _matching(every: list[Finding], query: Query) -> Iterator[Finding]:
    url = query.text("url", "")
    for each in every:
        if url in ("", each.url) and query.matches(each.target, each.detail, each.verdict):
            if not query.page:
                yield each
            elif referrers := [referrer for referrer in each.referrers if query.isOn(referrer.page)]:
                yield replace(each, referrers=referrers)


def _inBrief(finding: Finding) -> JSONObject:
    """A link in a template has as many referrers as the site has pages."""
    counts = {"links": len(finding.referrers), "pages": len({each.page for each in finding.referrers})}
    return replace(finding, referrers=finding.referrers[:_REFERRERS_SHOWN]).asJSON() | counts


def audit(source: Source, query: Query) -> JSONObject | Download:
    """``kind`` is a severity, and ``rule`` the name of one."""
    report = source.cached(_readAudit, source.reports, tuple(source.options.get("ignore", ())))
    matching = [each for each in report.issues if query.isOn(each.url) and query.matches(*each[:4])]
    ofKind = [each for each in matching if query.kind in ("", each.severity)]
    chosen = [each for each in ofKind if each.rule == rule] if (rule := query.text("rule", "")) else ofKind
    if format := query.format(FORMATS):
        return Download(format, replace(report, issues=query.cut(chosen)).render(format))
    if not query.wantsAbout:
        return replace(report, issues=query.cut(chosen)).asJSON()
    return {
        "issues": [each.asJSON() for each in query.cut(chosen)],
        "rules": replace(report, issues=ofKind).overview()["rules"],
        "about": about(len(chosen), report.complete, report.caveats(), (each.severity for each in matching)),
    }


def _readAudit(store: str, reports: ReportCache, ignore: tuple[str, ...]) -> AuditReport:
    return readAudit(store, ignore=ignore, table=reports.get(readPages, store))
