"""The view of what changed between two runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from walker._util.jsontext import JSONObject
from walker.changes import Diff, diff
from walker.changes.formats import Entry, documentOf
from walker.comparing.edits import Edit
from walker.daemon.views.query import Download, Query, Source, about
from walker.linkcheck import readFindings
from walker.store.sqlite.checks import readFaultHistory
from walker.store.sqlite.reader import StoredCrawl

_FORMATS = ("text", "json", "markdown", "html")
_NOT_CHECKED = "Anchors, images and other sites are compared only between two runs whose links were checked."


class _Change(NamedTuple):
    kind: str
    #: One, unless it is a change across the site.
    urls: Sequence[str]
    edits: list[Edit]


def changes(source: Source, query: Query) -> JSONObject | Download:
    """``old`` and ``new`` are the numbers of two kept runs. ``kind`` is one of the lists, or ``site-wide``."""
    whole = source.cached(readDiff, query.count("old"), query.count("new"))

    def isWanted(url: str) -> bool:
        words = (text for edit in whole.details.get(url, ()) for text in (edit.what, edit.before, edit.after))
        return query.isOn(url) and (not query.q or query.matches(url, *words))

    matching = whole.only(isWanted) if query.q or query.page else whole
    every = list(_changesIn(matching))
    chosen = [each for each in every if query.kind in ("", each.kind)]
    shown = query.cut(chosen)
    if not query.wantsAbout:
        report = (
            matching.only({url for each in shown for url in each.urls}.__contains__) if shown != every else matching
        )
        format = query.format(_FORMATS)
        return Download(format, documentOf(report, format)) if format else report.asJSON(details=True)
    with StoredCrawl(source.store) as stored:
        runs = [{"run": run.id, "started_at": run.startedAt} for run in stored.runs]
        isChecked = {whole.before.id, whole.after.id} <= readFaultHistory(stored).keys()
    needsReasons = whole.after.id == runs[-1]["run"] and any(each.kind == "broken" and not each.edits for each in shown)
    reasons = {each.target: each.detail for each in source.cached(readFindings).failures} if needsReasons else {}
    notes, unindexed = [*whole.caveats, *([] if isChecked else [_NOT_CHECKED])], set(matching.unindexed)
    return {
        "changes": [_asJSON(each, reasons, unindexed) for each in shown],
        "about": about(len(chosen), not notes, notes, (each.kind for each in every))
        | {"runs": runs, "old": whole.before.id, "new": whole.after.id, "noise": len(whole.noise)},
    }


def readDiff(store: str, old: int | None, new: int | None) -> Diff:
    return diff(store, before=old, after=new)


def _changesIn(report: Diff) -> Iterator[_Change]:
    """The most serious first."""
    changed = set(report.changed)
    for kind, urls in (("broken", report.broken), ("changed", [url for url in report.details if url in changed])):
        yield from (_Change(kind, [url], report.details.get(url, [])) for url in urls)
    yield from (_Change("site-wide", urls, [edit]) for edit, urls in report.shared)
    for kind in ("removed", "added", "fixed"):
        yield from (_Change(kind, [url], report.details.get(url, [])) for url in getattr(report, kind))


def _asJSON(change: _Change, reasons: dict[str, str], unindexed: set[str]) -> JSONObject:
    entry, url = Entry([], change.edits), change.urls[0]
    return {
        "kind": change.kind,
        "url": url,
        "pages": len(change.urls),
        "unindexed": change.kind == "changed" and url in unindexed,
        "reason": reasons.get(url) if change.kind == "broken" else None,
        "edits": [
            {name: getattr(edit, name) for name in ("what", "lead", "old", "new", "trail")} for edit in entry.shown
        ],
        "more": entry.more,
    }
