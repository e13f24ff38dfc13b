"""The plugin that gives a crawl's pages to the ledgers, and holds back or leaves the URLs that are not due."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from twisted.internet.defer import CancelledError, Deferred
from zope.interface import implementer

from walker import interfaces
from walker._util.waiting import Timer, settled
from walker.errors import DownloadError, RequestRefused
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Links, Refusal, Skip
from walker.model.page import Page
from walker.model.result import Result
from walker.model.visit import Visit
from walker.policy.filters import firstMatch
from walker.policy.markers import IFirstSkipHook
from walker.policy.traps import TRAP_FACT, addresses
from walker.policy.traps.drafts import Draft
from walker.policy.traps.ledger import ENDLESS, Ledger
from walker.policy.traps.observations import Lead, Observation, Outcome, Role, outcomeOf, read

MAX_URL_LENGTH = 8192
#: After this many URLs, pages are judged as they come, so that memory does not grow with the crawl.
MOST_IN_ORDER = 50_000
#: The seconds for which a site's connections may stand idle behind one slow page.
LONGEST_STALL = 0.5

_LAST = -100  # a priority
_ANY_DEPTH = 2**29


@dataclass(eq=False)
class _Site:
    ledger: Ledger
    holds: dict[str, tuple[Visit, Deferred[None]]] = field(default_factory=dict)
    #: The sitemaps that its robots.txt has just named.
    sitemaps: list[Lead] = field(default_factory=list)
    isAskingAgain: bool = False
    #: Whether a visit has started since the last look for stalls, and the slow page that the crawl is running past.
    hasMoved: bool = True
    stalledOn: str | None = None

    def expects(self, url: str, parent: str | None) -> bool:
        """Whether the ledger will come to a URL in its own order."""
        return self.ledger.isDue(url) or (parent in self.ledger.early and url not in self.ledger.settled)

    def release(self, url: str) -> None:
        if hold := self.holds.pop(url, None):
            hold[1].callback(None)

    def stopOrdering(self) -> None:
        self.ledger.stopOrdering()
        for url in list(self.holds):
            self.release(url)

    def nudge(self) -> None:
        """Have the engine ask again, in case it is waiting because all that is left is held."""
        self.release(next(iter(self.holds), ""))


@implementer(
    interfaces.ILoopPreventer,
    interfaces.ILinkRanker,
    interfaces.IVisitHolder,
    interfaces.IVisitFilter,
    interfaces.ITargetHook,
    interfaces.IDownloadEndHook,
    interfaces.IOutput,
    interfaces.IFactHook,
    interfaces.ILifecycle,
    IFirstSkipHook,
)
class Traps:
    """
    The built-in loop preventer. URLs and groups whose names match one of `allowed` are never left.

    `filters` are the link filters that may refuse a URL on one page and allow it on another.
    """

    def __init__(self, allowed: Sequence[str], filters: Sequence[interfaces.ILinkFilter]) -> None:
        self._allowed = [re.compile(pattern) for pattern in allowed]
        self._filters = filters
        self._reset()

    def _reset(self) -> None:
        self._sites: dict[str, _Site] = {}
        self._drafts: dict[str, Draft] = {}
        self._room = MOST_IN_ORDER
        self._isOrdered, self._canHold = True, False
        # The links that were not queued, and so must not be waited for.
        self._refused: set[str] = set()
        # Observations are numbered, so that those of earlier runs and other workers can be taken in order.
        self._number = 0
        self._told: list[tuple[int, Observation]] = []

    def open(self, sender: interfaces.ISender) -> None:
        self._sender = sender
        self._unwanted = () if sender.settings.assets else ASSET_KINDS
        self._isStored = interfaces.IStore.providedBy(sender.frontier)
        self._stallTimer = Timer(sender.reactor, self._runPastStalls)
        self._factTimer = Timer(sender.reactor, self._catchUp)

    def close(self) -> None:
        self._stallTimer.set(None)
        self._factTimer.set(None)
        if self._isStored:  # the store will tell it all again
            self._reset()

    # Pages and their links

    def notifyTarget(self, url: str) -> None:
        if not self._hasRoomFor(1):
            return
        site = self._siteOf(url)
        if self._canHold and site.ledger.head:  # the page that the ledger waits for may be waiting for this target
            site.stopOrdering()
        site.ledger.addTarget(url)

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        ledger, draft = self._siteOf(page.url).ledger, self._draftOf(page)
        if ledger.left:  # a page with content may link to a URL that was left before it came
            for link in draft.linksTo(ledger.left.__contains__):
                if Lead.of(link).role != Role.MARKED and draft.looksNew:
                    page.follow(link)
        if ledger.isOrdered or (draft.looksNew and "nofollow" not in "".join(Links.of(page.links).rels)):
            return None
        return Deferred.fromCoroutine(self._noteQueued(draft))

    def isLoop(self, link: Link, page: Page) -> bool | str:
        isTooLong = len(link.url) > MAX_URL_LENGTH and not self._isAllowed(link.url)
        return isTooLong and f"{addresses.rootOf(link.url)} (over {MAX_URL_LENGTH:,} characters)"

    def rankLink(self, link: Link, page: Page) -> float:
        """Plain URLs come first, and suspects last."""
        site, lead = self._siteOf(page.url), Lead.of(link)
        if site is not self._siteOf(link.url):
            return -addresses.rankOf(link.url)
        self._refused.discard(link.url)
        if page.visit.kind == "robots":  # which is never reported
            site.sitemaps.append(lead)
            return 0
        if link.url not in (draft := self._draftOf(page)).queued:
            draft.fresh.add(link.url)
        if lead.isExempt:
            return 0
        suspicion = site.ledger.suspicionOf(lead, page.url, page.depth, hasContent=draft.looksNew)
        if suspicion is None or self._isAllowed(link.url):
            return -addresses.rankOf(link.url)
        return _LAST - 1 / (page.depth + 1) * (suspicion == ENDLESS)  # which is searched depth first

    def notifyLinkSkipped(self, skip: Skip) -> None:
        if skip.kind in self._unwanted or skip.reason in ("nofollow", "variant") or skip.url == skip.parent:
            return
        site = self._sites.get(addresses.siteOf(skip.url)) if urls.isWeb(skip.url) else None
        if site and (site.expects(skip.url, skip.parent) or skip.url in site.ledger.waiting or skip.reason == "robots"):
            self._observe(site, Observation(skip.url, hasTurn=site.expects(skip.url, skip.parent)))  # it was queued
        elif self._isOrdered:
            self._refused.add(skip.url)

    def write(self, result: Result) -> None:
        if not self._canHold:
            self._stopOrdering()
        visit, site = result.visit, self._siteOf(result.visit.url)
        seen = self._draftOf(result.page).finished(self._refused) if result.page else Observation(visit.url)
        self._drafts.pop(visit.key, None)
        leads, site.sitemaps = [*seen.leads, *site.sitemaps], []
        self._observe(site, seen._replace(leads=leads, hasTurn=site.expects(visit.url, visit.parent)))

    # Visits

    def holdVisit(self, visit: Visit) -> Deferred[None] | None:
        self._canHold = True
        self._catchUp()
        site = self._siteOf(visit.url)
        if not self._mustWait(site, visit):
            site.hasMoved = True
            return None
        if not self._stallTimer.isSet:
            self._stallTimer.set(LONGEST_STALL)
        hold: Deferred[None] = Deferred()
        site.holds[visit.url] = visit, hold
        return hold

    def notifyOnlyHeld(self) -> None:
        """The suspects that still wait are left, unless a ledger is stuck and might yet have made them due."""
        if self._told:
            return self._catchUp()
        for site in [site for site in self._sites.values() if site.holds]:
            ledger, depths = site.ledger, (visit.depth for visit, _ in site.holds.values())
            level = math.inf if self._sender.settings.maxDepth is None else max(depths)
            if ledger.doubt:
                self._settleDoubt(site)
                continue
            lost = [Observation(url, hasTurn=True) for url in ledger.dueWithin(level) if url not in ledger.early]
            unreached = [seen._replace(hasTurn=False) for _, seen in sorted(ledger.early.items())[:1]]
            for seen in lost or unreached or [Observation(url, Outcome.LEFT) for url in site.holds]:
                self._observe(site, seen)
            site.nudge()
        return None

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        site = self._siteOf(visit.url)
        ledger, entry = site.ledger, site.ledger.waiting.get(visit.url)
        isSpent = entry and entry.group and entry.group.patienceLeft <= 0 and not ledger.isOrdered
        if not (isSpent or visit.url in ledger.left) or self._isExempt(site, visit):
            return True
        if isSpent:
            self._observe(site, Observation(visit.url, Outcome.LEFT))
        return Refusal(ledger.left[visit.url], "loop")

    def _mustWait(self, site: _Site, visit: Visit) -> bool:
        ledger = site.ledger
        if not ledger.isOrdered or visit.url in ledger.settled or self._isExempt(site, visit):
            return False
        if visit.parent not in ledger.early:
            return visit.url in ledger.waiting
        # Only the slow page and what it leads to can prove it wrong to run ahead through likely content.
        isLikely = visit.priority > _LAST / 2 and not addresses.rankOf(visit.url)
        return not (isLikely and site.stalledOn and site.stalledOn == ledger.head)

    def _isExempt(self, site: _Site, visit: Visit) -> bool:
        if visit.isSteered or visit.kind in ("target", "redirect", "probe", "fetch"):
            return True
        return self._isAllowed(visit.url) or self._isAllowed(site.ledger.groupOf(visit.url))

    def _runPastStalls(self) -> None:
        for site in [site for site in self._sites.values() if site.holds and site.ledger.early]:
            self._stallTimer.set(LONGEST_STALL)
            if not site.hasMoved and site.stalledOn != site.ledger.head:
                site.stalledOn = site.ledger.head
                for url in [url for url, (visit, _) in site.holds.items() if not self._mustWait(site, visit)]:
                    site.release(url)
            site.hasMoved = False

    # The ledgers

    def notifyFact(self, key: str, value: Any) -> None:
        if key.startswith(TRAP_FACT):
            self._number = max(self._number, value[0])
            self._told.append((value[0], Observation.fromJSON(value[1:])))
            self._factTimer.set(0)

    def _catchUp(self) -> None:
        if self._told:
            told, self._told = sorted(self._told, key=lambda each: each[0]), []
            for _, seen in told:
                self._add(self._siteOf(seen.url), seen)
            for site in {self._siteOf(seen.url) for _, seen in told}:
                site.hasMoved = True
                self._settleDoubt(site)

    def _observe(self, site: _Site, seen: Observation) -> None:
        """Give an observation to a ledger, and keep it if another ledger would need it."""
        waiting, named = site.ledger.waiting.keys(), [seen.url, *(lead.url for lead in seen.leads)]
        isNeeded = site.ledger.isOrdered or seen.gists or seen.outcome == Outcome.AGAIN or not waiting.isdisjoint(named)
        self._add(site, seen)
        if self._isStored and (isNeeded or not waiting.isdisjoint(named)):
            self._number += 1
            self._sender.learn(
                f"{TRAP_FACT}{self._number} {addresses.digestOf(seen.url):x}", [self._number, *seen.asJSON()]
            )
        self._settleDoubt(site)

    def _add(self, site: _Site, seen: Observation) -> None:
        self._hasRoomFor(len(seen.leads))
        site.ledger.add(seen)

    def _settleDoubt(self, site: _Site) -> None:
        async def askAgain(url: str) -> None:
            site.isAskingAgain, gists = True, []
            try:
                page = await self._sender.fetch(Visit(url, kind="probe"))
                gists = read(page, site.ledger.novelty.seen) if outcomeOf(page) == Outcome.PAGE else []
            except (DownloadError, RequestRefused):
                pass
            except CancelledError:  # the crawl is ending
                return
            finally:
                site.isAskingAgain = False
            self._observe(site, Observation(url, Outcome.AGAIN, gists))
            site.nudge()

        if site.ledger.doubt and not site.isAskingAgain:
            Deferred.fromCoroutine(askAgain(site.ledger.doubt.url))

    def _siteOf(self, url: str) -> _Site:
        def onSettled(url: str) -> None:
            self._room -= 1
            site.release(url)

        if (known := self._sites.get(name := addresses.siteOf(url))) is not None:
            return known
        site = self._sites[name] = _Site(Ledger(onSettled, byDepth=self._sender.settings.maxDepth is not None))
        site.ledger.isOrdered = self._isOrdered
        return site

    def _hasRoomFor(self, count: int) -> bool:
        if self._room < count:
            self._stopOrdering()
        return self._isOrdered

    def _stopOrdering(self) -> None:
        if self._isOrdered:
            self._isOrdered, self._refused = False, set()
            for site in self._sites.values():
                site.stopOrdering()

    def _isAllowed(self, name: str) -> bool:
        return bool(self._allowed and name) and firstMatch(self._allowed, name) is not None

    def _draftOf(self, page: Page) -> Draft:
        if (draft := self._drafts.get(page.visit.key)) is None or draft.page is not page:
            ledger = self._siteOf(page.url).ledger
            draft = self._drafts[page.visit.key] = Draft(page, ledger, self._unwanted, self._isFollowed)
        return draft

    def _isFollowed(self, link: Link, page: Page) -> bool:
        isWanted = self._sender.settings.followLinks or link.kind == "redirect" or page.visit.purpose == "sitemap"
        return isWanted and urls.isWeb(link.url) and all(each.allowLink(link, page) for each in self._filters)

    async def _noteQueued(self, draft: Draft) -> None:
        """A URL that is found again by a shorter way is offered again, and must not become suspect by that."""
        linked = Links.of(draft.page.links).urls
        draft.queued = set(linked).difference(await settled(self._sender.frontier.unseen(linked, _ANY_DEPTH)))
