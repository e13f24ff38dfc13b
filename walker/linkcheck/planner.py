"""What a follow-up has still to ask."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from walker.linkcheck.anchors import anchorIn
from walker.linkcheck.graph import NOT_READ, Inlinks, LinkGraph
from walker.linkcheck.judging import storedText
from walker.linkcheck.soft404 import probesFor, toCompare
from walker.model import urls
from walker.model.visit import Visit
from walker.site.folders import FOLDER_FACT
from walker.store.sqlite.reader import StoredCrawl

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
    Each round's answers may call for another: a stylesheet imports, or a page that failed comes back.

    It ends, since no URL is asked for twice for one reason. Unless the crawl `isLive`, no URL is
    probed beside the targets.
    """

    def __init__(self, graph: LinkGraph, path: str, *, isLive: bool) -> None:
        self._graph = graph
        self._path = path
        self._isLive = isLive
        self._asked: set[tuple[str, str]] = set()

    def nextRound(self, now: float) -> Round | None:
        """It blocks."""
        plans = (self._unanswered, self._probes, self._lookalikes, lambda: self._lastTries(now))
        return next((planned for plan in plans if (planned := plan()).visits), None)

    def destinations(self) -> Iterator[Visit]:
        """One visit to each URL at which links end, as far as their redirects are known."""
        ends: defaultdict[str, list[Inlinks]] = defaultdict(list)
        for url, inlinks in self._graph.inlinks.items():
            ends[self._graph.chainOf(url).url].append(inlinks)
        for url in sorted(filter(urls.isWeb, ends)):
            kinds = {kind for inlinks in ends[url] for kind in inlinks.kinds}
            # Above a prefix, a URL is the site's own as an asset though not as a page.
            ownKinds = {kind for kind in kinds if self._graph.isOwn(url, kind)} or kinds
            kind = next((kind for kind in _KINDS if kind in ownKinds), min(ownKinds))
            nearest = min(ends[url], key=lambda inlinks: inlinks.depth)
            yield Visit(url, nearest.depth, nearest.parent, kind)

    def _unanswered(self) -> Round:
        graph, forAnchors = self._graph, self._forAnchors()
        unknown, unread, sources = [], [], []
        for visit in self.destinations():
            answer = graph.answer(visit.url)
            if not graph.isSettled(visit.url):
                unknown.append(visit)
            elif graph.gapAt(visit.url, visit.kind) == NOT_READ:
                sources.append(visit)
            elif answer and answer.isPage and not answer.isRead and visit.url in forAnchors:
                unread.append(visit)
        again = [*self._once("links", sources), *self._once("anchors", unread)]
        return Round([*self._once("status", unknown), *again], forAnchors)

    def _probes(self) -> Round:
        isFolder = FOLDER_FACT in self._graph.facts
        probes = probesFor(self._graph, besideTargets=self._isLive)
        needed = (url for url in probes if not self._graph.answer(url) and not (isFolder and self._graph.isOwn(url)))
        return self._forText(needed)

    def _lookalikes(self) -> Round:
        untold = [answer.url for answer in toCompare(self._graph) if answer.text is None]
        if not untold:
            return Round()
        with StoredCrawl(self._path) as stored:
            return self._forText(url for url in untold if not storedText(stored, url))

    def _lastTries(self, now: float) -> Round:
        graph, failed = self._graph, []
        quiet = graph.quietHosts(now)
        for visit in self.destinations():
            answer = graph.answer(visit.url)
            if answer is None or not answer.hasFailed or answer.isLastTry or answer.error == "redirect-loop":
                continue
            if urls.hostOf(visit.url) not in quiet:
                failed.append(visit)
        return Round(self._once("last try", failed), self._forAnchors(), isLastTry=True)

    def _forAnchors(self) -> set[str]:
        wanted: set[str] = set()
        for url, inlinks in self._graph.inlinks.items():
            chains = self._graph.chainsOf(url)
            if inlinks.isForReaders and any(map(anchorIn, (*inlinks.fragments, chains[0].fragment or ""))):
                wanted.update(chain.url for chain in chains)
        return wanted

    def _forText(self, addresses: Iterable[str]) -> Round:
        visits = self._once("text", (Visit(url, kind="link") for url in addresses))
        return Round(visits, forText={visit.url for visit in visits})

    def _once(self, reason: str, visits: Iterable[Visit]) -> list[Visit]:
        new = {visit.url: visit for visit in visits if (reason, visit.url) not in self._asked}
        self._asked.update((reason, url) for url in new)
        return list(new.values())
