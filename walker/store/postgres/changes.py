"""A worker's changes, encoded as ``recording.sql`` reads them."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b

from walker._util.jsontext import JSON, JSONObject
from walker.model.link import Skip
from walker.model.result import Result
from walker.model.urls import hostOf
from walker.model.visit import Pace, Visit
from walker.store.base import isWorthRetrying
from walker.store.rows import RESULT_COLUMNS, Content, resultRow, toJSON, visitFrom, visitRow

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
# An escaped backslash is matched too, so that what follows it is not taken for an escape.
_NUL = re.compile(r"(\\\\)|\\u0000")
_LINES = Content._fields.index("text") + 1


class Changes:
    """The changes of one transaction. Each field of `document` is left out until it has something in it."""

    def __init__(self, crawl: int) -> None:
        self._crawl = crawl
        self.document: JSONObject = {}

    def add(self, visits: Sequence[Visit], source: str | None = None) -> None:
        """Queue visits. With the key of a `source`, they are queued only if this worker still has its lease."""
        for visit in visits:
            offer = offerOf(self._crawl, visit, source)
            self._append("offers", offer)
            self._append("hosts", offer["host"])

    def finish(self, result: Result, found: Sequence[Visit], contentNumber: int | None) -> None:
        key = self._end(result.visit, "finished")
        record = dict(zip(RESULT_COLUMNS, resultRow(result), strict=True))
        self._append("results", {"key": key, "number": contentNumber, **record})
        self.add(found, key)
        if isWorthRetrying(result):
            offer = offerOf(self._crawl, replace(result.visit, failures=0), None)
            self.document.setdefault("retries", {})[result.visit.key] = offer

    def giveBack(self, visit: Visit, delay: float) -> None:
        # A URL that redirected back to itself needs the cookies that this worker was given on the way.
        self._end(visit, "returned", delay=delay, visit=packVisit(visit), kept=visit.url in visit.redirects)

    def drop(self, visit: Visit) -> None:
        self._end(visit, "dropped")

    def hold(self, visit: Visit) -> None:
        self._end(visit, "held")

    def release(self, key: str) -> None:
        self._append("released", keyOf(self._crawl, key))

    def setPace(self, host: str, pace: Pace) -> None:
        key = keyOf(self._crawl, host)
        self._append("paces", {"host": key, "gap": pace.gap, "slots": pace.limit, "pause": pace.pause})
        self._append("hosts", key)

    def skip(self, skip: Skip) -> None:
        self._append("skips", {"key": keyOf(self._crawl, skip.url), **skip._asdict()})

    def addTarget(self, url: str) -> None:
        self._append("targets", {"key": keyOf(self._crawl, url), "url": url})

    def learn(self, key: str, value: JSON) -> None:
        self.document.setdefault("facts", {})[keyOf(self._crawl, key)] = toJSON([key, value])

    def _end(self, leased: Visit, how: str, **more: JSON) -> str:
        key = keyOf(self._crawl, leased.key)
        self._append("ended", {"key": key, "how": how, **more})
        return key

    def _append(self, field: str, value: JSON) -> None:
        self.document.setdefault(field, []).append(value)


def keyOf(crawl: int, text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16, salt=b"%d" % crawl).hexdigest()


def offerOf(crawl: int, visit: Visit, source: str | None) -> JSONObject:
    key, host = keyOf(crawl, visit.key), keyOf(crawl, hostOf(visit.url))
    offer = {"key": key, "host": host, "depth": visit.depth, "visit": packVisit(visit), "source": source}
    if visit.priority or visit.isSteered:
        offer |= {"priority": visit.priority, "is_steered": visit.isSteered}
    return offer


def packVisit(visit: Visit) -> str:
    return toJSON([visit.key, *visitRow(visit), visit.failures])


def unpackVisit(text: str) -> Visit:
    *row, failures = json.loads(text)
    return replace(visitFrom(*row), failures=failures) if failures else visitFrom(*row)


def packContent(content: Content) -> bytes:
    """
    The fields, one a line, compressed here since there are many workers and one database.

    The text comes last, as only it may hold a newline. The source is compressed already, and follows the rest.
    """
    lines = [toJSON([content.digest, content.unread, content.profile]), *map(str, content[1:_LINES])]
    return zlib.compress("\n".join(lines).encode(errors="replace"), 3) + (content.source or b"")


def unpackContent(data: bytes) -> Content:
    inflater = zlib.decompressobj()
    first, robots, anchors, invalid, links, outline, text = inflater.decompress(data).decode().split("\n", _LINES - 1)
    if not inflater.eof:
        raise ValueError("a page's content is cut short")
    digest, *added = json.loads(first) if first.startswith("[") else [first or None]  # as in format 1
    return Content(digest, robots, anchors, invalid, links, outline, text, inflater.unused_data or None, *added)


def asJSONB(value: object) -> str:
    """JSON that PostgreSQL accepts: with no NUL, and no half of a surrogate pair."""
    text = _encode(value)
    if "\\u0000" in text:
        text = _NUL.sub(lambda found: found[1] or "\ufffd", text)
    return text if text.isascii() else text.encode(errors="replace").decode()
