"""A check's findings, with their formats."""

from __future__ import annotations

from walker.linkcheck import formats
from walker.linkcheck.findings import Findings


class Report(Findings):
    """The result of a check. The findings are sorted by verdict and target, and their referrers by page and line."""

    def render(self, format: str = "text") -> str:
        """The report as ``text``, ``json``, ``csv``, ``junit``, ``sarif``, ``markdown`` or ``html``."""
        return formats.render(self, format)
