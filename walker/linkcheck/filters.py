"""Which URLs a follow-up may request."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from twisted.python.components import proxyForInterface

from walker._util.jsontext import JSON
from walker.engine.defaults import builtInPlugins
from walker.engine.plugins.dispatch import Dispatch
from walker.interfaces import ILinkFilter, ISender
from walker.linkcheck.graph import LinkGraph
from walker.model.link import ASSET_KINDS, Link, Refusal
from walker.model.page import Page
from walker.model.visit import GET, Visit
from walker.policy.filters import firstMatch
from walker.policy.loops.sampler import Sampler

_EXTERNAL = Refusal("external links, with --no-external", "scope")


class _Forgetful(proxyForInterface(ISender)):  # type: ignore[misc]
    """The sender for a follow-up's own filters. What they learn is no part of the crawl."""

    def learn(self, key: str, value: JSON) -> None:
        pass


class FollowUpFilters:
    """The crawl's link filters, widened to assets and other sites, and the check's own options."""

    def __init__(self, sender: ISender, ignore: Sequence[re.Pattern[str]], *, external: bool) -> None:
        everywhere = replace(sender.settings, scope="any", assets=True, maxDepth=None)
        builtIn = builtInPlugins(everywhere, lambda key, value: None, lambda: sender.hasCredentials)
        for sampler in (plugin for plugin in builtIn if isinstance(plugin, Sampler)):
            sampler.open(_Forgetful(sender))
        self._builtIn = Dispatch(builtIn, sender.stats)
        self._users = Dispatch(list(filter(ILinkFilter.providedBy, sender.plugins)), sender.stats)
        self._maxDepth = sender.settings.maxDepth
        self._ignore = ignore
        self._external = external

    async def notePage(self, page: Page) -> None:
        """Show the loop preventers a page of the site that the crawl did not get, since a trap may lie behind it."""
        page.visit = replace(page.visit, request=GET)  # or it would pass for one that a plugin asked for
        await self._builtIn.notify(self._builtIn.onEnd, page.url, page)

    def refusalOf(self, visit: Visit, graph: LinkGraph, source: Page | None = None) -> Refusal | None:
        isOwn = graph.isOwn(visit.url, visit.purpose)
        if not (isOwn or self._external):
            return _EXTERNAL
        isPage = isOwn and visit.purpose not in ASSET_KINDS
        if isPage and self._maxDepth is not None and visit.depth > self._maxDepth:
            return Refusal(f"--max-depth {self._maxDepth}", "limit")
        # One of the site's pages is crawled even so, for the sake of what it leads to.
        if not isPage and (pattern := firstMatch(self._ignore, visit.url)) is not None:
            return Refusal(f"--ignore {pattern}")
        source = source or Page(visit.parent or visit.url, depth=max(0, visit.depth - 1))
        inlinks, refusal = graph.inlinks.get(visit.url), None
        for text, rel in inlinks.labels if inlinks and inlinks.labels else [("", "")]:
            link = Link(visit.url, kind=visit.purpose, raw=visit.url, text=text, rel=rel)
            if (refusal := self._refusalOfLink(link, source, isPage)) is None:
                break
        return refusal

    def _refusalOfLink(self, link: Link, source: Page, isPage: bool) -> Refusal | None:
        refusal = self._builtIn.refusalOfLink(link, source)
        # Only the site's pages lead on, so nothing else can be a trap.
        isRefused = refusal is not None and (isPage or refusal.reason not in ("loop", "variant"))
        return refusal if isRefused else self._users.refusalOfLink(link, source)
