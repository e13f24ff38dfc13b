"""The views of a crawl's URLs: the table, the tree, and one URL with its links."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby

from walker._util.jsontext import JSONObject
from walker.daemon.views.query import Download, Query, Source, about
from walker.errors import UsageError
from walker.exporting.pages import render, select
from walker.exporting.sitemap import SiteMap, sitemap
from walker.exporting.sitemap.tree import Branch
from walker.exporting.why import why
from walker.linkcheck import readFindings
from walker.model.visit import MAX_REDIRECTS
from walker.outputs.text import csvLine, forTerminal, jsonLine
from walker.site.table import PageLink, readPages
from walker.store.sqlite.reader import StoredCrawl

_TABLE_FORMATS = ("csv", "json")


def pages(source: Source, query: Query) -> JSONObject | Download:
    """``q`` and ``sort`` are as in ``walker pages``. ``kind`` is a class of status, such as ``4xx``, or ``failed``."""
    table = source.cached(readPages)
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


def explanation(source: Source, query: Query) -> JSONObject:
    return asdict(why(source.store, query.text("url")))


def page(source: Source, query: Query) -> JSONObject:
    """What `explanation` gives, with the URL's response, its redirects and its metadata."""
    answer = explanation(source, query)
    with StoredCrawl(source.store) as stored:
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


def outlinks(source: Source, query: Query) -> JSONObject | Download:
    table = source.cached(readPages)
    links = [each for each in table.outlinksOf(query.text("url")) if query.matches(each.url, each.text, each.kind)]
    return _links(query.cut(links), query, about(len(links), table.complete, table.notes))


def inlinks(source: Source, query: Query) -> JSONObject | Download:
    """It is filtered and cut by the pages that link, so that only those that are shown are read."""
    table, url = source.cached(readPages), query.text("url")
    if table.row(url):
        linking = list(filter(query.matches, table.referrersOf(url)))
        links = table.inlinksOf(url, query.cut(linking))
    else:  # such as an image, whose links are known if it has a finding
        found = [each for each in source.cached(readFindings).findings if each.url == url]
        every = sorted(
            (
                PageLink(page, url, "", text, "", line, raw, each.status)
                for each in found
                for page, line, raw, text in each.referrers
            ),
            key=lambda link: link.page,
        )
        byPage = {page: list(some) for page, some in groupby(every, lambda link: link.page) if query.matches(page)}
        linking = list(byPage)
        links = [link for page in query.cut(linking) for link in byPage[page]]
    return _links(links, query, about(len(linking), table.complete, table.notes) | {"known": bool(table.row(url))})


def _links(links: Sequence[PageLink], query: Query, summary: JSONObject) -> JSONObject | Download:
    answer = {"links": [each._asdict() for each in links]}
    if format := query.format(_TABLE_FORMATS):
        return tableOf(format, answer, PageLink._fields, links)
    return answer | {"about": summary} if query.wantsAbout else answer


def tableOf(format: str, answer: JSONObject, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> Download:
    """A CSV starts with the mark that tells a spreadsheet it is UTF-8."""
    return Download(
        format, jsonLine(answer) if format == "json" else "\ufeff" + "".join(map(csvLine, [columns, *rows]))
    )


def tree(source: Source, query: Query) -> JSONObject | Download:
    """With ``about``, one folder: that whose URL is ``at``. ``q`` or ``kind=orphans`` lists pages from anywhere."""
    site, at = source.cached(sitemap), query.text("at", "")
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
        return Download(format, _siteAs(site, format))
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
