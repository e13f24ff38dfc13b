from __future__ import annotations

from collections.abc import Iterable, Iterator

from zope.interface import implementer

from walker.interfaces import ILinkParser
from walker.markup import media
from walker.markup.reading import labelOf
from walker.markup.tree import Element, Lines, parseHTML
from walker.model import urls
from walker.model.lazy import lazy
from walker.model.link import Link, Links
from walker.model.page import Page, escapeRawBytes
from walker.parsing.attributes import refreshURL
from walker.parsing.css import cssReferences
from walker.parsing.html import Reference, htmlReferences
from walker.parsing.resolver import Resolver, fragmentOf, resolve
from walker.parsing.sitemaps import SitemapTooLarge, mayBeSitemap, sitemapLinks

#: These hold or run their own content, and name nothing that could be visited or be missing.
_NOT_ADDRESSES = ("data:", "javascript:", "about:", "blob:")
_LABELLED = ("a", "area", "img", "input")


@implementer(ILinkParser)
class LinkParser:
    """
    Finds the links in HTML, SVG, CSS, sitemaps and feeds, and in the Refresh header.

    It does no I/O, and works alone: ``LinkParser().parse(Page(url, body=html))``.
    """

    def __init__(self) -> None:
        self._resolver = Resolver()

    def parse(self, page: Page) -> Links:
        if not page.body:
            links = Links.of(())
        elif mayBeSitemap(page) and page.contentType != media.CSS:
            links = _sorted(_withinSizeLimit(page))
        elif page.document is not None:
            links = self._inMarkup(page, page.document)
        elif page.contentType == media.SVG:
            links = self._inMarkup(page, parseHTML(page.utf8))
        elif page.contentType == media.CSS:
            links = _sorted(_inStylesheet(page))
        else:
            links = Links.of(())
        if raw := refreshURL(page.headers.get("refresh", "")):
            refresh = Link(resolve(escapeRawBytes(raw), page.url), fragmentOf(raw), raw=raw, rel="refresh")
            return _sorted([refresh, *links], links.invalid)
        return links

    def _inMarkup(self, page: Page, root: Element) -> Links:
        references = htmlReferences(root)
        raws = [reference[0] for reference in references]
        found = _Found(page.utf8, root, references, self._resolver.resolveAll(raws, baseOf(page, root), page.encoding))
        return found.links()


class _Found:
    """The references of one document. Their text and lines are worked out only for those that are wanted."""

    def __init__(self, source: bytes, root: Element, references: list[Reference], resolved: list[str]) -> None:
        self._source = source
        self._root = root
        self._references = references
        self._urls = resolved

    def links(self) -> Links:
        odd = {index for index, url in enumerate(self._urls) if url[:4] != "http"}
        if not odd:
            return Links(self._urls, self._link)
        invalid = [_asInvalid(self._link(index)) for index in sorted(odd) if not self._urls[index]]
        kept = [index for index, url in enumerate(self._urls) if index not in odd or _isAddress(url)]
        self._references = [self._references[index] for index in kept]
        self._urls = [self._urls[index] for index in kept]
        return Links(self._urls, self._link, invalid)

    @lazy
    def _lines(self) -> Lines:
        return Lines(self._source, self._root)

    def _link(self, index: int) -> Link:
        raw, kind, element, below = self._references[index]
        tag = element.tag
        rel = "refresh" if tag == "meta" else " ".join(element.get("rel", "").lower().split())
        text = labelOf(element) if tag in _LABELLED else ""
        return Link(self._urls[index], fragmentOf(raw), kind, raw, text, rel, self._lines.of(element) + below)


def baseOf(page: Page, root: Element) -> str:
    own = page.url.partition("#")[0]
    for element in root.iter("base"):
        if (href := element.get("href")) is not None:
            base = resolve(href, own, page.encoding)
            return base if base and not base.startswith(("data:", "javascript:")) else own
    return own if urls.isWeb(own) and "/" in own[8:] else urls.normalize(own) or own


def _inStylesheet(page: Page) -> Iterator[Link]:
    for raw, kind, line in cssReferences(page.source):
        yield Link(resolve(raw, page.url), fragmentOf(raw), kind, raw, line=line)


def _withinSizeLimit(page: Page) -> Iterator[Link]:
    try:
        yield from sitemapLinks(page)
    except SitemapTooLarge:
        page.extra["limit"] = "the sitemap is over 64 MiB, and the rest of it was not read"


def _isAddress(url: str) -> bool:
    return bool(url) and not url.startswith(_NOT_ADDRESSES)


def _asInvalid(link: Link) -> Link:
    link.url, link.fragment = link.raw, ""
    return link


def _sorted(links: Iterable[Link], invalid: Iterable[Link] = ()) -> Links:
    """Set apart the links that resolved to nothing."""
    links = list(links)
    unresolved = [link for link in links if not link.url]
    valid = [link for link in links if _isAddress(link.url)]
    return Links.of(valid, [*invalid, *map(_asInvalid, unresolved)])
