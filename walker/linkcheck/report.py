"""The result of a check, and its formats."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

from walker import formats
from walker._util.jsontext import JSON
from walker.formats.listing import Entry, Group, Listing, Referrer, counted, isInTemplate
from walker.linkcheck.baseline import Baseline, BaseReport, Fault, onAnyOrigin
from walker.linkcheck.findings import FAILING, MOVE_VERDICTS, VERDICTS, Finding, byCause
from walker.model import urls
from walker.outputs.text import csvLine, jsonLine
from walker.site.folders import shown, subjectOf

_COLUMNS = ("verdict", "url", "fragment", "status", "detail", "suggestion", "final", "since")
_REASONS_SHOWN = 8


@dataclass
class Report(BaseReport):
    """The result of a check. The findings are sorted by verdict and target, and their referrers by page and line."""

    _WORDS = "check", "fault"

    findings: list[Finding]
    #: How many URLs were given a verdict, good or bad.
    checked: int = 0
    #: How many were not, by the reason.
    unchecked: dict[str, int] = field(default_factory=dict)
    #: The verdicts that fail the check. The others warn.
    failOn: Collection[str] = FAILING
    #: Whether the site was behind a sign-in, or refused the check.
    needsSignIn: bool = False
    #: What the heading calls a folder that has no address.
    subject: str | None = None

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if self.fails(finding)]

    def fails(self, finding: Finding) -> bool:
        return finding.verdict in self.failOn

    @property
    def baseline(self) -> Baseline:
        return Baseline(frozenset(key for finding in self.failures for key in self._keysOf(finding)))

    def without(self, known: Baseline) -> Self:
        findings = []
        for finding in self.findings:
            isNew = [key not in known.faults for key in self._keysOf(finding)]
            if any(isNew):
                findings.append(replace(finding, referrers=list(compress(finding.referrers, isNew))))
        return replace(self, findings=findings, known=len(self.findings) - len(findings))

    def only(self, findings: list[Finding]) -> Self:
        """The report with some of its findings. It says that it is filtered."""
        return replace(self, findings=findings, filtered=len(self.findings) - len(findings))

    def asJSON(self) -> dict[str, JSON]:
        return {
            "complete": self.complete,
            "findings": [finding.asJSON() for finding in self.findings],
            "checked": self.checked,
            "unchecked": self.unchecked,
            "unvisited": self.unvisited,
            "sampled": {each["group"]: each["count"] for each in self.unvisited},
            "known": self.known,
        }

    def render(self, format: str = "text") -> str:
        """The report as ``text``, ``json``, ``csv``, ``junit``, ``sarif``, ``markdown`` or ``html``."""
        if format == "json":
            return jsonLine(self.asJSON())
        return self._asCSV() if format == "csv" else formats.render(self.asListing(), format)

    def asListing(self) -> Listing:
        return Listing(
            "check",
            "Links of",
            self.subject or subjectOf(self.targets),
            self.summary(),
            self.isFinished,
            VERDICTS | MOVE_VERDICTS,
            [self._groupOf(cause, findings) for cause, findings in byCause(self.findings)],
            ("Verdict", "Target", "Status", "Linked from"),
            urls.originOf(self.targets[0]) if self.targets else "",
            self.fileOf,
        )

    def caveats(self) -> Iterator[str]:
        for reason, count in Counter(self.unchecked).most_common(_REASONS_SHOWN):
            yield f"Not checked: {count:,} ({reason})."
        yield from super().caveats()

    def _outcome(self) -> str:
        verdicts = Counter(finding.verdict for finding in self.findings)
        failing = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items() if verdict in self.failOn)
        warning = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items() if verdict not in self.failOn)
        outcome = f"Checked {counted(self.checked, 'URL')}: {failing or self._nothingFound()}."
        return outcome + (f" Warnings: {warning}." if warning else "") + self._leftOut("finding")

    def _groupOf(self, cause: str | None, findings: list[Finding]) -> Group:
        verdict, fails = findings[0].verdict, self.fails(findings[0])
        pages = len({referrer.page for finding in findings for referrer in finding.referrers})
        return Group(
            verdict,
            "error" if fails else "warning",
            verdict,
            verdict if fails else f"{verdict} (warning)",
            list(map(_entryOf, findings)),
            cause and f"{counted(len(findings), 'URL')}: {shown(cause)}",
            ["nearly every page has such a link, so look in a template"] if isInTemplate(pages, self.pages) else [],
        )

    def _keysOf(self, finding: Finding) -> list[Fault]:
        """The baseline's entries for a finding: one for each page that links to it, or one with no page."""
        target = onAnyOrigin(finding.target, self.targets)
        pages = (onAnyOrigin(each.page, self.targets) if each.isOnPage else "" for each in finding.referrers)
        return [(page, target) for page in pages] or [("", target)]

    def _asCSV(self) -> str:
        """A row for each referrer."""
        rows = (
            (*(getattr(finding, column) for column in _COLUMNS), *referrer)
            for finding in self.findings
            for referrer in finding.referrers or [Referrer("", None, "", "")]
        )
        return "".join(map(csvLine, [(*_COLUMNS, *Referrer._fields), *rows]))


def _entryOf(finding: Finding) -> Entry:
    remarks = [shown(finding.detail)]
    if finding.suggestion and finding.verdict != "moved":
        remarks.append(f"did you mean {shown(finding.suggestion)}")
    if finding.since:
        remarks.append(f"failing since {finding.since}")
    return Entry(finding.target, shown(finding.target) or '""', remarks, finding.referrers, finding.status)
