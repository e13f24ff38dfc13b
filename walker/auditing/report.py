"""The result of an audit, and its formats."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple, Self

from walker import formats
from walker._util.jsontext import JSON
from walker.formats.listing import Advice, Chart, Entry, Group, Level, Listing, Referrer, counted, isInTemplate
from walker.interfaces import IAuditRule
from walker.linkcheck.baseline import Baseline, BaseReport, Fault, onAnyOrigin
from walker.model import urls
from walker.outputs.text import csvLine, jsonLine
from walker.site.folders import shown, subjectOf
from walker.site.table import PageTable
from walker.store.runs import Run

_DEEPEST = 8
_TIMES = {0.1: "to 0.1 s", 0.25: "to 0.25 s", 0.5: "to 0.5 s", 1.0: "to 1 s", 2.0: "to 2 s", float("inf"): "over 2 s"}
_MOST_LISTED = 1000
_TRUTHS = {True: "true", False: "false", None: None}
#: The rules about where a page is or how it is served, which no template decides.
_NOT_OF_MARKUP = (
    "link-broken",
    "redirect-chain",
    "orphan",
    "page-deep",
    "page-slow",
    "not-in-sitemap",
    "robots-blocked",
)


class Issue(NamedTuple):
    """What one rule finds wrong at one URL."""

    rule: str
    severity: str
    url: str
    detail: str
    #: A few of the links to the URL, where the issue is with those.
    referrers: Sequence[Referrer] = ()
    #: Whether the run before did not have it. None if there is no such run.
    isNew: bool | None = None

    def asJSON(self) -> dict[str, JSON]:
        fields: dict[str, JSON] = {"rule": self.rule, "severity": self.severity, "url": self.url, "detail": self.detail}
        fields |= {} if self.isNew is None else {"new": self.isNew}
        return fields | {"referrers": [each._asdict() for each in self.referrers]} if self.referrers else fields


@dataclass
class AuditReport(BaseReport):
    """The result of an audit. The issues are sorted by severity, rule and URL."""

    _WORDS = "audit", "issue"

    issues: list[Issue]
    #: The rules that were run, by name.
    rules: Mapping[str, IAuditRule] = field(default_factory=dict, repr=False, compare=False)
    #: The severities and rules that fail the audit.
    failOn: Collection[str] = ("error",)
    charts: Sequence[Chart] = field(default=(), repr=False)
    #: The last finished run before this one, with which the issues were compared.
    comparedWith: Run | None = None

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

    def only(self, issues: list[Issue]) -> Self:
        """The report with some of its issues. It says that it is filtered."""
        return replace(self, issues=issues, filtered=len(self.issues) - len(issues))

    def asJSON(self) -> dict[str, JSON]:
        return {"complete": self.complete, "issues": [issue.asJSON() for issue in self.issues], **self.overview()}

    def render(self, format: str = "text") -> str:
        """The report as ``text``, ``json``, ``csv``, ``junit``, ``sarif``, ``markdown`` or ``html``."""
        if format == "json":
            return jsonLine(self.asJSON())
        if format == "csv":
            rows = (
                (*each[:4], self.rules[each.rule].why, self.rules[each.rule].remedy, _TRUTHS[each.isNew])
                for each in self.issues
            )
            return "\ufeffrule,severity,url,detail,why,remedy,new\r\n" + "".join(map(csvLine, rows))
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
        lines = super().summary()
        if self.comparedWith and self.issues:
            new = Counter(issue.rule for issue in self.issues if issue.isNew)
            listed = ", ".join(f"{count:,} {rule}" for rule, count in new.items()) or "none"
            lines.insert(1, f"New since run {self.comparedWith.id} of {self.comparedWith.startedAt}: {listed}.")
        return lines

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
            "compared_with": self.comparedWith.id if self.comparedWith else None,
        }

    def _outcome(self) -> str:
        counts: Counter[str] = Counter()
        for _, alike in groupby(self.issues, lambda issue: issue.rule):
            issues = list(alike)
            counts[issues[0].severity] += 1 if self._isInTemplate(issues) else len(issues)
        found = ", ".join(counted(count, severity) for severity, count in counts.items())
        return f"Audited {counted(self.pages, 'page')}: {found or self._nothingFound()}.{self._leftOut('issue')}"

    def _groupOf(self, issues: list[Issue]) -> Group:
        name, severity, *_ = first = issues[0]
        level: Level = "error" if self.fails(first) else "note" if severity == "notice" else "warning"
        reach = counted(len({issue.url for issue in issues}), "URL")
        title = f"{name}: {f'one fault in a template, on {reach}' if self._isInTemplate(issues) else reach}"
        entries = [
            Entry(each.url, shown(each.url), [shown(each.detail), *(["new"] if each.isNew else [])], each.referrers)
            for each in sorted(issues, key=lambda issue: not issue.isNew)
        ]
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
