"""What a page says about itself, for search engines and other programs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import NoReturn, TypedDict

from walker._util.jsontext import JSON
from walker.markup.reading import collapse, labelOf
from walker.markup.tree import Element
from walker.model import urls
from walker.model.headers import Headers

_LINK_HEADER = re.compile(r"<([^<>]*)>([^<]*)")
_PARAMETER = re.compile(r""";\s*(rel|hreflang)\s*=\s*(?:"([^"]*)"|([^\s;,]*))""", re.IGNORECASE)
#: These take a value after a colon. Any other word before a colon names a robot.
_DIRECTIVES_WITH_VALUES = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


class Meta(TypedDict):
    """URLs are absolute. Where a page gives a single value twice, the first counts."""

    description: str | None
    canonical: str | None
    lang: str | None
    #: The URL of each translation, by its language.
    hreflang: dict[str, str]
    #: The directives for all robots, from the headers and the markup, in lower case.
    robots: list[str]
    h1: list[str]
    #: By property, without its ``og:``.
    open_graph: dict[str, str]
    json_ld: list[JSON]
    #: What is wrong with each JSON-LD script that could not be read.
    json_ld_errors: list[str]


def metaOf(url: str, base: str, headers: Headers, root: Element | None) -> Meta:
    meta = Meta(
        description=None,
        canonical=None,
        lang=None,
        hreflang={},
        robots=[],
        h1=[],
        open_graph={},
        json_ld=[],
        json_ld_errors=[],
    )
    if root is not None:
        meta["lang"] = (root.get("lang") or root.get("xml:lang") or "").strip() or None
        meta["h1"] = [labelOf(heading) for heading in root.iter("h1")]
        _addLinks(meta, base, (dict(link.items()) for link in root.iter("link")))
        for element in root.iter("meta"):
            _addProperty(meta, element)
        for script in root.iter("script"):
            if script.get("type", "").partition(";")[0].strip().lower() == "application/ld+json":
                _addLinkedData(meta, script.text or "")
    _addLinks(meta, url, _linksIn(headers))
    for value in headers.getAll("x-robots-tag"):
        robot, directives = addresseeOf(value)
        if robot == "robots":
            _addDirectives(meta, directives)
    return meta


def addresseeOf(value: str) -> tuple[str, str]:
    """The robot that an X-Robots-Tag header is meant for, which is "robots" for all, and its directives."""
    robot, colon, rest = value.lower().partition(":")
    isAddressed = colon and "," not in robot and robot.strip() not in _DIRECTIVES_WITH_VALUES
    return (robot.strip(), rest) if isAddressed else ("robots", value)


def _linksIn(headers: Headers) -> Iterator[dict[str, str]]:
    for value in headers.getAll("link"):
        for href, parameters in _LINK_HEADER.findall(value):
            named = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(parameters)}
            yield named | {"href": href}


def _addLinks(meta: Meta, base: str, links: Iterable[dict[str, str]]) -> None:
    for link in links:
        relations, href = link.get("rel", "").lower().split(), link.get("href")
        if href is None:
            continue
        if "canonical" in relations and not meta["canonical"]:
            meta["canonical"] = urls.join(base, href) or href
        if "alternate" in relations and (language := link.get("hreflang", "").strip()):
            meta["hreflang"].setdefault(language, urls.join(base, href) or href)


def _addProperty(meta: Meta, element: Element) -> None:
    content = collapse(element.get("content", ""))
    for name in {element.get(attribute, "").strip().lower() for attribute in ("name", "property")}:
        if name == "description":
            meta["description"] = meta["description"] or content or None
        elif name == "robots":
            _addDirectives(meta, content)
        elif name.startswith("og:"):
            meta["open_graph"].setdefault(name[3:], content)


def _addDirectives(meta: Meta, directives: str) -> None:
    parts = re.split("[,;]", directives.lower())
    words = (word for part in parts for word in ([part.strip()] if ":" in part else part.split()))
    meta["robots"] = list(dict.fromkeys([*meta["robots"], *words]))


def _addLinkedData(meta: Meta, source: str) -> None:
    try:
        meta["json_ld"].append(json.loads(source, parse_constant=_refuse))
    except ValueError as error:
        meta["json_ld_errors"].append(str(error))
    except RecursionError:
        meta["json_ld_errors"].append("it is nested too deeply")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
