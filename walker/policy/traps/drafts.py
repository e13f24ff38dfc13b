"""The observation of a page in the making, while the engine queues the page's links."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from itertools import compress, count

from walker._util.lazy import lazy
from walker.model.link import Link, Links
from walker.model.page import Page
from walker.policy.traps.addresses import siteOf
from walker.policy.traps.ledger import Ledger
from walker.policy.traps.novelty import Gist
from walker.policy.traps.observations import Lead, Observation, Outcome, Role, outcomeOf, read


class Draft:
    """A page that is being reported. The crawl follows no link of the `unwanted` kinds, and others if `isFollowed`."""

    def __init__(
        self, page: Page, ledger: Ledger, unwanted: Container[str], isFollowed: Callable[[Link, Page], bool]
    ) -> None:
        self.page = page
        #: The links that the frontier has taken from it, less those to URLs that were `queued` already.
        self.fresh: set[str] = set()
        self.queued: Container[str] = ()
        self._ledger = ledger
        self._unwanted = unwanted
        self._isFollowed = isFollowed

    @lazy
    def looksNew(self) -> bool:
        """A guess at the ledger's verdict, to order the page's links by."""
        return self._gists is None or self._ledger.looksNew(self.page.url, self._gists)

    def linksTo(self, isWanted: Callable[[str], bool]) -> Iterator[Link]:
        """Its links within the site, to the URLs that are wanted."""
        links, site = Links.of(self.page.links), siteOf(self.page.url)
        wanted = compress(count(), map(isWanted, links.urls))
        for link in (links[index] for index in wanted if links.kinds[index] not in self._unwanted):
            if self._isFollowed(link, self.page) and link.url != self.page.url and siteOf(link.url) == site:
                yield link

    def finished(self, refused: Container[str]) -> Observation:
        """`refused` has the URLs that the filters have kept out of the frontier."""
        leads, outcome = self._leads(refused), outcomeOf(self.page)
        isLeaf = all(lead.isExempt for lead in leads)
        gists = None if isLeaf and not self._ledger.wantsLeaf(self.page.url, self.page.visit.parent) else self._gists
        if gists is None and outcome != Outcome.EMPTY:
            outcome = Outcome.UNKNOWN
        isDeadEnd = outcome == Outcome.PAGE and not self.page.links
        return Observation(self.page.visit.url, outcome, gists or (), leads, self.page.depth, isDeadEnd=isDeadEnd)

    @lazy
    def _gists(self) -> list[Gist] | None:
        """None if the page is not to be read."""
        isReadable = outcomeOf(self.page) in (Outcome.PAGE, Outcome.FILE)
        return read(self.page, self._ledger.novelty.seen) if isReadable and self._ledger.wants(self.page.url) else None

    def _leads(self, refused: Container[str]) -> list[Lead]:
        """To keep an order takes more than the `fresh` links, since which page has a link first depends on timing."""
        fresh, waiting, settled = self.fresh, self._ledger.waiting, self._ledger.settled
        if self._ledger.isOrdered:
            unsettled = set(Links.of(self.page.links).urls) - settled
            links = self.linksTo({url for url in unsettled if url not in refused or url in waiting}.__contains__)
        else:
            links = self.linksTo(lambda url: url in fresh or url in waiting) if fresh or waiting else iter(())
        leads: dict[str, Lead] = {}
        for lead in map(Lead.of, links):
            if lead.url not in leads or leads[lead.url].role == Role.MARKED:
                leads[lead.url] = lead
        return list(leads.values())
