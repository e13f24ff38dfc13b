"""
The reports as the API serves them: filtered, cut into pages, or as a file to download. Every function here blocks.

With no parameter, a view gives what its command prints as JSON. With ``about=1`` it adds what the dashboard needs.
"""

from __future__ import annotations

from collections.abc import Callable

from walker._util.jsontext import JSONObject
from walker.daemon.views import changes, faults, pages, runs, skipped, text
from walker.daemon.views.query import Download, Query, Source

__all__ = ["QUICK", "VIEWS", "Download", "Query", "Source"]

VIEWS: dict[str, Callable[[Source, Query], JSONObject | Download]] = {
    "findings": faults.findings,
    "audit": faults.audit,
    "diff": changes.changes,
    "pages": pages.pages,
    "page": pages.page,
    "inlinks": pages.inlinks,
    "outlinks": pages.outlinks,
    "why": pages.explanation,
    "tree": pages.tree,
    "skipped": skipped.skipped,
    "traps": skipped.traps,
    "search": text.matches,
    "runs": runs.history,
    "timeline": runs.timeline,
}
#: Those that never take a pass over a whole crawl.
QUICK = frozenset({"why", "page", "timeline"})
