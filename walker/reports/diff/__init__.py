"""What changed between two runs of a crawl, or between two crawls."""

from walker.reports.diff.changes import Diff, SiteWide
from walker.reports.diff.runs import diff

__all__ = ["Diff", "SiteWide", "diff"]
