"""Fetching a changed page again at once, so that a diff can tell an edit from noise."""

from __future__ import annotations

import re
from collections import Counter, deque
from contextlib import suppress
from weakref import WeakKeyDictionary

from twisted.internet.defer import DeferredLock

from walker._util.threads import Threads
from walker._util.waiting import sleep
from walker.document.edits import Comparison, Edit, Side
from walker.document.noise import SAMPLES, Evidence, SiteNoise, observe
from walker.document.versions import Version, versionsOf
from walker.errors import DownloadError, RequestRefused
from walker.interfaces import ISender
from walker.model.page import Page
from walker.model.visit import Visit
from walker.store.sqlite.journal import Journal
from walker.store.sqlite.writer import Writer

_MOST_RECHECKS = 6
_LARGEST = 2**22
_TICK = 1.05  # long enough for a clock that shows seconds
_MOST_SPOTS = 50_000
_DETOURS = 16
_DIGITS, _THOUSANDTHS = re.compile(r"\d+"), re.compile(r"\d\.\d{3}")


class Rechecker:
    """
    The further fetches of changed pages.

    A page needs none if the site's known noise explains its changes, or if they are where `SAMPLES` pages were steady.
    """

    def __init__(self, sender: ISender, journal: Journal, writer: Writer) -> None:
        self._sender = sender
        self._journal = journal
        self._writer = writer
        self._threads = Threads(sender.reactor, "walker-recheck")
        self._noise = SiteNoise()
        #: The facets and places that have had noise, and on how many pages an edit in each spot was steady.
        self._noisyPlaces: set[tuple[str, str]] = set()
        self._steady: Counter[int] = Counter()
        #: The pages to fetch between two rechecks, the least recent first, and how many had steady edits to links.
        self._detours: deque[Visit] = deque(maxlen=_DETOURS)
        self._relinked = 0
        self._detouring = DeferredLock()
        #: The `Evidence` of each page that was rechecked, as JSON.
        self.rechecks: WeakKeyDictionary[Page, str] = WeakKeyDictionary()

    def close(self) -> None:
        self._threads.stop()

    async def recheck(self, page: Page) -> None:
        if page.isPartial or page.size > _LARGEST or page.visit.request.method != "GET":
            return
        found = await self._journal.askWithoutFlushing(self._writer.resultUnlike, page.url, page.digest, page.location)
        if found is None:
            return
        (earlier, packed), reactor, run = found, self._sender.reactor, self._threads.run
        assert earlier.page
        fetchedAt = reactor.seconds()
        was, now = await run(versionsOf, earlier.page, page)
        old, new = Side(was, earlier.startedAt), Side(now, fetchedAt)
        edits = (await run(Comparison, old, new, self._noise.patterns)).edits
        if packed and edits:
            self._noteNoise((await run(Evidence.unpacked, packed, lambda: was)), was)
        if all(self._steady[_spotOf(edit)] >= SAMPLES and not self._isInNoisyPlace(edit) for edit in edits):
            return
        if any(map(_mayBeClock, edits)):
            await sleep(reactor, max(0.0, fetchedAt + _TICK - reactor.seconds()))
        self._detours.append(page.visit)
        with suppress(DownloadError, RequestRefused):
            await self._sample(page, earlier.page, old, new)

    async def _sample(self, page: Page, earlier: Page, old: Side, new: Side) -> None:
        """Fetch a page again until its changes are explained, or seem steady."""
        samples: list[Version] = []
        evidence, run = Evidence(), self._threads.run
        isRelinked, needsDetour = old.version.get("link") != new.version.get("link"), False
        while (again := await self._fetch(page.visit, needsDetour)).status == page.status:
            isSame = (again.digest, again.location) == (page.digest, page.location)
            samples.append(new.version if isSame else await run(_versionOfRecheck, earlier, again))
            known, evidence = evidence.patterns, await run(observe, new.version, samples)
            self._noise.learn(each for each in evidence.shared if not known.get(each))
            evidence.patterns = known | evidence.patterns
            self.rechecks[page] = evidence.packed()
            self._noteNoise(evidence, new.version)
            edits = (await run(Comparison, old, new._replace(evidence=evidence), self._noise.patterns)).edits
            # What is drawn from a short list may come up twice, so a place that has had noise is asked for more.
            isSuspect = any(map(self._isInNoisyPlace, edits))
            mayFollowVisitor = isRelinked and len(self._detours) > 1
            needsDetour = mayFollowVisitor and (isSuspect or (len(samples) == 1 and self._relinked < SAMPLES))
            if not (edits and (isSuspect or needsDetour)) or len(samples) == _MOST_RECHECKS:
                self._relinked += isRelinked and bool(edits)
                self._steady.update(set(map(_spotOf, edits)) if len(self._steady) < _MOST_SPOTS else ())
                return

    async def _fetch(self, visit: Visit, needsDetour: bool) -> Page:
        """A list of the pages that the visitor has seen changes only when they see another, which a detour does."""
        if not needsDetour:
            return await self._sender.fetch(_again(visit))
        async with self._detouring:  # or pages that are rechecked together would follow one another as they did before
            detour = next(each for each in self._detours if each is not visit)
            self._detours.remove(detour)
            self._detours.append(detour)
            await self._sender.fetch(_again(detour))
            return await self._sender.fetch(_again(visit))

    def _isInNoisyPlace(self, edit: Edit) -> bool:
        return (edit.what, edit.place) in self._noisyPlaces

    def _noteNoise(self, evidence: Evidence, version: Version) -> None:
        self._noisyPlaces.update(pattern[1:3] for pattern in evidence.patterns if pattern[0] in ("length", "order"))
        for what, marks in evidence.marks.items():
            noisy = {text for text, _ in marks}
            self._noisyPlaces.update((what, line.place) for line in version.get(what, ()) if line.text in noisy)


def _versionOfRecheck(earlier: Page, again: Page) -> Version:
    again.links = again.parsed.links
    return versionsOf(earlier, again)[1]


def _mayBeClock(edit: Edit) -> bool:
    """Whether only digits have changed, and too slowly for a second request to show it without a wait."""
    return _DIGITS.sub("0", edit.old) == _DIGITS.sub("0", edit.new) and not _THOUSANDTHS.search(edit.new)


def _spotOf(edit: Edit) -> int:
    """A hash of an edit's place and of the words beside it, by which the same spot is known on other pages."""
    return hash((edit.what, edit.place, *edit.lead.split()[-1:], "", *edit.trail.split()[:1]))


def _again(visit: Visit) -> Visit:
    return Visit(visit.url, visit.depth, visit.parent, "fetch", firstKind=visit.purpose, request=visit.request)
