"""A report for each kind of reader. In every one, text from a crawled page stays text."""

from __future__ import annotations

from importlib import import_module

from walker.errors import UsageError
from walker.linkcheck.findings import Findings, Referrer
from walker.outputs.text import csvLine, jsonLine

_COLUMNS = ("verdict", "url", "fragment", "status", "detail", "suggestion", "final", "since")


def render(report: Findings, format: str) -> str:
    if format == "json":
        return jsonLine(report.asJSON())
    if format == "csv":
        return _asCSV(report)
    if format not in ("text", "junit", "sarif", "markdown", "html"):
        raise UsageError(f"there is no format {format!r}")
    rendered: str = import_module(f"{__name__}.{format}").render(report)
    return rendered


def _asCSV(report: Findings) -> str:
    """A row for each referrer."""
    rows = (
        (*(getattr(finding, column) for column in _COLUMNS), *referrer)
        for finding in report.findings
        for referrer in finding.referrers or [Referrer("", None, "", "")]
    )
    return "".join(map(csvLine, [(*_COLUMNS, *Referrer._fields), *rows]))
