"""From what a plugin or a program asks to have fetched to the visits that are to be queued."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import replace
from uuid import uuid4

from walker._util.waiting import settled
from walker.engine.admission import INVALID
from walker.engine.parts import Parts
from walker.errors import PluginError
from walker.interfaces import IFrontier, ISteerableFrontier
from walker.model import routes, urls
from walker.model.link import Link
from walker.model.page import Page
from walker.model.steering import Follow, tagOf
from walker.model.visit import GET, Visit

#: The headers of a plugin's request that go on to another origin. Any other may be a secret.
_HARMLESS = ("accept", "accept-language", "content-type")


class WatchedTarget:
    """A call of ``sender.addTarget``, until the frontier has it. `done` fires when its branch of the crawl ends."""

    def __init__(self, follow: Follow, parts: Parts) -> None:
        checkFrontier(parts.frontier, follow)
        self.follow = follow
        self._plain = follow.visit(follow.url, 0, None, "target")
        self._unique = replace(self._plain, tag=tagOf(follow.request, uuid4().hex))
        self.done = parts.branches.watch(self._unique)

    async def queue(self, parts: Parts) -> None:
        isFresh = await unstarted(parts.frontier, [self._plain])
        if self.follow.again and not isFresh:
            return await settled(parts.frontier.add([self._unique]))
        await settled(parts.frontier.add([self._plain]))
        if isFresh or self._plain in parts.branches:
            parts.branches.extend(self._unique, [self._plain])
        return parts.branches.end(self._unique)


def checkFrontier(frontier: IFrontier, follow: Follow) -> None:
    isPlain = not (follow.data or follow.priority or follow.again) and follow.request is GET
    if not (isPlain or ISteerableFrontier.providedBy(frontier)):
        name = type(frontier).__name__
        raise PluginError(f"data, priority, request and again need an ISteerableFrontier, and {name} is not one")


async def unstarted(frontier: IFrontier, visits: Sequence[Visit]) -> Collection[str]:
    """The keys of those of `visits`, which are of one depth, that adding would queue or update."""
    depth = -1 if ISteerableFrontier.providedBy(frontier) else visits[0].depth
    return await settled(frontier.unseen([visit.key for visit in visits], depth))


async def admitFollowed(page: Page, parts: Parts) -> list[Visit]:
    """The visits for what plugins have followed from a page."""
    asked = []
    for follow in page.followed:
        checkFrontier(parts.frontier, follow)
        url = urls.normalize(follow.url)
        if url is None:
            parts.dispatch.skip(follow.url, page.url, "follow", INVALID)
        else:
            url = parts.dispatch.rewrite(url).partition("#")[0] if follow.request.method == "GET" else url
            url += routes.routeOf(follow.url) if parts.hasRoutes else ""
            asked.append((follow, follow.visit(url, page.depth + 1, page.url, "follow")))
    fresh = await unstarted(parts.frontier, [visit for _, visit in asked]) if asked else ()
    found: dict[str, Visit] = {}
    for number, (follow, visit) in enumerate(asked):
        if follow.again and (visit.key in found or visit.key not in fresh):
            # The same tag each time that this page is tried, so that a crash repeats nothing.
            visit = replace(visit, tag=tagOf(visit.request, f"{page.visit.key} {number}"))
        elif visit.key not in fresh:
            if (revived := await _revived(visit, parts)) is None:
                continue
            visit = revived
        if _isAllowed(Link(visit.url, kind="follow", raw=follow.url), page, parts):
            found[visit.key] = visit
    return list(found.values())


async def admitRedirect(page: Page, link: Link, parts: Parts) -> list[Visit]:
    """The visit to where a steered one redirects, which takes over its data, priority and request."""
    source, request = page.visit, page.visit.request
    hops = (*source.redirects, source.url)
    if becomesGET(page):
        headers = tuple(each for each in request.headers if not each[0].lower().startswith("content-"))
        request, hops = replace(request, method="GET", headers=headers, body=b""), ()
    if not urls.isWeb(link.url) or urls.originOf(link.url) != urls.originOf(source.url):
        request = replace(request, headers=tuple(each for each in request.headers if each[0].lower() in _HARMLESS))
    # Where a POST or a second fetch leads is fetched for it, although it may have been for others.
    tag = source.tag and tagOf(request, source.key)
    request = GET if request == GET else request
    visit = replace(source, url=link.url, parent=source.url, kind="redirect", redirects=hops, firstKind=source.purpose)
    visit = replace(visit, failures=0, request=request, data=deepcopy(source.data), tag=tag)
    if not await unstarted(parts.frontier, [visit]):
        revived = await _revived(visit, parts)
        if not (revived and await unstarted(parts.frontier, [revived])):
            return []
        visit = revived
    return [visit] if _isAllowed(link, page, parts) else []


def becomesGET(redirect: Page) -> bool:
    """Whether a redirect changes the method to GET, by the Fetch standard."""
    method = redirect.visit.request.method
    return (redirect.status == 303 and method not in ("GET", "HEAD")) or (redirect.status < 303 and method == "POST")


async def _revived(visit: Visit, parts: Parts) -> Visit | None:
    """`visit` under another key, if its own is done only because a link to it was dropped."""
    if ISteerableFrontier.providedBy(parts.frontier) and await parts.dropped.has(visit, parts.frontier):
        return replace(visit, tag=tagOf(visit.request, "followed"))
    return None


def _isAllowed(link: Link, page: Page, parts: Parts) -> bool:
    refusal = parts.dispatch.refusalOfLink(link, page, isFollowed=True)
    if refusal is not None:
        parts.dispatch.skip(link.url, page.url, link.kind, refusal)
    return refusal is None
