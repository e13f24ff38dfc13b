"""The parts of a page that are compared, each as lines of text."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator
from typing import TypeAlias

from lxml import etree

from walker._util.jsontext import JSON
from walker.comparing.regions import Regions
from walker.document import media
from walker.document.reading import collapse
from walker.model.link import ASSET_KINDS, Link
from walker.model.page import Page

#: The lines of each facet, by its name. One that is not known, as in an old store, is left out.
Facets: TypeAlias = dict[str, list[str]]

#: The facets whose lines are URLs.
ADDRESSES = ("link", "redirect", "canonical")
#: The digest of an empty body, whose text is known although no source is stored.
_OF_NOTHING = Page("").digest


def facetsOf(page: Page, without: Collection[str] = ()) -> Facets:
    """`without` has the names of regions to leave out."""
    facets = {"status": [str(200 if page.status == 304 else page.status)], "redirect": _listed(page.location)}
    if page.location:
        return facets
    facets["robots"] = sorted({_directive(robot, word) for robot, word in page.robotsTags} - {""})
    canonicals = [link.url for link in page.links if _isCanonical(link)] if page.isHTML else []
    facets["canonical"] = canonicals[:1] or _listed(page.meta["canonical"])
    if page.document is not None:
        facets["description"] = _listed(page.meta["description"])
        facets["directives"] = sorted(set(page.meta["robots"]) - {"noindex", "nofollow", "none", "index", "follow"})
    if page.isHTML or page.text:
        facets["title"] = _listed(page.title)
        facets["link"] = _linksOf(page.links)
    if page.digest and not page.isHTML:
        facets["bytes"] = [page.digest]
    if page.text or page.document is not None or page.digest == _OF_NOTHING:
        facets["text"] = page.text.splitlines()
    elif (lines := _linesOfData(page)) is not None:
        facets["text"] = lines
    if without and page.document is not None:
        regions = Regions(page)
        facets["text"] = [
            line for line, name in zip(page.text.splitlines(), regions.ofLines, strict=True) if name not in without
        ]
        gone = {url for url, names in regions.ofLinks().items() if names.issubset(without)}
        facets["link"] = _linksOf(link for link in page.links if link.url not in gone)
    return facets


def comparable(old: Facets, new: Facets) -> list[str]:
    """The facets that both have. Bytes are compared only where there is no text."""
    names = [name for name in new if name in old]
    return [name for name in names if name != "bytes" or "text" not in names]


def _listed(value: str | None) -> list[str]:
    return [value] if value else []


def _directive(robot: str, word: str) -> str:
    """Any meta tag's name may be a robot's, but ``<meta name=theme content=none>`` is no directive."""
    return word if robot == "robots" else f"{robot}:{word}" if word != "none" or "bot" in robot else ""


def _isCanonical(link: Link) -> bool:
    return "canonical" in link.rel.split() and not link.text


def _linksOf(links: Iterable[Link]) -> list[str]:
    return list(dict.fromkeys(_addressOf(link) for link in links if not _isCanonical(link)))


def _addressOf(link: Link) -> str:
    """An asset's query is left out, since it is mostly there to defeat caches."""
    return link.url.partition("?")[0] if link.kind in ASSET_KINDS else link.url


def _linesOfData(page: Page) -> list[str] | None:
    """A line for each value in JSON or XML, after its name. None if it is neither."""
    if not (media.isData(page.contentType) and page.utf8):
        return None
    try:
        if str(page.contentType).endswith("json"):
            return list(_inJSON(json.loads(page.utf8, parse_float=str, parse_int=str), ""))
        return list(_inXML(page.utf8))
    except (ValueError, RecursionError, etree.XMLSyntaxError):
        return page.utf8.decode().splitlines()


def _inJSON(value: JSON, path: str) -> Iterator[str]:
    """An item's place in a list is left out of its path, or one more at the front would change them all."""
    if value and isinstance(value, dict):
        for key in sorted(value):
            yield from _inJSON(value[key], f"{path[-200:]}.{key}" if path else key)
    elif value and isinstance(value, list):
        for item in value:
            yield from _inJSON(item, path)
    else:
        yield collapse(f"{path}{':' if path else ''} {value if isinstance(value, str) else json.dumps(value)}")


def _inXML(source: bytes) -> Iterator[str]:
    root = etree.fromstring(source.lstrip(), etree.XMLParser(encoding="utf-8", resolve_entities=False))
    for element in root.iter("*"):
        attributes = (f"{name.rpartition('}')[2]}={value}" for name, value in sorted(element.items()))
        if value := collapse(" ".join([*attributes, element.text or "", *(child.tail or "" for child in element)])):
            yield f"{str(element.tag).rpartition('}')[2]}: {value}"
