"""From a graph to its report: the findings, with every link that leads to each."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from walker.errors import HostDown, HostPaused, classOf
from walker.formats.listing import Referrer
from walker.linkcheck.access import isAllNofollow, sentToSignIn
from walker.linkcheck.findings import VERDICTS, Finding
from walker.linkcheck.flaws import flawsIn
from walker.linkcheck.graph import LinkGraph
from walker.linkcheck.judging import Judge
from walker.linkcheck.references import isForMachines
from walker.linkcheck.report import Report
from walker.linkcheck.storage import Target
from walker.linkcheck.suggestions import MOST_SUGGESTIONS, Neighbours
from walker.linkcheck.suspicion import Suspicion, suspicionInSpelling
from walker.linkcheck.undecided import undecidedAmong
from walker.linkcheck.verdicts import MISSING, verdictOn
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link
from walker.policy.filters import firstMatch
from walker.policy.machines import FOR_A_SCRIPT
from walker.site.coverage import SAMPLED
from walker.site.folders import FOLDER_FACT
from walker.store.sqlite.reader import StoredCrawl

#: The fact that holds the patterns that the crawl's own check ignored.
IGNORE_FACT = "check ignore"

_SIGNED_OUT = "pages that redirect to the sign-in page"
_BY_REASON = {"robots": "robots.txt", "action": "links that seem to change something; see --allow-action"}
_NEVER_HTML = frozenset({"image", "script", "stylesheet"})
_RANKS = {verdict: rank for rank, verdict in enumerate(VERDICTS)}


def readFindings(path: str | os.PathLike[str]) -> Report:
    """
    What a crawl file shows, with no request made. It blocks, and the file may still be being written.

    Of a plain crawl, the assets and external links are unchecked, and the report is then not complete.
    """
    with StoredCrawl(path) as stored:
        return _reportAsStored(LinkGraph(stored), stored)


def readFailing(path: str, wasFailing: set[str]) -> set[str]:
    """The targets that fail, and those of `wasFailing` that are not known to be mended. It blocks."""
    with StoredCrawl(path) as stored:
        graph = LinkGraph(stored)
        failing = {finding.target for finding in _reportAsStored(graph, stored).failures}
        unfound = {target.partition("#")[::2]: target for target in wasFailing - failing}
        return failing | {unfound[each] for each in undecidedAmong(unfound, graph, stored)}


def _reportAsStored(graph: LinkGraph, stored: StoredCrawl) -> Report:
    return reportOf(graph, stored, Judge(graph, stored).findings(), graph.facts.get(IGNORE_FACT, ()))


def reportOf(graph: LinkGraph, stored: StoredCrawl, judged: Iterable[Finding], ignore: Sequence[str]) -> Report:
    findings = {(finding.url, finding.fragment or ""): finding for finding in judged}
    _addSuspicions(findings, graph)
    _addPagesAsAssets(findings, graph)
    _addReferrers(findings, graph, stored)
    targets = set(graph.run.targets)
    patterns = [*map(re.compile, ignore), FOR_A_SCRIPT]
    shown = [
        finding
        for finding in (*findings.values(), *flawsIn(graph, stored))
        if (finding.referrers or (finding.url in targets and finding.verdict != "moved"))
        and not any(firstMatch(patterns, each) for each in (finding.url, finding.target, finding.final or finding.url))
    ]
    shown.sort(key=lambda finding: (_RANKS[finding.verdict], finding.url, finding.fragment or "", finding.detail))
    for finding in shown:
        finding.referrers.sort(key=lambda referrer: (referrer.page, referrer.line or 0, referrer.raw, referrer.text))
    _addSuggestions(shown, graph)
    hasPage = any(not (answer.hasFailed or answer.location) for answer in map(graph.answer, graph.crawled) if answer)
    starts = [graph.facts[FOLDER_FACT]] if FOLDER_FACT in graph.facts else graph.run.targets
    report = Report(shown, stored.run.finished and hasPage and not isAllNofollow(graph, stored), starts)
    unseen = Counter(_gapsIn(graph, shown, patterns).values()) + Counter({_SIGNED_OUT: sentToSignIn(graph)})
    _count(report, graph, unseen)
    report.pages = sum(answer.isPage for answer in graph.crawled.values())
    return report


def _addSuspicions(findings: dict[Target, Finding], graph: LinkGraph) -> None:
    for raw in graph.invalid:
        findings[raw, ""] = Finding("broken", raw, detail="it is not a valid URL")
    invalid = (each._replace(url=raw) for raw in graph.invalid if (each := suspicionInSpelling(raw, "link")))
    firsts: dict[str, Suspicion] = {}
    for suspicion in [*invalid, *(graph.suspicions[key] for key in sorted(graph.suspicions))]:
        firsts.setdefault(suspicion.url, suspicion)
    for url, (complaint, suggestion, _, isCertain) in firsts.items():
        finding = findings.get((url, ""))
        if finding and _RANKS[finding.verdict] < _RANKS["suspicious"]:
            finding.detail += f"; {complaint}"
            # A spelling that leads to the same missing place is no cure.
            isCure = suggestion and (url in graph.invalid or urls.join(url, suggestion.partition("#")[0]) != url)
            finding.suggestion = suggestion if isCure else None
        else:
            answer = graph.chainOf(url).answer
            detail = f"{complaint}; {finding.detail}" if finding else complaint
            verdict = "broken" if isCertain else "suspicious"
            findings[url, ""] = Finding(verdict, url, None, answer.status if answer else None, detail, suggestion)


def _addPagesAsAssets(findings: dict[Target, Finding], graph: LinkGraph) -> None:
    for url, inlinks in graph.inlinks.items():
        kinds = sorted(_NEVER_HTML.intersection(inlinks.kinds))
        earlier = findings.get((url, ""))
        if kinds and graph.isMarkup(url) and (earlier is None or earlier.verdict == "moved"):
            chain, detail = graph.chainOf(url), f"it is an HTML page, and no {' or '.join(kinds)}"
            status, final = chain.answer.status if chain.answer else None, chain.url if chain.hops else None
            findings[url, ""] = Finding("suspicious", url, None, status, detail, final=final)


def _addReferrers(findings: dict[Target, Finding], graph: LinkGraph, stored: StoredCrawl) -> None:
    faulty = {url for url, _ in findings}
    # The links on an error page are none of the site's, least of all the relative ones.
    phantoms = {url for (url, _), each in findings.items() if each.verdict == "soft-404" and not each.final}
    for page, links in graph.links(stored) if findings else ():
        if page in phantoms:
            continue
        for link in [*links.invalid, *(links[index] for index, url in enumerate(links.urls) if url in faulty)]:
            for finding in _findingsAbout(link, page, findings, graph):
                finding.referrers.append(Referrer(page, link.line, link.raw, link.text))


def _findingsAbout(link: Link, page: str, findings: dict[Target, Finding], graph: LinkGraph) -> Iterator[Finding]:
    """A link is judged by what it is for, so a finding need not concern every link to its URL."""
    whole = findings.get((link.url, ""))
    if whole and whole.verdict == "suspicious":
        # With a fragment, an image is part of an SVG that may well be inside a page.
        isPageAsAsset = link.kind in _NEVER_HTML and not link.fragment and graph.isMarkup(link.url)
        yield from [whole] if isPageAsAsset or (page, link.raw) in graph.suspicions else ()
    elif whole and (not isForMachines(link) or (whole.verdict == "broken" and whole.status in (None, *MISSING))):
        yield whole
    fragment = link.fragment or graph.chainOf(link.url).fragment
    if fragment and link.kind not in ASSET_KINDS and (part := findings.get((link.url, fragment))):
        yield part


def _addSuggestions(findings: list[Finding], graph: LinkGraph) -> None:
    missing = [each for each in findings if each.verdict in ("broken", "soft-404") and each.status in (200, 404, 410)]
    if missing:
        faulty = {finding.url for finding in missing}
        answers = filter(None, map(graph.answer, graph.inlinks.keys() - faulty))
        neighbours = Neighbours(answer.url for answer in answers if not (answer.location or verdictOn(answer)))
        for finding in missing[:MOST_SUGGESTIONS]:
            finding.suggestion = finding.suggestion or neighbours.of(finding.url)


def _gapsIn(graph: LinkGraph, shown: list[Finding], ignored: list[re.Pattern[str]]) -> dict[str, str]:
    """The pages whose links are not all known. One that is reported as broken hides nothing from the reader."""
    wanted = {(graph.chainOf(url).url, kind) for url, inlinks in graph.inlinks.items() for kind in inlinks.kinds}
    wanted.update((url, "link") for url in graph.gaps)
    broken = {graph.chainOf(each.url).url for each in shown if each.verdict == "broken" and not each.fragment}
    gaps = ((url, graph.gapAt(url, kind)) for url, kind in sorted(wanted) if url not in broken and graph.answer(url))
    return {url: f"the links of a page, since {why}" for url, why in gaps if why and not firstMatch(ignored, url)}


def _count(report: Report, graph: LinkGraph, unchecked: Counter[str]) -> None:
    """`unchecked` starts with the pages that answered, but did not show what they hold."""
    report.complete &= not unchecked
    sampled: Counter[str] = Counter()
    for chain in map(graph.chainOf, graph.inlinks):
        refusal = graph.refusal(chain.url)
        if chain.answer:
            report.checked += 1
            # The engine gave up on the site, so what lies behind these pages was never seen.
            isGivenUp = classOf(chain.answer.cause) in (HostDown, HostPaused) and graph.isOwn(chain.url)
            if isGivenUp or graph.isOutage(chain.answer):
                report.complete = False
        elif not urls.isWeb(chain.url):
            continue
        elif refusal is None or refusal.reason == "limit" or refusal.isFault:
            unchecked["not requested yet" if refusal is None else refusal.rule] += 1
            report.complete = False
        elif refusal.reason in SAMPLED:
            sampled[SAMPLED[refusal.reason]] += 1
        else:
            unchecked[_BY_REASON.get(refusal.reason, refusal.rule)] += 1
            report.complete &= chain.url not in graph.gaps
    report.unchecked, report.sampled = dict(sorted(unchecked.items())), dict(sorted(sampled.items()))
    if report.complete and SAMPLED["loop"] in sampled:
        report.complete, report.isSample = False, True
