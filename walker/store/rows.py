"""Results and visits as rows, and back again, for any store."""

from __future__ import annotations

import json
from base64 import b64decode, b64encode
from calendar import timegm
from dataclasses import fields, replace
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from walker._util.jsontext import JSONObject, pack, unpack
from walker._util.lazy import lazy
from walker.document import charset, media
from walker.document.blocks import Block, Outline, isCurrent
from walker.document.document import Document
from walker.errors import classOf
from walker.model.headers import Headers
from walker.model.link import Link, LinkRow, Links
from walker.model.page import NOT_PARSED, Page
from walker.model.response import CHALLENGED, isChallenge
from walker.model.result import COLUMNS, Result, recordOf
from walker.model.visit import GET, Request, Visit

#: The values of some columns, to be written.
Row: TypeAlias = tuple[object, ...]
#: The columns of one row, whose types its statement decides.
Values: TypeAlias = tuple[Any, ...]

RESULT_COLUMNS = (*COLUMNS, "purpose", "headers", "cause", "tag", "items", "extracted")
#: A new one goes last, with a default in `visitFrom` for the visits that PostgreSQL already holds.
VISIT_COLUMNS = ("depth", "parent", "kind", "redirects", "first_kind", "priority", "steering")

_REQUEST_FIELDS = [field.name for field in fields(Request) if field.compare]

_WITH_LINKS = media.HTML | {media.CSS, media.SVG}

toJSON = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Content(NamedTuple):
    """What is kept of a page's body. All but `digest`, `text`, `source` and `unread` are JSON."""

    digest: str | None
    robots: str
    anchors: str
    invalid_links: str
    links: str
    #: `Document.packedOutline`. In an older row it is a list: see `reread`.
    outline: str
    text: str
    #: `Document.compressed`. Markdown and metadata are made from it when they are asked for.
    source: bytes | None = None
    #: Why its links were not all read, or "" if they were. None only from an old PostgreSQL crawl.
    unread: str | None = None
    #: An HTML page's `Profile`.
    profile: str | None = None


def resultRow(result: Result) -> Values:
    """The values of `RESULT_COLUMNS`. Cookies that a server sets are not kept."""
    headers = result.page and pack([each for each in result.page.headers.fields if each[0].lower() != "set-cookie"])
    cause = (result.error.cause or "") if result.error else None
    extracted = result.page and result.page.extracted
    scraped = (None if each is None else toJSON(each) for each in (result.items, extracted))
    record = islice(recordOf(result).values(), len(COLUMNS))
    return (*record, result.visit.purpose, headers, cause, result.visit.tag or None, *scraped)


def methodOf(tag: str | None) -> str:
    return tag.split()[0] if tag else "GET"


def contentOf(page: Page, *, withText: bool = True) -> Content:
    links, document = Links.of(page.links), page.parsed
    isWhole = "digest" in vars(page) or not page.isPartial
    return Content(
        page.digest if isWhole else None,
        pack(page.robotsTags),
        pack(sorted(page.anchors)),
        pack([link.asRow() for link in links.invalid]),
        links.packed(),
        document.packedOutline if withText else "[]",
        storable(document.text) if withText else "",
        document.compressed if withText else None,
        unread=whyUnread(page) or "",
        profile=document.profile,
    )


def whyUnread(page: Page) -> str | None:
    """None only if a parser has given the page its links, and had all of the page to read."""
    if page.missingLinks:
        return storable(page.missingLinks)
    if page.location or not (page.contentType in _WITH_LINKS or page.visit.purpose == "sitemap"):
        return None
    if isChallenge(page.headers, page.title):
        return CHALLENGED
    if page.isPartial or page.status == 206:
        return "only a part of it was downloaded"
    return "it was not parsed" if page.links is NOT_PARSED else None


def storable(text: str) -> str:
    """Without NUL or half of a surrogate pair, which databases refuse."""
    return (text if text.isascii() else text.encode(errors="replace").decode()).replace("\0", "\ufffd")


def documentFrom(url: str, headers: Headers, mediaType: str | None, content: Content, **known: object) -> Document:
    """The reverse of `contentOf`. If another version of the reader stored the page, its source is read again."""
    parts = known | {
        "encoding": charset.UTF8,
        "compressed": content.source,
        "profile": content.profile,
        "links": StoredLinks(content.links, content.invalid_links),
        "anchors": frozenset(unpack(content.anchors)),
        "robotsTags": list(map(tuple, unpack(content.robots))),
    }
    if not content.source:
        parts |= {"tree": None, "text": content.text, "packedOutline": _withoutSource(content)}
    elif isCurrent(content.outline):
        parts |= {"text": content.text, "packedOutline": content.outline}
    return Document(url, headers, mediaType, **parts)  # type: ignore[arg-type]


def reread(page: tuple[str, str | None, Content]) -> tuple[str, str]:
    """The `text` and `outline` that this version of the reader gives a page, which is a URL, a type and a row."""
    url, mediaType, content = page
    document = documentFrom(url, Headers(), mediaType, content)
    return storable(document.text), document.outline.packed()


def _withoutSource(content: Content) -> str:
    """The outline of a page that cannot be read again. Format 1 listed lines by number, with a kind and an anchor."""
    if content.outline.startswith("{"):
        return content.outline
    lines = list(Outline.ofText(content.text).lines)
    marks = unpack(content.outline)
    hasMore = sum(kind == "nav" for _, kind, _ in marks) < len(lines)
    for number, kind, anchor in marks:
        lines[number] = Block(lines[number].text, kind or "p", isMain=not (kind == "nav" and hasMore), anchor=anchor)
    return Outline(lines).packed()


class StoredLinks(Links):
    """A page's links, read from a store."""

    def __init__(self, links: str, invalid: str = "[]") -> None:
        self._rows: list[LinkRow] = unpack(links)
        self.urls = [row[0] for row in self._rows]
        self.invalid = list(map(Link.invalid, unpack(invalid)))

    @lazy
    def rels(self) -> list[str]:
        return [row[5] for row in self._rows]

    def rows(self) -> list[LinkRow]:
        return self._rows

    def _make(self, index: int) -> Link:
        return Link.fromRow(self._rows[index])


def resultFrom(row: Values, content: Content | None) -> Result:
    """The reverse of `resultRow` and `contentOf`. The page has everything but its body."""
    stored = dict(zip(RESULT_COLUMNS, row, strict=True))
    firstKind = stored["purpose"] if stored["purpose"] != stored["kind"] else None
    visit = Visit(stored["url"], stored["depth"], stored["parent"], stored["kind"], firstKind=firstKind)
    if tag := stored["tag"]:
        visit = replace(visit, request=Request(methodOf(tag)), tag=tag)
    page = error = None
    if stored["status"] is not None:
        headers = [(name, value) for name, value in json.loads(stored["headers"])]
        page = Page(visit.url, stored["status"], headers, b"", visit.depth, visit.parent)
        page.visit, page.size = visit, stored["size"]
        page.location, page.contentType = stored["location"], stored["content_type"]
        page.extracted = stored["extracted"] and json.loads(stored["extracted"])
        if content:
            page.parsed = documentFrom(page.url, page.headers, page.contentType, content, title=stored["title"])
            page.digest, page.links, page.missingLinks = content.digest or "", page.parsed.links, content.unread or None
        else:
            page.parsed = Document(page.url, page.headers, page.contentType, title=stored["title"], tree=None)
    if stored["error"] or (page and page.status >= 400):
        errorClass = classOf(stored["cause"] or None)
        error = errorClass(stored["error"], stored["detail"] or f"status {stored['status']}", page)
    startedAt = timegm(datetime.fromisoformat(stored["fetched_at"]).timetuple())
    return Result(
        visit, page, error, startedAt, stored["elapsed"], items=stored["items"] and json.loads(stored["items"])
    )


def visitRow(visit: Visit) -> Row:
    """The values of `VISIT_COLUMNS`."""
    redirects = toJSON(visit.redirects) if visit.redirects else None
    steering = toJSON([visit.data, _packRequest(visit.request)]) if visit.isSteered else None
    return visit.depth, visit.parent, visit.kind, redirects, visit.firstKind, visit.priority, steering


def visitFrom(
    key: str,
    depth: int,
    parent: str | None,
    kind: str,
    redirects: str | None,
    firstKind: str | None,
    priority: float = 0,
    steering: str | None = None,
) -> Visit:
    hops = tuple(json.loads(redirects)) if redirects else ()
    if steering is None:
        return Visit(key, depth, parent, kind, hops, firstKind, priority=priority)
    (data, request), (url, space, tag) = json.loads(steering), key.partition(" ")
    return Visit(url, depth, parent, kind, hops, firstKind, 0, _unpackRequest(request), data, priority, space + tag)


def _packRequest(request: Request) -> dict[str, object]:
    changed = {name: value for name in _REQUEST_FIELDS if (value := getattr(request, name)) != getattr(GET, name)}
    return changed | ({"body": b64encode(request.body).decode()} if request.body else {})


def _unpackRequest(packed: JSONObject) -> Request:
    headers, body = tuple(map(tuple, packed.get("headers", ()))), b64decode(packed.get("body", ""))
    return replace(GET, **{**packed, "headers": headers, "body": body}) if packed else GET
