"""Fetching a changed page again at once, so that a diff can tell an edit from a clock or a nonce."""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import suppress
from weakref import WeakKeyDictionary

from walker._util.jsontext import pack
from walker._util.threads import Threads
from walker._util.waiting import sleep
from walker.comparing.edits import REGIONS, SAMPLES, Comparison, Version, compare, sharedRegionsIn
from walker.comparing.facets import Facets, facetsOf
from walker.comparing.regions import Regions
from walker.errors import DownloadError, RequestRefused
from walker.interfaces import ISender
from walker.model.page import Page
from walker.model.visit import Visit
from walker.store.sqlite.journal import Journal
from walker.store.sqlite.writer import Writer

_MOST_RECHECKS = 3
_LARGEST = 2**22
_TICK = 1.05  # long enough for a clock that shows seconds
_MOST_PLACES = 50_000


class Rechecker:
    """
    The second fetch of changed pages, which finds noise.

    Once `SAMPLES` pages agree on whether some place is noise, an edit there needs no recheck.
    """

    def __init__(self, sender: ISender, journal: Journal, writer: Writer) -> None:
        self._sender = sender
        self._journal = journal
        self._writer = writer
        self._threads = Threads(sender.reactor, "walker-recheck")
        # For each place, on how many pages it was noise (True) and was not (False).
        self._verdicts: defaultdict[int, Counter[bool]] = defaultdict(Counter)
        self._regions: Counter[str] = Counter()
        #: The rechecks of each page that had some, as JSON.
        self.rechecks: WeakKeyDictionary[Page, str] = WeakKeyDictionary()

    def close(self) -> None:
        self._threads.stop()

    async def recheck(self, page: Page) -> None:
        if page.isPartial or page.size > _LARGEST or page.visit.request.method != "GET":
            return
        earlier = await self._journal.askWithoutFlushing(self._writer.pageUnlike, page.url, page.digest, page.location)
        if earlier is None:
            return
        fetchedAt = self._sender.reactor.seconds()
        # The regions that enough pages have shown to be noise, and then those that this one does.
        without = {name for name, pages in self._regions.items() if pages >= SAMPLES}
        changes = await self._threads.run(_compared, earlier, page, [], without)
        if all(self._isSettled(change.placeOf(span)) for change in changes for span in change.real):
            return
        if any(change.isOfNumbers(span) for change in changes for span in change.real):
            await sleep(self._sender.reactor, max(0.0, fetchedAt + _TICK - self._sender.reactor.seconds()))
        rechecks: list[Facets] = []
        with suppress(DownloadError, RequestRefused):
            # What is drawn from a short list may come up twice, so a page that has some noise is asked for more.
            while len(rechecks) < _MOST_RECHECKS and all(rechecks) and any(change.real for change in changes):
                again = await self._sender.fetch(_again(page.visit))
                if again.status != page.status:
                    break
                rechecks.append(await self._threads.run(self._differences, page, again, without))
                without.update(rechecks[-1].get(REGIONS, ()))
                changes = await self._threads.run(_compared, earlier, page, rechecks, without)
        if rechecks:
            self.rechecks[page] = pack(rechecks)
            self._regions.update(sharedRegionsIn(rechecks))
            self._learn(changes)

    def _differences(self, page: Page, again: Page, without: set[str]) -> Facets:
        if (again.digest, again.location) == (page.digest, page.location):
            return {}
        again.links = again.parsed.links
        regions = [name for name in Regions(page).unlike(Regions(again)) if name not in without]
        ours, theirs = (facetsOf(each, without.union(regions)) for each in (page, again))
        differences = {name: lines for name, lines in theirs.items() if lines != ours.get(name)}
        return differences | {REGIONS: regions} if regions else differences

    def _isSettled(self, place: tuple[str, ...]) -> bool:
        verdicts = self._verdicts.get(hash(place))
        return verdicts is not None and len(verdicts) == 1 and verdicts.total() >= SAMPLES

    def _learn(self, changes: list[Comparison]) -> None:
        for change in changes:
            for isNoise, spans in ((True, change.noise), (False, change.real)):
                for place in {hash(change.placeOf(span)) for span in spans}:
                    if place in self._verdicts or isNoise or len(self._verdicts) < _MOST_PLACES:
                        self._verdicts[place][isNoise] += 1


def _compared(earlier: Page, page: Page, rechecks: list[Facets], without: set[str]) -> list[Comparison]:
    return compare(Version(facetsOf(earlier, without)), Version(facetsOf(page, without), rechecks))


def _again(visit: Visit) -> Visit:
    return Visit(visit.url, visit.depth, visit.parent, "fetch", firstKind=visit.purpose, request=visit.request)
