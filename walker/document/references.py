"""The parts of an HTML tree that refer to other resources."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from itertools import compress, islice
from operator import not_
from typing import TypeAlias, TypeVar

from lxml import etree

from walker.document.attributes import refreshURL, srcsetURLs
from walker.document.css import cssReferences, mayHaveReferences
from walker.document.tree import Element, parseHTML
from walker.model.link import CONFIRMS, HAS_METHOD

#: Of one page.
MAX_LINKS = 200_000

T = TypeVar("T")
#: A reference as written, its kind, its element, and how many lines below that element's it stands.
Reference: TypeAlias = tuple[str, str, Element, int]

_BACKGROUND = {"background": "image"}
_SVG_IMAGE = {"href": "image", "xlink:href": "image"}
_ATTRIBUTES: dict[str, dict[str, str]] = {
    "a": {"xlink:href": "link"},
    "frame": {"src": "frame"},
    "iframe": {"src": "frame"},
    "img": {"src": "image", "srcset": "image"},
    "image": {"src": "image", **_SVG_IMAGE},
    "use": _SVG_IMAGE,
    "feimage": _SVG_IMAGE,
    "script": {"src": "script", "href": "script", "xlink:href": "script"},
    "video": {"src": "media", "poster": "image"},
    "audio": {"src": "media"},
    "source": {"src": "media", "srcset": "image"},
    "track": {"src": "media"},
    "object": {"data": "media"},
    "embed": {"src": "media"},
    "body": _BACKGROUND,
    "table": _BACKGROUND,
}
_REL_KINDS = {
    "stylesheet": "stylesheet",
    "modulepreload": "script",
    "manifest": "media",
    "search": "media",
    **dict.fromkeys(["icon", "mask-icon", "fluid-icon", "image_src", "apple-touch-startup-image"], "image"),
    **dict.fromkeys(["apple-touch-icon", "apple-touch-icon-precomposed"], "image"),
}
_PRELOAD_KINDS = {"style": "stylesheet", "script": "script", "worker": "script", "image": "image", "document": "link"}
_PLAIN_ATTRIBUTES = frozenset(
    {"href", "src", "class", "id", "title", "alt", "target", "accesskey", "srcset", "sizes", "width", "height"}
)
LAZY_ATTRIBUTES = frozenset(
    {"data-src", "data-srcset", "data-lazy-src", "data-lazy-srcset", "data-lazy", "data-original", "data-poster"}
)
IS_ADDRESS = re.compile(r"(?!holder\.js/)(?=[^./]*[./])[^{}<>]+")
_LONGEST_REL = 200
_LONGEST_REMEMBERED = 2**17
_SETS_METHOD = re.compile(r"data-(?:[a-z]+-)?method|(?:data-)?hx-(?:post|put|patch|delete)")
_CONFIRMATION = re.compile(r"confirm|are you sure", re.IGNORECASE)
_STYLES = etree.XPath("/descendant::*/@style")
_WITH_BACKGROUND = etree.XPath("/descendant::*/@background/..")


def htmlReferences(root: Element, *, nested: bool = False) -> list[Reference]:
    """Those of elements in document order, then those of ``style`` attributes. It stops soon after `MAX_LINKS`."""
    found: list[Reference] = []
    inert: set[Element] = set()
    hasTable = False
    for element in root.iter(_TAGS):
        tag: str = element.tag  # type: ignore[assignment]
        if inert and element in inert:
            continue
        if tag in ("a", "area") and (href := element.get("href")) is not None:
            found.append((href, "link", element, 0))
        elif tag == "template":
            if element.get("shadowrootmode") is None:
                inert.update(element.iter())
        elif len(found) > MAX_LINKS:
            break
        else:
            hasTable = hasTable or tag == "table"
            if tag in _ATTRIBUTES:
                found += _inAttributes(element, _ATTRIBUTES[tag])
            if tag in _READERS:
                found += _READERS[tag](element)
            elif tag in ("noframes", "iframe") and not nested:
                found += _inEmbeddedMarkup(element)
    for style in _STYLES(root):
        if mayHaveReferences(style) and (element := style.getparent()) not in inert and len(found) <= MAX_LINKS:
            found += ((raw, kind, element, 0) for raw, kind, _ in _some(cssReferences(style)))
    if hasTable:
        cells = (each for each in _WITH_BACKGROUND(root) if each.tag in ("tr", "td", "th") and each not in inert)
        found += (reference for cell in cells for reference in _inAttributes(cell, _BACKGROUND))
    return found


def pictureSources(image: Element) -> list[str]:
    """The addresses of an ``img``, best first. A lazy loader's comes before ``src``, which is then a placeholder."""
    return [raw for raw, *_ in (*_inLazyLoaded(image), *_inAttributes(image, _ATTRIBUTES["img"]))]


def relsOf(elements: Collection[Element]) -> dict[Element, str]:
    """The ``rel`` of those that may have one, with a word for each way in which a script makes it more than a GET."""
    arePlain = map(_PLAIN_ATTRIBUTES.issuperset, map(Element.keys, elements))
    return {element: _relOf(element) for element in compress(elements, map(not_, arePlain))}


def _relOf(element: Element) -> str:
    tag = element.tag
    if tag == "meta":
        return "refresh"
    rel = _tidyRel(element.get("rel", "")[:_LONGEST_REL])
    if tag not in ("a", "area"):
        return rel
    signs = []
    for name, value in element.items():
        if name == "rel" or name in _PLAIN_ATTRIBUTES:
            continue
        if _SETS_METHOD.fullmatch(name) and value.strip().lower() not in ("get", ""):
            signs.append(HAS_METHOD)
        elif "confirm" in name or (name == "onclick" and _CONFIRMATION.search(value)):
            signs.append(CONFIRMS)
    return " ".join(dict.fromkeys([*rel.split(), *signs])) if signs else rel


@lru_cache(256)
def _tidyRel(rel: str) -> str:
    return " ".join(dict.fromkeys(rel.lower().split()))


def _some(found: Iterator[T]) -> Iterator[T]:
    """Enough to tell that there are too many."""
    return islice(found, MAX_LINKS + 1)


def _inAttributes(element: Element, kinds: dict[str, str]) -> list[Reference]:
    found: list[Reference] = []
    for attribute, kind in kinds.items():
        # A browser fetches nothing for an empty source, nor for one inside the page itself.
        if (value := element.get(attribute)) and not (value[0] == "#" or value.isspace()):
            if attribute.endswith("srcset"):
                found += [(raw, kind, element, 0) for raw in _some(srcsetURLs(value))]
            else:
                found.append((value, kind, element, 0))
    return found


def _inLink(element: Element) -> list[Reference]:
    kind = "stylesheet" if element.get("rel") == "stylesheet" else _kindOfLink(element)
    return _inAttributes(element, {"href": kind, "imagesrcset": "image"}) if kind else []


def _kindOfLink(element: Element) -> str | None:
    """None if nothing is fetched."""
    rels = element.get("rel", "").lower().split()
    if rels and {"preconnect", "dns-prefetch"}.issuperset(rels):
        return None
    if "search" in rels and "opensearch" not in element.get("type", ""):
        return "link"
    kind = next(filter(None, map(_REL_KINDS.get, rels)), "link")
    if kind == "link" and ("preload" in rels or ("prefetch" in rels and "as" in element.attrib)):
        return _PRELOAD_KINDS.get(element.get("as", "").lower(), "media")
    return kind


def _inMeta(element: Element) -> Iterator[Reference]:
    isRefresh = element.get("http-equiv", "").strip().lower() == "refresh"
    if isRefresh and (url := refreshURL(element.get("content", ""))):
        yield url, "link", element, 0


def _inInput(element: Element) -> Iterator[Reference]:
    if element.get("type", "").lower() == "image":
        yield from _inAttributes(element, {"src": "image"})


def _inLazyLoaded(element: Element) -> Iterator[Reference]:
    """A script loads these when the reader scrolls to them. Other scripts keep templates there, which are no URLs."""
    if not _PLAIN_ATTRIBUTES.issuperset(names := element.keys()):
        kind = _ATTRIBUTES[str(element.tag)]["src"]
        lazy = {name: kind if name.endswith("src") else "image" for name in names if name in LAZY_ATTRIBUTES}
        yield from (each for each in _inAttributes(element, lazy) if IS_ADDRESS.fullmatch(each[0]))


def _inStyle(element: Element) -> Iterator[Reference]:
    css = element.text or ""
    for raw, kind, line in _referencesIn(css) if len(css) <= _LONGEST_REMEMBERED else _some(cssReferences(css)):
        yield raw, kind, element, line - 1


@lru_cache(16)
def _referencesIn(css: str) -> list[tuple[str, str, int]]:
    """A site's pages repeat their inline styles."""
    return list(cssReferences(css))


def _inEmbeddedMarkup(element: Element) -> Iterator[Reference]:
    """The parser leaves the content of ``noframes`` and ``srcdoc`` as text."""
    if markup := element.text if element.tag == "noframes" else element.get("srcdoc"):
        for raw, kind, inner, below in htmlReferences(parseHTML(markup.encode()), nested=True):
            yield raw, kind, element, below + (inner.sourceline or 1) - 1


_READERS: dict[str, Callable[[Element], Iterable[Reference]]] = {
    "link": _inLink,
    "meta": _inMeta,
    "input": _inInput,
    "style": _inStyle,
    **dict.fromkeys(["img", "source", "video", "audio"], _inLazyLoaded),
}
_TAGS = (*_ATTRIBUTES, *_READERS, "area", "template", "noframes")
