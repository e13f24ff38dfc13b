"""
What a check and an audit need to know of an HTML page, beyond its links.

It is worked out while the crawl has the page's tree, and stored, so that neither has to parse every page again.
"""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeAlias, TypedDict

from lxml import etree

from walker._util.jsontext import JSON, pack, unpack
from walker.markup.lines import Lines
from walker.markup.reading import textOf
from walker.markup.tree import Element
from walker.model import urls
from walker.model.link import LinkRow
from walker.model.meta import metaOf
from walker.model.page import Page
from walker.parsing.html import htmlReferences
from walker.parsing.links import baseOf
from walker.parsing.resolver import fragmentOf, resolve

#: The ``rel`` of a reference in a page's metadata.
METADATA = "metadata"
#: The kinds of flaw: an empty ``src`` or ``href``, a ``usemap`` that names no map, and an image with no ``alt``.
EMPTY, NO_MAP, NO_ALT = "empty", "no map", "no alt"

#: A flaw's kind, the markup that it is about, and its line.
Flaw: TypeAlias = tuple[str, str, int]

_EXEMPTING = ("data-walker-ignore", "data-proofer-ignore")
_SOURCES = {"img": "src", "script": "src", "source": "src", "link": "href"}
_IN_META = {
    **dict.fromkeys(["og:image", "og:image:url", "og:image:secure_url", "twitter:image", "twitter:image:src"], "image"),
    **dict.fromkeys(["msapplication-tileimage", "image", "thumbnailurl"], "image"),
    **{f"og:{medium}{variant}": "link" for medium in ("video", "audio") for variant in ("", ":url", ":secure_url")},
    **dict.fromkeys(["og:url", "twitter:url", "twitter:player", "citation_pdf_url"], "link"),
}
_IN_LINKED_DATA = {
    **dict.fromkeys(["image", "logo", "thumbnailUrl"], "image"),
    **dict.fromkeys(["url", "contentUrl", "embedUrl", "item", "sameAs"], "link"),
}
_EDGES = ("nav", "header", "footer", "aside")
_EDGE_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "search"})
_ROLES = etree.XPath("/descendant::*/@role")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]+")  # in Chinese and Japanese, each character counts as a word

_NO_UNSPACED_LEAD = bytes([*range(0xE3), *range(0xEA, 0x100)])


class Profile(TypedDict, total=False):
    """A key whose value would be empty is left out. The first six are as in `Meta`."""

    description: str
    canonical: str
    lang: str
    hreflang: dict[str, str]
    h1: list[str]
    json_ld_errors: list[str]
    #: Every canonical URL, if the markup names more than one.
    canonicals: list[str]
    hasViewport: bool
    #: That of its body, which a 304 does not tell.
    size: int
    #: How many words it has outside its menus, header, footer and asides, and a hash of their longest line.
    #: Finding `Page.content` would cost a crawl many times more.
    words: int
    fingerprint: int
    flaws: list[Flaw]
    #: Those in its metadata and its ``Link`` header. A crawl does not follow them.
    references: list[LinkRow]
    #: The text and the line of each reference that is exempt from checks.
    exempt: list[tuple[str, int]]


def packedProfileOf(page: Page, *, withText: bool) -> str | None:
    """The `Profile` as JSON, or None for what is not HTML. A parser process may have made it already."""
    if page.packedProfile or not page.body or page.document is None:
        return page.packedProfile
    return pack(_profileOf(page, page.document, withText))


def _profileOf(page: Page, root: Element, withText: bool) -> Profile:
    lines, exempt, meta = Lines(page.utf8, root), _exemptIn(page, root), page.meta
    flaws = [flaw for flaw in _flawsIn(root) if flaw[2] not in exempt]
    named = [each for each in _inMetadata(root) if each[2] not in exempt]
    exempted = [each for each in htmlReferences(root) if each[2] in exempt] if exempt else []
    base = baseOf(page, root)
    canonicals = {urls.join(base, link.get("href", "")) for link in root.iter("link") if link.get("rel") == "canonical"}
    profile = {
        **{key: meta.get(key) for key in ("description", "canonical", "lang", "hreflang", "h1", "json_ld_errors")},
        "canonicals": sorted(filter(None, canonicals)) if len(canonicals) > 1 else None,
        "hasViewport": any(element.get("name", "").lower() == "viewport" for element in root.iter("meta")),
        "size": page.size,
        **(measuresOf(page.text, _aroundTheContent(root)) if withText else {}),
        "flaws": [(kind, markup, *lines.ofAll([element])) for kind, markup, element in flaws],
        "references": [
            (url, fragmentOf(raw), kind, raw, "", METADATA, *lines.ofAll([element]))
            for raw, kind, element in named
            if urls.isWeb(url := resolve(raw, base))
        ]
        + list(_inHeaders(page)),
        "exempt": [(raw, lines.ofAll([element])[0] + below) for raw, _, element, below in exempted],
    }
    return {key: value for key, value in profile.items() if value}  # type: ignore[return-value]


def _exemptIn(page: Page, root: Element) -> set[Element]:
    """What its author has marked, and the tracking pixels, which no reader sees and which count each request."""
    exempt = {image for image in root.iter("img") if _isPixel(image) and "?" in image.get("src", "")}
    if b"er-ignore" in page.utf8:
        for element in root.iter("*"):
            if element not in exempt and any(name in element.attrib for name in _EXEMPTING):
                exempt.update(element.iter())
    return exempt


def _flawsIn(root: Element) -> Iterator[tuple[str, str, Element]]:
    inert = {element for template in root.iter("template") for element in template.iter()}
    maps = {each.get(name) for each in root.iter("map") for name in ("name", "id")}
    for element in (each for each in root.iter(*_SOURCES) if each not in inert):
        tag = str(element.tag)
        source = element.get(_SOURCES[tag])
        if source is not None and not source.strip() and not _isFilledIn(element):
            yield EMPTY, f'<{tag} {_SOURCES[tag]}="">', element
        if tag == "img" and (usemap := element.get("usemap")) and usemap.partition("#")[2] not in maps:
            yield NO_MAP, usemap, element
        if tag == "img" and element.get("alt") is None and not _needsNoAlt(element):
            yield NO_ALT, (element.get("data-src") or source or "")[:200], element


def _isFilledIn(element: Element) -> bool:
    """Whether it has its address in another attribute, such as ``srcset`` or a lazy loader's."""
    return any(value.strip() for name, value in element.items() if re.search("src|href|lazy|original", name))


def _isPixel(image: Element) -> bool:
    return image.get("width") in ("0", "1", "2") and image.get("height") in ("0", "1", "2")


def _needsNoAlt(image: Element) -> bool:
    isHidden = image.get("role") in ("presentation", "none") or image.get("aria-hidden") == "true"
    return isHidden or _isPixel(image) or bool(image.get("aria-label") or image.get("aria-labelledby"))


def _inMetadata(root: Element) -> Iterator[tuple[str, str, Element]]:
    for element in root.iter("meta", "script"):
        if element.tag == "meta":
            name = (element.get("property") or element.get("name") or element.get("itemprop") or "").lower()
            if name in _IN_META and (raw := element.get("content", "").strip()):
                yield raw, _IN_META[name], element
        elif "ld+json" in element.get("type", ""):
            try:
                found = dict(_inLinkedData(unpack(element.text or "")))
            except (ValueError, RecursionError):
                continue  # the audit reports it
            yield from ((raw, kind, element) for raw, kind in found.items())


def _inHeaders(page: Page) -> Iterator[LinkRow]:
    if "link" in page.headers:
        meta = metaOf(page.url, page.url, page.headers, None)
        named = filter(urls.isWeb, dict.fromkeys([meta["canonical"] or "", *meta["hreflang"].values()]))
        yield from ((url.partition("#")[0], "", "link", url, "", METADATA, None) for url in named)


def _inLinkedData(value: JSON, kind: str | None = None) -> Iterator[tuple[str, str]]:
    # One with braces is a template, as for a site's search. A fragment names a node of the data, and no anchor.
    if kind and isinstance(value, str) and value.startswith(("/", *urls.WEB)) and "{" not in value:
        yield value.partition("#")[0], kind
    elif isinstance(value, list):
        for each in value:
            yield from _inLinkedData(each, kind)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from () if key == "@context" else _inLinkedData(each, _IN_LINKED_DATA.get(key))


def _aroundTheContent(root: Element) -> Iterator[str]:
    """The lines of the page's menus, and of the header, footer and asides that are not an article's own."""
    edges = {*root.iter(*_EDGES), *(role.getparent() for role in _ROLES(root) if role in _EDGE_ROLES)}
    for edge in edges:
        isOwn = edge.tag != "nav" and next(edge.iterancestors("main", "article"), None) is not None
        if not isOwn and edges.isdisjoint(edge.iterancestors()):
            yield from textOf(edge).split("\n")


def measuresOf(text: str, without: Iterable[str]) -> dict[str, int]:
    """`Profile.words` and `Profile.fingerprint`, of `text` less one of each of the lines in `without`."""
    lines = Counter(text.split("\n"))
    lines.subtract(without)
    own = " ".join(filter(None, kept := list(lines.elements())))
    unspaced = sum(len(run) - 1 for run in _UNSPACED.findall(own)) if _mayBeUnspaced(own) else 0
    longest = max(kept, key=len, default="").encode(errors="replace")
    return {"words": own.count(" ") + bool(own) + unspaced, "fingerprint": zlib.crc32(longest)}


def _mayBeUnspaced(text: str) -> bool:
    """Whether it has a character from U+3000 to U+9FFF. That is many times quicker to tell than with a pattern."""
    return not text.isascii() and bool(text.encode(errors="replace").translate(None, _NO_UNSPACED_LEAD))
