"""The views of a crawl's URLs: the table, the tree, one URL with its links, and those that were skipped. They block."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from walker._util.jsontext import JSONObject
from walker.changes import history, pageAt
from walker.changes.formats import textOf
from walker.daemon.web.query import Download, Query, ViewedCrawl, about, tableOf
from walker.daemon.web.reports import shownEdit
from walker.document.blocks import Outline
from walker.errors import StoreError, UsageError
from walker.exporting.pages import render
from walker.exporting.sitemap import Branch, SiteMap, sitemap
from walker.exporting.why import why
from walker.linkcheck import readFindings
from walker.model import urls
from walker.model.link import Skip
from walker.model.visit import MAX_REDIRECTS
from walker.render.screenshots import FOLDER_FACT, screenshotPath
from walker.site.history import Past
from walker.site.model import PageLink, Site
from walker.site.rows import Selection
from walker.store.sqlite.checks import checkedURLs
from walker.store.sqlite.reader import StoredCrawl

_TABLE_FORMATS = ("csv", "json")
#: The option that lets a URL through, for each reason that is walker's own judgement.
_ALLOWED_BY = {"loop": "allow-loop", "variant": "allow-loop", "action": "allow-action"}
_EXAMPLES = 5
_TOKEN = re.compile(r"(?<==)(?=[a-zA-Z]*\d)\w{8,}(?=\\&|$)")


def pages(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """``q`` and ``sort`` are as in ``walker pages``. ``kind`` is a class of status, such as ``4xx``, or ``failed``."""
    site = crawl.site
    rows = site.rows(Selection(query.q, query.text("sort", ""), kind=query.kind), query.offset, query.limit)
    if format := query.format(_TABLE_FORMATS):
        return Download(format, "".join(render(rows, format, unvisited=site.coverage().unvisited)))
    answer: JSONObject = {"pages": [row.asJSON() for row in rows], "unvisited": site.coverage().unvisited}
    if query.wantsAbout:
        kinds = site.kinds(Selection(query.q))
        total = kinds[query.kind] if query.kind else kinds.total()
        answer["about"] = about(total, site.coverage().isComplete, site.notes, kinds)
    return answer


def explanation(crawl: ViewedCrawl, query: Query) -> JSONObject:
    return asdict(why(crawl.store, query.text("url")))


def page(crawl: ViewedCrawl, query: Query) -> JSONObject:
    """What `explanation` gives, with the URL's response, its redirects and its metadata."""
    answer, stored = explanation(crawl, query), crawl.site.stored
    result = stored.result(answer["url"])
    found = result and result.page
    response = result and {
        "status": found and found.status,
        "error": result.error and result.error.error,
        "title": found and found.title,
        "content_type": found and found.contentType,
        "size": found and found.size,
        "elapsed": result.elapsed,
    }
    meta = found.meta if found and found.isHTML and found.parsed.hasSource else None
    answer |= {"response": response, "redirects": list(_redirectsFrom(stored, answer["url"])), "meta": meta}
    hasScreenshot = _screenshotOf(stored, answer["url"]) is not None
    return answer | {"has_history": Past(stored).has(answer["url"]), "has_screenshot": hasScreenshot}


def screenshot(crawl: ViewedCrawl, query: Query) -> Download:
    if (path := _screenshotOf(crawl.site.stored, query.text("url"))) is None:
        raise UsageError("that URL has no screenshot")
    return Download("png", path.read_bytes())


def _screenshotOf(stored: StoredCrawl, url: str) -> Path | None:
    folder = stored.fact(FOLDER_FACT)
    path = Path(screenshotPath(folder, url)) if isinstance(folder, str) else None
    return path if path and path.is_file() else None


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


def versions(crawl: ViewedCrawl, query: Query) -> JSONObject:
    """The history of ``url``. With ``about``, the latest comes first, and ``q`` finds the words of an edit."""
    found = crawl.cached(history, query.text("url"))
    if not query.wantsAbout:
        return found.asJSON()
    matching = [
        version
        for version in reversed(found.versions)
        if query.matches(version.outcome, *version.added, *version.removed, *(e.old + e.after for e in version.edits))
    ]
    shown = [
        vars(each) | {"added": len(each.added), "removed": len(each.removed), "edits": list(map(shownEdit, each.edits))}
        for each in query.cut(matching)
    ]
    return {"versions": shown, "about": about(len(matching), not found.caveats, found.caveats)}


def text(crawl: ViewedCrawl, query: Query) -> JSONObject:
    """The lines of ``url`` in ``run``, by default the latest."""
    try:
        found = pageAt(crawl.store, query.text("url"), query.count("run"))
    except StoreError as error:
        return {"lines": [], "reason": str(error).replace(crawl.store, "the crawl")}
    blocks = found.parsed.lines or Outline.ofText(textOf(found)).lines
    return {"lines": [{"text": each.text, "kind": each.kind, "main": each.isMain} for each in blocks], "reason": None}


def outlinks(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    every = crawl.site.outlinksOf(query.text("url"))
    links = [each for each in every if query.matches(each.url, each.text, each.kind)]
    return _linksAnswer(query.cut(links), len(links), crawl.site, query)


def inlinks(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """It is cut by the pages that link, so that only those shown are read. ``url`` may end in a dead anchor."""
    url, _, anchor = query.text("url").partition("#")
    findings = crawl.cached(readFindings).findings if anchor else []
    dead = {
        each for finding in findings if (finding.url, finding.fragment) == (url, anchor) for each in finding.referrers
    }
    referrers = sorted({each.page for each in dead}) or crawl.site.referrersOf(url)
    linking = list(filter(query.matches, referrers))
    links = crawl.site.inlinksOf(url, query.cut(linking))
    if dead:
        written = {(each.page, each.raw) for each in dead}
        links = [link for link in links if (link.page, link.raw) in written]
    return _linksAnswer(links, len(linking), crawl.site, query, anchor=anchor if dead else None)


def _linksAnswer(links: list[PageLink], total: int, site: Site, query: Query, **more: object) -> JSONObject | Download:
    answer: JSONObject = {"links": [each._asdict() for each in links]}
    if format := query.format(_TABLE_FORMATS):
        return tableOf(format, answer, PageLink._fields, links)
    if query.wantsAbout:
        answer["about"] = about(total, site.coverage().isComplete, site.coverage().warnings()) | more
    return answer


def tree(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """With ``about``, one folder: that whose URL is ``at``. ``q`` or ``kind=orphans`` lists pages from anywhere."""
    siteMap, at = crawl.cached(sitemap), query.text("at", "")
    if isFlat := bool(query.q or query.kind == "orphans"):
        orphans = set(siteMap.orphans)
        matching = (each for each in siteMap.pages if query.matches(each.url, each.title))
        siteMap = replace(siteMap, pages=[each for each in matching if not query.kind or each.url in orphans])
    if format := query.format(("xml", "tree", "html", "dot", "json")):
        shown = [each for each in siteMap.pages if isFlat or urls.readable(each.url).startswith(at)]
        try:
            return Download(format, replace(siteMap, pages=shown).render(format))
        except UsageError:
            raise UsageError("this sitemap takes several files: write it with `walker sitemap`") from None
    if not query.wantsAbout:
        return siteMap.asJSON()
    flat = ({"name": None, "url": each.url, "title": each.title} for each in siteMap.pages)
    entries, trail = (list(flat), [{"name": "All", "at": ""}]) if isFlat else _folderAt(siteMap, at)
    return {
        "entries": query.cut(entries),
        "trail": trail,
        "orphans": 0 if isFlat else len(siteMap.orphans),
        "about": about(len(entries), siteMap.isComplete, siteMap.warnings),
    }


def _folderAt(siteMap: SiteMap, at: str) -> tuple[list[JSONObject], list[JSONObject]]:
    """The entries of a folder, and the trail of folders that leads to it."""
    folder, path, trail = Branch("", children=siteMap.tree), "", [{"name": "All", "at": ""}]
    if len(siteMap.tree) == 1:
        at, trail = at or siteMap.tree[0].name, []
    while inner := [each for each in folder.children if each.children and at.startswith(path + each.name)]:
        folder, path = inner[0], path + inner[0].name
        trail.append({"name": folder.name, "at": path})
    entries: list[JSONObject] = []
    if folder.url:
        entries.append({"name": "(the folder's own page)", "url": folder.url, "title": folder.title})
    for child in folder.children:
        inside = {"at": path + child.name, "count": child.count} if child.children else {}
        entries.append({"name": child.name, "url": child.url, "title": child.title, **inside})
    return entries, trail


def traps(crawl: ViewedCrawl, query: Query) -> JSONObject:
    examples = defaultdict(list)
    for each in crawl.cached(_readSkips):
        examples[each.reason, each.rule].append(each.url)
    return {
        "traps": [
            {"pattern": each["group"], "count": each["count"], "examples": examples["loop", each["group"]][:_EXAMPLES]}
            for each in crawl.site.coverage().unvisited
        ]
    }


def skipped(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """``kind`` is a reason, ``rule`` a rule or a group, and ``page`` the page that first linked to a URL."""
    every = crawl.cached(_readSkips)
    matching = [each for each in every if query.isOn(each.parent or "") and query.matches(each.url, each.rule)]
    chosen = [
        each for each in matching if query.kind in ("", each.reason) and query.text("rule", "") in ("", each.rule)
    ]
    shown, columns = query.cut(chosen), ("url", "reason", "rule", "parent", "kind")
    answer: JSONObject = {"skipped": [{name: getattr(each, name) for name in columns} for each in shown]}
    if format := query.format(("csv", "json")):
        return tableOf(format, answer, columns, (each.values() for each in answer["skipped"]))
    if not query.wantsAbout:
        return answer
    for each in answer["skipped"]:
        each["allow"] = _allowance(crawl, each["reason"], each["url"])
    coverage, rules = crawl.site.coverage(), {each.rule for each in chosen if each.reason == "loop"}
    groups = [each for each in coverage.unvisited if each["group"] in rules]
    return answer | {
        "unvisited": [each | {"allow": _allowance(crawl, "loop", each["group"])} for each in groups],
        "about": about(len(chosen), coverage.isComplete, coverage.warnings(), (each.reason for each in matching)),
    }


def _readSkips(store: str) -> list[Skip]:
    """The skipped URLs, walker's own judgements first, less those that a check has requested since."""
    with StoredCrawl(store) as stored:
        checked = checkedURLs(stored)
        skips = (each for each in stored.skips() if each.reason in _ALLOWED_BY or each.url not in checked)
        return sorted(skips, key=lambda each: (each.reason not in _ALLOWED_BY, each.reason))


def _allowance(crawl: ViewedCrawl, reason: str, name: str) -> JSONObject | None:
    """The option and the pattern that would let through one URL, or one group of suspect URLs, and nothing else."""
    if (option := _ALLOWED_BY.get(reason)) is None:
        return None
    # An action's token differs at each sign-in.
    pattern = _TOKEN.sub("[^&]*", re.escape(name)) if reason == "action" else re.escape(name)
    isGiven = any(re.search(each, name) for each in crawl.options.get(option, ()))
    return {"option": option, "pattern": f"^{pattern}$", "given": isGiven}
