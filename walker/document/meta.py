"""What a page says about itself, for search engines and other programs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NoReturn, TypedDict

from walker._util.jsontext import JSON
from walker.document.reading import collapse, labelOf
from walker.document.tree import Element, elementsByTag
from walker.model import urls
from walker.model.headers import Headers

META_TAGS = ("h1", "link", "meta", "script")

_MAY_FORBID = re.compile("nofollow|noindex|none", re.IGNORECASE)
#: A meta tag's name may be any robot's, but these hold prose or a setting.
_NO_ROBOT = re.compile(r"description|keywords|title|abstract|subject|author|[:.]")
_ROBOT = re.compile("bot|spider|crawler|walker|slurp|yandex")
_MOST_TAGS = 200
_LINK_HEADER = re.compile(r"<([^<>]*)>([^<]*)")
_PARAMETER = re.compile(r""";\s*(rel|hreflang)\s*=\s*(?:"([^"]*)"|([^\s;,]*))""", re.IGNORECASE)
# A directive with a value, or else the name of a robot, or else a plain directive.
_DIRECTIVE = re.compile(
    r"""max-[\w-]++ \s*+:\s*+ [^\s,;]*+ | unavailable_after \s*+:\s*+ (?:[a-z]++,)? [^,;]*+
      | (?P<robot>[a-z][\w./-]*+) \s*+: | [^\s,;]++""",
    re.VERBOSE,
)


class Declared(TypedDict):
    """The metadata that a page declares. URLs are absolute. If a single value is given twice, the first counts."""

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


class Byline(TypedDict):
    """The metadata that is worked out from a page. Each value is None unless the page makes it clear."""

    #: The page's title, without the site's name.
    headline: str | None
    #: ISO 8601 dates, with a time if the page gives one.
    published: str | None
    modified: str | None
    #: Several are joined by commas.
    author: str | None


class Meta(Declared, Byline):
    """A page's metadata."""


def metaOf(
    url: str, base: str, headers: Headers, root: Element | None, elements: Mapping[str, list[Element]] | None = None
) -> Declared:
    """`elements` are those of `root` that have one of `META_TAGS`, if the caller has found them already."""
    meta = Declared(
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
        elements = elements or elementsByTag(root, *META_TAGS)
        meta["lang"] = (root.get("lang") or root.get("xml:lang") or "").strip() or None
        meta["h1"] = [labelOf(heading) for heading in elements["h1"]]
        _addLinks(meta, base, elements["link"])
        for element in elements["meta"]:
            _addProperty(meta, element)
        for script in elements["script"]:
            if script.get("type", "").partition(";")[0].strip().lower() == "application/ld+json":
                _addLinkedData(meta, script.text or "")
    _addLinks(meta, url, _linksIn(headers))
    for value in headers.getAll("x-robots-tag"):
        _addDirectives(meta, value)
    meta["robots"] = list(dict.fromkeys(meta["robots"]))
    return meta


def robotsTagsOf(headers: Headers, root: Element | None) -> list[tuple[str, str]]:
    """Each ``nofollow``, ``noindex`` and ``none`` in the headers and meta tags, after the robot that it is for."""
    tags = [(value, "robots") for value in headers.getAll("x-robots-tag")]
    if root is not None:
        named = ((meta.get("content", ""), meta.get("name", "").strip().lower()) for meta in root.iter("meta"))
        tags += [(value, name) for value, name in named if name and not _NO_ROBOT.search(name)]
    found = (each for value, robot in tags if _MAY_FORBID.search(value) for each in directivesIn(value, robot))
    # "none" is also the value of settings such as color-scheme.
    meant = (
        each for each in found if each[1] in ("nofollow", "noindex") or (each[1] == "none" and _ROBOT.search(each[0]))
    )
    # Without repeats, since the list is searched for each link.
    return list(dict.fromkeys(meant))[:_MOST_TAGS]


def directivesIn(value: str, robot: str = "robots") -> Iterator[tuple[str, str]]:
    """Each directive in an X-Robots-Tag header or a meta tag, after the robot last named. "robots" is all of them."""
    for token in _DIRECTIVE.finditer(value.lower()):
        if token["robot"]:
            robot = token["robot"]
        else:
            yield robot, token[0].strip()


def _linksIn(headers: Headers) -> Iterator[dict[str, str]]:
    for value in headers.getAll("link"):
        for href, parameters in _LINK_HEADER.findall(value):
            named = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(parameters)}
            yield named | {"href": href}


def _addLinks(meta: Declared, base: str, links: Iterable[Element | dict[str, str]]) -> None:
    for link in links:
        relations = link.get("rel", "").lower().split()
        if not ("canonical" in relations or "alternate" in relations) or (href := link.get("href")) is None:
            continue
        if "canonical" in relations and not meta["canonical"]:
            meta["canonical"] = urls.join(base, href) or href
        if "alternate" in relations and (language := link.get("hreflang", "").strip()):
            meta["hreflang"].setdefault(language, urls.join(base, href) or href)


def _addProperty(meta: Declared, element: Element) -> None:
    content = collapse(element.get("content", ""))
    for name in {element.get(attribute, "").strip().lower() for attribute in ("name", "property")}:
        if name == "description":
            meta["description"] = meta["description"] or content or None
        elif name == "robots":
            _addDirectives(meta, content)
        elif name.startswith("og:"):
            meta["open_graph"].setdefault(name[3:], content)


def _addDirectives(meta: Declared, directives: str) -> None:
    meta["robots"] += [directive for robot, directive in directivesIn(directives) if robot == "robots"]


def _addLinkedData(meta: Declared, source: str) -> None:
    try:
        meta["json_ld"].append(json.loads(source, parse_constant=_refuse))
    except ValueError as error:
        meta["json_ld_errors"].append(str(error))
    except RecursionError:
        meta["json_ld_errors"].append("it is nested too deeply")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
