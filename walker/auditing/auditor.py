"""Running the rules over a crawl file."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import filterfalse

from twisted.logger import Logger

from walker._version import VERSION
from walker.auditing import content, indexing
from walker.auditing.model import SEVERITIES, AuditedSite, Rule, failureOf
from walker.auditing.report import AuditReport, Issue, chartsOf
from walker.engine.plugins.verification import verifyPart
from walker.errors import PluginError, StoreError, UsageError
from walker.formats.listing import Chart, Referrer, counted
from walker.interfaces import IAuditRule
from walker.policy.filters import compileIgnored, firstMatch
from walker.site.coverage import NOT_FINISHED
from walker.site.history import countsOf
from walker.store.sqlite import checks
from walker.store.sqlite.reader import StoredCrawl

#: The built-in rules, the gravest first.
RULES = [each for module in (indexing, content) for each in vars(module).values() if isinstance(each, Rule)]
RULES.sort(key=lambda rule: SEVERITIES.index(rule.severity))

_log = Logger()
_ABOUT_LINKS = ("link-broken", "redirect-chain")
_ABOUT_SITEMAPS = ("orphan", "noindex-in-sitemap", "sitemap-broken", "sitemap-entry-wrong", "not-in-sitemap")
_ABOUT_OTHER_PAGES = re.compile(r"-duplicate|^canonical-|^hreflang-|orphan|page-deep")
_SKIPS = {"limit": "beyond a limit", "robots": "robots.txt", "nofollow": "nofollow; see --ignore-nofollow"}


def readAudit(
    path: str | os.PathLike[str],
    *,
    rules: Iterable[IAuditRule] = (),
    skip: Collection[str] = (),
    thresholds: Mapping[str, float] | None = None,
    ignore: Sequence[str] = (),
) -> AuditReport:
    """
    Audit a crawl file's latest run. It blocks, and makes no request.

    `rules` are added to the built-in ones, `skip` names rules to leave out, and `thresholds` are by a rule's name, in
    bytes, seconds or a count. A URL that matches a pattern in `ignore` gets no issue.
    """
    with StoredCrawl(path) as stored:
        return reportOn(stored, chooseRules(rules, skip, thresholds or {}), ignore)


def reportOn(stored: StoredCrawl, rules: Sequence[IAuditRule], ignore: Sequence[str]) -> AuditReport:
    """The audit of the latest run, in which each issue says whether the last finished run before it had it too."""
    report = _keptOrMade(stored, rules, ignore)
    if before := next((run for run in reversed(stored.runs[:-1]) if run.finished), None):
        with stored.asOf(before) as earlier:
            old = {(issue.rule, issue.url) for issue in _keptOrMade(earlier, rules, ignore).issues}
        report.issues = [issue._replace(isNew=(issue.rule, issue.url) not in old) for issue in report.issues]
        report.comparedWith = before
    return report


def _keptOrMade(stored: StoredCrawl, rules: Sequence[IAuditRule], ignore: Sequence[str]) -> AuditReport:
    """The file keeps the audit of a run that has ended. That is no use with a user's rule, which may change."""
    settings = [(rule.name, rule.threshold) for rule in rules if isinstance(rule, Rule)]
    if len(settings) < len(rules) or stored.run.ending is None:
        return Auditor(stored, rules, ignore).report
    stamp = repr((VERSION, stored.run, countsOf(stored, stored.run), settings, *ignore))
    if kept := checks.readReport(stored, "audit_reports", stamp):
        issues = [
            Issue(rule, severity, url, detail, list(map(Referrer._make, referrers)) or ())
            for rule, severity, url, detail, referrers in kept.pop("issues")
        ]
        charts = list(map(Chart._make, kept.pop("charts")))
        return AuditReport(issues, {rule.name: rule for rule in rules}, charts=charts, **kept)
    report = Auditor(stored, rules, ignore).report
    fields = {name: getattr(report, name) for name in ("isFinished", "targets", "pages", "notes", "unvisited")}
    fields["issues"] = [(*issue[:4], list(map(tuple, issue.referrers))) for issue in report.issues]
    checks.keepReport(stored, "audit_reports", stamp, fields | {"charts": list(map(tuple, report.charts))})
    return report


class Auditor:
    """Runs `rules` over a crawl file's run, to make its `report`."""

    def __init__(self, stored: StoredCrawl, rules: Sequence[IAuditRule], ignore: Sequence[str]) -> None:
        self._patterns = list(map(compileIgnored, ignore))
        self._site = site = AuditedSite(stored, self._isIgnored)
        #: The names of the rules that looked at everything.
        self._thorough: set[str] = set()
        starts = [site.table.folder] if site.table.folder else stored.run.targets
        self.report = report = AuditReport([], {rule.name: rule for rule in rules}, targets=starts)
        for rule in rules:
            self._apply(rule)
        self._describeCoverage()
        report.pages, report.charts, report.unvisited = len(site.pages), chartsOf(site.table), site.coverage.unvisited

    def couldFind(self, url: str, rule: str) -> bool:
        """Whether the audit would have reported it, if `url` broke `rule`."""
        return rule in self._thorough and not self._isIgnored(url) and self._site.access.hasSeen(url)

    def _isIgnored(self, url: str) -> bool:
        return bool(self._patterns) and firstMatch(self._patterns, url) is not None

    def _apply(self, rule: IAuditRule) -> None:
        """A rule that raises makes the audit partial, and the others still run."""
        site, found, notes = self._site, set[tuple[str, str]](), len(self._site.notes)
        try:
            found.update((str(url), str(detail)) for url, detail in rule.audit(site))
        except StoreError:
            raise
        except Exception as error:
            _log.failure("The audit rule {name} failed", name=rule.name)
            self.report.isFinished = False
            site.notes.append(f"The rule {rule.name} did not finish: {type(error).__name__}: {error}")
        if len(site.notes) == notes:
            self._thorough.add(rule.name)
        linked = site.linked if rule.name in _ABOUT_LINKS else {}
        for url, detail in sorted(each for each in found if not self._isIgnored(each[0])):
            row = site.table.row(url) if linked else None
            reach = f"; linked from {counted(row.inlinks, 'page')}" if row and row.inlinks else ""
            self.report.issues.append(Issue(rule.name, rule.severity, url, detail + reach, linked.get(url, ())))

    def _describeCoverage(self) -> None:
        site, table, notes = self._site, self._site.table, self.report.notes
        access, skipped = site.access, site.coverage.skipCounts
        # A page that is reported as broken hides nothing from a reader.
        broken = {row.url for row in table.rows if row.purpose != "sitemap" and failureOf(row)}
        gaps = Counter(why for url, why in table.gaps.items() if not (url in broken or self._isIgnored(url)))
        hasPages = any(row.isPage for row in table.rows)
        self.report.isFinished &= site.isWalkedWhole and hasPages and not (gaps or table.outdated or access.obstacle)
        if not table.run.finished:
            notes.append(NOT_FINISHED)
        if access.obstacle or not hasPages:
            notes.append(access.obstacle or "The crawl holds no HTML page.")
        if hidden := len(access.locked | access.refused):
            notes.append(f"Not seen: {counted(hidden, 'URL')} that asked for a sign-in or refused walker.")
        if hidden or table.gaps:
            self._thorough = set(filterfalse(_ABOUT_OTHER_PAGES.search, self._thorough))
        notes += (f"Not read whole: {counted(count, 'URL')}, since {why}." for why, count in gaps.most_common(3))
        notes += (
            f"Not requested: {counted(skipped[each], 'URL')} ({_SKIPS[each]})." for each in _SKIPS if each in skipped
        )
        if excluded := sum(row.isPage and not row.indexable for row in site.rows):
            notes.append(
                f"The content of {counted(excluded, 'page')} with noindex or another canonical URL was not judged."
            )
        if not table.listed and not table.folder:
            wasAsked = table.run.settings.get("sitemaps")
            lack = "The site has no sitemap" if wasAsked else "The crawl was made without --sitemaps"
            notes.append(f"{lack}, so orphans and the sitemap's entries could not be judged.")
            self._thorough.difference_update(() if wasAsked else _ABOUT_SITEMAPS)
        if not table.run.settings.get("assets"):
            self._thorough.discard("image-heavy")
        if table.outdated:
            notes += (table.notes[-1], "Until then, the rules about those, such as lang-missing, miss those pages.")
        notes += site.notes


def chooseRules(more: Iterable[IAuditRule], skip: Collection[str], thresholds: Mapping[str, float]) -> list[IAuditRule]:
    """The rules to run, the gravest first. A user's rule replaces the built-in one of its name."""
    rules: dict[str, IAuditRule] = {rule.name: rule for rule in RULES}
    for rule in more:
        verifyPart(rule, IAuditRule)
        if rule.severity not in SEVERITIES:
            raise PluginError(f"the severity of {rule.name} is {rule.severity!r}: it must be error, warning or notice")
        rules[rule.name] = rule
    for name in (*skip, *thresholds):
        if name not in rules:
            near = get_close_matches(name, rules, 1, 0.7)
            raise UsageError(
                f"there is no audit rule {name!r}: " + (f"did you mean {near[0]}?" if near else "see --list-rules")
            )
    for name, threshold in thresholds.items():
        if not isinstance(tunable := rules[name], Rule) or tunable.threshold is None:
            raise UsageError(f"the rule {name} has no threshold")
        rules[name] = replace(tunable, threshold=threshold)
    chosen = (rule for name, rule in rules.items() if name not in skip)
    return sorted(chosen, key=lambda rule: SEVERITIES.index(rule.severity))
