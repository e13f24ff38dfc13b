"""A fault that a check no longer finds is mended only if the check could have found it."""

from __future__ import annotations

from collections.abc import Collection

from walker.reports.check.ledger import Target
from walker.reports.check.survey import Survey
from walker.reports.check.verdicts import verdictOn
from walker.reports.sightings import lastSeen
from walker.store.reader import StoredCrawl
from walker.store.rows import StoredLinks


def undecidedAmong(faults: Collection[Target], survey: Survey, stored: StoredCrawl) -> set[Target]:
    """Those that gave no good answer, and those that are linked only from pages that are down or hidden."""
    linked = {
        (url, fragment)
        for url, fragment in faults
        if url in survey.wanted and (not fragment or fragment in survey.wanted[url].fragments)
    }
    unanswered = {target for target in linked if not (answer := survey.trail(target[0]).answer) or verdictOn(answer)}
    return unanswered | _linkedOutOfSight(set(faults) - linked, stored)


def _linkedOutOfSight(targets: set[Target], stored: StoredCrawl) -> set[Target]:
    found: set[Target] = set()
    for page in lastSeen(stored, stored.runs).values() if targets else ():
        if page.isDown or page.run.id != stored.run.id:
            for kept in stored.query("SELECT links, invalid_links FROM contents WHERE id = ?", [page.content]):
                links = StoredLinks(*kept)
                for link in (*links, *links.invalid):
                    found |= targets & {(link.url, ""), (link.url, link.fragment)}
    return found
