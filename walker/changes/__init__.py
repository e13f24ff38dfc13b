"""What changed between two runs of a crawl or between two crawls, and each page's history."""

from walker.changes.changes import Diff, SiteWide
from walker.changes.runs import diff
from walker.changes.timeline import History, Mentions, history, mentions, pageAt
from walker.document.edits import Edit

__all__ = ["Diff", "Edit", "History", "Mentions", "SiteWide", "diff", "history", "mentions", "pageAt"]
