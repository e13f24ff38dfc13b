"""The outcome of a visit, and the record of it that outputs write and stores keep."""

from __future__ import annotations

import dataclasses
import time
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from walker._util.jsontext import JSON, JSONObject
from walker.document import media
from walker.errors import DownloadError
from walker.model.link import Link, Links
from walker.model.page import Page
from walker.model.visit import Visit

COLUMNS = (
    *("url", "depth", "parent", "kind", "status", "error", "detail", "location"),
    *("content_type", "size", "title", "elapsed", "fetched_at"),
)
_LINK_FIELDS = [field.name for field in dataclasses.fields(Link)]


@dataclass(slots=True)
class Result:
    """The final outcome of a visit. A failure has an `error`, and a `page` too if any response came."""

    visit: Visit
    page: Page | None
    error: DownloadError | None = None
    startedAt: float = 0.0
    elapsed: float = 0.0
    #: False where the host was already known to be out of reach.
    wasRequested: bool = True
    #: What plugins emitted from the page, as JSON. None if they neither emitted nor followed anything.
    items: Sequence[Mapping[str, JSON]] | None = None


def timestamp(seconds: float) -> str:
    return _ofSecond(int(seconds))


@lru_cache(4)
def _ofSecond(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def recordOf(result: Result, fields: Sequence[str] = ()) -> JSONObject:
    visit, page = result.visit, result.page
    error = result.error if result.error and result.error.error else None
    record: JSONObject = {
        "url": visit.url,
        "depth": visit.depth,
        "parent": visit.parent,
        "kind": visit.kind,
        "status": page and page.status,
        "error": error and error.error,
        "detail": error.detail if error else page and page.missingLinks,
        "location": page and page.location,
        "content_type": page and page.contentType,
        "size": page and page.size,
        "title": page and page.title,
        "elapsed": round(result.elapsed, 3),
        "fetched_at": timestamp(result.startedAt),
    }
    if visit.request.method != "GET":
        record["method"] = visit.request.method
    if page and page.extracted is not None:
        record["extracted"] = page.extracted
    if page and page.screenshot:
        record["screenshot"] = page.screenshot
    for field in fields:
        record.update({field: visit.request.method} if field == "method" else _extra(field, page or Page(visit.url)))
    return record


def _extra(field: str, page: Page) -> JSONObject:
    if field == "links":
        return {"links": [dict(zip(_LINK_FIELDS, row, strict=True)) for row in Links.of(page.links).rows()]}
    if field == "headers":
        return {"headers": dict(page.headers)}
    if field == "responses":
        names = ("url", "method", "status", "type")
        return {"responses": [{name: getattr(each, name) for name in names} for each in page.responses]}
    if field in ("text", "markdown", "meta", "screenshot"):
        return {field: getattr(page, field)}
    if page.body and not media.isText(page.contentType):
        return {"body_base64": b64encode(page.body).decode()}
    return {"body": page.source}
