"""From a site's links and their replies to findings. Nothing here depends on the order in which replies came."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import takewhile
from urllib.parse import unquote

from walker._util.jsontext import JSON
from walker.formats.listing import Referrer
from walker.linkcheck.findings import RANKS, Finding
from walker.linkcheck.markup import MarkupFault, faultsIn
from walker.linkcheck.replies import MISSING, CheckedSite, RedirectChain, Reply, inWords, mainTextOf, verdictOn
from walker.linkcheck.soft404 import Soft404s
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link
from walker.model.page import Page
from walker.policy.filters import firstMatch
from walker.policy.machines import FOR_A_SCRIPT, RELATIONS
from walker.site.model import Site
from walker.store.runs import Run
from walker.store.sqlite.checks import readFirstSeen

_PERMANENT = (301, 308)
_RUNS_LOOKED_AT = 10
_NEVER_HTML = frozenset({"image", "script", "stylesheet"})
# A route, or parameters such as #t=90.
_FRAGMENT_FOR_A_SCRIPT = re.compile(r"[!/?]|[\w.-]+=")
_GITHUB_PREFIX = "user-content-"
# GitHub's scripts act on these, and the page has no element for them.
_GITHUB_SCRIPTED = re.compile(r"L\d+(?:C\d+)?(?:-L\d+(?:C\d+)?)?|readme(?:-ov-file)?|(?:issuecomment|diff|event)-.+")
#: For URLs and for anchors. More faults than this have a common cause, and are not typing mistakes.
MOST_SUGGESTIONS = 500

_MOST_COMPARED = 20_000
_MOST_PLACES = 5000
_LONGEST_COMPARED = 200


class Judge:
    """Gives each link its verdict. The `locked` URLs get none, since only a sign-in page was seen in their place."""

    def __init__(self, checked: CheckedSite, site: Site, locked: Collection[str]) -> None:
        self._checked, self._site, self._locked = checked, site, locked
        self._soft404s = Soft404s(checked, lambda reply: reply.text or mainTextOf(site, reply.url))
        self._firstSeen = readFirstSeen(site.stored)
        self._deadAnchors = 0
        self._starts = set(checked.run.targets)
        #: How many findings were left out because only views of other pages have the link.
        self.onViews = 0

    def findings(self, ignored: Iterable[re.Pattern[str]]) -> list[Finding]:
        """Every finding with its referrers, sorted."""
        found = {
            (finding.url, finding.fragment or ""): finding
            for url in sorted(self._checked.targets)
            for finding in self._findingsAt(url)
        }
        self._addReferrers(found)
        patterns = [*ignored, FOR_A_SCRIPT]
        findings = [
            each
            for each in self._withMarkupFaults(found)
            if not any(firstMatch(patterns, url) for url in (each.url, each.target, each.final or each.url))
            and self._isReported(each)
        ]
        findings.sort(key=lambda each: (RANKS[each.verdict], each.url, each.fragment or "", each.detail))
        for finding in findings:
            # A page comes before its history and its other views.
            finding.referrers.sort(key=lambda each: ("?" in each.page, each.page, each.line or 0, each.raw, each.text))
        self._addSuggestions(findings)
        return findings

    def _findingsAt(self, url: str) -> Iterator[Finding]:
        chain = self._checked.chainOf(url)
        if url in self._locked:
            return
        if fault := self._faultOf(url, chain):
            found = [fault]  # a fragment on a page that is missing is no second fault
        else:
            whole = self._pageAsAsset(url, chain) or _moveOf(url, chain)
            found = [*filter(None, [whole]), *self._deadAnchorsOf(url)]
        for finding in found:
            finding.final = chain.url if chain.hops and not chain.isLoop else None
            if finding.verdict not in ("moved", "suspicious"):
                finding.since = self._since(finding, chain)
            yield finding

    def _faultOf(self, url: str, chain: RedirectChain) -> Finding | None:
        reply, refusal = chain.reply, self._checked.refusal(chain.url)
        if reply is None:
            if refusal is None or refusal.reason != "robots":
                return None
            named = "robots.txt" in refusal.rule
            verdict, detail = "blocked", refusal.rule if named else f"robots.txt forbids it ({refusal.rule})"
        elif self._checked.isOutage(reply):
            verdict, detail = "unreachable", f"the site could not be reached: {reply.detail}"
        elif judged := verdictOn(self._checked.withCause(reply)):
            verdict, detail = judged
            if chain.isLoop:
                return Finding(verdict, url, None, (chain.hops or [reply])[0].status, detail)
        elif self._soft404s.isSoft404(url):
            verdict, detail = "soft-404", "a URL that cannot exist gets the same answer"
        else:
            return None
        detail += f", after a redirect to {chain.url}" if chain.hops else ""
        return Finding(verdict, url, None, reply.status if reply else None, detail)

    def _pageAsAsset(self, url: str, chain: RedirectChain) -> Finding | None:
        kinds = sorted(_NEVER_HTML.intersection(self._checked.targets[url].kinds))
        if kinds and chain.reply and chain.reply.isPage and chain.reply.isMarkup:
            return Finding(
                "suspicious", url, None, chain.reply.status, f"it is an HTML page, and no {' or '.join(kinds)}"
            )
        return None

    def _deadAnchorsOf(self, url: str) -> Iterator[Finding]:
        """A page with a meta refresh may hand the fragment on, so an anchor on any page along the way will do."""
        target, chains = self._checked.targets[url], self._checked.chainsOf(url)
        imposed, end = chains[0].fragment, chains[-1]
        pages = [chain.reply for chain in chains if chain.reply and chain.reply.isPage and chain.reply.isRead]
        wanted = target.fragments if imposed is None else {imposed}
        if not wanted or ASSET_KINDS.issuperset(target.kinds) or len(pages) < len(chains):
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
            for fragment in [dead] if imposed is None else sorted({*target.fragments, dead}):
                yield Finding("dead-anchor", url, fragment, pages[-1].status, detail, near and f"#{near}")

    def _anchorsOf(self, reply: Reply, run: Run | None = None) -> frozenset[str]:
        isCrawled = run or reply is self._checked.crawled.get(reply.url)
        return self._site.anchorsOf(reply.url, run) if isCrawled else frozenset(reply.anchors)

    def _since(self, finding: Finding, chain: RedirectChain) -> str:
        """Look back through the last few runs. The last check remembers the time before those."""
        stored = self._site.stored
        since = chain.reply.at if chain.reply else stored.run.startedAt
        for run in reversed(stored.runs[-_RUNS_LOOKED_AT:-1]):
            result = stored.result(chain.url, run, content=False)
            if result is None or finding.verdict == "soft-404":
                break
            earlier = Reply.of(chain.url, result.page, result.error, result.startedAt)
            if finding.fragment:
                anchors = self._anchorsOf(earlier, run)
                wasFailing = bool(deadAmong([chain.fragment or finding.fragment], anchors, chain.url))
            else:
                wasFailing = verdictOn(earlier) is not None
            if not wasFailing:
                return since
            since = earlier.at
        return min(since, self._firstSeen.get((finding.url, finding.fragment or ""), since))

    def _addReferrers(self, found: dict[tuple[str, str], Finding]) -> None:
        faulty = {url for url, _ in found}
        crawled = ((page, self._site.referencesOf(page)) for page in self._site.pagesLinkingTo(faulty))
        for documents in (crawled, self._checked.documents.items()):
            for page, links in documents:
                for link in (links[index] for index, url in enumerate(links.urls) if url in faulty):
                    fragment = link.kind not in ASSET_KINDS and (
                        link.fragment or self._checked.chainOf(link.url).fragment
                    )
                    for finding in (found.get((link.url, "")), fragment and found.get((link.url, fragment))):
                        if finding and _concerns(finding, link) and not _isErrorPage(page, found):
                            finding.referrers.append(Referrer(page, link.line, link.raw, link.text))

    def _withMarkupFaults(self, found: dict[tuple[str, str], Finding]) -> list[Finding]:
        """Merge the faults in the markup with the findings about the same URLs. The graver verdict wins."""

        def faultsOn(page: Page) -> list[list[JSON]]:
            if page.status >= 300 and page.status != 304:
                return []
            return [list(fault) for fault in faultsIn(page.url, page.title, self._site.referencesOf(page.url))]

        byPage = self._site.remember("check 1", faultsOn)
        for url, references in self._checked.documents.items():
            reply = self._checked.reply(url)
            byPage[url] = list(faultsIn(url, reply.title if reply else None, references))
        inMarkup: dict[tuple[str, str], Finding] = {}
        for page in sorted(page for page in byPage if not _isErrorPage(page, found)):
            for verdict, url, fragment, detail, suggestion, line, raw, text in map(MarkupFault._make, byPage[page]):
                key = url, fragment or ("" if url else detail)
                finding = inMarkup.setdefault(key, Finding(verdict, url, fragment, None, detail, suggestion))
                finding.referrers.append(Referrer(page, line, raw, text))
        for key, finding in inMarkup.items():
            other, reply = found.get(key), self._checked.chainOf(finding.url).reply
            if other and finding.fragment:
                other.referrers += finding.referrers
            elif other and RANKS[other.verdict] <= RANKS["suspicious"]:
                other.detail += f"; {finding.detail}"
                other.referrers += set(finding.referrers).difference(other.referrers)
                # A spelling that leads to the same missing place is no cure.
                isCure = urls.join(other.url, (finding.suggestion or "").partition("#")[0]) != other.url
                other.suggestion = finding.suggestion if isCure else None
            else:
                finding.detail += f"; {other.detail}" if other else ""
                finding.status = reply.status if reply and not finding.fragment else None
                found[key] = finding
        return list(found.values())

    def _isReported(self, finding: Finding) -> bool:
        """Drop the referrers that are views of other pages, and say whether the finding is still needed."""
        everywhere = finding.referrers
        finding.referrers = [each for each in everywhere if not self._checked.isView(each.page)]
        isReported = bool(finding.referrers) or (finding.url in self._starts and finding.verdict != "moved")
        self.onViews += bool(everywhere) and not isReported
        return isReported

    def _addSuggestions(self, findings: list[Finding]) -> None:
        missing = [
            each for each in findings if each.verdict in ("broken", "soft-404") and each.status in (200, *MISSING)
        ]
        if missing:
            replies = filter(
                None, map(self._checked.reply, self._checked.targets.keys() - {each.url for each in missing})
            )
            working = (reply.url for reply in replies if not (reply.location or verdictOn(reply)))
            neighbours = Neighbours(url for url in working if url not in self._locked)
            for finding in missing[:MOST_SUGGESTIONS]:
                finding.suggestion = finding.suggestion or neighbours.of(finding.url)


def _moveOf(url: str, chain: RedirectChain) -> Finding | None:
    """A temporary redirect further on is the site's own business, and gives no address to link to."""
    if not (permanent := list(takewhile(lambda hop: hop.status in _PERMANENT, chain.hops))):
        return None
    status, address = permanent[0].status or 0, permanent[-1].location
    onward = f", and for now to {chain.url}" if len(permanent) < len(chain.hops) else ""
    return Finding("moved", url, None, status, f"{inWords(status)} to {address}{onward}", address)


def _concerns(finding: Finding, link: Link) -> bool:
    """A link is judged by what it is for, so a finding need not concern every link to its URL."""
    if finding.verdict == "suspicious":
        # With a fragment, an image is part of an SVG that may well be inside a page.
        return link.kind in _NEVER_HTML and not link.fragment
    # What only programs follow may redirect or refuse a GET by design.
    isForPrograms = not link.text and (link.rel == "profile" or RELATIONS.search(link.rel))
    isMissing = finding.verdict == "broken" and finding.status in (None, *MISSING)
    return bool(finding.fragment) or isMissing or not isForPrograms


def _isErrorPage(url: str, found: dict[tuple[str, str], Finding]) -> bool:
    """The links on a soft 404 are not the site's, least of all the relative ones."""
    finding = found.get((url, ""))
    return finding is not None and finding.verdict == "soft-404" and not finding.final


def anchorIn(fragment: str) -> str | None:
    """The part of a fragment that must be in the page; None if there is none, or it is meant for a script."""
    anchor = fragment.partition(":~:")[0]
    isJudged = anchor and not _FRAGMENT_FOR_A_SCRIPT.match(anchor) and unquote(anchor).lower() != "top"
    return anchor if isJudged else None


def deadAmong(fragments: Iterable[str], anchors: Collection[str], url: str) -> list[str]:
    """The fragments that name nothing in the page at `url`, by HTML's "find a potential indicated element"."""
    isGitHub = urls.hostnameOf(url) in ("github.com", "www.github.com", "gist.github.com")
    return [
        fragment
        for fragment in fragments
        if fragment not in anchors
        and (anchor := anchorIn(fragment))
        and not _isAmong(anchor, anchors)
        and not (isGitHub and _GITHUB_SCRIPTED.fullmatch(anchor))
    ]


def _isAmong(anchor: str, anchors: Collection[str]) -> bool:
    decoded = unquote(anchor)
    spellings = (anchor, decoded, *(_GITHUB_PREFIX + each for each in (anchor, decoded, decoded.lower())))
    return any(spelling in anchors for spelling in spellings)


class Spellings:
    """A list of names to search for the most similar. Case is ignored, and a tie goes to the first in order."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = sorted(names)[:_MOST_COMPARED]
        self._folded = list(map(_fold, self._names))

    def nearest(self, name: str, cutoff: float) -> str | None:
        from rapidfuzz import fuzz, process

        best = process.extractOne(_fold(name), self._folded, scorer=fuzz.ratio, score_cutoff=100 * cutoff - 1e-4)
        return self._names[best[2]] if best else None


def _fold(name: str) -> str:
    return unquote(name).lower()[:_LONGEST_COMPARED]


class Neighbours:
    """Working URLs to search for one like a broken one: a similar name in its folder, or the same name elsewhere."""

    def __init__(self, working: Iterable[str]) -> None:
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        self._places: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for url in sorted(working):
            folder, name = _split(url)
            self._names[folder].append(name)
            self._places[url.split("/", 3)[2], name.lower()].append(url)
        self._inFolder = cache(lambda folder: Spellings(self._names[folder]))

    def of(self, url: str) -> str | None:
        folder, name = _split(url)
        places = self._places.get((url.split("/", 3)[2], name.lower()), [])
        if len(places) == 1 and not name.startswith("index."):
            return places[0]
        if near := self._inFolder(folder).nearest(name, _cutoffFor(name)):
            return folder + near
        return Spellings(places[:_MOST_PLACES]).nearest(url, 0.93)


def _cutoffFor(name: str) -> float:
    """Three quarters of the stem must match, since a shared ``.html`` says nothing."""
    stem = name.rpartition(".")[0] or name
    return 1 - 0.25 * len(stem) / max(1, len(name))


def _split(url: str) -> tuple[str, str]:
    """The name of ``/docs/`` is ``docs/``."""
    cut = max(url.partition("?")[0].rstrip("/").rfind("/"), url.index("/", 8)) + 1
    return url[:cut], url[cut:]
