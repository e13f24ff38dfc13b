"""A check's report: its findings, what it could not see, and which of the earlier faults it has seen mended."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import cast

from walker._util.jsontext import JSONObject
from walker._version import VERSION
from walker.errors import HostDown, HostPaused, classOf
from walker.formats.listing import Referrer, counted
from walker.linkcheck.findings import Finding, Report
from walker.linkcheck.judging import Judge
from walker.linkcheck.replies import MISSING, CheckedSite, verdictOn
from walker.model import urls
from walker.policy.filters import firstMatch
from walker.site.access import BEHIND_SIGN_IN, Access
from walker.site.history import lastSeen
from walker.site.model import Site
from walker.store.sqlite import checks
from walker.store.sqlite.reader import StoredCrawl

#: The fact that holds the patterns that the crawl's own check ignored.
IGNORE_FACT = "check ignore"
#: The reason in `Report.unchecked` for a URL that no check has come to.
NOT_REQUESTED = "not requested yet"

_REASONS = {"robots": "robots.txt", "action": "links that seem to change something; see --allow-action"}
_UNFOLLOWED = "the links of pages that lie behind a page that says nofollow"


def readFindings(path: str | os.PathLike[str]) -> Report:
    """
    Report on a crawl file without making a request. It blocks, and the file may still be being written.

    After a plain crawl, the assets and external links are unchecked, so the report is not complete.
    """
    with StoredCrawl(path) as stored:
        site = Site(stored)
        stamp = _stampOf(site, _ignoredIn(stored))
        if kept := checks.readReport(stored, "check_reports", stamp):
            return _reportFrom(kept)
        report = Assessment(site).report
        if stored.run.ending:
            checks.keepReport(stored, "check_reports", stamp, _fieldsOf(report))
        return report


def concludeRun(path: str) -> tuple[Report, set[str]]:
    """Judge a run that has just ended, and keep its report and its entry in the history. Returns both. It blocks."""
    with StoredCrawl(path) as stored:
        assessment = Assessment(Site(stored))
        assessment.keep()
        return assessment.report, assessment.addToHistory()


class Assessment:
    """The `report` on a site's latest run. By default, it is made from what the file holds."""

    def __init__(self, site: Site, checked: CheckedSite | None = None, ignore: Sequence[str] | None = None) -> None:
        self._site, self._stored = site, site.stored
        self._checked = checked = checked or CheckedSite(site)
        self._ignore = _ignoredIn(site.stored) if ignore is None else ignore
        self._patterns = list(map(re.compile, self._ignore))
        self._access = access = Access(site, checked.rows, self._isExcused)
        self._gaps = checked.gaps()
        judge = Judge(checked, site, access.locked)
        self.report = report = Report(
            judge.findings(self._patterns), targets=[site.folder] if site.folder else site.run.targets
        )
        self._failing = {finding.target for finding in report.failures}
        report.pages = sum(reply.isPage for reply in checked.crawled.values())
        report.unvisited, report.needsSignIn = site.coverage().unvisited, access.needsSignIn
        if access.obstacle:
            report.notes.append(access.obstacle)
        if judge.onViews:
            report.notes.append(f"Left out: {counted(judge.onViews, 'finding')} only on views of other pages.")
        sawAll = self._countUnchecked()
        self._hasPage = any(
            not (each.hasFailed or each.location) for each in map(checked.reply, checked.crawled) if each
        )
        report.isFinished = self._stored.run.finished and self._hasPage and sawAll and not access.obstacle

    def keep(self) -> None:
        """Keep the report in the file, and the time since when each finding has been seen."""
        earlier = checks.readFirstSeen(self._stored)
        seen = {(each.url, each.fragment or ""): each.since for each in self.report.findings if each.since}
        seen |= {target: earlier[target] for target in self._undecidedAmong(earlier.keys() - seen)}
        checks.keepFirstSeen(self._stored.path, seen)
        checks.keepReport(self._stored, "check_reports", _stampOf(self._site, self._ignore), _fieldsOf(self.report))

    def addToHistory(self) -> set[str]:
        """Write the run's entry: the links that fail, and those that failed before and were not seen to be mended."""
        history, run = checks.readFaultHistory(self._stored), self._stored.run.id
        before = history.get(max((each for each in history if each < run), default=0), set())
        unfound = {target.partition("#")[::2]: target for target in before - self._failing}
        failing = self._failing | {unfound[each] for each in self._undecidedAmong(unfound)} if self._hasPage else before
        checks.keepFaults(self._stored.path, run, failing)
        return failing

    def couldFind(self, page: str, target: str) -> bool:
        """Whether the check would have reported the link from `page` to `target`, if it were there and failing."""
        url, _, fragment = target.partition("#")
        if any(firstMatch(self._patterns, each) for each in (url, target)):
            return False
        isDecided = target in self._failing or not self._isLinked(url, fragment) or self._works(url, fragment)
        if reply := self._checked.followedUp.get(page):
            return isDecided and (reply.status in MISSING or (bool(reply.storedLinks) and not reply.unread))
        isGone = page not in self._checked.targets and not self._gaps
        return isDecided and (not page or (self._access.hasSeen(page) and (isGone or page in self._checked.rows)))

    def _isExcused(self, url: str) -> bool:
        reply = self._checked.followedUp.get(url)
        return bool(reply and reply.storedLinks) or firstMatch(self._patterns, url) is not None

    def _countUnchecked(self) -> bool:
        """Count the URLs that were checked and those that were not. Returns False if some should have been."""
        checked, report = self._checked, self.report
        # A page that is reported as broken hides nothing from a reader.
        broken = {
            checked.chainOf(each.url).url for each in report.findings if each.verdict == "broken" and not each.fragment
        }
        gaps = (why for url, why in self._gaps.items() if url not in broken and not firstMatch(self._patterns, url))
        unchecked = Counter(f"the links of a page, since {why}" for why in gaps)
        sawAll = not unchecked
        for url in checked.targets:
            chain = checked.chainOf(url)
            refusal = checked.refusal(chain.url)
            if url in self._access.locked:
                unchecked[BEHIND_SIGN_IN] += 1
            elif reply := chain.reply:
                report.checked += 1
                unchecked[_UNFOLLOWED] += (
                    reply.isPage and chain.url in checked.unfollowed and chain.url not in checked.rows
                )
                # If the engine gave up on the site, what lies behind this page was never seen.
                isGivenUp = classOf(reply.cause) in (HostDown, HostPaused) and checked.isOwn(chain.url)
                sawAll &= not (isGivenUp or checked.isOutage(reply))
            elif not urls.isWeb(chain.url) or (refusal is not None and refusal.reason in ("loop", "variant")):
                continue
            elif refusal is None or refusal.reason == "limit" or refusal.isFault:
                unchecked[NOT_REQUESTED if refusal is None else refusal.rule] += 1
                sawAll = False
            else:
                unchecked[_REASONS.get(refusal.reason, refusal.rule)] += 1
                sawAll &= chain.url not in checked.crawlGaps
        report.unchecked = dict(sorted((+unchecked).items()))
        return sawAll

    def _undecidedAmong(self, faults: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
        """The earlier faults that gave no good answer, or are linked only from pages that the run did not see."""
        if not self._stored.run.finished or self._access.obstacle:
            return set(faults)
        undecided = {fault for fault in faults if self._isLinked(*fault) and not self._works(*fault)}
        unlinked = {fault for fault in faults if not self._isLinked(*fault)}
        # What a stylesheet refers to is not kept from run to run, so it could be any of them.
        if not unlinked or self._isAStylesheetDown():
            return undecided | unlinked
        for page in lastSeen(self._stored, self._stored.run).values():
            if page.whole or page.run.id != self._stored.run.id:
                for link in page.links(self._stored):
                    undecided |= unlinked & {(link.url, ""), (link.url, link.fragment)}
        return undecided

    def _isLinked(self, url: str, fragment: str) -> bool:
        target = self._checked.targets.get(url)
        return target is not None and (not fragment or fragment in target.fragments)

    def _works(self, url: str, fragment: str) -> bool:
        """Whether `url` gave a good answer, which was read if a fragment is to be looked for in it."""
        reply = self._checked.chainOf(url).reply
        if reply is None:
            return not urls.isWeb(url)
        isUnread = bool(fragment) and reply.isHTML and not reply.isRead
        return not (verdictOn(reply) or isUnread or url in self._access.locked)

    def _isAStylesheetDown(self) -> bool:
        checked = self._checked
        stylesheets = (url for url, target in checked.targets.items() if "stylesheet" in target.kinds)
        replies = (checked.chainOf(url).reply for url in stylesheets if checked.isOwn(url, "stylesheet"))
        return any(reply and reply.hasFailed and reply.status not in MISSING for reply in replies)


def _ignoredIn(stored: StoredCrawl) -> Sequence[str]:
    return cast(Sequence[str], stored.fact(IGNORE_FACT) or ())


def _stampOf(site: Site, ignore: Sequence[str]) -> str:
    """A kept report holds for as long as this is the same, and no check has added a reply."""
    return repr((VERSION, site.stamp, *ignore))


def _fieldsOf(report: Report) -> JSONObject:
    findings = [vars(each) | {"referrers": list(map(tuple, each.referrers))} for each in report.findings]
    return {name: each for name, each in vars(report).items() if name not in ("failOn", "fileOf")} | {
        "findings": findings
    }


def _reportFrom(kept: JSONObject) -> Report:
    findings = [
        Finding(**each | {"referrers": list(map(Referrer._make, each["referrers"]))}) for each in kept["findings"]
    ]
    return Report(**kept | {"findings": findings})
