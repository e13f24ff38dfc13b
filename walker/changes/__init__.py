"""What changed between two runs of a crawl, or between two crawls."""

from walker.changes.changes import Diff, SiteWide
from walker.changes.runs import diff

__all__ = ["Diff", "SiteWide", "diff"]
