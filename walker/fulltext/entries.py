"""What one page adds to the index. It depends on no other page, so a page is indexed again only when it changes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from walker.document.reading import partsOfTitle
from walker.fulltext.passages import PageText
from walker.fulltext.tables import Row
from walker.fulltext.words import formsIn, termsOf
from walker.model import urls
from walker.model.link import Links
from walker.model.page import Page
from walker.site.boilerplate import Boilerplate
from walker.site.summaries import hashOf

_WEIGHT_OF_LEVEL = (0, 1.0, 0.85, 0.8, 0.7, 0.65, 0.6, 0.7)
_LONGEST_NAME = 200
_LONGEST_LABEL = 120
_PARAMETERS = re.compile(r"(?<=\w)\(.*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_EXTENSION = re.compile(r"(?:/index)?\.\w+$")


class Facts(NamedTuple):
    """What the table of pages keeps of a page."""

    url: str
    #: Its title without the site's name.
    title: str
    #: The numbers of the lines that are left out.
    boilerplate: list[int]
    #: How much of its text is the text of links, from 0 to 1.
    linkShare: float


class Name(NamedTuple):
    """Something that a page or a part of it is called. The table of names keeps it."""

    #: ``title``, ``heading``, ``link`` or ``path``.
    kind: str
    weight: float
    text: str
    #: The number of a heading's line.
    line: int | None = None
    #: The URL of a link, whose text names that page and not the one that it is on.
    target: str | None = None


class Entry(NamedTuple):
    """A page's rows in each table."""

    digest: int
    pages: list[Row]
    passages: list[Row]
    names: list[Row]


class EntryMaker:
    """Makes the entries of a site's pages, in any process."""

    def __init__(self, boilerplate: Boilerplate) -> None:
        self._boilerplate = boilerplate

    def __call__(self, page: Page) -> Entry:
        skipped = sorted(self._boilerplate.linesIn(page))
        text = PageText(page, skipped)
        title, whole = self._boilerplate.ownTitle(text.title), "\n".join(line.text for line in text.lines)
        links = _linksIn(text, [page.parsed.lines[number].text for number in skipped])
        names = [(name, termsOf(name.text)) for name in _spelledOut(_namesOf(text, title, links))]
        linkShare = round(min(1.0, sum(len(label) for label, _ in links) / (len(whole) or 1)), 2)
        # A title and a heading say what the text under them is about, so they count twice.
        titleTerms, body, passages = termsOf(title), [], []
        for passage in text.passages:
            terms = [termsOf(line.text) for line in passage.lines]
            body += terms
            passages.append(Row([titleTerms, *map(termsOf, passage.headings), "".join(terms)]))
        head = [terms for name, terms in names if name.kind in ("title", "heading")]
        facts = Facts(page.url, title, skipped, linkShare)
        own = [(line.number, line.text, line.level, len(line.above), line.isMain) for line in text.lines]
        return Entry(
            hashOf(repr((facts, own, names))),
            [Row([*head, "".join(body)], tuple(facts), formsIn(f"{title}\n{whole}"))],
            passages,
            [Row([terms], (*name, terms)) for name, terms in names if terms.strip()],
        )


def _linksIn(text: PageText, boilerplate: list[str]) -> list[tuple[str, str]]:
    """The text and the URL of each link to another page, but for those in the boilerplate."""
    own, around = {line.text for line in text.lines}, "\n".join(boilerplate)
    links = dict.fromkeys((row[4], row[0]) for row in Links.of(text.page.links).rows() if row[2] == "link" and row[4])
    return [(label, url) for label, url in links if url != text.url and (label in own or label not in around)]


def _namesOf(text: PageText, title: str, links: list[tuple[str, str]]) -> Iterator[Name]:
    yield Name("title", 1.0, title)
    yield from (Name("title", 0.85, part) for part in partsOfTitle(title)[::2] if part != title)
    yield Name("path", 1.0, unquote(_EXTENSION.sub("", urls.pathOf(text.url)).rstrip("/").rpartition("/")[2]))
    meanings = Counter(label for label, _ in links)
    for line in text.lines:
        # A heading that is a link, as in a list of articles, is the name of another page.
        if line.level == 1 or (line.level and line.text not in meanings):
            yield Name("heading", _WEIGHT_OF_LEVEL[line.level], line.text[:_LONGEST_NAME], line.number)
    for label, url in links:
        # "Read more" leads to many pages, and names none.
        if meanings[label] == 1 and len(label) <= _LONGEST_LABEL:
            yield Name("link", 1.0, label, target=url)


def _spelledOut(names: Iterator[Name]) -> Iterator[Name]:
    """A function is named without its parameters, and OrderedDict is also an ordered dict."""
    for name in names:
        text = name.text if name.kind == "title" else _PARAMETERS.sub("", name.text)
        yield name._replace(text=text)
        if (apart := _HUMP.sub(" ", text)) != text:
            yield name._replace(text=apart, weight=name.weight * 0.8)
