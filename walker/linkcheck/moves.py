"""
Checking a site move: each old URL should reach the right page in one permanent redirect.

A redirect map says which page is right. With a crawl of the old site in its place, the right page is the one that has
the old page's text.
"""

from __future__ import annotations

import csv
import heapq
import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from io import StringIO
from itertools import takewhile
from typing import NamedTuple

from zope.interface import implementer

from walker._util.files import readText
from walker.config.options import OptionValues
from walker.errors import UsageError
from walker.formats.listing import Referrer
from walker.interfaces import ILinkFilter
from walker.linkcheck.baseline import EMPTY, Baseline, onThisOrigin
from walker.linkcheck.findings import FAILING, RANKS, Finding, Report
from walker.linkcheck.inspection import Inspection
from walker.linkcheck.replies import CheckedSite, RedirectChain, inWords, verdictOn
from walker.model import urls
from walker.model.link import Link, Refusal
from walker.model.page import Page
from walker.model.urls import parseTarget
from walker.policy.filters import compileIgnored, firstMatch
from walker.site.access import BEHIND_SIGN_IN, Access
from walker.site.folders import NOWHERE
from walker.site.model import Site
from walker.site.rows import PageRow
from walker.store.sqlite.reader import StoredCrawl

_ADDRESS = re.compile(r"https?://|/|[\w-]+(?:\.[\w-]+)+(?::\d+)?/", re.IGNORECASE)
_NEW_BEFORE_OLD = re.compile(r".*\b(?:new|to|target|dest).*\n.*\b(?:old|from|source).*", re.IGNORECASE)
_TOKEN = re.compile(r"[\u3040-\u9fff]|\w+")  # Chinese and Japanese have no spaces
_SAMPLED, _OPENING = 100, 10
#: A destination with less of the old page's text than this is another page, and one with more than that is the same.
_LITTLE, _MOST = 0.2, 0.5
#: A phrase that more pages than this have tells nothing about which of them is meant.
_MOST_SHARING = 50


class Move(NamedTuple):
    """An old URL, the line that lists it, and either its new URL or a sample of its phrases."""

    old: str
    listed: Referrer
    new: str | None = None
    sample: frozenset[int] = frozenset()


def readMap(path: str, base: str | None) -> list[Move]:
    """Read the first two columns that hold addresses. A path is on `base`, or else on the old URL's origin."""
    text = readText(path)
    if "\0" in text:
        raise UsageError(f"{path} is not a CSV file: if it is a spreadsheet, save it as CSV")
    try:
        tables = [list(_rowsIn(text, delimiter)) for delimiter in "\t;,"]
    except csv.Error as error:
        raise UsageError(f"{path} is not a CSV file: {error}") from None
    rows = max(tables, key=lambda rows: sum(len(_addressesIn(cells)) > 1 for _, cells in rows))
    heading = list(takewhile(lambda row: not _addressesIn(row[1]), rows))
    del rows[: len(heading)]
    columns = next((found for _, cells in rows if len(found := _addressesIn(cells)) > 1), None)
    if columns is None:
        raise UsageError(f"{path} is no redirect map: it needs a column of old URLs, and then one of new URLs")
    if heading and _NEW_BEFORE_OLD.fullmatch("\n".join(_cellsAt(columns[:2], heading[-1][1]))):
        columns = [columns[1], columns[0]]
    moves: dict[tuple[str, str], Referrer] = {}
    for line, cells in rows:
        old, new = _cellsAt(columns[:2], cells)
        try:
            url = _resolved(old, base)
            moves.setdefault((url.partition("#")[0], _resolved(new, base or url)), Referrer(path, line, "", ""))
        except UsageError as error:
            raise UsageError(f"{path}, line {line}: {error}") from None
    return [Move(url, listed, new) for (url, new), listed in moves.items()]


def _rowsIn(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return ((line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("#"))


def _cellsAt(columns: list[int], cells: list[str]) -> list[str]:
    return [cells[column] if column < len(cells) else "" for column in columns]


def _addressesIn(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if _ADDRESS.match(cell)]


def _resolved(cell: str, base: str | None) -> str:
    if not _ADDRESS.match(cell):
        raise UsageError(f"{cell!r} is not a URL or a path" if cell else "it needs an old URL and a new one")
    if cell.startswith("/") and base is None:
        raise UsageError(f"{cell} is only a path: give the site's URL too, as in walker check URL --redirects FILE")
    return urls.withoutUserinfo(parseTarget(urls.join(base, cell) or cell if base and cell[0] == "/" else cell))


def _pagesOf(old: Site) -> Iterator[Move]:
    if old.folder == NOWHERE:
        raise UsageError(f"{old.stored.path} has no real URLs: it is of a folder that was given no --base-url")
    for row in (row for row in old.documents() if not row.isView):
        listed = Referrer(old.stored.path, None, "", row.title or "")
        yield Move(row.url, listed, sample=_sampleOf(_phrasesIn(old, row.url)))


def _phrasesIn(site: Site, url: str) -> list[int]:
    """The hash of each three-word phrase in a page's main content, in order."""
    words = _TOKEN.findall(site.boilerplate.strip(site.read(url)).content.text.lower())
    starts = range(max(1, len(words) - 2) if words else 0)
    return [zlib.crc32(" ".join(words[start : start + 3]).encode()) for start in starts]


def _sampleOf(phrases: list[int]) -> frozenset[int]:
    """A fair sample, and the opening phrases, which tell apart the pages that one template has filled."""
    return frozenset([*heapq.nsmallest(_SAMPLED, set(phrases)), *phrases[:_OPENING]])


class _Successors:
    """For each old page, the page of the new site that has its text. Only the `candidates` may be named."""

    def __init__(self, site: Site, moves: Sequence[Move], candidates: Callable[[PageRow], bool]) -> None:
        wanted = frozenset[int]().union(*(move.sample for move in moves))
        self._phrases: dict[str, frozenset[int]] = {}
        self._lengths: dict[str, int] = {}
        self._pagesWith: defaultdict[int, list[str]] = defaultdict(list)
        for row in (row for row in site.rows() if row.isDocument) if wanted else ():
            phrases = _phrasesIn(site, row.url)
            self._phrases[row.url], self._lengths[row.url] = wanted.intersection(phrases), len(phrases)
            for phrase in self._phrases[row.url] if candidates(row) else ():
                self._pagesWith[phrase].append(row.url)
        self.likely = {move.old: self._likelyPage(move) for move in moves}
        self._taken = set(self.likely.values())

    def isWrong(self, move: Move, end: PageRow) -> bool:
        """A page may be rewritten as it moves, so having little of the old text is not enough."""
        kept = self._shareIn(end.url, move)
        if likely := self.likely[move.old]:
            best = self._shareIn(likely, move)
            return kept < best and (2 * kept < best or end.url in self._taken)
        return bool(move.sample) and kept < _LITTLE and (end.title != move.listed.text or end.url in self._taken)

    def _likelyPage(self, move: Move) -> str | None:
        """The shortest page wins a tie, since an index or a print version may quote another whole."""
        sharing = (self._pagesWith.get(phrase, ()) for phrase in move.sample)
        found = {url for pages in sharing if len(pages) <= _MOST_SHARING for url in pages}
        best = min(found, key=lambda url: (-self._shareIn(url, move), self._lengths[url], url), default=None)
        return best if best and self._shareIn(best, move) >= _MOST else None

    def _shareIn(self, url: str, move: Move) -> float:
        return len(move.sample.intersection(self._phrases.get(url, frozenset()))) / max(1, len(move.sample))


@implementer(ILinkFilter)
class _NewSite:
    """A filter that keeps the crawl to the hosts of `homes`, and to those that they redirect to."""

    _ELSEWHERE = Refusal("not on the new site", "scope")

    def __init__(self, homes: Sequence[str]) -> None:
        self._homes = set(homes)
        self._hosts = set(map(urls.hostOf, homes))

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        if link.kind == "redirect" and page.url in self._homes:
            self._homes.add(link.url)
            self._hosts.add(urls.hostOf(link.url))
        return link.kind == "redirect" or urls.hostOf(link.url) in self._hosts or self._ELSEWHERE


class MoveCheck(Inspection[Report]):
    """``walker check --redirects``. The `targets`, if any, are the new site."""

    def __init__(self, targets: Sequence[str], options: OptionValues) -> None:
        path = os.path.relpath(options["redirects"])
        if any(map(os.path.exists, targets)):
            raise UsageError("--redirects asks a running site, so give its URL or nothing, not a folder or a file")
        self._homes = homes = [urls.withoutUserinfo(parseTarget(target)) for target in targets]
        ignored = list(map(compileIgnored, options.get("ignore", ())))
        if _isCrawlFile(path):
            with StoredCrawl(path) as stored:
                old = Site(stored)
                self._homes = homes or ([old.folder] if old.folder else stored.run.targets)
                self._moves = list(_pagesOf(old))
            starts = [*targets] or self._homes
        else:
            self._moves, options = readMap(path, homes[0] if homes else None), {**options, "no-links": True}
            self.needsText = False
            starts = [move.new.partition("#")[0] for move in self._moves if move.new]
        self._moves = [move for move in self._moves if firstMatch(ignored, move.old) is None]
        self._oldURLs = {move.old for move in self._moves}
        if not self._moves:
            raise UsageError(f"--ignore leaves no URL of {path} to check")
        super().__init__(list(dict.fromkeys([*(move.old for move in self._moves), *starts])), options)

    def report(self, known: Baseline = EMPTY) -> Report:
        with StoredCrawl(self._store) as stored:
            site = Site(stored)
            self._checked = checked = CheckedSite(site)
            self._origins = {urls.originOf(checked.chainOf(home).url) for home in self._homes}
            self._successors = _Successors(site, self._moves, self._isOnNewSite)
            locked = Access(site, checked.rows, lambda url: False).locked
        report = Report([], isFinished=checked.run.finished, targets=[self._moves[0].old])
        unchecked, seen = Counter[str](), set[str]()
        for move in self._moves:
            chain = checked.chainOf(move.old)
            finding = None if move.old in locked else self._judge(move)
            if move.old in locked or (chain.reply is None and not finding):
                refusal = checked.refusal(chain.url)
                unchecked[BEHIND_SIGN_IN if refusal is None else refusal.rule] += 1
                continue
            report.checked += 1
            if finding:
                finding.referrers, finding.final = [move.listed], chain.url if chain.hops else None
                report.findings.append(finding)
            if finding is None or finding.verdict in FAILING:
                seen.add(move.old)
        report.findings.sort(key=lambda each: (RANKS[each.verdict], each.url))
        report.unchecked = dict(unchecked)
        report.isFinished &= seen == self._oldURLs
        self.unseen = {
            (page, url) for page, url in known.faults if page or onThisOrigin(url, report.targets) not in seen
        }
        return report

    def _plugin(self) -> _NewSite:
        return _NewSite(self._homes)

    def _judge(self, move: Move) -> Finding | None:
        """The gravest thing that is wrong with the way from an old URL."""
        hops, last = self._wayFrom(move.old)
        first, end, reply = self._checked.reply(move.old), last.url, last.reply
        if first is None:
            return None
        right = move.new or self._successors.likely[move.old]

        def finding(verdict: str, detail: str, suggestion: str | None = right) -> Finding:
            return Finding(verdict, move.old, None, (reply or first).status, detail, suggestion)

        if reply and (fault := verdictOn(reply)):
            way = "" if last.isLoop else f", after a redirect to {end}" if hops else ", with no redirect"
            return finding(fault[0], fault[1] + way)
        if not hops and self._shouldRedirect(move):
            return finding("no-redirect", f"it answers {inWords(first.status or 0)} itself")
        if move.new and end != self._wayFrom(move.new.partition("#")[0])[1].url:
            return finding("wrong-page", f"it ends at {end}")
        if reply and not move.new and self._successors.isWrong(move, self._checked.rows[end]):
            return finding("wrong-page", f"it ends at {end}, which lacks the old page's text")
        if temporary := next((status for status in hops if status in (302, 303, 307)), None):
            return finding("temporary", f"{inWords(temporary)}, on the way to {end}", None)
        return finding("chain", f"it takes {len(hops)} redirects to reach {end}", None) if len(hops) > 1 else None

    def _wayFrom(self, url: str) -> tuple[list[int | None], RedirectChain]:
        """The status of each hop, and the last chain. A page that only refreshes to another counts as a hop."""
        statuses: list[int | None] = []
        for chain in self._checked.chainsOf(url):
            statuses += (hop.status for hop in chain.hops)
            if not (chain.reply and chain.reply.refresh and self._checked.rows[chain.url].location):
                break
            statuses.append(chain.reply.status)
        return statuses, chain

    def _shouldRedirect(self, move: Move) -> bool:
        """With no map, a page may keep its URL, unless the site has left its origin or has its text at a new URL."""
        if move.new:
            return move.new.partition("#")[0] != move.old
        likely = self._successors.likely[move.old]
        hasNewURL = likely is not None and likely not in self._oldURLs
        return self._hasLeft(move.old) or (hasNewURL and not self._isOnNewSite(self._checked.rows[move.old]))

    def _isOnNewSite(self, row: PageRow) -> bool:
        """An old URL that still answers is only a leftover if nothing links to it."""
        isLeftover = row.url in self._oldURLs and not row.inlinks and row.url not in self._homes
        return not (isLeftover or row.isView or self._hasLeft(row.url))

    def _hasLeft(self, url: str) -> bool:
        """Whether the new site is at another origin than `url`."""
        return urls.originOf(url) not in self._origins


def _isCrawlFile(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(15) == b"SQLite format 3"
    return False
