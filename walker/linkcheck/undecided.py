"""A fault that a check no longer finds is mended only if the check could have found it."""

from __future__ import annotations

from collections.abc import Collection

from walker.linkcheck.graph import LinkGraph
from walker.linkcheck.storage import Target
from walker.linkcheck.verdicts import MISSING, verdictOn
from walker.site.history import lastSeen
from walker.store.sqlite.reader import StoredCrawl


def undecidedAmong(faults: Collection[Target], graph: LinkGraph, stored: StoredCrawl) -> set[Target]:
    """Those that gave no good answer, and those that are linked only from pages that are down or hidden."""
    linked = {
        (url, fragment)
        for url, fragment in faults
        if url in graph.inlinks and (not fragment or fragment in graph.inlinks[url].fragments)
    }
    unanswered = {target for target in linked if not (answer := graph.chainOf(target[0]).answer) or verdictOn(answer)}
    unlinked = set(faults) - linked
    if not unlinked:
        return unanswered
    return unanswered | (unlinked if _isAStylesheetDown(graph) else _linkedOutOfSight(unlinked, stored))


def _isAStylesheetDown(graph: LinkGraph) -> bool:
    """What it referred to is not kept from one check to the next, so that may be anything."""
    stylesheets = (url for url, wanted in graph.inlinks.items() if "stylesheet" in wanted.kinds)
    answers = (graph.chainOf(url).answer for url in stylesheets if graph.isOwn(url, "stylesheet"))
    return any(answer and answer.hasFailed and answer.status not in MISSING for answer in answers)


def _linkedOutOfSight(targets: set[Target], stored: StoredCrawl) -> set[Target]:
    found: set[Target] = set()
    for page in lastSeen(stored, stored.runs).values():
        if page.whole or page.run.id != stored.run.id:
            for link in page.links(stored):
                found |= targets & {(link.url, ""), (link.url, link.fragment)}
    return found
