"""A page as the index keeps it."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote

from walker._util import jsontext, zstd
from walker._util.lazy import lazy
from walker.fulltext.index.excerpts import tidy
from walker.fulltext.index.survey import Content, Plan
from walker.fulltext.index.words import Analyser
from walker.model import urls
from walker.site.boilerplate import partsOfTitle

MOST_NAMES = 2**12

_WEIGHTS = {"h1": 1.0, "h2": 0.85, "h3": 0.8, "h4": 0.7, "h5": 0.65, "h6": 0.6, "dt": 0.7}
_LONGEST_NAME = 200
_LONGEST_REPEATED = 300  # a title and an anchor are given with each use of a word
_LINES_IN_SIGHT = 50
_PARAMETERS = re.compile(r"(?<=\w)\(.*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_EXTENSION = re.compile(r"(?:/index)?\.\w+$")


class DamagedDocument(Exception):
    """A document in the index cannot be read."""


class Name(NamedTuple):
    """Something that the page or a part of it is called."""

    #: ``title``, ``heading``, ``link`` or ``path``; or ``menu``, which helps a page to rank but not to match.
    kind: str
    weight: float
    terms: str
    #: As it is written, in lower case.
    text: str


class Section(NamedTuple):
    """A part of a page that can be linked to."""

    line: int
    #: The weight of its heading, or 0 for a place that has only an anchor.
    weight: float
    anchor: str


@dataclass
class Document:
    """A page's indexed text, names and sections."""

    url: str
    title: str
    canonical: str | None
    renown: int
    #: How much of the text is the text of links, from 0 to 1.
    linkShare: float
    names: list[Name]
    sections: list[Section]
    #: The terms of each line of the page's text. Boilerplate has none.
    lines: list[str]

    @lazy
    def body(self) -> str:
        return "\n".join(self.lines).replace("\n ", "")

    @lazy
    def head(self) -> str:
        """The terms outside the body by which the page matches, and its headings again."""
        return "=".join(name.terms for name in self.names if name.kind not in ("menu", "path"))

    def linkTo(self, line: int) -> str:
        """The URL of the section that holds a line."""
        index = bisect_right(self.sections, line, key=lambda section: section.line)
        anchor = self.sections[index - 1].anchor if index else ""
        return self.url + "#" + quote(anchor, safe="!$&'()*+,/:;=?@", errors="replace") if anchor else self.url

    def ownLines(self, text: str) -> dict[int, str]:
        """By number, the lines of the page's `text` that have words and are not boilerplate."""
        lines = enumerate(zip(text.split("\n"), self.lines, strict=False))
        return {number: tidy(line) for number, (line, terms) in lines if terms != " "}

    def pack(self) -> bytes:
        names, sections = list(map(tuple, self.names)), list(map(tuple, self.sections))
        facts = [self.url, self.title, self.canonical, self.renown, self.linkShare, names, sections]
        return zstd.compress("\n".join([jsontext.pack(facts), *self.lines]).encode())

    @classmethod
    def unpack(cls, packed: bytes) -> Document:
        try:
            facts, *lines = zstd.decompress(packed).decode().split("\n")
        except zstd.ZstdError:
            raise DamagedDocument from None
        url, title, canonical, renown, linkShare, names, sections = jsontext.unpack(facts)
        names, sections = list(map(Name._make, names)), list(map(Section._make, sections))
        return cls(url, title, canonical, renown, linkShare, names, sections, lines)


def documentOf(plan: Plan, content: Content, analyser: Analyser) -> Document:
    sections = _sectionsOf(content)
    called = [("title", 1.0, content.ownTitle), ("path", 1.0, _fileNameOf(plan.url))]
    called += [("title", 0.85, part) for part in partsOfTitle(content.ownTitle)[::2]]
    called += [("menu" if isBoilerplate else "link", weight, text) for text, weight, isBoilerplate in plan.labels]
    called += [("heading", weight, content.lines[line]) for line, weight, _ in sections if weight]
    weights: dict[tuple[str, str, str], float] = {}
    for kind, weight, text in called:
        name = text if kind == "title" else _PARAMETERS.sub("", text[:_LONGEST_NAME])
        # OrderedDict is also an ordered dict.
        apart = _HUMP.sub(" ", name)
        for spelling, share in [(name, 1.0)] if apart == name else [(name, 1.0), (apart, 0.8)]:
            if (terms := analyser.termsOf(spelling)) != " ":
                key = kind, terms, spelling.lower()
                weights[key] = max(round(weight * share, 2), weights.get(key, 0))
    names = [Name(kind, weight, terms, text) for (kind, terms, text), weight in weights.items()][:MOST_NAMES]
    linkShare = min(1.0, sum(map(len, content.labels)) / (content.length or 1))
    lines = [analyser.termsOf(line) if line else " " for line in content.lines]
    title = content.title[:_LONGEST_REPEATED]
    return Document(plan.url, title, plan.canonical, plan.renown, linkShare, names, sections, lines)


def _sectionsOf(content: Content) -> list[Section]:
    """
    A heading without an anchor borrows that of the heading above it.

    Any other anchor counts only where no heading has one, or where the heading is far away.
    """
    sections: list[Section] = []
    above: list[tuple[str, str]] = []
    start, labels = 0, content.labels
    for line, role, anchor in content.outline:
        if not content.lines[line]:
            continue
        anchor = anchor if len(anchor) <= _LONGEST_REPEATED else ""
        if role in _WEIGHTS and not (role == "dt" and not anchor and content.lines[line] in labels):
            rank = "h7" if role == "dt" else role
            above = [each for each in above if each[0] < rank]
            above.append((rank, anchor))
            start = line
            # A heading that is a link, as in a list of articles, is the name of another page.
            weight = 0.0 if content.lines[line] in labels and role != "h1" else _WEIGHTS[role]
            sections.append(Section(line, weight, next((name for _, name in reversed(above) if name), "")))
        elif anchor and (line - start > _LINES_IN_SIGHT or not any(name for _, name in above)):
            sections.append(Section(line, 0.0, anchor))
    return sections


def _fileNameOf(url: str) -> str:
    return unquote(_EXTENSION.sub("", urls.pathOf(url)).rstrip("/").rpartition("/")[2])
