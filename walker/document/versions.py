"""A version of a page: the parts that a reader or a search engine would notice, each as a list of lines."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias
from urllib.parse import unquote_plus

from lxml import etree

from walker._util.jsontext import JSON, JSONObject
from walker.document import charset, media
from walker.document.blocks import UNSPACED, Block
from walker.document.dates import momentsIn
from walker.document.document import Document
from walker.document.meta import metaOf
from walker.document.reading import collapse
from walker.document.tree import Element
from walker.model.link import ASSET_KINDS, Link, Links
from walker.model.urls import isWeb

#: The facets whose lines are URLs.
ADDRESSES = ("link", "picture", "redirect", "canonical")
#: The place of a link to a part of its own page. That of any other link is its kind.
ANCHOR = "anchor"

_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_PART_OF_URL = re.compile(r"[^\s/?&=;#]+|[/?&=;#]")
_ROBOT = re.compile("bot|spider|crawler|slurp|google|yandex|walker")
_CACHE_BUSTER = re.compile(r"(?i)(?<=\.)(?:a?png|avif|gif|jpe?g|svg|webp)(\?(?:(?:v|ver|version|t|ts|_)=[^&]*|\d+))$")
#: The names of meta tags that describe a page, beside those that `metaOf` reads. Others may hold anything, as a token.
_DESCRIPTIVE = re.compile(r"author$|keywords$|(?:article|product|twitter):|dc(?:terms)?\.|citation_")
_TITLES_AND_DATES = etree.XPath("/descendant::*/@*[name() = 'title' or name() = 'datetime']")
_DIGEST_OF_NOTHING = hashlib.sha256().hexdigest()
_OTHER_METADATA = ("description", "canonical", "robots", "h1", "json_ld_errors")


class Line(NamedTuple):
    """A block of text, a link, a picture or a value. An address has its URL, decoded, as its text."""

    text: str
    #: As in `Block`.
    place: str = ""
    isMain: bool = True
    isLink: bool = False
    #: The heading that it is under. A heading is under itself.
    section: str = ""
    #: Where it leads, and the words on it.
    url: str = ""
    label: str = ""
    #: Whether its element gives a date in an attribute. A text such as "3 days" is then an age.
    isDated: bool = False

    @property
    def style(self) -> tuple[str, bool]:
        return self.place, self.isLink

    @property
    def region(self) -> tuple[str, bool, str]:
        return self.place, self.isLink, self.section


#: The lines of each facet, by its name. A facet that is not known, as in an old store, is left out.
Version: TypeAlias = dict[str, list[Line]]


class Fetched(Protocol):
    """What a version is read from: a `Page`."""

    @property
    def status(self) -> int: ...
    @property
    def location(self) -> str | None: ...
    @property
    def digest(self) -> str: ...
    @property
    def links(self) -> Links: ...
    @property
    def parsed(self) -> Document: ...


class _Reread(NamedTuple):
    status: int
    location: str | None
    digest: str
    links: Links
    parsed: Document


def versionsOf(old: Fetched, new: Fetched) -> tuple[Version, Version]:
    """Two pages' versions. If a store has kept the markup of only one, both are read without it."""
    withMarkup = old.parsed.hasSource == new.parsed.hasSource
    earlier = _asReadNow(old, new) if withMarkup and old.parsed.hasSource else old
    return versionOf(earlier, withMarkup=withMarkup), versionOf(new, withMarkup=withMarkup)


def versionOf(page: Fetched, *, withMarkup: bool = True) -> Version:
    version = {
        "status": [Line(str(200 if page.status == 304 else page.status))],
        "redirect": _addresses([page.location]),
    }
    if page.location:
        return version
    document = page.parsed
    isHTML = document.mediaType in media.HTML
    # Not `document.meta`, whose byline is costly, and is only a guess from what is compared here anyway.
    meta = metaOf(
        document.url, document.base if isWeb(document.base) else document.url, document.headers, document.tree
    )
    canonicals = [link.url for link in page.links if isHTML and _isCanonical(link)]
    version["robots"] = _values(sorted({_directive(robot, word) for robot, word in document.robotsTags}))
    version["canonical"] = _addresses(canonicals[:1] or [meta["canonical"]])
    links = [link for link in page.links if not _isCanonical(link)]
    if isHTML and withMarkup and document.hasSource:
        pictures = document.blocks[len(document.lines) :]
        version["description"] = _values([meta["description"]])
        version["directives"] = _values(sorted({*meta["robots"]} - {"noindex", "nofollow", "none", "index", "follow"}))
        others: JSONObject = {key: each for key, each in meta.items() if key not in _OTHER_METADATA}
        version["metadata"] = [*_values(_inJSON(others)), *_namedMetadata(document.tree)]
        version["picture"] = [_address(_unversioned(each.url), each.place, each.isMain, each.text) for each in pictures]
        version["label"] = [Line(each.text, each.place, each.isMain, label=each.text) for each in pictures if each.text]
        version["label"] += _labelsOfControls(document.tree)
        shown = {("image", each.url) for each in pictures} | {("link", url) for url in meta["hreflang"].values()}
        links = [link for link in links if (link.kind, link.url) not in shown or (link.kind == "link" and link.text)]
    if isHTML or document.text:
        version["title"] = _values([document.title])
        version["link"] = list(_linesOfLinks(links, document.lines))
    if page.digest and not isHTML:
        version["bytes"] = [Line(page.digest)]
    if document.text or page.digest == _DIGEST_OF_NOTHING or (isHTML and document.hasSource):
        version["text"] = list(_linesOfBlocks(document.lines, links, _datedTexts(document.tree)))
    elif media.isData(document.mediaType) and document.hasSource:
        version["text"] = _values(_linesOfData(document))
    return version


def _asReadNow(old: Fetched, new: Fetched) -> Fetched:
    """
    The old page, less the differences that only come of reading it with an older walker.

    Its text is always read anew. Its links are not, since plugins may have rewritten them, or found others.
    """
    was, now = old.parsed, new.parsed
    ours, theirs = ({(link.url, link.kind) for link in page.links} for page in (old, new))
    if ours == theirs and (was.title, was.robotsTags) == (now.title, now.robotsTags):
        return old
    again = Document(was.url, was.headers, was.mediaType, was.utf8, encoding=charset.UTF8, tree=was.tree)
    readNow = {(link.url, link.kind) for link in again.links}
    missed = [link for link in new.links if (key := (link.url, link.kind)) in readNow and key not in ours]
    # A reference that both pages have, and that this reader does not take for a link, has not gone.
    raws = {link.raw for link in again.links}
    imagined = {link.raw for link in old.links if (link.url, link.kind) not in theirs} - raws - {""}
    imagined = {raw for raw in imagined if raw.encode(errors="replace") in now.utf8}
    links = Links.of([*(link for link in old.links if link.raw not in imagined), *missed])
    same = {name: getattr(now, name) for name in ("title", "robotsTags") if getattr(again, name) == getattr(now, name)}
    return _Reread(old.status, old.location, old.digest, links, was.replace(**same) if same else was)


def wordsIn(what: str, text: str) -> list[re.Match[str]]:
    """The units in which the lines of a facet are compared."""
    return list((_PART_OF_URL if what in ADDRESSES else _WORD).finditer(text))


def _values(texts: Iterable[str | None]) -> list[Line]:
    return [Line(text) for text in texts if text]


def _addresses(urls: Iterable[str | None]) -> list[Line]:
    return [_address(url) for url in urls if url]


def _address(url: str, place: str = "", isMain: bool = True, label: str = "") -> Line:
    return Line(collapse(unquote_plus(url, errors="backslashreplace")), place, isMain, url=url, label=label)


def _unversioned(url: str) -> str:
    """A picture's URL without a query that is only there to defeat caches. Any other query may name the picture."""
    return url[: buster.start(1)] if (buster := _CACHE_BUSTER.search(url)) else url


def _directive(robot: str, word: str) -> str:
    """Any meta tag's name may be a robot's, but a word in a description is no directive."""
    return word if robot == "robots" else f"{robot}:{word}" if _ROBOT.search(robot) else ""


def _isCanonical(link: Link) -> bool:
    return "canonical" in link.rel.split() and not link.text


def _linesOfBlocks(blocks: Sequence[Block], links: Iterable[Link], dated: Container[str]) -> Iterator[Line]:
    """A section ends at the next heading, or with the main content. A heading that is a link is an item of a list."""
    urls = {link.text: link.url for link in links}
    lastMain = max((number for number, block in enumerate(blocks) if block.isMain), default=0)
    section, start, places = "", 0, set[str]()
    for number, block in enumerate(blocks):
        if block.kind.startswith("h") and not block.isLink:
            section, start, places = block.text, number, set()
        elif start < lastMain < number and block.place not in places and block.kind != "button":
            section = ""
        places.add(block.place)
        url = urls.get(block.text, "") if block.isLink else ""
        if block.text.strip():
            yield Line(block.text, block.place, block.isMain, block.isLink, section, url, "", block.text in dated)


def _datedTexts(root: Element | None) -> set[str]:
    dates = () if root is None else _TITLES_AND_DATES(root)
    return {collapse(date.getparent().text or "") for date in dates if momentsIn(date)}


def _namedMetadata(root: Element | None) -> Iterator[Line]:
    for element in () if root is None else root.iter("meta"):
        name = (element.get("name") or element.get("property") or element.get("itemprop") or "").lower()
        if ("itemprop" in element.attrib or _DESCRIPTIVE.match(name)) and (
            value := collapse(element.get("content", ""))
        ):
            yield Line(f"{name}: {value}")


def _labelsOfControls(root: Element | None) -> Iterator[Line]:
    """The words in a form's empty boxes, and those that name a control for a screen reader."""
    for element in () if root is None else root.iter("input", "textarea", "button", "a"):
        for name in ("placeholder", "aria-label"):
            if words := collapse(element.get(name, "")):
                yield Line(words, f"{element.tag!s}[{name}]", label=words)


def _linesOfLinks(links: Iterable[Link], blocks: Iterable[Block]) -> Iterator[Line]:
    """An asset's query is left out, since it is mostly there to defeat caches."""
    mainWords = {word for block in blocks if block.isMain for word in block.text.split()}
    for link in links:
        url = link.url.partition("?")[0] if link.kind in ASSET_KINDS else f"{link.url}#{link.fragment}"
        isMain = bool(link.text) and mainWords.issuperset(link.text.split())
        place = ANCHOR if link.raw.startswith("#") else link.kind
        yield _address(url.removesuffix("#"), place, isMain, link.text)


def _linesOfData(document: Document) -> list[str]:
    """A line for each value in JSON or XML, after its name."""
    try:
        if str(document.mediaType).endswith("json"):
            return list(_inJSON(json.loads(document.utf8, parse_float=str, parse_int=str)))
        return list(_inXML(document.utf8))
    except (ValueError, RecursionError, etree.XMLSyntaxError):
        return document.utf8.decode().splitlines()


def _inJSON(data: JSON) -> Iterator[str]:
    """An item's place in a list is left out of its path, or one more at the front would change them all."""
    pending = [("", data)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, dict):
            pending += [(f"{path[-200:]}.{key}" if path else key, value[key]) for key in sorted(value, reverse=True)]
        elif isinstance(value, list):
            pending += [(path, item) for item in reversed(value)]
        elif value is not None:
            yield collapse(f"{path}{':' if path else ''} {value if isinstance(value, str) else json.dumps(value)}")


def _inXML(source: bytes) -> Iterator[str]:
    root = etree.fromstring(source.lstrip(), etree.XMLParser(encoding="utf-8", resolve_entities=False))
    for element in root.iter("*"):
        attributes = (f"{name.rpartition('}')[2]}={value}" for name, value in sorted(element.items()))
        if value := collapse(" ".join([*attributes, element.text or "", *(child.tail or "" for child in element)])):
            yield f"{str(element.tag).rpartition('}')[2]}: {value}"
