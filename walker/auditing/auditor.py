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

from walker.auditing.model import SEVERITIES, AuditedSite, Rule, failureOf
from walker.auditing.report import AuditReport, Issue, chartsOf
from walker.auditing.rules import RULES
from walker.engine.plugins.verification import verifyPart
from walker.errors import PluginError, StoreError, UsageError
from walker.formats.listing import counted
from walker.interfaces import IAuditRule
from walker.policy.filters import compileIgnored, firstMatch
from walker.site.coverage import NOT_FINISHED
from walker.site.model import Site
from walker.site.table import PageTable
from walker.store.sqlite.reader import StoredCrawl

_log = Logger()
_ABOUT_LINKS = ("link-broken", "redirect-chain")
_ABOUT_SITEMAPS = ("orphan", "noindex-in-sitemap", "sitemap-entry-wrong", "not-in-sitemap")
_ABOUT_OTHER_PAGES = re.compile(r"-duplicate|^canonical-|^hreflang-|orphan|page-deep")
_SKIPS = {"limit": "beyond a limit", "robots": "robots.txt", "nofollow": "nofollow; see --ignore-nofollow"}
_NEED_PROFILES = """description-missing, description-duplicate, lang-missing, image-no-alt, structured-data-invalid,
    viewport-missing, certificate-expiring and the hreflang rules"""


def readAudit(
    path: str | os.PathLike[str],
    *,
    rules: Iterable[IAuditRule] = (),
    skip: Collection[str] = (),
    thresholds: Mapping[str, float] | None = None,
    ignore: Sequence[str] = (),
    table: PageTable | None = None,
) -> AuditReport:
    """
    Audit a crawl file's latest run. It blocks, and makes no request.

    `rules` are added to the built-in ones, `skip` names rules to leave out, and `thresholds` are by a rule's name, in
    bytes, seconds or a count. A URL that matches a pattern in `ignore` gets no issue. `table` is the file's
    `readPages`, if you have it already.
    """
    with StoredCrawl(path) as stored:
        return Auditor(stored, chooseRules(rules, skip, thresholds or {}), ignore, table).report


class Auditor:
    """Runs `rules` over a crawl file's latest run, to make its `report`."""

    def __init__(
        self, stored: StoredCrawl, rules: Sequence[IAuditRule], ignore: Sequence[str], table: PageTable | None = None
    ) -> None:
        self._patterns = list(map(compileIgnored, ignore))
        self._site = site = AuditedSite(Site(stored), table or PageTable(stored), self._isIgnored)
        #: The names of the rules that looked at everything.
        self._thorough: set[str] = set()
        self.report = report = AuditReport([], True, [site.table.folder] if site.table.folder else stored.run.targets)
        report.rules = {rule.name: rule for rule in rules}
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
        gaps = Counter(
            why for url, why in table.gaps.items() if not (failureOf(table.row(url)) or self._isIgnored(url))
        )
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
            notes += (table.notes[-1], f"Until then, these rules miss those pages: {' '.join(_NEED_PROFILES.split())}.")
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
