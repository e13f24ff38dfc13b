"""Admission: which of a page's links become queued visits."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import compress, count

from walker._util.waiting import settled, sleep
from walker.document.references import MAX_LINKS
from walker.engine.dispatch import Dispatch
from walker.engine.parts import Parts
from walker.model import urls
from walker.model.link import Link, Links, Refusal
from walker.model.page import Page
from walker.model.visit import Visit

_LINKS_A_TURN = 1000  # of the reactor, which must not stall on a sitemap
INVALID = Refusal("not a valid URL", "invalid")
_TOO_MANY = Refusal(f"over {MAX_LINKS:,} links on one page", "limit")


def asLinks(links: Iterable[Link], page: Page) -> Links:
    """The links that a plugin made, with their URLs spelt as the engine spells them."""
    if isinstance(links, Links):
        return links
    resolved = [(link, urls.join(page.url, link.url)) for link in links]
    valid = [link if url == link.url else replace(link, url=url) for link, url in resolved if url]
    return Links.of(valid, [link for link, url in resolved if not url])


def rewriteLinks(page: Page, dispatch: Dispatch) -> None:
    """Put the page's links to the URL rewriters. Each keeps what the page said as its ``raw``."""
    links = asLinks(page.links, page)
    if (rewritten := list(map(dispatch.rewrite, links.urls))) != links.urls:
        rows = zip(rewritten, links.rows(), strict=True)
        page.links = Links.of([Link(url, *row[1:]) for url, row in rows], links.invalid)


async def admit(page: Page, parts: Parts, besides: Collection[str] = ()) -> list[Visit]:
    """Ask the frontier which of the page's links are new, and put only those to the filters."""
    if not (parts.settings.followLinks or page.location or page.visit.purpose in ("robots", "sitemap")):
        return []
    links, dispatch = asLinks(page.links, page), parts.dispatch
    for link in links.invalid:
        dispatch.skip(link.url, page.url, link.kind, INVALID)
    if len(links) > MAX_LINKS:
        page.missingLinks = page.missingLinks or _TOO_MANY.rule
    if page.missingLinks:
        dispatch.skip(page.url, page.url, "link" if page.isHTML else "sitemap", Refusal(page.missingLinks, "limit"))

    found: dict[str, Visit] = {}
    refused: dict[str, tuple[str, Refusal]] = {}
    for start in range(0, len(links), _LINKS_A_TURN):
        if start:
            await sleep(parts.reactor, 0)
        some = links.urls[start : start + _LINKS_A_TURN]
        unseen = await settled(parts.frontier.unseen(some, page.depth + (page.location is None)))
        for index in compress(count(start), map(unseen.__contains__, some)) if unseen else ():
            url, kind = links.urls[index], links.kinds[index]
            if url in found or url in besides:
                continue
            refusal = dispatch.earlierRefusal(url, kind) if index < MAX_LINKS else _TOO_MANY
            if refusal is None and (refusal := dispatch.refusalOfLink(link := links[index], page)) is None:
                if urls.isWeb(url):
                    found[url] = _visitTo(link, page, dispatch)
                    continue
                refusal = INVALID
            if url not in refused:
                refused[url] = kind, refusal
    # A URL that is refused as an image may yet be allowed as a link.
    for url, (kind, refusal) in refused.items():
        if url not in found:
            dispatch.skip(url, page.url, kind, refusal)
    return list(found.values())


def _visitTo(link: Link, page: Page, dispatch: Dispatch) -> Visit:
    if link.kind != "redirect":
        return Visit(link.url, link.depthFrom(page.depth), page.url, link.kind, priority=dispatch.rank(link, page))
    visit = page.visit
    return Visit(link.url, page.depth, page.url, link.kind, (*visit.redirects, page.url), visit.purpose)
