"""The words that the formats share. None of them is escaped yet."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator

from walker.linkcheck.findings import Finding, Findings, Referrer
from walker.linkcheck.folder import NOWHERE
from walker.policy.filters import NoFollow

_REASONS_SHOWN = 8


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shown(text: str) -> str:
    """Without the address that stands in for a folder's."""
    return text.replace(NOWHERE, "/")


def fileOf(url: str, report: Findings) -> str | None:
    """The file behind a page of a folder, from the current folder."""
    file = report.folder.fileOf(url) if report.folder and report.folder.holds(url) else None
    return file and (os.path.relpath(file) if file.startswith(os.getcwd() + os.sep) else file)


def placeOf(referrer: Referrer, report: Findings) -> str:
    page = fileOf(referrer.page, report) or referrer.page
    return f"{page}:{referrer.line}" if referrer.line else page


def subjectOf(report: Findings) -> str:
    if report.folder and report.folder.base == NOWHERE:
        return os.path.basename(report.folder.path)
    return " ".join(report.targets[:1]) + (f" and {len(report.targets) - 1:,} more" if report.targets[1:] else "")


def reachOf(finding: Finding) -> str:
    pages = {referrer.page for referrer in finding.referrers}
    return f"{counted(len(finding.referrers), 'link')} on {counted(len(pages), 'page')}" if pages else "a start page"


def remarksOn(finding: Finding) -> Iterator[str]:
    yield shown(finding.detail)
    if finding.suggestion and finding.verdict != "moved":
        yield f"did you mean {shown(finding.suggestion)}"
    if finding.since:
        yield f"failing since {finding.since}"


def summaryOf(report: Findings) -> Iterator[str]:
    verdicts = Counter(finding.verdict for finding in report.findings)
    failing = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items() if verdict in report.failOn)
    warning = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items() if verdict not in report.failOn)
    clean = f"no {'new ' if report.known else ''}fault{'' if report.complete else ' so far'}"
    yield f"Checked {counted(report.checked, 'URL')}: {failing or clean}.{f' Warnings: {warning}.' if warning else ''}"
    if report.known:
        yield f"The baseline lists {counted(report.known, 'other finding')}."
    for reason, count in Counter(report.unchecked).most_common(_REASONS_SHOWN):
        yield f"Not checked: {count:,} ({reason})."
    for reason, count in report.sampled.items():
        yield f"Only sampled: {counted(count, 'more URL')} left out ({reason})."
    if not report.complete and NoFollow.REFUSAL.rule in report.unchecked:
        yield "If the site is yours, --ignore-robots follows those links too."
    if not (report.complete or report.isSample):
        yield "This check is partial: it did not get to everything, so there may be more faults."
