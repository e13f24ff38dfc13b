"""The result of an audit, and its formats."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple, Self

from walker import formats
from walker._util.jsontext import JSON, JSONObject
from walker.formats.listing import (
    Advice,
    Chart,
    Entry,
    Group,
    Level,
    Listing,
    Referrer,
    counted,
    isInTemplate,
    unvisitedLines,
)
from walker.interfaces import IAuditRule
from walker.linkcheck.baseline import Baseline, Fault, onAnyOrigin
from walker.model import urls
from walker.outputs.text import csvLine, jsonLine
from walker.site.folders import shown, subjectOf
from walker.site.table import PageTable

_DEEPEST = 8
_TIMES = {0.1: "to 0.1 s", 0.25: "to 0.25 s", 0.5: "to 0.5 s", 1.0: "to 1 s", 2.0: "to 2 s", float("inf"): "over 2 s"}
_MOST_LISTED = 1000
#: The rules about where a page is or how it is served, which no template decides.
_NOT_OF_MARKUP = ("link-broken", "redirect-chain", "orphan", "page-deep", "page-slow", "not-in-sitemap")


class Issue(NamedTuple):
    """What one rule finds wrong at one URL."""

    rule: str
    severity: str
    url: str
    detail: str
    #: A few of the links to the URL, where the issue is with those.
    referrers: Sequence[Referrer] = ()

    def asJSON(self) -> dict[str, JSON]:
        fields: dict[str, JSON] = {"rule": self.rule, "severity": self.severity, "url": self.url, "detail": self.detail}
        return fields | {"referrers": [each._asdict() for each in self.referrers]} if self.referrers else fields


@dataclass
class AuditReport:
    """The result of an audit. The issues are sorted by severity, rule and URL."""

    issues: list[Issue]
    #: False if the audit is partial: the crawl or a rule did not get to everything.
    isFinished: bool
    #: Where the crawl started.
    targets: list[str] = field(default_factory=list)
    #: The rules that were run, by name.
    rules: Mapping[str, IAuditRule] = field(default_factory=dict, repr=False, compare=False)
    #: How many indexable pages were judged.
    pages: int = 0
    #: Sentences on what the audit did not see.
    notes: list[str] = field(default_factory=list)
    #: The severities and rules that fail the audit.
    failOn: Collection[str] = ("error",)
    #: How many issues a baseline has taken out.
    known: int = 0
    #: The groups of suspect URLs that the crawl left, each with its ``group``, ``count`` and ``example``.
    unvisited: list[JSONObject] = field(default_factory=list)
    charts: Sequence[Chart] = field(default=(), repr=False)
    #: The file behind a page's URL, in the audit of a folder.
    fileOf: Callable[[str], str | None] = field(default=lambda url: None, repr=False, compare=False)

    @property
    def complete(self) -> bool:
        """Whether the audit is finished, and the crawl left no trap."""
        return self.isFinished and not self.unvisited

    @property
    def failures(self) -> list[Issue]:
        return [issue for issue in self.issues if self.fails(issue)]

    def fails(self, issue: Issue) -> bool:
        return issue.severity in self.failOn or issue.rule in self.failOn

    @property
    def baseline(self) -> Baseline:
        return Baseline(issues=frozenset(map(self._keyOf, self.failures)))

    def without(self, known: Baseline) -> Self:
        issues = [issue for issue in self.issues if self._keyOf(issue) not in known.issues]
        return replace(self, issues=issues, known=len(self.issues) - len(issues))

    def asJSON(self) -> dict[str, JSON]:
        return {"complete": self.complete, "issues": [issue.asJSON() for issue in self.issues], **self.overview()}

    def render(self, format: str = "text") -> str:
        """The report as ``text``, ``json``, ``csv``, ``junit``, ``sarif``, ``markdown`` or ``html``."""
        if format == "json":  # as `asJSON`, without a dict for every issue at once
            issues = ", ".join(jsonLine(issue.asJSON())[:-1] for issue in self.issues)
            complete = jsonLine({"complete": self.complete})[:-2]
            return f'{complete}, "issues": [{issues}], {jsonLine(self.overview())[1:]}'
        if format == "csv":
            rows = ((*each[:4], self.rules[each.rule].why, self.rules[each.rule].remedy) for each in self.issues)
            return "\ufeff" + ",".join((*Issue._fields[:4], "why", "remedy")) + "\r\n" + "".join(map(csvLine, rows))
        return formats.render(self.asListing(), format)

    def asListing(self) -> Listing:
        return Listing(
            "audit",
            "Audit of",
            shown(subjectOf(self.targets)),
            self.summary(),
            self.isFinished,
            {name: Advice(rule.why, rule.remedy) for name, rule in self.rules.items()},
            [self._groupOf(list(issues)) for _, issues in groupby(self.issues, lambda issue: issue.rule)],
            ("Severity", "Rule", "Issues", "Where"),
            urls.originOf(self.targets[0]) if self.targets else "",
            self.fileOf,
            self.charts,
            _MOST_LISTED,
        )

    def summary(self) -> list[str]:
        return [self._outcome(), *self.caveats()]

    def caveats(self) -> Iterator[str]:
        """A sentence for each thing that the audit did not see."""
        yield from map(shown, self.notes)
        yield from unvisitedLines(self.unvisited)
        if not self.isFinished:
            yield "This audit is partial: it did not get to everything, so there may be more issues."

    def overview(self) -> dict[str, JSON]:
        """All of `asJSON` that is not about one issue."""
        rules = {
            name: {
                "severity": self.rules[name].severity,
                "why": self.rules[name].why,
                "remedy": self.rules[name].remedy,
            }
            | {"issues": len(issues := list(alike)), "template": self._isInTemplate(issues)}
            for name, alike in groupby(self.issues, lambda issue: issue.rule)
        }
        return {
            "rules": rules,
            "pages": self.pages,
            "notes": self.notes,
            "unvisited": self.unvisited,
            "known": self.known,
        }

    def _outcome(self) -> str:
        counts: Counter[str] = Counter()
        for _, alike in groupby(self.issues, lambda issue: issue.rule):
            issues = list(alike)
            counts[issues[0].severity] += 1 if self._isInTemplate(issues) else len(issues)
        found = ", ".join(counted(count, severity) for severity, count in counts.items())
        clean = f"no {'new ' if self.known else ''}issue{'' if self.isFinished else ' so far'}"
        outcome = f"Audited {counted(self.pages, 'page')}: {found or clean}."
        return outcome + (f" The baseline lists {counted(self.known, 'other issue')}." if self.known else "")

    def _groupOf(self, issues: list[Issue]) -> Group:
        name, severity, *_ = first = issues[0]
        level: Level = "error" if self.fails(first) else "note" if severity == "notice" else "warning"
        reach = counted(len({issue.url for issue in issues}), "URL")
        title = f"{name}: {f'one fault in a template, on {reach}' if self._isInTemplate(issues) else reach}"
        entries = [Entry(url, shown(url), (shown(detail),), referrers) for _, _, url, detail, referrers in issues]
        remarks = [self.rules[name].why, self.rules[name].remedy]
        return Group(name, level, severity, severity, entries, title, remarks)

    def _isInTemplate(self, issues: list[Issue]) -> bool:
        pages = len({issue.url for issue in issues})
        return issues[0].rule not in _NOT_OF_MARKUP and isInTemplate(pages, self.pages)

    def _keyOf(self, issue: Issue) -> Fault:
        return onAnyOrigin(issue.url, self.targets), issue.rule


def chartsOf(table: PageTable) -> list[Chart]:
    """The overview of a site in the HTML report."""
    pages, bounds = [row for row in table.rows if row.isPage], list(_TIMES)
    # /sitemap.xml may have been a wrong guess.
    real = (row for row in table.rows if row.works or row.inlinks or not row.url.endswith("/sitemap.xml"))
    statuses = Counter(str(row.status or "no answer") for row in real)
    depths = Counter(_DEEPEST + 1 if page.depth is None else min(page.depth, _DEEPEST) for page in pages)
    names = {_DEEPEST: f"{_DEEPEST} or more", _DEEPEST + 1: "not linked"}
    times = Counter(bounds[bisect_left(bounds, page.elapsed or 0.0)] for page in pages)
    charts = [
        Chart("URLs by status", dict(sorted(statuses.items()))),
        Chart(
            "Pages by links from the start", {names.get(depth, str(depth)): depths[depth] for depth in sorted(depths)}
        ),
        Chart("Pages by response time", {} if table.folder else {name: times[bound] for bound, name in _TIMES.items()}),
    ]
    return [chart for chart in charts if any(chart.bars.values())]
