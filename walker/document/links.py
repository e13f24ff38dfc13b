"""The links in HTML, SVG, CSS and PDF."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, islice, repeat
from operator import add, itemgetter
from typing import TypeVar

from walker._util.lazy import lazy
from walker.document.css import cssReferences
from walker.document.lines import Lines
from walker.document.reading import labelOf
from walker.document.references import MAX_LINKS, Reference, htmlReferences, relsOf
from walker.document.resolver import Resolver, fragmentOf, fragmentsOf, resolve
from walker.document.tree import Element
from walker.model import urls
from walker.model.link import Link, LinkRow, Links

#: These hold or run their own content, and name nothing that could be visited or be missing.
_NOT_ADDRESSES = ("data:", "javascript:", "about:", "blob:")
_LABELLED = ("a", "area", "img", "input")
MAX_LABEL = 1000
#: How much of one page may be repeated in its links: its base in their URLs, and an element's text in their labels.
_MOST_REPEATED = 2**24
_ORDINARY_BASE = 256
_kindOf, _elementOf = itemgetter(1), itemgetter(2)

T = TypeVar("T")


#: A cache that every crawl in the process shares.
resolver = Resolver()


def linksInMarkup(
    root: Element, lines: Lines, url: str, base: str, encoding: str, onLimit: Callable[[str], object]
) -> Links:
    """The links in the tree of the page at `url`. `onLimit` is told if there are too many."""
    references = withinLimit(htmlReferences(root), max(url, base, key=len), onLimit)
    return _InMarkup(references, resolver.resolveAll([each[0] for each in references], base, encoding), lines)


def linksInStylesheet(css: str, url: str) -> Iterator[Link]:
    for raw, kind, line in cssReferences(css):
        yield Link(resolve(raw, url), fragmentOf(raw), kind, raw, line=line)


def linksInPDF(addresses: Iterable[tuple[str, int]], url: str) -> Iterator[Link]:
    """A link's line is the number of its page."""
    return (Link(resolve(raw, url), fragmentOf(raw), raw=raw, line=number) for raw, number in addresses)


class _InMarkup(Links):
    """
    A document's links. Their text and line are worked out only when they are wanted.

    One element may have any number of references, so what is read from an element is read once.
    """

    def __init__(self, references: list[Reference], resolved: list[str], lines: Lines) -> None:
        self._references, self.urls, self._lines = references, resolved, lines
        self._longestLabel = min(MAX_LABEL, _MOST_REPEATED // (len(references) or 1))
        self._labels: dict[Element, str] = {}
        self.invalid = []
        if resolved and not (min(resolved).startswith("http") and max(resolved).startswith("http")):
            if unresolved := [reference for reference, url in zip(references, resolved, strict=True) if not url]:
                rows = self._describe(unresolved, [""] * len(unresolved), _relsOf(unresolved))
                self.invalid = list(map(Link.invalid, rows))
            kept = [url[:1] == "h" or _isAddress(url) for url in resolved]
            self._references, self.urls = list(compress(references, kept)), list(compress(resolved, kept))

    @lazy
    def kinds(self) -> list[str]:
        return list(map(_kindOf, self._references))

    @lazy
    def rels(self) -> list[str]:
        return _relsOf(self._references)

    def rows(self) -> list[LinkRow]:
        return self._describe(self._references, self.urls, self.rels) if self.urls else []

    def _make(self, index: int) -> Link:
        reference, url, rel = self._references[index], self.urls[index], self.rels[index]
        _, kind, element, _ = reference
        text = self._labelsOf([element])[0] if hasTellingLabel(url, kind) else None
        return Link.lazily(url, kind, lambda: self._describe([reference], [url], [rel])[0], rel, text)

    def _describe(self, references: list[Reference], resolved: list[str], rels: list[str]) -> list[LinkRow]:
        """A column at a time, which leaves most of the looping to C."""
        raws, kinds, elements, below = zip(*references, strict=True)
        lines = map(add, self._lines.ofAll(elements), below)
        return list(zip(resolved, fragmentsOf(raws), kinds, raws, self._labelsOf(elements), rels, lines, strict=True))

    def _labelsOf(self, elements: Sequence[Element]) -> list[str]:
        labels, longest = self._labels, self._longestLabel
        for element in elements:
            if element not in labels:
                labels[element] = labelOf(element)[:longest] if element.tag in _LABELLED else ""
        return list(map(labels.__getitem__, elements))


def hasTellingLabel(url: str, kind: str) -> bool:
    """Whether the built-in filters read the link's text, which they do even in a crawl with no credentials."""
    return kind == "link" and "?" in url


def _relsOf(references: list[Reference]) -> list[str]:
    elements = list(map(_elementOf, references))
    return list(map(relsOf(dict.fromkeys(elements)).get, elements, repeat("")))


def baseOf(root: Element, url: str, encoding: str) -> str:
    """The URL against which the references of the page at `url` are resolved."""
    own = urls.normalize(url) or url
    for element in root.iter("base"):
        if (href := element.get("href")) is not None:
            base = resolve(href, own, encoding)
            return base if base and not base.startswith(("data:", "javascript:")) else own
    return own


def withinLimit(found: Iterable[T], base: str, onLimit: Callable[[str], object]) -> list[T]:
    """As many references as one page may have. A long `base` allows fewer, since each URL repeats it."""
    most = MAX_LINKS if len(base) <= _ORDINARY_BASE else _MOST_REPEATED // len(base)
    kept = list(islice(found, most + 1))
    if len(kept) > most:
        onLimit(f"it has over {most:,} links" + ("" if most == MAX_LINKS else " with so long a base URL"))
        kept.pop()
    return kept


def _isAddress(url: str) -> bool:
    return bool(url) and not url.startswith(_NOT_ADDRESSES)


def asLinks(links: Iterable[Link], invalid: Iterable[Link] = ()) -> Links:
    """Make `Links`, with those that resolved to no URL set apart as invalid."""
    links = list(links)
    unresolved = [link for link in links if not link.url]
    valid = [link for link in links if _isAddress(link.url)]
    return Links.of(valid, [*invalid, *(Link.invalid(link.asRow()) for link in unresolved)])
