"""For a pull request's comment or a job's summary."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from walker.linkcheck.findings import Finding, Findings
from walker.linkcheck.formats.wording import placeOf, reachOf, remarksOn, shown, subjectOf, summaryOf
from walker.outputs.text import forTerminal

_REFERRERS_UNFOLDED = 5
_PLAIN = re.compile(r"(?!.*(?:www\.|://))\w(?:[^\W_]|[ ,;:.()'/-])*")
_AWKWARD = re.compile(r"[`<>\[\]]")
_PUNCTUATION = re.compile(r"[^\w ,;/=?%-]|_")


def render(report: Findings) -> str:
    lines = [f"# Links of {_code(subjectOf(report))}", "", *(f"- {_prose(line)}" for line in summaryOf(report))]
    for verdict, findings in groupby(report.findings, lambda finding: finding.verdict):
        lines += ["", f"## {verdict}{'' if verdict in report.failOn else ' (warning)'}"]
        lines += [line for finding in findings for line in _linesOf(finding, report)]
    return "\n".join(lines) + "\n"


def _linesOf(finding: Finding, report: Findings) -> Iterator[str]:
    isFolded = len(finding.referrers) > _REFERRERS_UNFOLDED
    yield from ("", f"### {_code(shown(finding.target))}", "", "; ".join(map(_prose, remarksOn(finding))), "")
    if isFolded:
        yield from (f"<details><summary>{reachOf(finding)}</summary>", "")
    yield from (f"- {_code(placeOf(each, report))} {_code(each.raw)}" for each in finding.referrers)
    if isFolded:
        yield from ("", "</details>")


def _prose(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _code(text)


def _code(text: str) -> str:
    """Nothing in code becomes a link, a mention or markup."""
    text = forTerminal(text)
    if text.strip() and not _AWKWARD.search(text):
        return f"`{text}`"
    return "<code>" + _PUNCTUATION.sub(lambda char: f"&#{ord(char[0])};", text) + "</code>"
