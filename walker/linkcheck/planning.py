"""What a follow-up has still to request, and what it may request."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from walker.engine.defaults import builtInPlugins
from walker.engine.plugins.dispatch import Dispatch
from walker.interfaces import ILifecycle, ILinkFilter, ISender
from walker.linkcheck.judging import anchorIn
from walker.linkcheck.replies import NOT_READ, CheckedSite, mainTextOf
from walker.linkcheck.soft404 import Soft404s, probesFor
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Refusal
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.actions import Actions
from walker.policy.filters import NoFollow, firstMatch
from walker.site.model import LinkTarget, Site
from walker.store.sqlite.reader import StoredCrawl

_EXTERNAL = Refusal("external links, with --no-external", "scope")
_UNJUDGED = Refusal("the site's pages, which a signed-in check does not open with --no-links", "limit")
#: The filters see the links to a URL on this many pages, and one that they allow is enough.
_MOST_LINKS_TRIED = 4
# A URL that is referred to in several ways is requested as the first of them.
_KINDS = ("target", "link", "frame", "sitemap", "stylesheet")


@dataclass
class Round:
    """The requests that a follow-up makes together."""

    visits: list[Visit] = field(default_factory=list)
    #: The URLs whose anchors are needed, and those whose text is, wherever they redirect to.
    forAnchors: set[str] = field(default_factory=set)
    forText: set[str] = field(default_factory=set)
    isLastTry: bool = False


class Planner:
    """
    Plans a follow-up in rounds, since replies may call for more: a stylesheet imports, or a failed page comes back.

    The rounds end because no URL is requested twice for the same reason. Unless the crawl `isLive`, no probe for soft
    404s is sent beside the start pages.
    """

    def __init__(self, checked: CheckedSite, path: str, allowedActions: Sequence[str], *, isLive: bool) -> None:
        self._checked = checked
        self._path = path
        self._allowedActions = allowedActions
        self._isLive = isLive
        self._asked: set[tuple[str, str]] = set()

    def nextRound(self, now: float) -> Round | None:
        """The next round, or None if nothing is left. It blocks."""
        plans = (self._unanswered, self._probes, self._lookalikes, lambda: self._lastTries(now))
        return next((planned for plan in plans if (planned := plan()).visits), None)

    def destinations(self) -> Iterator[Visit]:
        """One visit to each URL at which links end, as far as their redirects are known."""
        ends: defaultdict[str, list[LinkTarget]] = defaultdict(list)
        for url, target in self._checked.targets.items():
            ends[self._checked.chainOf(url).url].append(target)
        for url in sorted(filter(urls.isWeb, ends)):
            kinds = {kind for target in ends[url] for kind in target.kinds}
            # Above a prefix, a URL is the site's own as an asset though not as a page.
            ownKinds = {kind for kind in kinds if self._checked.isOwn(url, kind)} or kinds
            kind = next((kind for kind in _KINDS if kind in ownKinds), min(ownKinds))
            nearest = min(ends[url], key=lambda target: target.depth)
            yield Visit(url, nearest.depth, nearest.parent or None, kind)

    def _unanswered(self) -> Round:
        checked, forAnchors = self._checked, self._forAnchors()
        unknown, unread, sources = [], [], []
        for visit in self.destinations():
            reply = checked.reply(visit.url)
            if not checked.isSettled(visit.url):
                unknown.append(visit)
            elif checked.gapAt(visit.url, visit.kind) == NOT_READ:
                sources.append(visit)
            elif reply and reply.isPage and not reply.isRead and visit.url in forAnchors:
                unread.append(visit)
        again = [*self._once("links", sources), *self._once("anchors", unread)]
        return Round([*self._once("status", unknown), *again], forAnchors)

    def _probes(self) -> Round:
        checked = self._checked
        probes = probesFor(checked, self._allowedActions, besideTargets=self._isLive)
        return self._forText(
            url for url in probes if not (checked.reply(url) or (checked.folder and checked.isOwn(url)))
        )

    def _lookalikes(self) -> Round:
        untold = [reply.url for reply in Soft404s(self._checked, lambda reply: "").toCompare() if reply.text is None]
        with StoredCrawl(self._path) as stored:
            return self._forText(url for url in untold if not mainTextOf(Site(stored), url))

    def _lastTries(self, now: float) -> Round:
        checked, failed = self._checked, []
        quiet = checked.quietHosts(now)
        for visit in self.destinations():
            reply = checked.reply(visit.url)
            if reply is None or not reply.hasFailed or reply.isLastTry or reply.error == "redirect-loop":
                continue
            if urls.hostOf(visit.url) not in quiet:
                failed.append(visit)
        return Round(self._once("last try", failed), self._forAnchors(), isLastTry=True)

    def _forAnchors(self) -> set[str]:
        wanted: set[str] = set()
        for url, target in self._checked.targets.items():
            chains = self._checked.chainsOf(url)
            if not ASSET_KINDS.issuperset(target.kinds) and any(
                map(anchorIn, (*target.fragments, chains[0].fragment or ""))
            ):
                wanted.update(chain.url for chain in chains)
        return wanted

    def _forText(self, addresses: Iterable[str]) -> Round:
        visits = self._once("text", (Visit(url, kind="link") for url in addresses))
        return Round(visits, forText={visit.url for visit in visits})

    def _once(self, reason: str, visits: Iterable[Visit]) -> list[Visit]:
        new = {visit.url: visit for visit in visits if (reason, visit.url) not in self._asked}
        self._asked.update((reason, url) for url in new)
        return list(new.values())


class FollowUpFilters:
    """The crawl's link filters, widened to assets and other sites, with the check's own options."""

    def __init__(
        self, sender: ISender, checked: CheckedSite, ignore: Sequence[re.Pattern[str]], *, external: bool
    ) -> None:
        everywhere = replace(sender.settings, scope="any", assets=True, maxDepth=None, ignoreNofollow=True)
        builtIn = builtInPlugins(everywhere, lambda key, value: None, lambda: sender.hasCredentials)
        # The other plugins with a life cycle steer a crawl's queue, which a follow-up does not use.
        self._actions = next(each for each in builtIn if isinstance(each, Actions))
        self._builtIn = Dispatch(
            [each for each in builtIn if each is self._actions or not ILifecycle.providedBy(each)], sender.stats
        )
        self._isSignedIn = sender.hasCredentials
        self._users = Dispatch(list(filter(ILinkFilter.providedBy, sender.plugins)), sender.stats)
        self._checked = checked
        self._maxDepth = sender.settings.maxDepth
        self._ignore = ignore
        self._external = external
        self._links: defaultdict[str, list[Link]] = defaultdict(list)

    def read(self, site: Site) -> None:
        """Read what the crawl learnt of actions, and some links to each URL that is left to request. It blocks."""
        for key, value in site.facts.items():
            self._actions.notifyFact(key, value)
        checked = self._checked
        wanted = {url for url in checked.targets if url not in checked.crawled and url not in checked.skipped}
        wanted = {url for url in wanted if self._external or checked.isOwn(url, "image")}
        for each in site.linksTo(wanted, _MOST_LINKS_TRIED):
            if len(self._links[each.url]) < _MOST_LINKS_TRIED:
                self._links[each.url].append(Link(each.url, "", each.kind, each.raw, each.text, each.rel))

    def allows(self, visit: Visit, found: tuple[Link, Page] | None = None) -> bool:
        """Whether `visit` may be made. If not, the reason is recorded. `found` is a link that a follow-up has read."""
        if (refusal := self._refusalOf(visit, found)) is not None:
            self._checked.refused[visit.url] = refusal
        return refusal is None

    def _refusalOf(self, visit: Visit, found: tuple[Link, Page] | None) -> Refusal | None:
        isOwn = self._checked.isOwn(visit.url, visit.purpose)
        if not (isOwn or self._external):
            return _EXTERNAL
        isPage = isOwn and visit.purpose not in ASSET_KINDS
        if isPage and self._maxDepth is not None and visit.depth > self._maxDepth:
            return Refusal(f"--max-depth {self._maxDepth}", "limit")
        # A page of the site is crawled even if it is ignored, for the sake of what it leads to.
        if not isPage and (pattern := firstMatch(self._ignore, visit.url)) is not None:
            return Refusal(f"--ignore {pattern}")
        # Only a crawl sees enough of a link, and of its answer, to tell whether it would change something.
        if isPage and self._isSignedIn and not self._checked.mayCrawl(visit.url, visit.purpose):
            return NoFollow.REFUSAL if visit.url in self._checked.unfollowed else _UNJUDGED
        source, refusal = found[1] if found else Page(visit.parent or visit.url, depth=max(0, visit.depth - 1)), None
        for each in [found[0]] if found else self._links.get(visit.url) or [Link(visit.url, raw=visit.url)]:
            link = replace(each, kind=visit.purpose)
            refusal = self._builtIn.refusalOfLink(link, source)
            if refusal is None or refusal.reason == "variant":  # a link for programs can be broken too
                refusal = self._users.refusalOfLink(link, source)
            if refusal is None:
                break
        return refusal
