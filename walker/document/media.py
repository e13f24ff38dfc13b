"""Media types, declared and sniffed."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from importlib.util import find_spec

HTML = frozenset({"text/html", "application/xhtml+xml"})
SVG = "image/svg+xml"
CSS = "text/css"
PDF = "application/pdf"

_UNKNOWN = frozenset({"", "unknown/unknown", "application/unknown", "*/*"})
_TEXT_ENDINGS = ("xml", "json", "javascript", "ecmascript")
_STARTS_WITH_TAG = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<\0?[a-zA-Z!?]")
_XML_THAT_IS_NOT_HTML = re.compile(rb"\s*(?:<\?xml(?!.{0,500}<html)|<(?:urlset|sitemapindex|rss|feed)\b)", re.DOTALL)
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


@lru_cache(256)
def declaredType(contentType: str) -> str | None:
    """The type in a Content-Type header, without its parameters. Of several, the last counts."""
    essence = contentType.rpartition(",")[2] if contentType.count("/") > 1 else contentType
    if "/" not in essence:
        essence = contentType
    essence = essence.partition(";")[0].partition(",")[0].strip().partition(" ")[0].lower()
    return None if essence in _UNKNOWN or "/" not in essence else essence


def sniffType(body: bytes) -> str | None:
    """The type of a body that came without one."""
    start = body[:1024]
    if not start:
        return None
    if _XML_THAT_IS_NOT_HTML.match(start):
        return "text/xml"
    if _STARTS_WITH_TAG.match(start):
        return "text/html"
    return "application/octet-stream" if _BINARY.search(start) else "text/plain"


def isText(mediaType: str | None) -> bool:
    return mediaType is not None and (mediaType.startswith("text/") or mediaType.endswith(_TEXT_ENDINGS))


def isData(mediaType: str | None) -> bool:
    """Whether it is JSON or XML, such as a feed, and neither a page nor a picture."""
    return mediaType is not None and mediaType.endswith(("xml", "json")) and mediaType not in (*HTML, SVG)


@cache
def canReadPDF() -> bool:
    """Whether the ``pdf`` extra is installed."""
    return find_spec("pypdfium2") is not None
