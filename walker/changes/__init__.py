"""What changed between two runs of a crawl, or between two crawls."""

from walker.changes.changes import Diff, SiteWide
from walker.changes.runs import diff
from walker.document.edits import Edit

__all__ = ["Diff", "Edit", "SiteWide", "diff"]
