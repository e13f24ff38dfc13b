"""
A page's headline, author and dates.

Each comes from the page's structured data, its meta tags, or the markup near its headline. Where those do not say, or
say it ambiguously, the value is None.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from html import unescape
from itertools import chain, islice

from walker._util.jsontext import JSON
from walker.document.dates import dayIn, momentsIn
from walker.document.layout import Box, Layout
from walker.document.meta import Byline
from walker.document.reading import HEADINGS, collapse, partsOfTitle, titleOf
from walker.document.tree import Element

_WORD = re.compile(r"\w+")
_MOST_HEADINGS = 200
_LONGEST = 500

#: The names of the meta tags and microdata properties that give each value, in lower case, best first.
_PUBLISHED = (
    *("article:published_time", "datepublished", "og:article:published_time", "og:published_time", "dcterms.issued"),
    *("dc.date.issued", "citation_publication_date", "citation_date", "dcterms.created", "dc.date", "dcterms.date"),
    *("pubdate", "publishdate", "publish_date", "publish-date", "published_time", "datecreated", "date"),
)
_MODIFIED = ("article:modified_time", "datemodified", "og:updated_time", "dcterms.modified", "last-modified")
_AUTHORS = ("author", "article:author", "dc.creator", "dcterms.creator")
#: The schema.org types that are the work itself, and those that only hold or accompany it.
_WORKS = re.compile(r"Article|Posting|Recipe|Report|HowTo|Question|Review$|Blog$|Book|Course")
_PAGES = re.compile(r"Page$")

#: So many elements before and after the headline are near it.
_BEFORE, _AFTER = 25, 150
_LINES = 12
_LONGEST_LINE = 120
_NAMES_AUTHOR = re.compile(r"(?<!form-)author(?!i[szt])|byline|username|creator", re.IGNORECASE)
_NAMES_DATE = re.compile(r"date|publish|posted|time|byline|meta", re.IGNORECASE)
_SAYS_MODIFIED = re.compile(r"updat|modif|edited|reviewed", re.IGNORECASE)
_SAYS_PUBLISHED = re.compile(r"(?:first |originally |last )?(?:published|posted|updated|modified)\b", re.IGNORECASE)
_BETWEEN_DATES = re.compile(r"(?=updated|modified|published)", re.IGNORECASE)
_BY = re.compile(
    r"(?:(?:written|posted|published|articles|words) )?(?:by|von|par|por|di|door)\b:? *|authors?(?:: *|$)",
    re.IGNORECASE,
)
_AFTER_NAMES = re.compile(r" ?[|•·/(\n]| [-–—] |\b(?:on|in|updated|published|posted|last)\b|\d", re.IGNORECASE)
_AND = re.compile(r",? (?:and|&) ")
_TWO_PEOPLE = re.compile(r"(?:\S+ \S+(?: \S+)?, )*\S+ \S+(?: \S+)? (?:and|&) \S+ \S+(?: \S+)?")
_PERSON = re.compile(r"[^\W\d_][^\s,:]*(?:,? (?:[^\W\d_][^\s,:]*|&)){0,7}")


def headlineIn(layout: Layout) -> Box | None:
    """The heading that names the page: one of high rank, that the title repeats, and that is no link or menu."""
    title = _wordsOf(titleOf(layout.root) or "")

    def fit(box: Box) -> float:
        words = _wordsOf(layout.lines[box.start])
        likeness = shared / len(words) + shared / len(title) if (shared := len(words & title)) else 0
        isAround = 0.7 * bool(layout.linked[box.start]) + (box.kind == "nav")
        return likeness + {"h1": 1, "h2": 0.2}.get(box.tag, 0) - isAround

    headings = (box for box in layout.boxes if box.tag in HEADINGS and box.start < box.end)
    return max(islice(headings, _MOST_HEADINGS), key=fit, default=None)


def bylineOf(layout: Layout | None, linkedData: list[JSON]) -> Byline:
    if layout is None:
        return Byline(headline=None, published=None, modified=None, author=None)
    heading, tags, nodes = headlineIn(layout), _tagsIn(layout.root), list(_nodesIn(linkedData))
    works = [
        node for pattern in (_WORKS, _PAGES) for node in nodes if pattern.search(str(node.get("@type")).rstrip("']"))
    ]
    near = _near(heading.element) if heading else []
    dates = [*_datesIn(near), *_datesInLines(layout, heading)]

    def stated(key: str, names: Iterable[str]) -> Iterator[object]:
        return chain((work.get(key) for work in works), (value for name in names for value in tags.get(name, [])[:1]))

    published = _firstDate(chain(stated("datePublished", _PUBLISHED), (day for day, isEdit in dates if not isEdit)))
    modified = _firstDate(chain(stated("dateModified", _MODIFIED), (day for day, isEdit in dates if isEdit)))
    byId = {str(node["@id"]): node for node in nodes if "@id" in node and "name" in node}
    site = next(iter(tags.get("og:site_name", [])), "")
    inData = (_namesOf(work.get("author"), byId) for work in works)
    # The names near a product's headline are those of its reviewers.
    isProduct = not works and any("Product" in str(node.get("@type")) for node in nodes)
    inMarkup = () if isProduct else _authorsIn(near, isDated=bool(published or modified))
    found = chain(inData, [tags.get("citation_author", [])], inMarkup, (tags.get(name, []) for name in _AUTHORS))
    # Many sites give their own name where they know no other.
    authors = sorted(filter(None, map(_joinedNames, found)), key=lambda name: _wordsOf(name) <= _wordsOf(site))
    headline = _headlineOf(layout, heading, tags, site)
    return Byline(headline=headline, published=published, modified=modified, author=next(iter(authors), None))


def _firstDate(values: Iterable[object]) -> str | None:
    return next(filter(None, map(_asISO, values)), None)


def _headlineOf(layout: Layout, heading: Box | None, tags: Mapping[str, list[str]], site: str) -> str | None:
    """The page's own heading, unless that is the site's name, or a lesser one that the title does not repeat."""
    title = unescape(next(iter(tags.get("og:title", [])), "")) or titleOf(layout.root) or ""
    if heading:
        text = " ".join(layout.lines[heading.start : heading.end])[:_LONGEST].rstrip("¶§\u200b ").removesuffix(" #")
        words = _wordsOf(text)
        if (
            words
            and words != _wordsOf(site)
            and (words <= _wordsOf(title) or (heading.tag == "h1" and not layout.linked[heading.start]))
        ):
            return text
    parts = partsOfTitle(title[:_LONGEST])
    if len(parts) > 1 and _wordsOf(parts[0]) == _wordsOf(site):
        del parts[:2]
    elif len(parts) > 1 and (_wordsOf(parts[-1]) == _wordsOf(site) or ":" not in parts[-2]):
        del parts[-2:]
    return "".join(parts) or None


def _wordsOf(text: str) -> set[str]:
    return set(_WORD.findall(text[:_LONGEST].lower()))


def _tagsIn(root: Element) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {}
    for meta in root.iter("meta"):
        name = meta.get("property") or meta.get("name") or meta.get("itemprop")
        if name and (content := collapse(meta.get("content", "")[:_LONGEST])):
            tags.setdefault(name.lower(), []).append(content)
    return tags


def _nodesIn(value: JSON, depth: int = 0) -> Iterator[Mapping[str, JSON]]:
    """The things that JSON-LD describes. A comment or a review inside one of them is not the page."""
    if isinstance(value, list) and depth < 6:
        for each in value:
            yield from _nodesIn(each, depth + 1)
    elif isinstance(value, dict) and depth < 6:
        yield value
        yield from _nodesIn([value.get("@graph"), value.get("mainEntity")], depth + 1)


def _namesOf(author: JSON, byId: Mapping[str, Mapping[str, JSON]]) -> list[str]:
    people = author if isinstance(author, list) else [author]
    named = (
        each.get("name") or byId.get(str(each.get("@id")), {}).get("name") if isinstance(each, dict) else each
        for each in people
    )
    return [unescape(name[:_LONGEST]) for name in named if isinstance(name, str)]


def _near(heading: Element) -> list[Element]:
    """The elements just after the headline, and then those just before it."""
    after = heading.xpath(f"following::*[position() <= {_AFTER}]")
    before = heading.xpath(f"preceding::*[position() <= {_BEFORE}]")
    return [*after, *before]


def _shortText(element: Element) -> str:
    """An element's text, or nothing if it is too long to be a byline."""
    pieces = list(islice(element.itertext(), 30))
    text = collapse(" ".join([str(piece[:_LONGEST]) for piece in pieces]))
    return text if len(pieces) < 30 and len(text) < _LONGEST_LINE and element.tag not in ("script", "style") else ""


def _datesIn(elements: Iterable[Element]) -> Iterator[tuple[str, bool]]:
    """Each date that is marked as one, and whether it is that of an edit."""
    for element in elements:
        names = f"{element.get('class', '')} {element.get('itemprop', '')}"
        if element.tag == "time" or _NAMES_DATE.search(names):
            text = _shortText(element)
            if day := _asISO(element.get("datetime") or element.get("content")) or dayIn(text):
                around = _shortText(next(element.iterancestors()))
                lead = re.split(r"\d", around[: max(around.find(text), 0)][-20:] + text)[0]
                yield day, bool(_SAYS_MODIFIED.search(lead + ("" if "publish" in names.lower() else names)))


def _datesInLines(layout: Layout, heading: Box | None) -> Iterator[tuple[str, bool]]:
    """The dates on the short lines around the headline, and on those anywhere that say "Published" or "Updated"."""
    lines = layout.lines
    near = (
        [*range(heading.end, heading.end + _LINES), *range(heading.start - 1, heading.start - 5, -1)] if heading else []
    )
    labelled = (number for number, line in enumerate(lines) if _SAYS_PUBLISHED.match(line))
    for number in chain(near, islice(labelled, 3)):
        if 0 <= number < len(lines) and len(lines[number]) < _LONGEST_LINE and not lines[number].endswith("."):
            for part in _BETWEEN_DATES.split(lines[number]):
                if day := dayIn(part):
                    label = lines[number - 1] if number and len(lines[number - 1]) < 20 else ""
                    yield day, bool(_SAYS_MODIFIED.search(label + re.split(r"\d", part)[0]))


def _authorsIn(elements: Iterable[Element], isDated: bool) -> Iterator[list[str]]:
    """The names that are marked as an author's, or follow "By". An undated page needs both signs."""
    for element in elements:
        isNamed = _isNamedAuthor(element)
        if isNamed or (element.text or "").lstrip()[:3].lower() in ("by ", "by:", "by", "wri"):
            text = _shortText(element)
            by = _BY.match(text)
            isInnermost = isNamed and not any(map(_isNamedAuthor, islice(element.iterdescendants("*"), 30)))
            name = _AFTER_NAMES.split(_beforeAnyDate(text)[by.end() if by else 0 :])[0]
            if (by and isNamed) or (isDated and (isInnermost or (by and name[:1].isupper()))):
                yield [name]


def _isNamedAuthor(element: Element) -> bool:
    names = " ".join(element.get(name, "") for name in ("class", "rel", "itemprop", "href"))
    return bool(_NAMES_AUTHOR.search(names))


def _beforeAnyDate(text: str) -> str:
    return text[: next((moment.start for moment in momentsIn(text)), None)]


def _joinedNames(names: list[str]) -> str | None:
    tidy = (collapse(name[by.end() :] if (by := _BY.match(name)) else name).strip(" ,") for name in names)
    people = (name for name in tidy if _PERSON.fullmatch(name))
    people = (part for name in people for part in (_AND.split(name) if _TWO_PEOPLE.fullmatch(name) else [name]))
    return ", ".join(dict.fromkeys(people)) or None


def _asISO(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    text = value.strip()[:100]
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        if moment.year > 1970:  # earlier ones stand for "not set"
            return moment.isoformat(timespec="seconds") if len(text) > 10 else moment.date().isoformat()
    return dayIn(text)
