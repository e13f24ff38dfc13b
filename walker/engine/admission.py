"""Admission: which of a page's links, its redirect and what plugins followed from it become queued visits."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import compress, count

from walker._util.reactor import IReactor
from walker._util.waiting import settled, sleep
from walker.document.references import MAX_LINKS
from walker.engine.plugins.dispatch import Dispatch
from walker.engine.plugins.reporter import asLinks
from walker.errors import PluginError
from walker.interfaces import IFrontier, ISteerableFrontier
from walker.model import urls
from walker.model.frontiers import IDurableFrontier
from walker.model.link import Link, Links, Refusal
from walker.model.page import Page, outboxOf
from walker.model.settings import Settings
from walker.model.steering import Follow, tagOf
from walker.model.visit import GET, Visit

_LINKS_A_TURN = 1000  # of the reactor, which must not stall on a sitemap
_INVALID = Refusal("not a valid URL", "invalid")
_TOO_MANY = Refusal(f"over {MAX_LINKS:,} links on one page", "limit")
#: The reasons for skipping a URL that ``page.follow`` overrules.
_OVERRULED = ("action", "loop", "variant")
#: The headers of a plugin's request that go on to another origin. Any other may be a secret.
_HARMLESS = ("accept", "accept-language", "content-type")


@dataclass(eq=False)
class Admission:
    """The part that decides what is queued. It asks the frontier which URLs are new, and filters only those."""

    _reactor: IReactor
    _settings: Settings
    _frontier: IFrontier
    _dispatch: Dispatch
    _hasRoutes: bool

    def __post_init__(self) -> None:
        # The hashes of the keys that were marked finished without being fetched, for one of `_OVERRULED`.
        self._dropped: set[int] = set()
        self._hasAskedStore = False

    async def links(self, page: Page, besides: Collection[str] = ()) -> list[Visit]:
        """The visits for a page's links, leaving out a redirect's destination and the URLs in `besides`."""
        if page.location:
            besides = {*besides, *(link.url for link in page.links if link.kind == "redirect")}
        isWanted = self._settings.followLinks or page.visit.purpose in ("robots", "sitemap")
        return await self._admit(page, besides) if isWanted else []

    async def _admit(self, page: Page, besides: Collection[str]) -> list[Visit]:
        links, dispatch = asLinks(page.links, page), self._dispatch
        for link in links.invalid:
            dispatch.skip(link.url, page.url, link.kind, _INVALID)
        if len(links) > MAX_LINKS:
            page.missingLinks = page.missingLinks or _TOO_MANY.rule
        if page.missingLinks:
            dispatch.skip(page.url, page.url, "link" if page.isHTML else "sitemap", Refusal(page.missingLinks, "limit"))

        found: dict[str, Visit] = {}
        refused: dict[str, tuple[str, Refusal]] = {}
        for start in range(0, len(links), _LINKS_A_TURN):
            if start:
                await sleep(self._reactor, 0)
            some = links.urls[start : start + _LINKS_A_TURN]
            unseen = await settled(self._frontier.unseen(some, page.depth + (page.location is None)))
            for index in compress(count(start), map(unseen.__contains__, some)) if unseen else ():
                url, kind = links.urls[index], links.kinds[index]
                if url in found or url in besides:
                    continue
                refusal = dispatch.earlierRefusal(url, kind) if index < MAX_LINKS else _TOO_MANY
                if refusal is None and (refusal := dispatch.refusalOfLink(link := links[index], page)) is None:
                    if urls.isWeb(url):
                        found[url] = self._visitTo(link, page)
                        continue
                    refusal = _INVALID
                if url not in refused:
                    refused[url] = kind, refusal
        # A URL that is refused as an image may yet be allowed as a link.
        for url, (kind, refusal) in refused.items():
            if url not in found:
                dispatch.skip(url, page.url, kind, refusal)
        return list(found.values())

    async def sitemaps(self, origin: str, named: Sequence[str]) -> list[Visit]:
        """The visits for the sitemaps that an origin's robots.txt names."""
        source = Page(origin + "/robots.txt")
        source.visit = Visit(source.url, kind="robots")
        source.links = asLinks([Link(raw, kind="sitemap", raw=raw, rel="sitemap") for raw in named], source)
        return await self.links(source)

    async def followed(self, page: Page) -> list[Visit]:
        """The visits for what plugins have followed from a page."""
        asked = []
        for follow in outboxOf(page).follows:
            checkFrontier(self._frontier, follow)
            url = urls.normalize(follow.url)
            if url is None:
                self._dispatch.skip(follow.url, page.url, "follow", _INVALID)
            else:
                url = self._dispatch.rewrite(url).partition("#")[0] if follow.request.method == "GET" else url
                url += urls.routeOf(follow.url) if self._hasRoutes else ""
                asked.append((follow, follow.visit(url, page.depth + 1, page.url, "follow")))
        fresh = await unstarted(self._frontier, [visit for _, visit in asked]) if asked else ()
        found: dict[str, Visit] = {}
        for number, (follow, visit) in enumerate(asked):
            if follow.again and (visit.key in found or visit.key not in fresh):
                # The same tag each time that this page is tried, so that a crash repeats nothing.
                visit = replace(visit, tag=tagOf(visit.request, f"{page.visit.key} {number}"))
            elif visit.key not in fresh:
                if (revived := await self._revived(visit)) is None:
                    continue
                visit = revived
            if self._mayFollow(Link(visit.url, kind="follow", raw=follow.url), page):
                found[visit.key] = visit
        return list(found.values())

    def destinationOf(self, page: Page) -> Link:
        """Where a redirect leads, as the crawl spells it. That becomes the page's first link."""
        visit, raw = page.visit, page.headers["location"]
        if page.location:
            # A site may insist on what is stripped, such as a session id, and would then seem to redirect in a loop.
            rewritten = self._dispatch.rewrite(page.location)
            page.location = page.location if Link(rewritten).url in (visit.url, *visit.redirects) else rewritten
        link = Link(page.location or raw, kind="redirect", raw=raw)
        if self._hasRoutes and page.location:  # as in a browser, a route outlasts a redirect that names none
            link.url += urls.routeOf(page.location if "#" in page.location else visit.url)
            link.fragment = "" if urls.isRoute(link.fragment) else link.fragment
        others = self._dispatch.rewriteLinks(asLinks(page.links, page))  # a page that a script has left has some
        page.links = Links.of([link, *others]) if page.location else Links.of([], invalid=[link])
        return link

    async def redirect(self, page: Page, link: Link) -> list[Visit]:
        """The visit to a redirect's destination, if that is new. It takes over any data, priority and request."""
        source, request = page.visit, page.visit.request
        if not (source.isSteered and page.location):
            return await self._admit(page, set(Links.of(page.links).urls) - {link.url})
        hops = (*source.redirects, source.url)
        if becomesGET(page):
            headers = tuple(each for each in request.headers if not each[0].lower().startswith("content-"))
            request, hops = replace(request, method="GET", headers=headers, body=b""), ()
        if not urls.isWeb(link.url) or urls.originOf(link.url) != urls.originOf(source.url):
            request = replace(request, headers=tuple(each for each in request.headers if each[0].lower() in _HARMLESS))
        # Where a POST or a second fetch leads is fetched for it, although it may have been for others.
        tag = source.tag and tagOf(request, source.key)
        visit = Visit(link.url, source.depth, source.url, "redirect", hops, source.purpose, priority=source.priority)
        visit = replace(visit, request=GET if request == GET else request, data=deepcopy(source.data), tag=tag)
        if not await unstarted(self._frontier, [visit]):
            revived = await self._revived(visit)
            if not (revived and await unstarted(self._frontier, [revived])):
                return []
            visit = revived
        return [visit] if self._mayFollow(link, page) else []

    def noteDropped(self, visit: Visit, refusal: Refusal) -> None:
        """Remember a queued URL that was refused for a reason that ``page.follow`` overrules."""
        if refusal.reason in _OVERRULED:
            self._dropped.add(hash(visit.key))

    def _visitTo(self, link: Link, page: Page) -> Visit:
        if link.kind == "redirect":
            visit = page.visit
            return Visit(link.url, page.depth, page.url, link.kind, (*visit.redirects, page.url), visit.purpose)
        priority = self._dispatch.rank(link, page)
        return Visit(link.url, link.depthFrom(page.depth), page.url, link.kind, priority=priority)

    def _mayFollow(self, link: Link, page: Page) -> bool:
        refusal = self._dispatch.refusalOfLink(link, page, isFollowed=True)
        if refusal is not None:
            self._dispatch.skip(link.url, page.url, link.kind, refusal)
        return refusal is None

    async def _revived(self, visit: Visit) -> Visit | None:
        """`visit` under a new key, if its URL was marked finished without being fetched."""
        if not self._hasAskedStore and IDurableFrontier.providedBy(self._frontier):  # for those from before a resume
            self._dropped.update(map(hash, await IDurableFrontier(self._frontier).droppedFor(_OVERRULED)))
            self._hasAskedStore = True
        if hash(visit.key) in self._dropped and ISteerableFrontier.providedBy(self._frontier):
            return replace(visit, tag=tagOf(visit.request, "followed"))
        return None


def checkFrontier(frontier: IFrontier, follow: Follow) -> None:
    """Raise `PluginError` if `frontier` cannot keep all that `follow` asks for."""
    isPlain = not (follow.data or follow.priority or follow.again) and follow.request is GET
    if not (isPlain or ISteerableFrontier.providedBy(frontier)):
        name = type(frontier).__name__
        raise PluginError(f"data, priority, request and again need an ISteerableFrontier, and {name} is not one")


async def unstarted(frontier: IFrontier, visits: Sequence[Visit]) -> Collection[str]:
    """The keys of those of `visits`, which are of one depth, that adding would queue or update."""
    depth = -1 if ISteerableFrontier.providedBy(frontier) else visits[0].depth
    return await settled(frontier.unseen([visit.key for visit in visits], depth))


def becomesGET(redirect: Page) -> bool:
    """Whether a redirect changes the method to GET, by the Fetch standard."""
    method = redirect.visit.request.method
    return (redirect.status == 303 and method not in ("GET", "HEAD")) or (redirect.status < 303 and method == "POST")
