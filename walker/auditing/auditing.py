"""Running the rules over a crawl file."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from twisted.logger import Logger

from walker.auditing.charts import chartsOf
from walker.auditing.indexing import failureOf
from walker.auditing.report import AuditReport, Issue
from walker.auditing.rule import SEVERITIES, Rule
from walker.auditing.rules import RULES
from walker.auditing.site import AuditedSite
from walker.engine.plugins.verification import verifyPart
from walker.errors import PluginError, StoreError, UsageError
from walker.formats.listing import counted
from walker.interfaces import IAuditRule
from walker.policy.filters import compileIgnored, firstMatch
from walker.site.coverage import NOT_FINISHED, SAMPLED, sampledNote
from walker.site.table import PageTable
from walker.store.sqlite.reader import StoredCrawl

_log = Logger()
_ABOUT_LINKS = ("link-broken", "redirect-chain")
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
    chosen, patterns = chooseRules(rules, skip, thresholds or {}), list(map(compileIgnored, ignore))
    with StoredCrawl(path) as stored:
        site = AuditedSite(table or PageTable(stored), stored)
        report = AuditReport([], True, [site.table.folder] if site.table.folder else stored.run.targets)
        report.rules = {rule.name: rule for rule in chosen}
        for rule in chosen:
            found = sorted(set(_foundBy(rule, site, report)))
            linked = site.linked if rule.name in _ABOUT_LINKS else {}
            report.issues += (
                Issue(
                    rule.name,
                    rule.severity,
                    url,
                    _withReach(detail, url, site) if linked else detail,
                    linked.get(url, ()),
                )
                for url, detail in found
                if not (patterns and firstMatch(patterns, url))
            )
        _describeCoverage(report, site, patterns)
        report.pages, report.charts = len(site.pages), chartsOf(site.table)
    return report


def chooseRules(more: Iterable[IAuditRule], skip: Collection[str], thresholds: Mapping[str, float]) -> list[IAuditRule]:
    """The gravest first. A user's rule replaces the built-in one of its name."""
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


def _foundBy(rule: IAuditRule, site: AuditedSite, report: AuditReport) -> Iterator[tuple[str, str]]:
    """A rule that raises makes the audit partial, and the others still run."""
    try:
        yield from ((str(url), str(detail)) for url, detail in rule.audit(site))
    except StoreError:
        raise
    except Exception as error:
        _log.failure("The audit rule {name} failed", name=rule.name)
        report.complete = False
        report.notes.append(f"The rule {rule.name} did not finish: {type(error).__name__}: {error}")


def _withReach(detail: str, url: str, site: AuditedSite) -> str:
    row = site.table.row(url)
    return f"{detail}; linked from {counted(row.inlinks, 'page')}" if row and row.inlinks else detail


def _describeCoverage(report: AuditReport, site: AuditedSite, ignored: list[re.Pattern[str]]) -> None:
    table, notes = site.table, report.notes
    # As in a check, a page that is reported as broken hides nothing from the reader.
    gaps = {url: why for url, why in table.gaps.items() if not (failureOf(table.row(url)) or firstMatch(ignored, url))}
    skipped = dict(site.stored.query("SELECT reason, count(*) FROM skipped WHERE kind IN ('link', 'frame') GROUP BY 1"))
    hasPages = any(row.isPage for row in site.rows)
    isClosed = "nofollow" in skipped and sum(row.isPage for row in site.rows) == len(table.run.targets)
    report.complete &= site.isWalkedWhole and hasPages and not (gaps or table.outdated or isClosed)
    if not table.run.finished:
        notes.append(NOT_FINISHED)
    if not hasPages:
        notes.append("The crawl holds no HTML page.")
    notes += (
        f"Not read whole: {counted(count, 'URL')}, since {why}." for why, count in Counter(gaps.values()).most_common(3)
    )
    notes += (
        f"Not requested: {counted(skipped[reason], 'URL')} ({words})."
        for reason, words in _SKIPS.items()
        if reason in skipped
    )
    notes += (sampledNote(skipped[reason], words) for reason, words in SAMPLED.items() if reason in skipped)
    if "loop" in skipped:
        report.complete, report.isSample = False, report.complete
    if excluded := sum(row.isPage and not row.indexable for row in site.rows):
        notes.append(
            f"The content of {counted(excluded, 'page')} with noindex or another canonical URL was not judged."
        )
    if not table.listed and not table.folder:
        wasAsked = table.run.settings.get("sitemaps")
        lack = "The site has no sitemap" if wasAsked else "The crawl was made without --sitemaps"
        notes.append(f"{lack}, so orphans and the sitemap's entries could not be judged.")
    if table.outdated:
        notes += (table.notes[-1], f"Until then, these rules miss those pages: {' '.join(_NEED_PROFILES.split())}.")
    notes += site.notes
