"""The faults that are known already, so that a build fails only on new ones."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, replace
from itertools import compress

from walker._util.textfiles import readText
from walker.errors import UsageError
from walker.linkcheck.findings import Finding
from walker.linkcheck.report import Report
from walker.model import urls
from walker.outputs.text import jsonLine


@dataclass(frozen=True)
class Baseline:
    """
    Pairs of a page and a target. There is no line in them, since any edit moves that.

    On the site's own origin they are paths, so one baseline serves a preview on any host and port.
    """

    faults: frozenset[tuple[str, str]] = frozenset()

    @classmethod
    def of(cls, report: Report) -> Baseline:
        """Warnings are left out, or a link that is blocked today could break tomorrow unnoticed."""
        return cls(frozenset(key for finding in report.failures for key in _keysOf(finding, report)))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Baseline:
        text = readText(os.fspath(path))
        try:
            faults = json.loads(text)["faults"] if text.strip() else []
            return cls(frozenset((fault["page"], fault["target"]) for fault in faults))
        except (ValueError, LookupError, TypeError, RecursionError):
            raise UsageError(f"{path} is not a baseline that `walker check` wrote") from None

    def write(self, path: str | os.PathLike[str]) -> None:
        """One fault a line, sorted, to be kept under version control."""
        lines = ["  " + jsonLine({"page": page, "target": target}).rstrip() for page, target in sorted(self.faults)]
        with open(path, "w", encoding="utf-8") as file:
            file.write('{"faults": [\n' + ",\n".join(lines) + "\n]}\n")

    def applyTo(self, report: Report) -> Report:
        """The report without the links that are known to fail."""
        findings = []
        for finding in report.findings:
            isNew = [key not in self.faults for key in _keysOf(finding, report)]
            if any(isNew):
                findings.append(replace(finding, referrers=list(compress(finding.referrers, isNew))))
        return replace(report, findings=findings, known=len(report.findings) - len(findings))


def _keysOf(finding: Finding, report: Report) -> list[tuple[str, str]]:
    """One for each referrer. A start page may have none."""
    home = urls.originOf(report.targets[0]) if report.targets else ""
    target, *pages = (
        url.removeprefix(home) if url.startswith(home + "/") else url
        for url in (finding.target, *(referrer.page for referrer in finding.referrers))
    )
    return [(page, target) for page in pages or [""]]
