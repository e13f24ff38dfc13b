"""The built-in link parser."""

from __future__ import annotations

from functools import partial

from zope.interface import implementer

from walker.document.links import asLinks, withinLimit
from walker.document.sitemaps import mayBeSitemap, sitemapLinks
from walker.interfaces import ILinkParser
from walker.model.link import Links
from walker.model.page import Page


@implementer(ILinkParser)
class LinkParser:
    """
    A parser that finds the links in HTML, SVG, CSS, PDF, sitemaps and feeds, and in the Refresh header.

    It makes no request, and works alone: ``LinkParser().parse(Page(url, body=html))``.
    """

    def parse(self, page: Page) -> Links:
        if not isSitemap(page):
            return page.parsed.links
        onLimit = partial(setattr, page, "missingLinks")
        listed = sitemapLinks(page.body, page.url, page.headers.get("content-type", ""), onLimit)
        inHeaders = page.parsed.replace(body=b"").links
        return asLinks([*inHeaders, *withinLimit(listed, page.url, onLimit)], inHeaders.invalid)


def isSitemap(page: Page) -> bool:
    return bool(page.body) and mayBeSitemap(page.body, page.contentType, page.visit.purpose)
