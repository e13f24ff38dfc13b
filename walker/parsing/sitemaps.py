"""
The URLs in a sitemap, a sitemap index, or an RSS or Atom feed.

Real ones have bare ampersands, junk before the declaration, wrong namespaces and no end. An XML parser
refuses or corrupts those, so they are scanned for tags instead. That way no entity is ever expanded.
"""

from __future__ import annotations

import html
import re
import zlib
from collections.abc import Iterator

from walker.markup import charset
from walker.model.link import Link
from walker.model.page import Page
from walker.model.urls import WEB
from walker.parsing.resolver import fragmentOf, resolve

MAX_SITEMAP_SIZE = 64 * 2**20  # the protocol allows 50 MiB

_GZIP = b"\x1f\x8b"
_ROOT = re.compile(r"<(?:[\w.-]+:)?(?:urlset|sitemapindex|rss|feed|RDF|(html|body|head))[\s>]", re.IGNORECASE)
_TOKEN = re.compile(
    r"""<!--.*?(?:-->|\Z) | <!\[CDATA\[.*?(?:]]>|\Z)
      | <(?P<slash>/?)(?P<prefix>[\w.-]++:)?(?P<name>[\w.-]++)(?P<attributes>[^<>]*+)>
        (?:\s*+<!\[CDATA\[(?P<literal>.*?)(?:]]>|\Z) | (?P<text>[^<]*+)(?=<))?""",
    re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""\b(href|rel|isPermaLink)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_ESCAPE = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
_ENTRY_KINDS = {"url": "link", "sitemap": "sitemap", "item": "link", "entry": "link"}
_FEED_ENTRIES = ("item", "entry")
_EXTENSIONS = ("image:", "video:", "news:", "xhtml:", "media:")


class SitemapTooLarge(Exception):
    """Raised after the links that are within the limit have been yielded."""


def mayBeSitemap(page: Page) -> bool:
    """A page is read as one only where a sitemap was asked for, or where the user named it."""
    purpose = page.visit.purpose
    if purpose != "sitemap" and (purpose != "target" or page.contentType == "image/svg+xml"):
        return False
    if not page.isHTML or page.body.startswith(_GZIP):
        return True
    root = _ROOT.search(page.body[:4096].decode("latin-1"))
    return root is not None and not root[1]


def sitemapLinks(page: Page) -> Iterator[Link]:
    body = page.body
    for _ in range(2):  # some servers compress a .gz file again, and do not say so
        if body.startswith(_GZIP):
            try:
                body = zlib.decompressobj(wbits=31).decompress(body, MAX_SITEMAP_SIZE + 1)
            except zlib.error:
                return
    text = charset.decode(body, charset.detectEncoding(body, page.headers.get("content-type", ""), html=False))
    root = _ROOT.search(text, 0, 2**16)
    for raw, kind, line in _inXML(text) if root and not root[1] else _inText(text):
        yield Link(resolve(raw, page.url), fragmentOf(raw), kind, raw, rel="sitemap", line=line)
    if len(body) > MAX_SITEMAP_SIZE:
        raise SitemapTooLarge


def _inText(text: str) -> Iterator[tuple[str, str, int]]:
    """Prose is no sitemap, though a line of it may be a URL."""
    lines = [(line.strip(), number) for number, line in enumerate(text.splitlines(), 1)]
    entries = [(line, number) for line, number in lines if line and not line.startswith("#")]
    found = [(line, "link", number) for line, number in entries if line.lower().startswith(WEB)]
    if 2 * len(found) > len(entries):
        yield from found


def _inXML(text: str) -> Iterator[tuple[str, str, int]]:
    entry, isLinked = "", False
    guids: list[tuple[str, str, int]] = []
    line, counted = 1, 0
    for token in _TOKEN.finditer(text):
        name = (token["name"] or "").lower()
        if token["prefix"] in _EXTENSIONS:
            continue
        if name in _ENTRY_KINDS and not (name == "url" and entry in _FEED_ENTRIES):
            # An RSS item may have no link but its guid.
            yield from () if isLinked else guids
            entry, isLinked, guids = "" if token["slash"] else name, False, []
        elif not token["slash"] and (name == "loc" or (name in ("link", "guid") and entry in _FEED_ENTRIES)):
            line += text.count("\n", counted, token.start())
            counted, raw = token.start(), _addressIn(token)
            if name == "guid":
                guids = [(raw, "link", line)] if raw.lower().startswith(WEB) else []
            elif raw:
                isLinked = True
                yield raw, _ENTRY_KINDS.get(entry, "link"), line


def _addressIn(token: re.Match[str]) -> str:
    attributes = {name: double or single for name, double, single in _ATTRIBUTE.findall(token["attributes"])}
    if attributes.get("rel", "alternate") != "alternate" or attributes.get("isPermaLink") == "false":
        return ""
    escaped = attributes.get("href") or token["text"] or ""
    return (token["literal"] or _ESCAPE.sub(lambda escape: html.unescape(escape[0]), escaped)).strip()
