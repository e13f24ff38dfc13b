"""The views of a crawl's reports: the findings, the audit, the diff, the search and the runs. They block."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from walker._util.jsontext import JSONObject
from walker.auditing import AuditReport, readAudit
from walker.changes import Diff, Edit, SiteWide, diff
from walker.changes.formats import documentOf
from walker.config.checkoptions import FORMATS
from walker.daemon.health import keptRuns, runBefore, summaryOf
from walker.daemon.run import isChecked
from walker.daemon.web.query import Download, Query, ViewedCrawl, about, tableOf
from walker.fulltext.search import COLUMNS, LOOSE, search
from walker.linkcheck import NOT_REACHED, NOT_REQUESTED, Finding, Report, readFindings
from walker.model import urls
from walker.site.history import timelineOf
from walker.store.runs import Run
from walker.store.sqlite.checks import readFaultHistory

_REFERRERS_SHOWN = 10
_EDITS_SHOWN = 20
_MOST_MATCHES = 1000
_CHECK_IS_OFF = "images, files and other sites, which only a crawl with the check on requests"
_NOT_COMPARED = "Anchors, images and other sites are compared only between two runs whose links were checked."
_SECONDS_TO_EMBED = 3


def findings(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """``kind`` is a verdict, ``failing`` or ``new``. ``page`` keeps links on a page, and ``url`` those to one."""
    report = crawl.cached(readFindings)
    run, faults = crawl.site.run, readFaultHistory(crawl.site.stored)
    isSeen = report.pages > 0 and not report.needsSignIn
    earlier = runBefore(faults, run.id) if isSeen else None
    before = None if earlier is None else faults[earlier]

    def isNew(finding: Finding) -> bool:
        return before is not None and report.fails(finding) and finding.target not in before

    matching = list(_matching(report.findings, query))
    tests = {"failing": report.fails, "new": isNew}
    chosen = list(filter(tests.get(query.kind, lambda each: query.kind in ("", each.verdict)), matching))
    if format := query.format(FORMATS):
        return Download(format, report.only(query.cut(chosen)).render(format))
    if not query.wantsAbout:
        return replace(report, findings=query.cut(chosen)).asJSON()
    chosen.sort(key=lambda each: not isNew(each))
    isComplete = report.complete and crawl.site.coverage().isComplete
    summary = about(len(chosen), isComplete, _caveatsOn(report, run, crawl), (each.verdict for each in matching))
    summary |= {
        "seen": isSeen,
        "new": None if before is None else sum(map(isNew, matching)),
        "compared_with": earlier,
        "left": sum(each["count"] for each in report.unvisited),
    }
    return {"findings": [_inBrief(each) | {"new": isNew(each)} for each in query.cut(chosen)], "about": summary}


def _caveatsOn(report: Report, run: Run, crawl: ViewedCrawl) -> Iterator[str]:
    """A report on a file cannot tell a link that is still to be requested from one that never will be."""
    unchecked = Counter(report.unchecked)
    if run.ending is None:
        unchecked[NOT_REQUESTED] += unchecked.pop(NOT_REACHED.rule, 0)
    elif run.finished and not isChecked(crawl.options):
        unchecked[_CHECK_IS_OFF] = unchecked.pop(NOT_REQUESTED, 0)
    return replace(report, unchecked=+unchecked).caveats()


def _matching(every: list[Finding], query: Query) -> Iterator[Finding]:
    url = query.text("url", "")
    for each in every:
        if url in ("", each.url) and query.matches(each.target, each.detail, each.verdict):
            if not query.page:
                yield each
            elif referrers := [referrer for referrer in each.referrers if query.isOn(referrer.page)]:
                yield replace(each, referrers=referrers)


def _inBrief(finding: Finding) -> JSONObject:
    """A link in a template has as many referrers as the site has pages."""
    counts = {"links": len(finding.referrers), "pages": len({each.page for each in finding.referrers})}
    return replace(finding, referrers=finding.referrers[:_REFERRERS_SHOWN]).asJSON() | counts


def audit(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """``kind`` is a severity, and ``rule`` the name of one."""
    report = crawl.cached(_readAudit, tuple(crawl.options.get("ignore", ())))
    matching = [each for each in report.issues if query.isOn(each.url) and query.matches(*each[:4])]
    ofKind = [each for each in matching if query.kind in ("", each.severity)]
    chosen = [each for each in ofKind if each.rule == rule] if (rule := query.text("rule", "")) else ofKind
    if format := query.format(FORMATS):
        return Download(format, report.only(query.cut(chosen)).render(format))
    if not query.wantsAbout:
        return replace(report, issues=query.cut(chosen)).asJSON()
    return {
        "issues": [each.asJSON() for each in query.cut(chosen)],
        "rules": replace(report, issues=ofKind).overview()["rules"],
        "about": about(len(chosen), report.complete, report.caveats(), (each.severity for each in matching)),
    }


def _readAudit(store: str, ignore: tuple[str, ...]) -> AuditReport:
    return readAudit(store, ignore=ignore)


class _Change(NamedTuple):
    kind: str
    #: One, unless it is a change across the site.
    urls: Sequence[str]
    edits: list[Edit]


def changes(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """``old`` and ``new`` are the numbers of two kept runs. ``kind`` is one of the lists, or ``site-wide``."""
    whole = crawl.cached(_readDiff, query.count("old"), query.count("new"))
    matching = _narrowed(whole, query) if query.q or query.page else whole
    every = list(_changesIn(matching))
    chosen = [each for each in every if query.kind in ("", each.kind)]
    shown = query.cut(chosen)
    if not query.wantsAbout:
        report = matching if shown == every else _only(matching, shown)
        format = query.format(("text", "json", "markdown", "html"))
        return Download(format, documentOf(report, format)) if format else report.asJSON(details=True)
    runs = [{"run": run.id, "started_at": run.startedAt} for run in crawl.site.stored.runs]
    areChecked = {whole.before.id, whole.after.id} <= readFaultHistory(crawl.site.stored).keys()
    needsReasons = whole.after.id == runs[-1]["run"] and any(each.kind == "broken" and not each.edits for each in shown)
    reasons = {each.target: each.detail for each in crawl.cached(readFindings).failures} if needsReasons else {}
    notes, unindexed = [*whole.caveats, *([] if areChecked else [_NOT_COMPARED])], set(matching.unindexed)
    mostEdits = None if urls.isWeb(query.page) else _EDITS_SHOWN
    return {
        "changes": [_changeAsJSON(each, reasons, unindexed, mostEdits) for each in shown],
        "about": about(len(chosen), not notes, notes, (each.kind for each in every))
        | {"runs": runs, "old": whole.before.id, "new": whole.after.id, "noise": len(whole.noise)},
    }


def _readDiff(store: str, old: int | None, new: int | None) -> Diff:
    return diff(store, before=old, after=new)


def _narrowed(whole: Diff, query: Query) -> Diff:
    def isFound(url: str, edits: Iterable[Edit]) -> bool:
        return query.matches(url, *(text for edit in edits for text in (edit.what, edit.before, edit.after)))

    onPage = whole.only(query.isOn)
    shared = [
        SiteWide(edit, some) for edit, on in onPage.shared if (some := [url for url in on if isFound(url, [edit])])
    ]
    return replace(onPage.only(lambda url: isFound(url, whole.details.get(url, ()))), shared=shared)


def _only(report: Diff, shown: list[_Change]) -> Diff:
    """The part of `report` that `shown` lists."""
    pages = {each.urls[0] for each in shown if each.kind != "site-wide"}
    shared = [SiteWide(each.edits[0], list(each.urls)) for each in shown if each.kind == "site-wide"]
    return replace(report.only(pages.__contains__), shared=shared)


def _changesIn(report: Diff) -> Iterator[_Change]:
    """The most serious first."""
    changed = set(report.changed)
    for kind, some in (("broken", report.broken), ("changed", [url for url in report.details if url in changed])):
        yield from (_Change(kind, [url], report.details.get(url, [])) for url in some)
    yield from (_Change("site-wide", on, [edit]) for edit, on in report.shared)
    for kind in ("removed", "added", "fixed"):
        yield from (_Change(kind, [url], report.details.get(url, [])) for url in getattr(report, kind))


def _changeAsJSON(change: _Change, reasons: dict[str, str], unindexed: set[str], mostEdits: int | None) -> JSONObject:
    url, edits = change.urls[0], change.edits[:mostEdits]
    return {
        "kind": change.kind,
        "url": url,
        "pages": len(change.urls),
        "unindexed": change.kind == "changed" and url in unindexed,
        "reason": reasons.get(url) if change.kind == "broken" else None,
        "edits": list(map(shownEdit, edits)),
        "more": len(change.edits) - len(edits),
    }


def shownEdit(edit: Edit) -> JSONObject:
    short = edit.shortened()
    return {name: getattr(short, name) for name in ("what", "lead", "old", "new", "trail")}


class _StillEmbedding(Exception):
    """Its arguments are how many pages have been embedded, and how many there are."""


def matches(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """
    The results of a search for ``q``. ``semantic`` ranks by meaning too, and ``brief`` leaves out the passages.

    With ``about``, embedding stops after a few seconds and the answer says how far it is. Asking again goes on.
    """
    limit = min(10 if query.limit is None else query.limit, _MOST_MATCHES)
    deadline, notes = time.monotonic() + _SECONDS_TO_EMBED, []

    def stopInTime(doing: str, done: int, total: int) -> None:
        if query.wantsAbout and doing == "embedding" and done < total and time.monotonic() > deadline:
            raise _StillEmbedding(done, total)

    # One more tells whether there are more.
    ask = partial(search, crawl.store, query.text("q"), limit + (query.wantsAbout and limit > 0), offset=query.offset)
    try:
        found = ask(semantic=bool(query.count("semantic")), progress=stopInTime)
    except _StillEmbedding as state:
        found, notes = ask(), ["Embedded {:,} of {:,} pages. Until all are, only words count.".format(*state.args)]
    shown, columns = found.results[:limit], [name for name in COLUMNS if name != "passage" or not query.count("brief")]
    answer: JSONObject = {"results": [{name: getattr(match, name) for name in columns} for match in shown]}
    if format := query.format(("csv", "json")):
        return tableOf(format, answer, columns, (each.values() for each in answer["results"]))
    if query.count("highlight"):
        for result, match in zip(answer["results"], shown, strict=True):
            result["pieces"] = match.pieces()
    if query.wantsAbout:
        more = {"more": len(found) > limit, "embedding": bool(notes)}
        answer["about"] = (
            about(len(shown), found.isComplete, [*notes, *[LOOSE] * found.isLoose, *found.warnings]) | more
        )
    return answer


def history(crawl: ViewedCrawl, query: Query) -> JSONObject:
    """Oldest first. A run that has gone on since its summary was made is as the crawl file has it."""
    kept = {each["run"]: each for each in crawl.cached(keptRuns)}
    latest = kept[max(kept)]
    if latest["ending"] and latest["broken"] is None:  # as in a file that was never checked
        kept[latest["run"]] = crawl.cached(summaryOf)
    runs = kept | {
        each["run"]: each for each in crawl.history if kept.get(each["run"], each)["ended_at"] == each["ended_at"]
    }
    return {"runs": [runs[number] | {"kept": number in kept} for number in sorted(runs)]}


def timeline(crawl: ViewedCrawl, query: Query) -> JSONObject:
    """The answers in each second, by class of status. Give back ``run`` and ``after`` to get only newer ones."""
    run = crawl.site.run.id
    counts, last = timelineOf(crawl.site.stored, (query.count("after") or 0) if query.count("run") == run else 0)
    return {"run": run, "after": last, "now": int(crawl.now), "counts": counts}
