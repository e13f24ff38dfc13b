"""
The URLs in a sitemap, a sitemap index, or an RSS or Atom feed.

Real ones have bare ampersands, junk before the declaration, wrong namespaces and no end. An XML parser
refuses or corrupts those, so they are scanned for tags instead. That way no entity is ever expanded.
"""

from __future__ import annotations

import gzip
import html
import re
import zlib
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import NamedTuple

from walker.document import charset, media
from walker.document.resolver import fragmentOf, resolve
from walker.model.link import Link
from walker.model.urls import WEB

MAX_SITEMAP_SIZE = 64 * 2**20  # the protocol allows 50 MiB

_LONGEST_BASE = 500  # since every link repeats it
_GZIP = b"\x1f\x8b"
_ROOT = re.compile(r"<(?:[\w.-]+:)?(?:urlset|sitemapindex|rss|feed|RDF|(html|body|head))[\s>]", re.IGNORECASE)
_TOKEN = re.compile(
    r"""<!--.*?(?:-->|\Z) | <!\[CDATA\[.*?(?:]]>|\Z)
      | <(?P<slash>/?)(?P<prefix>[\w.-]++:)?(?P<name>[\w.-]++)(?P<attributes>[^<>]*+)>
        (?:(?P<text>(?:[^<]++ | <!\[CDATA\[.*?]]>)*+) (?=<(?!!\[CDATA\[)))?""",
    re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""\b(href|hreflang|rel|isPermaLink|xml:base)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_ESCAPE = re.compile(r"<!\[CDATA\[(.*?)]]>|&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});", re.DOTALL)
_XML_FILE = re.compile(r"[^?#]*\.xml(?:\.gz)?(?:\?.*)?", re.IGNORECASE)
_SITEMAP_ROOT = re.compile("urlset|sitemapindex", re.IGNORECASE)
_URL_LINE = re.compile(r"(?<![^\r\n])[ \t]*+(https?://[^\r\n]*+)", re.IGNORECASE)
_LINE = re.compile(r"\S[^\r\n]*+")
_ENTRY_KINDS = {"url": "link", "sitemap": "sitemap", "item": "link", "entry": "link"}
_ADDRESSED = frozenset({"loc", "link", "guid", "url", "sitemap"})
_FEED_ENTRIES = ("item", "entry")
_EXTENSIONS = ("image:", "video:", "news:", "media:")


class _Entry(NamedTuple):
    raw: str
    kind: str
    offset: int
    #: The ``hreflang`` of a translation, which becomes its link's text.
    language: str = ""
    #: The URL that ``xml:base`` makes it relative to.
    base: str = ""


def mayBeSitemap(body: bytes, mediaType: str | None, purpose: str) -> bool:
    """Whether to read a body as a sitemap. That is only where one was asked for, or where the user named the URL."""
    if purpose != "sitemap" and (purpose != "target" or mediaType == media.SVG):
        return False
    if mediaType not in media.HTML or body.startswith(_GZIP):
        return mediaType not in (media.CSS, media.PDF)
    start = body[:4096].decode("latin-1").replace("\0", "").lstrip("\xef\xbb\xbf\xff\xfe \t\r\n")
    root = _ROOT.search(start)
    return not root[1] if root else purpose == "sitemap" and start.startswith(WEB)


def sitemapLinks(body: bytes, url: str, contentType: str, onLimit: Callable[[str], object]) -> Iterator[Link]:
    """The links in the sitemap at `url`. If some of it cannot be read, `onLimit` is told why."""
    problem = None
    for _ in range(2):  # some servers compress a .gz file again, and do not say so
        if body.startswith(_GZIP):
            body, isWhole = _inflated(body)
            problem = problem if isWhole else "the compressed sitemap is damaged or cut short"
    if len(body) > MAX_SITEMAP_SIZE:
        problem = f"the sitemap is over {MAX_SITEMAP_SIZE // 2**20} MiB, and the rest of it was not read"
        body = body[:MAX_SITEMAP_SIZE]
    if problem:
        onLimit(problem)
    text = charset.decode(body, charset.detectEncoding(body, contentType, html=False))
    del body
    root = _ROOT.search(text, 0, 2**16)
    if problem and not root:
        text = text[: text.rfind("\n") + 1]  # half a URL is none
    line, counted = 1, 0
    for raw, kind, offset, language, base in (
        _inXML(text, url, isFeed=not _SITEMAP_ROOT.search(root[0])) if root and not root[1] else _inText(text)
    ):
        line += text.count("\n", counted, offset) - text.count("\n", offset, counted)
        counted = offset
        yield Link(resolve(raw, base or url), fragmentOf(raw), kind, raw, language, "sitemap", line)


def _inflated(packed: bytes) -> tuple[bytes, bool]:
    """As much as can be decompressed, and whether that is all of it."""
    inflated, file = BytesIO(), gzip.GzipFile(fileobj=BytesIO(packed))
    try:
        while inflated.tell() <= MAX_SITEMAP_SIZE and (piece := file.read1(2**16)):
            inflated.write(piece)
    except (EOFError, OSError, zlib.error) as error:
        # Bytes after the end of the stream do no harm, and a script often leaves a newline there.
        return inflated.getvalue(), str(error).startswith("Not a gzipped file") and inflated.tell() > 0
    return inflated.getvalue(), True


def _inText(text: str) -> Iterator[_Entry]:
    """Prose is no sitemap, though a line of it may be a URL."""
    sample = [line[0] for line in _LINE.finditer(text, 0, 2**20) if not line[0].startswith("#")]
    if 2 * sum(line.lower().startswith(WEB) for line in sample) > len(sample):
        yield from (_Entry(line[1].rstrip(), "link", line.start()) for line in _URL_LINE.finditer(text))


def _inXML(text: str, url: str, *, isFeed: bool) -> Iterator[_Entry]:
    entry = ""
    # An entry may have no address but its own text, or in RSS its guid.
    fallback: list[_Entry] = []
    isLinked = False
    for token, base in _tokensWithBase(text, url):
        name = (token["name"] or "").lower()
        if token["prefix"] in _EXTENSIONS:
            continue
        if name in _ENTRY_KINDS and not (name == "url" and entry in _FEED_ENTRIES):
            yield from () if isLinked else fallback
            entry, isLinked, fallback = "" if token["slash"] else name, False, []
        if token["slash"] or name not in _ADDRESSED or not (raw := _addressIn(token)):
            continue
        if name == "loc" or (name == "link" and entry in _FEED_ENTRIES):
            isLinked = True
            # Some sites write their index as a urlset.
            isNested = not isFeed and _XML_FILE.fullmatch(raw)
            yield _Entry(raw, "sitemap" if isNested else _ENTRY_KINDS.get(entry, "link"), token.start(), base=base)
        elif name == "link" and entry == "url":  # a translation
            yield _Entry(raw, "link", token.start(), _attributesOf(token).get("hreflang", "")[:35])
        elif raw.lower().startswith(WEB) and (name == "guid" or (name == entry and not isFeed)):
            fallback = [_Entry(raw, _ENTRY_KINDS.get(entry, "link"), token.start())]


def _tokensWithBase(text: str, url: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each token with its base URL, which Atom's ``xml:base`` sets for an element and all that is in it."""
    bases = [("", url)]
    for token in _TOKEN.finditer(text):
        name, base = bases[-1]
        if token["slash"] and token["name"] == name:
            bases.pop()
        elif "xml:base" in (token["attributes"] or ""):
            given = resolve(html.unescape(_attributesOf(token).get("xml:base", "")), base)
            base = given if 0 < len(given) <= _LONGEST_BASE else base
            if not token["attributes"].endswith("/"):
                bases.append((token["name"], base))
        yield token, base


def _attributesOf(token: re.Match[str]) -> dict[str, str]:
    return {name: double or single for name, double, single in _ATTRIBUTE.findall(token["attributes"])}


def _addressIn(token: re.Match[str]) -> str:
    attributes = _attributesOf(token)
    if attributes.get("rel", "alternate") != "alternate" or attributes.get("isPermaLink") == "false":
        return ""
    escaped = attributes.get("href") or token["text"] or ""
    return _ESCAPE.sub(lambda escape: html.unescape(escape[0]) if escape[1] is None else escape[1], escaped).strip()
