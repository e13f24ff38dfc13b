"""
The reports as the API serves them: filtered, cut into pages, or as a file to download. Every function here blocks.

With no parameter, a view gives what its command prints as JSON. With ``about=1`` it adds what the dashboard needs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import NamedTuple

from walker._util.jsontext import JSONObject
from walker.auditing import AuditReport, readAudit
from walker.changes import Diff, SiteWide, diff
from walker.changes.formats import Entry, documentOf
from walker.comparing.edits import Edit
from walker.config.checkoptions import FORMATS
from walker.daemon.health import NOT_REQUESTED, hasSeenTheSite, keptRuns, runBefore, summaryOf
from walker.daemon.run import isChecked
from walker.daemon.web import skipped
from walker.daemon.web.query import Download, Query, ViewedCrawl, about, tableOf
from walker.errors import UsageError
from walker.exporting.pages import render, select
from walker.exporting.sitemap import SiteMap, sitemap
from walker.exporting.sitemap.tree import Branch
from walker.exporting.why import why
from walker.fulltext.search import COLUMNS, search
from walker.linkcheck import Finding, Report, readFindings
from walker.linkcheck.graph import NOT_REACHED
from walker.model import urls
from walker.model.visit import MAX_REDIRECTS
from walker.outputs.text import forTerminal, jsonLine
from walker.site.coverage import Coverage
from walker.site.table import PageLink, readPages
from walker.store.runs import Run
from walker.store.sqlite.checks import readFaultHistory
from walker.store.sqlite.reader import StoredCrawl

_REFERRERS_SHOWN = 10
_EDITS_SHOWN = 20
_MOST_MATCHES = 1000
_TABLE_FORMATS = ("csv", "json")
_CHECK_IS_OFF = "images, files and other sites, which only a crawl with the check on requests"
_NOT_COMPARED = "Anchors, images and other sites are compared only between two runs whose links were checked."
_NEAR = "No page has all the words as they were typed. These are the nearest."


def findings(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """``kind`` is a verdict, ``failing`` or ``new``. ``page`` keeps links on a page, and ``url`` those to one."""
    report = crawl.cached(readFindings)
    with StoredCrawl(crawl.store) as stored:
        run, faults = stored.run, readFaultHistory(stored)
        isSeen = hasSeenTheSite(report, stored)
        isComplete = report.complete and isSeen and Coverage(stored).isComplete
    earlier = runBefore(faults, run.id) if isSeen else None
    before = None if earlier is None else faults[earlier]

    def isNew(finding: Finding) -> bool:
        return before is not None and report.fails(finding) and finding.target not in before

    matching = list(_matching(report.findings, query))
    tests = {"failing": report.fails, "new": isNew}
    chosen = list(filter(tests.get(query.kind, lambda each: query.kind in ("", each.verdict)), matching))
    if format := query.format(FORMATS):
        return Download(format, replace(report, findings=query.cut(chosen)).render(format))
    if not query.wantsAbout:
        return replace(report, findings=query.cut(chosen)).asJSON()
    chosen.sort(key=lambda each: not isNew(each))
    return {
        "findings": [_inBrief(each) | {"new": isNew(each)} for each in query.cut(chosen)],
        "about": about(len(chosen), isComplete, _caveatsOn(report, run, crawl), (each.verdict for each in matching))
        | {"new": None if before is None else sum(map(isNew, matching)), "compared_with": earlier, "seen": isSeen},
    }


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
        return Download(format, replace(report, issues=query.cut(chosen)).render(format))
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
    with StoredCrawl(crawl.store) as stored:
        runs = [{"run": run.id, "started_at": run.startedAt} for run in stored.runs]
        isChecked = {whole.before.id, whole.after.id} <= readFaultHistory(stored).keys()
    needsReasons = whole.after.id == runs[-1]["run"] and any(each.kind == "broken" and not each.edits for each in shown)
    reasons = {each.target: each.detail for each in crawl.cached(readFindings).failures} if needsReasons else {}
    notes, unindexed = [*whole.caveats, *([] if isChecked else [_NOT_COMPARED])], set(matching.unindexed)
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
    url, edits = change.urls[0], [Entry([], [edit]).shown[0] for edit in change.edits[:mostEdits]]
    return {
        "kind": change.kind,
        "url": url,
        "pages": len(change.urls),
        "unindexed": change.kind == "changed" and url in unindexed,
        "reason": reasons.get(url) if change.kind == "broken" else None,
        "edits": [{name: getattr(edit, name) for name in ("what", "lead", "old", "new", "trail")} for edit in edits],
        "more": len(change.edits) - len(edits),
    }


def pages(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """``q`` and ``sort`` are as in ``walker pages``. ``kind`` is a class of status, such as ``4xx``, or ``failed``."""
    table = crawl.cached(readPages)
    matching = select(table.rows, query.q, query.text("sort", ""))
    kinds = ["failed" if row.error or not row.status else f"{row.status // 100}xx" for row in matching]
    chosen = [row for row, kind in zip(matching, kinds, strict=True) if query.kind in ("", kind)]
    if format := query.format(_TABLE_FORMATS):
        return Download(format, "".join(render(query.cut(chosen), format)))
    answer: JSONObject = {"pages": [row.asJSON() for row in query.cut(chosen)]}
    return (
        answer | {"about": about(len(chosen), table.complete, table.notes, sorted(kinds))}
        if query.wantsAbout
        else answer
    )


def explanation(crawl: ViewedCrawl, query: Query) -> JSONObject:
    return asdict(why(crawl.store, query.text("url")))


def page(crawl: ViewedCrawl, query: Query) -> JSONObject:
    """What `explanation` gives, with the URL's response, its redirects and its metadata."""
    answer = explanation(crawl, query)
    with StoredCrawl(crawl.store) as stored:
        result = stored.result(answer["url"])
        found = result and result.page
        return answer | {
            "response": result
            and {
                "status": found and found.status,
                "error": result.error and result.error.error,
                "title": found and found.title,
                "content_type": found and found.contentType,
                "size": found and found.size,
                "elapsed": result.elapsed,
            },
            "redirects": list(_redirectsFrom(stored, answer["url"])),
            "meta": found.meta if found and found.isHTML and found.parsed.hasSource else None,
        }


def _redirectsFrom(stored: StoredCrawl, url: str) -> Iterator[JSONObject]:
    """Each step after `url`."""
    result, seen = stored.result(url, content=False), {url}
    while result and result.page and result.page.location and len(seen) <= MAX_REDIRECTS:
        url = result.page.location.partition("#")[0]
        result = stored.result(url, content=False)
        yield {"url": url, "status": result and result.page and result.page.status}
        if url in seen:
            return
        seen.add(url)


def outlinks(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    table = crawl.cached(readPages)
    links = [each for each in table.outlinksOf(query.text("url")) if query.matches(each.url, each.text, each.kind)]
    return _links(query.cut(links), query, about(len(links), table.complete, table.notes))


def inlinks(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """It is filtered and cut by the pages that link, so that only those that are shown are read."""
    table, target = crawl.cached(readPages), query.text("url")
    url, _, anchor = target.partition("#")
    found = (
        [each for each in crawl.cached(readFindings).findings if each.url == url]
        if anchor or not table.row(url)
        else []
    )
    dead = [each for each in found if anchor and each.fragment == anchor]
    if table.row(url) and not dead:
        linking = list(filter(query.matches, table.referrersOf(url)))
        links = table.inlinksOf(url, query.cut(linking))
    else:  # a dead anchor, or a URL such as an image's, whose links are known if it has a finding
        every = sorted(
            (
                PageLink(page, url, "", text, "", line, raw, each.status)
                for each in dead or found
                for page, line, raw, text in each.referrers
            ),
            key=lambda link: link.page,
        )
        byPage = {page: list(some) for page, some in groupby(every, lambda link: link.page) if query.matches(page)}
        linking = list(byPage)
        links = [link for page in query.cut(linking) for link in byPage[page]]
    return _links(
        links,
        query,
        about(len(linking), table.complete, table.notes)
        | {"known": bool(table.row(url)), "anchor": anchor if dead else None},
    )


def _links(links: Sequence[PageLink], query: Query, summary: JSONObject) -> JSONObject | Download:
    answer = {"links": [each._asdict() for each in links]}
    if format := query.format(_TABLE_FORMATS):
        return tableOf(format, answer, PageLink._fields, links)
    return answer | {"about": summary} if query.wantsAbout else answer


def tree(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """With ``about``, one folder: that whose URL is ``at``. ``q`` or ``kind=orphans`` lists pages from anywhere."""
    site, at = crawl.cached(sitemap), query.text("at", "")
    if isFlat := bool(query.q or query.kind == "orphans"):
        orphans = set(site.orphans)
        site = replace(
            site,
            pages=[
                each
                for each in site.pages
                if query.matches(each.url, each.title) and (not query.kind or each.url in orphans)
            ],
        )
    if format := query.format(("xml", "tree", "html", "dot", "json")):
        shown = [each for each in site.pages if isFlat or urls.readable(each.url).startswith(at)]
        return Download(format, _siteAs(replace(site, pages=shown), format))
    if not query.wantsAbout:
        return site.asJSON()
    trail, entries = [{"name": "All", "at": ""}], []
    if isFlat:
        entries = [{"name": None, "url": each.url, "title": each.title} for each in site.pages]
    else:
        folder, path = _folderAt(site, at, trail)
        entries = [{"name": "(the folder's own page)", "url": folder.url, "title": folder.title}] if folder.url else []
        for child in folder.children:
            inside = {"at": path + child.name, "count": child.count} if child.children else {}
            entries.append({"name": child.name, "url": child.url, "title": child.title, **inside})  # type: ignore[dict-item]
    return {
        "entries": query.cut(entries),
        "trail": trail,
        "orphans": 0 if isFlat else len(site.orphans),
        "about": about(len(entries), site.isComplete, site.warnings),
    }


def _folderAt(site: SiteMap, at: str, trail: list[dict[str, str]]) -> tuple[Branch, str]:
    """The branch, and its path of names. `trail` gains each step to it."""
    folder, path = Branch("", children=site.tree), ""
    if len(site.tree) == 1:
        at, trail[:] = at or site.tree[0].name, []
    while path != at:
        inner = (each for each in folder.children if each.children and at.startswith(path + each.name))
        if (found := next(inner, None)) is None:
            break
        folder, path = found, path + found.name
        trail.append({"name": folder.name, "at": path})
    return folder, path


def _siteAs(site: SiteMap, format: str) -> str:
    if format == "xml":
        try:
            return site.asXML().text()
        except UsageError:
            raise UsageError("this sitemap takes several files: write it with `walker sitemap`") from None
    if format == "tree":
        return "".join(forTerminal(line) + "\n" for line in site.asLines())
    return site.asHTML() if format == "html" else site.asDot() if format == "dot" else jsonLine(site.asJSON())


def matches(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    limit = min(10 if query.limit is None else query.limit, _MOST_MATCHES)
    # One more tells whether there are more.
    found = search(crawl.store, query.text("q"), limit + (query.wantsAbout and limit > 0), offset=query.offset)
    answer: JSONObject = {"results": found.asJSON()["results"][:limit]}
    if format := query.format(("csv", "json")):
        return tableOf(format, answer, COLUMNS, (each.values() for each in answer["results"]))
    if query.count("highlight"):
        for result, match in zip(answer["results"], found.results, strict=False):
            result["pieces"] = match.pieces()
    if query.wantsAbout:
        notes = [*([_NEAR] if found.isLoose else []), *found.warnings]
        answer["about"] = about(len(answer["results"]), found.isComplete, notes) | {"more": len(found) > limit}
    return answer


_TIMELINE = """
    SELECT CAST(strftime('%s', fetched_at) + elapsed AS INTEGER),
           CASE WHEN error NOT NULL THEN 'failed' WHEN status = 304 THEN '2xx' ELSE (status / 100) || 'xx' END,
           count(*)
    FROM results WHERE id > ? AND +run = ? GROUP BY 1, 2"""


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
    with StoredCrawl(crawl.store) as stored:
        after = query.count("after") if query.count("run") == stored.run.id else 0
        counts = list(stored.query(_TIMELINE, [after or 0, stored.run.id]))
        (last,) = next(stored.query("SELECT coalesce(max(id), 0) FROM results"))
        return {"run": stored.run.id, "after": last, "now": int(crawl.now), "counts": counts}


VIEWS: dict[str, Callable[[ViewedCrawl, Query], JSONObject | Download]] = {
    "findings": findings,
    "audit": audit,
    "diff": changes,
    "pages": pages,
    "page": page,
    "inlinks": inlinks,
    "outlinks": outlinks,
    "why": explanation,
    "tree": tree,
    "skipped": skipped.skipped,
    "traps": skipped.traps,
    "search": matches,
    "runs": history,
    "timeline": timeline,
}
#: The views that never take a pass over a whole crawl.
QUICK = frozenset({"why", "page", "timeline"})
