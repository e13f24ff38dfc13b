"""Faults in a page's markup that lead to no URL: an empty address, and an image map that is not there."""

from __future__ import annotations

from collections.abc import Iterator

from walker.document.profile import EMPTY, NO_MAP
from walker.formats.listing import Referrer
from walker.linkcheck.answers import Answer
from walker.linkcheck.findings import Finding
from walker.linkcheck.graph import LinkGraph, namesItsPage
from walker.linkcheck.references import References
from walker.store.sqlite.reader import StoredCrawl


def flawsIn(graph: LinkGraph, stored: StoredCrawl) -> list[Finding]:
    findings: dict[tuple[str, str], Finding] = {}
    for page, links in graph.links(stored) if graph.hasFlaws else ():
        for finding, referrer in _flawsOn(page, graph.answer(page), links):
            findings.setdefault((finding.url, finding.detail), finding).referrers.append(referrer)
    return list(findings.values())


def _flawsOn(page: str, answer: Answer | None, links: References) -> Iterator[tuple[Finding, Referrer]]:
    for kind, markup, line in links.flaws:
        if kind == EMPTY:
            yield Finding("suspicious", "", detail=f"{markup} loads nothing"), Referrer(page, line, "", "")
        elif kind == NO_MAP:
            name = markup.rpartition("#")[2]
            detail = f"the page has no map #{name}" if "#" in markup else f"usemap needs a # before {name}"
            yield Finding("dead-anchor", page, name, detail=detail), Referrer(page, line, markup, "")
    for _, _, kind, raw, text, _, number in links.rows():
        if kind == "link" and not raw.strip() and not namesItsPage(text, answer):
            yield (
                Finding("suspicious", "", detail='<a href=""> only reloads its page'),
                Referrer(page, number, "", text),
            )
