"""
What a check and an audit need to know of an HTML page, beyond its links.

It is worked out while the crawl has the page's tree, and stored, so that neither has to parse every page again.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import filterfalse, takewhile
from operator import itemgetter
from typing import TypeAlias, TypedDict

from walker._util.jsontext import JSON, unpack
from walker.document.lines import Lines
from walker.document.meta import META_TAGS, metaOf
from walker.document.references import htmlReferences, pictureSources
from walker.document.resolver import fragmentOf, resolve
from walker.document.signin import isSignInPage
from walker.document.tree import Element, elementsByTag
from walker.model import urls
from walker.model.headers import Headers
from walker.model.link import LinkRow

#: The ``rel`` of a reference in a page's metadata.
METADATA = "metadata"
#: The kinds of flaw: an empty ``src`` or ``href``, a ``usemap`` that names no map, an image with no ``alt``, and
#: a canonical or hreflang link in the body.
EMPTY, NO_MAP, NO_ALT, IN_BODY = "empty", "no map", "no alt", "in body"

#: A flaw's kind, the markup that it is about, and its line.
Flaw: TypeAlias = tuple[str, str, int]
_ByTag: TypeAlias = dict[str, list[Element]]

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
_IN_HEAD = ("head", "title", "meta", "link", "script", "style", "base", "noscript", "template")
_TAGS = tuple({*META_TAGS, *_SOURCES, "map", "template"})


class Profile(TypedDict, total=False):
    """A key whose value would be empty is left out. The first six are as in `Meta`."""

    description: str
    canonical: str
    lang: str
    hreflang: dict[str, str]
    h1: list[str]
    json_ld_errors: list[str]
    #: Every canonical URL, if the markup and the ``Link`` header name more than one.
    canonicals: list[str]
    hasViewport: bool
    #: Whether it asks the reader to sign in.
    signIn: bool
    #: That of its body, which a 304 does not tell.
    size: int
    flaws: list[Flaw]
    #: Those in its metadata and its ``Link`` header. A crawl does not follow them.
    references: list[LinkRow]
    #: The text and the line of each reference that is exempt from checks.
    exempt: list[tuple[str, int]]


def profileOf(root: Element, source: bytes, url: str, base: str, headers: Headers) -> Profile:
    """The profile of the page at `url`, but for its size. `source` is its markup as UTF-8."""
    elements, lines = elementsByTag(root, *_TAGS), Lines(source, root)
    meta = metaOf(url, base if urls.isWeb(base) else url, headers, root, elements)
    exempt = _exemptIn(source, root, elements["img"])
    flaws = [(kind, markup, *lines.ofAll([each])) for kind, markup, each in _flawsIn(elements) if each not in exempt]
    exempted = [each for each in htmlReferences(root) if each[2] in exempt] if exempt else []
    canonicals = _canonicalsIn(elements["link"], url, base, headers)
    profile = {
        **{key: meta.get(key) for key in ("description", "canonical", "lang", "hreflang", "h1", "json_ld_errors")},
        "canonicals": sorted(canonicals) if len(canonicals) > 1 else None,
        "hasViewport": any(element.get("name", "").lower() == "viewport" for element in elements["meta"]),
        "signIn": isSignInPage(root),
        "flaws": sorted(flaws, key=itemgetter(2)),
        "references": [
            (address, fragmentOf(raw), kind, raw, "", METADATA, *lines.ofAll([element]))
            for raw, kind, element in _inMetadata(elements)
            if element not in exempt and urls.isWeb(address := resolve(raw, base))
        ]
        + list(_inHeaders(url, headers)),
        "exempt": [(raw, lines.ofAll([element])[0] + below) for raw, _, element, below in exempted],
    }
    return {key: value for key, value in profile.items() if value}  # type: ignore[return-value]


def _canonicalsIn(links: list[Element], url: str, base: str, headers: Headers) -> set[str]:
    named = [link.get("href", "") for link in links if "canonical" in link.get("rel", "").lower().split()]
    if named and "link" in headers:
        named += filter(None, [metaOf(url, url, headers, None)["canonical"]])
    joined = (urls.join(base, href.partition("#")[0]) for href in named) if len(named) > 1 else ()
    return set(filter(None, joined))


def _exemptIn(source: bytes, root: Element, images: list[Element]) -> set[Element]:
    """The elements that a check leaves alone: those that the author has marked, and tracking pixels."""
    exempt = {image for image in images if _isPixel(image) and "?" in image.get("src", "")}
    if b"er-ignore" in source:
        for element in root.iter("*"):
            if element not in exempt and any(name in element.attrib for name in _EXEMPTING):
                exempt.update(element.iter())
    return exempt


def _flawsIn(elements: _ByTag) -> Iterator[tuple[str, str, Element]]:
    inert: set[Element] = set()
    for template in elements["template"]:
        inert.update(() if template in inert else template.iter())
    for tag, attribute in _SOURCES.items():
        for element in elements[tag]:
            if not element.get(attribute, "absent").strip() and element not in inert and not _isFilledIn(element):
                yield EMPTY, f'<{tag} {attribute}="">', element
    yield from ((IN_BODY, *each) for each in _outsideHead([link for link in elements["link"] if link not in inert]))
    maps = {each.get(name) for each in elements["map"] for name in ("name", "id")}
    for image in filterfalse(inert.__contains__, elements["img"]):
        if (usemap := image.get("usemap")) and usemap.partition("#")[2] not in maps:
            yield NO_MAP, usemap, image
        if image.get("alt") is None and not _needsNoAlt(image):
            yield NO_ALT, "".join(pictureSources(image)[:1])[:200], image


def _outsideHead(links: list[Element]) -> Iterator[tuple[str, Element]]:
    """The canonical and hreflang links that follow the end of the head, which any element that is not metadata ends."""
    named = {link: "hreflang" for link in links if "hreflang" in link.attrib}
    named |= {link: "canonical" for link in links if "canonical" in link.get("rel", "").lower().split()}
    if named:
        for element in takewhile(lambda each: each.tag in _IN_HEAD, links[0].xpath("/*/* | /*/head/*")):
            named.pop(element, None)
    return ((relation, link) for link, relation in named.items())


def _isFilledIn(element: Element) -> bool:
    """Whether it has its address in another attribute, such as ``srcset`` or a lazy loader's."""
    return any(value.strip() for name, value in element.items() if re.search("src|href|lazy|original", name))


def _isPixel(image: Element) -> bool:
    return image.get("width") in ("0", "1", "2") and image.get("height") in ("0", "1", "2")


def _needsNoAlt(image: Element) -> bool:
    isHidden = image.get("role") in ("presentation", "none") or image.get("aria-hidden") == "true"
    return isHidden or _isPixel(image) or bool(image.get("aria-label") or image.get("aria-labelledby"))


def _inMetadata(elements: _ByTag) -> Iterator[tuple[str, str, Element]]:
    for element in elements["meta"]:
        name = (element.get("property") or element.get("name") or element.get("itemprop") or "").lower()
        if name in _IN_META and (raw := element.get("content", "").strip()):
            yield raw, _IN_META[name], element
    for script in elements["script"]:
        if "ld+json" in script.get("type", ""):
            try:
                found = dict(_inLinkedData(unpack(script.text or "")))
            except (ValueError, RecursionError):
                continue  # the audit reports it
            yield from ((raw, kind, script) for raw, kind in found.items())


def _inHeaders(page: str, headers: Headers) -> Iterator[LinkRow]:
    if "link" in headers:
        meta = metaOf(page, page, headers, None)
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
