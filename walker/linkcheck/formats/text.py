from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from walker.linkcheck.findings import Finding, Findings, Referrer
from walker.linkcheck.formats.wording import placeOf, reachOf, remarksOn, shown, summaryOf
from walker.outputs.text import forTerminal

_REFERRERS_SHOWN = 5
_WARNINGS_SHOWN = 10
_LONGEST_QUOTE = 100


def render(report: Findings) -> str:
    lines = (line for finding in report.findings for line in _linesOf(finding, report, None))
    return "".join(forTerminal(line) + "\n" for line in (*lines, *summaryOf(report)))


def inBrief(report: Findings) -> Iterator[str]:
    """For a terminal, and not yet escaped: every failure, a few of each warning, and a few referrers of each."""
    for verdict, group in groupby(report.findings, lambda finding: finding.verdict):
        findings = list(group)
        some = findings if verdict in report.failOn else findings[:_WARNINGS_SHOWN]
        for finding in some:
            yield from _linesOf(finding, report, _REFERRERS_SHOWN)
        if left := len(findings) - len(some):
            yield from (f"and {left:,} more {verdict} (warning): --output FILE has them all", "")


def _linesOf(finding: Finding, report: Findings, mostReferrers: int | None) -> Iterator[str]:
    yield f"{finding.verdict}{'' if report.fails(finding) else ' (warning)'}  {shown(finding.target)}"
    yield from (f"  {remark}" for remark in remarksOn(finding))
    some = finding.referrers[:mostReferrers]
    yield f"  {reachOf(finding)}{':' if some else ''}"
    yield from (f"    {referrerLine(referrer, report)}" for referrer in some)
    if left := len(finding.referrers) - len(some):
        yield f"    and {left:,} more"
    yield ""


def referrerLine(referrer: Referrer, report: Findings) -> str:
    words = f'  "{_shortened(referrer.text)}"' if referrer.text else ""
    return f"{placeOf(referrer, report)}  {referrer.raw}{words}"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
