"""
The test of whether a part of a site is endless: ask for a URL that no one has linked to.

A real archive answers 404, or shows a page that leads nowhere new. A generator answers with another page of the
same kind, which leads to yet another.
"""

from __future__ import annotations

import random
import re
import string
from collections.abc import Callable, Sequence
from typing import TypeAlias

from walker._util.waiting import settled
from walker.errors import DownloadError, RequestRefused
from walker.interfaces import ILinkFilter, ISender
from walker.model import urls
from walker.model.link import Link
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.loops.novelty import LARGEST_READ

#: Whether a URL is of the kind under test, given the URL of the page that links to it.
IsAlike: TypeAlias = Callable[[str, str], bool]

HOPS = 3
_FAR = 10**7
_LARGE = 200_000  # a smaller number in a link may be a real page's
_MOST_LINKS = 1000
_TOKEN = re.compile(r"%[0-9A-F]{2}|(?=[0-9a-f]{0,7}[a-f])[0-9a-f]{8,}|\d{1,18}|[A-Za-z]+")
_NOT_AN_IDENTIFIER = re.compile(r"%..|[A-Za-z]+=|\.[a-z]+(?:\?|$)")


def identifiersIn(url: str) -> list[re.Match[str]]:
    """The words and numbers of a URL that could be something else: not a parameter's name, nor an extension."""
    tokens = _TOKEN.finditer(url, len(urls.originOf(url)))
    return [each for each in tokens if not any(_NOT_AN_IDENTIFIER.match(url, each.start() - back) for back in (0, 1))]


def madeUp(url: str, token: re.Match[str]) -> str:
    """`url` with another value of the same kind in place of `token`."""
    chance, value = random.Random(url), token[0]
    if value.isdigit():
        other = str(int(value) + (700 if 1900 < int(value) < 2200 and not url.endswith(value) else _FAR))
    else:
        letters = "0123456789abcdef" if not value.isalpha() else string.ascii_lowercase
        other = "".join(chance.choices(letters, k=max(len(value), 8)))
    return url[: token.start()] + other + url[token.end() :]


class Prober:
    """The maker of these requests. It asks for nothing that one of the link `filters` would refuse."""

    def __init__(self, sender: ISender, filters: Sequence[object]) -> None:
        self._sender = sender
        self._filters = [ILinkFilter(each) for each in filters if ILinkFilter.providedBy(each)]

    async def onwardLinks(self, page: Page, isAlike: IsAlike) -> list[str]:
        """The URLs new to the crawl that `page` links to, and that `isAlike` with its own."""
        links = [Link(page.location)] if page.location else page.links[:_MOST_LINKS]
        origin = urls.originOf(page.url) + "/"
        own = (link for link in links if link.kind == "link" and link.url.startswith(origin) and link.url != page.url)
        alike = [link for link in own if isAlike(link.url, page.url)]
        unseen = await settled(self._sender.frontier.unseen([link.url for link in alike], 2**29))
        return [link.url for link in alike if link.url in unseen and self._isAllowed(link, page)]

    async def endlessFrom(self, start: str, model: Page, isAlike: IsAlike) -> list[Page]:
        """The pages met in `HOPS` steps from the made-up URL `start`, or none if the way ends sooner."""
        pages: list[Page] = []
        tried, usual = {start, *(link.url for link in model.links[:_MOST_LINKS])}, set(_TOKEN.findall(model.url))
        least = min([_LARGE, *(int(each) - 400 for each in set(_TOKEN.findall(start)) - usual if each.isdigit())])
        url = start if self._isAllowed(Link(start), model) else None
        while url and len(pages) < HOPS:
            try:
                page = await self._sender.fetch(Visit(url, kind="probe"))
            except (DownloadError, RequestRefused):
                return []
            if page.status >= 400 or page.size > LARGEST_READ:
                return []
            page.links = page.parsed.links
            pages.append(page)
            onward = (each for each in await self.onwardLinks(page, isAlike) if each not in tried)
            url = next((each for each in onward if _isBeyond(set(_TOKEN.findall(each)) - usual, least)), None)
            tried.update(link.url for link in page.links[:_MOST_LINKS])
        return pages if url else []

    def _isAllowed(self, link: Link, page: Page) -> bool:
        return all(each.allowLink(link, page) for each in self._filters)


def _isBeyond(tokens: set[str], least: int) -> bool:
    return any(not each.isdigit() or int(each) >= least for each in tokens)
