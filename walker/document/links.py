"""The built-in link parser."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress, islice, repeat
from operator import add, itemgetter
from typing import TypeVar

from zope.interface import implementer

from walker._util.lazy import lazy
from walker.document import media
from walker.document.attributes import refreshURL
from walker.document.css import cssReferences
from walker.document.lines import Lines
from walker.document.reading import labelOf
from walker.document.references import MAX_LINKS, Reference, htmlReferences, relsOf
from walker.document.resolver import Resolver, fragmentOf, fragmentsOf, resolve
from walker.document.sitemaps import mayBeSitemap, sitemapLinks
from walker.document.tree import Element, parseHTML
from walker.interfaces import ILinkParser
from walker.model import urls
from walker.model.link import Link, LinkRow, Links
from walker.model.page import Page, escapeRawBytes

#: These hold or run their own content, and name nothing that could be visited or be missing.
_NOT_ADDRESSES = ("data:", "javascript:", "about:", "blob:")
_LABELLED = ("a", "area", "img", "input")
MAX_LABEL = 1000
#: How much of one page may be repeated in its links: its base in their URLs, and an element's text in their labels.
_MOST_REPEATED = 2**24
_ORDINARY_BASE = 256
_kindOf, _elementOf = itemgetter(1), itemgetter(2)

T = TypeVar("T")


@implementer(ILinkParser)
class LinkParser:
    """
    A parser that finds the links in HTML, SVG, CSS, PDF, sitemaps and feeds, and in the Refresh header.

    It makes no request, and works alone: ``LinkParser().parse(Page(url, body=html))``.
    """

    def __init__(self) -> None:
        self._resolver = Resolver()

    def parse(self, page: Page) -> Links:
        if not page.body:
            links = Links.of(())
        elif page.contentType == media.PDF:
            links = _sorted(_withinLimit(_inPDF(page), page, page.url))
        elif mayBeSitemap(page) and page.contentType != media.CSS:
            links = _sorted(_withinLimit(sitemapLinks(page), page, page.url))
        elif page.document is not None:
            links = self._inMarkup(page, page.document)
        elif page.contentType == media.SVG:
            links = self._inMarkup(page, parseHTML(page.utf8, partial(setattr, page, "missingLinks")))
        elif page.contentType == media.CSS:
            links = _sorted(_withinLimit(_inStylesheet(page), page, page.url))
        else:
            links = Links.of(())
        if raw := refreshURL(page.headers.get("refresh", "")):
            refresh = Link(resolve(escapeRawBytes(raw), page.url), fragmentOf(raw), raw=raw, rel="refresh")
            return _sorted([refresh, *links], links.invalid)
        return links

    def _inMarkup(self, page: Page, root: Element) -> Links:
        base = baseOf(page, root.iter("base"))
        references = _withinLimit(htmlReferences(root), page, base)
        resolved = self._resolver.resolveAll([each[0] for each in references], base, page.encoding)
        return _InMarkup(references, resolved, Lines(page.utf8, root))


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


def baseOf(page: Page, bases: Iterator[Element]) -> str:
    own = urls.normalize(page.url) or page.url
    for element in bases:
        if (href := element.get("href")) is not None:
            base = resolve(href, own, page.encoding)
            return base if base and not base.startswith(("data:", "javascript:")) else own
    return own


def _inStylesheet(page: Page) -> Iterator[Link]:
    for raw, kind, line in cssReferences(page.source):
        yield Link(resolve(raw, page.url), fragmentOf(raw), kind, raw, line=line)


def _inPDF(page: Page) -> Iterator[Link]:
    """A link's line is the number of its page."""
    if page.pdf:
        page.missingLinks = page.pdf.error
        for raw, number in page.pdf.links:
            yield Link(resolve(raw, page.url), fragmentOf(raw), raw=raw, line=number)


def _withinLimit(found: Iterable[T], page: Page, base: str) -> list[T]:
    repeated = max(len(base), len(page.url))  # the one is in each link's URL, and the other is its parent
    most = MAX_LINKS if repeated <= _ORDINARY_BASE else _MOST_REPEATED // repeated
    kept = list(islice(found, most + 1))
    if len(kept) > most:
        page.missingLinks = f"it has over {most:,} links" + ("" if most == MAX_LINKS else " with so long a base URL")
        kept.pop()
    return kept


def _isAddress(url: str) -> bool:
    return bool(url) and not url.startswith(_NOT_ADDRESSES)


def _sorted(links: Iterable[Link], invalid: Iterable[Link] = ()) -> Links:
    """Set apart the links that resolved to nothing."""
    links = list(links)
    unresolved = [link for link in links if not link.url]
    valid = [link for link in links if _isAddress(link.url)]
    return Links.of(valid, [*invalid, *(Link.invalid(link.asRow()) for link in unresolved)])
