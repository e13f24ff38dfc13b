"""From a graph to findings, as yet without their referrers."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import takewhile

from walker.linkcheck import storage
from walker.linkcheck.anchors import deadAmong
from walker.linkcheck.answers import Answer
from walker.linkcheck.findings import Finding
from walker.linkcheck.graph import Inlinks, LinkGraph, RedirectChain
from walker.linkcheck.soft404 import Lookalikes
from walker.linkcheck.suggestions import MOST_SUGGESTIONS, Spellings
from walker.linkcheck.verdicts import inWords, verdictOn
from walker.store.runs import Run
from walker.store.sqlite.reader import StoredCrawl

_PERMANENT = (301, 308)
_CONTENT = "SELECT {} FROM results JOIN contents ON contents.id = content WHERE run = ? AND url = ?"


class Judge:
    """The judge that gives each link its verdict."""

    def __init__(self, graph: LinkGraph, stored: StoredCrawl) -> None:
        self._graph = graph
        self._stored = stored
        self._lookalikes = Lookalikes(graph, lambda answer: answer.text or storedText(stored, answer.url))
        self._earlierFaults = storage.readFaults(stored)
        self._deadAnchors = 0

    def findings(self) -> Iterator[Finding]:
        for url, inlinks in sorted(self._graph.inlinks.items()):
            chain = self._graph.chainOf(url)
            fault = self._ofTarget(url, chain)
            # A fragment on a page that is missing is one fault, not two.
            found = [fault] if fault else [*self._ofMove(url, chain), *self._ofFragments(url, inlinks)]
            for finding in found:
                finding.final = chain.url if chain.hops and not chain.isLoop else None
                if finding.verdict != "moved":
                    finding.since = self._since(finding, chain)
                yield finding

    def _ofTarget(self, url: str, chain: RedirectChain) -> Finding | None:
        answer, refusal = chain.answer, self._graph.refusal(chain.url)
        if answer is None:
            if refusal is None or refusal.reason != "robots":
                return None
            named = "robots.txt" in refusal.rule
            verdict, detail = "blocked", refusal.rule if named else f"robots.txt forbids it ({refusal.rule})"
        elif self._graph.isOutage(answer):
            verdict, detail = "unreachable", f"the site could not be reached: {answer.detail}"
        elif judged := verdictOn(self._graph.withCause(answer)):
            verdict, detail = judged
            if chain.isLoop:
                return Finding(verdict, url, None, (chain.hops or [answer])[0].status, detail)
        elif self._lookalikes.isSoft404(url):
            verdict, detail = "soft-404", "a URL that cannot exist gets the same answer"
        else:
            return None
        detail += f", after a redirect to {chain.url}" if chain.hops else ""
        return Finding(verdict, url, None, answer.status if answer else None, detail)

    def _ofMove(self, url: str, chain: RedirectChain) -> Iterator[Finding]:
        # A temporary redirect further on is the site's own business, and no address to link to.
        if permanent := list(takewhile(lambda hop: hop.status in _PERMANENT, chain.hops)):
            status, address = permanent[0].status or 0, permanent[-1].location
            onward = f", and for now to {chain.url}" if len(permanent) < len(chain.hops) else ""
            yield Finding("moved", url, None, status, f"{inWords(status)} to {address}{onward}", address)

    def _ofFragments(self, url: str, inlinks: Inlinks) -> Iterator[Finding]:
        """A page that sends its reader on may hand the fragment on too, so an anchor on any of the pages will do."""
        chains = self._graph.chainsOf(url)
        imposed, end = chains[0].fragment, chains[-1]
        pages = [chain.answer for chain in chains if chain.answer and chain.answer.isPage and chain.answer.isRead]
        wanted = inlinks.fragments if imposed is None else {imposed}
        if not (wanted and inlinks.isForReaders) or len(pages) < len(chains):
            return
        if any(chain.fragment is not None for chain in chains[1:]):
            return  # the refresh is a link, and is judged as one
        anchors = frozenset().union(*map(self._anchorsOf, pages))
        spellings = None
        for dead in sorted(deadAmong(wanted, anchors, end.url)):
            self._deadAnchors += 1
            near = None
            if self._deadAnchors <= MOST_SUGGESTIONS:
                spellings = spellings or Spellings(anchors)
                near = spellings.nearest(dead, 0.6)
            detail = f"{'the page' if end.url in (url, url + 'index.html') else end.url} has no anchor #{dead}"
            for fragment in [dead] if imposed is None else sorted({*inlinks.fragments, dead}):
                yield Finding("dead-anchor", url, fragment, pages[-1].status, detail, near and f"#{near}")

    def _anchorsOf(self, answer: Answer) -> frozenset[str]:
        isCrawled = answer is self._graph.crawled.get(answer.url)
        return self._anchorsIn(self._graph.run, answer.url) if isCrawled else frozenset(answer.anchors)

    def _since(self, finding: Finding, chain: RedirectChain) -> str:
        """The runs that the file keeps are looked at first, and the last check remembers those before them."""
        since = chain.answer.at if chain.answer else self._graph.run.startedAt
        for run in reversed([run for run in self._stored.runs if run.id < self._graph.run.id]):
            result = self._stored.result(chain.url, run, content=False)
            if result is None or finding.verdict == "soft-404":
                break
            earlier = Answer.of(chain.url, result.page, result.error, result.startedAt)
            if finding.fragment:
                anchors = self._anchorsIn(run, chain.url)
                wasFailing = bool(deadAmong([chain.fragment or finding.fragment], anchors, chain.url))
            else:
                wasFailing = verdictOn(earlier) is not None
            if not wasFailing:
                return since
            since = earlier.at
        return min(since, self._earlierFaults.get((finding.url, finding.fragment or ""), since))

    def _anchorsIn(self, run: Run, url: str) -> frozenset[str]:
        rows = self._stored.query(_CONTENT.format("anchors"), [run.id, url])
        return frozenset(anchor for (anchors,) in rows for anchor in json.loads(anchors))


def storedText(stored: StoredCrawl, url: str) -> str:
    """A page's main content, if the crawl has kept its source."""
    result = stored.result(url)
    return result.page.content.text if result and result.page and result.page.parsed.hasSource else ""
