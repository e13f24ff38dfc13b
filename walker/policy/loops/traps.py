from __future__ import annotations

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from zope.interface import implementer

from walker.interfaces import IDownloadEndHook, IFactHook, ILoopPreventer, IVisitFilter
from walker.model import urls
from walker.model.link import Link, Refusal
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.loops.families import CALENDAR, CHAIN, FACETS, Families, Kind, calendarStem, choicesIn
from walker.policy.loops.novelty import SAMPLE, Memory, News
from walker.policy.loops.override import Override

_FACT = "trap "
_MOST_REMEMBERED = 20_000
_TRUSTED, _MOST_CREDIT, _PENALTY = 50, 100, 10
_NUMBER = re.compile(r"\d{1,18}")
_NONCE = re.compile(r"\d{10}|[0-9a-fA-F]{16}")


@dataclass
class _Family:
    kind: Kind
    name: str
    memory: Memory
    #: The share of its kind's patience that it has used up since it last brought anything new.
    barren: float = 0.0
    #: The query parameters that its pages have had.
    choices: set[str] = field(default_factory=set)
    #: It rises with each page that brings something new, and falls fast with each that does not.
    credit: int = 0
    _unread: int = 0

    def isTakenOnTrust(self) -> bool:
        """A blog's dated posts and a wiki's queries are families too, and are only sampled while they thrive."""
        isThriving = self.kind in (CALENDAR, FACETS) and self.credit >= _TRUSTED
        self._unread = (self._unread + 1) % SAMPLE if isThriving else 0
        return self._unread > 0


@implementer(IDownloadEndHook, ILoopPreventer, IVisitFilter, IFactHook)
class BarrenFamilies:
    """
    Ends a family of URLs that feeds itself once it has stopped yielding new text, pictures or ways out.

    Even then it refuses only what a page with nothing new leads to, and queries made wholly of parameters
    that have been tried. A link into the family from outside is still followed.
    """

    def __init__(self, override: Override, learn: Callable[[str, Any], object]) -> None:
        self._override = override
        self._learn = learn
        self._classifier = Families()
        self._families: dict[str, _Family] = {}
        self._traps: set[str] = set()
        # The family of each page that had nothing new, by a checksum of its URL.
        self._stalePages: dict[int, str] = {}

    def notifyDownloadEnd(self, page: Page) -> None:
        if page.status >= 300 and page.status != 304:
            return
        self._classifier.visited(page.url, page.parent)
        family = self._familyOf(page.url, page.parent, page.depth)
        source = self._familyOfStale(page.parent)
        if family is None:
            if source and page.contentType != "text/calendar" and source.memory.learn(page) is News.CONTENT:
                source.barren = 0.0
            return
        choices = choicesIn(page.url.partition("?")[2]) if family.kind is FACETS else set()
        isRearranged = bool(choices) and choices <= family.choices
        if len(family.choices) < _MOST_REMEMBERED:
            family.choices |= choices
        if source is None and not isRearranged and family.isTakenOnTrust():
            return
        news = family.memory.learn(page, byWord=isRearranged)
        if news is News.CONTENT:
            # A list with nothing new of its own is not barren while what it lists is new.
            family.barren = (source or family).barren = 0.0
            family.credit = min(family.credit + 1, _MOST_CREDIT)
            return
        family.credit = max(family.credit - _PENALTY, 0)
        if len(self._stalePages) >= _MOST_REMEMBERED:
            del self._stalePages[next(iter(self._stalePages))]
        self._stalePages[_checksum(page.url)] = family.name
        kind = family.kind
        family.barren += 1 / (kind.patience if news is News.NOTHING else kind.patienceWithNumbers)
        if family.barren >= 1 and family.name not in self._traps:
            self._traps.add(family.name)
            stale = [page for page, name in self._stalePages.items() if name == family.name]
            self._learn(_FACT + family.name, stale)

    def notifyFact(self, key: str, value: Any) -> None:
        if key.startswith(_FACT):
            self._traps.add(key.removeprefix(_FACT))
            self._stalePages.update(dict.fromkeys(value, key.removeprefix(_FACT)))

    def isLoop(self, link: Link, page: Page) -> bool | str:
        source = self._familyOfStale(page.url)
        # Every day of a calendar may have links of its own, so there only what they lead to counts.
        if source and source.kind is not CALENDAR and self._leadsOut(link.url, page.url, page.depth + 1, source.name):
            source.barren = 0.0
        return self._trapOf(link.url, page.url, page.depth + 1) or False

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        trap = self._trapOf(visit.url, visit.parent, visit.depth)
        return Refusal(trap, "loop") if trap else True

    def _trapOf(self, url: str, parent: str | None, depth: int) -> str | None:
        if not self._traps or parent is None or url in self._override:
            return None
        source = self._stalePages.get(_checksum(parent))
        if source is not None and source in self._traps and not self._leadsOut(url, parent, depth, source):
            return source
        family = self._familyOf(url, parent, depth)
        if family and family.kind is FACETS and family.name in self._traps:
            return family.name if choicesIn(url.partition("?")[2]) <= family.choices else None
        return None

    def _leadsOut(self, url: str, parent: str, depth: int, familyName: str) -> bool:
        """Whether a link is more than the family's next member, or its page's own address in another form."""
        family = self._familyOf(url, parent, depth)
        if family and family.name == familyName:
            return False
        if url.partition("?")[0] == parent.partition("?")[0] and not familyName.startswith(CHAIN.name):
            return False
        return not (
            _echoes(url, parent) or _NONCE.search(url.partition("?")[2]) or all(map(calendarStem, (url, parent)))
        )

    def _familyOfStale(self, url: str | None) -> _Family | None:
        return self._families.get(self._stalePages.get(_checksum(url), "")) if url and self._stalePages else None

    def _familyOf(self, url: str, parent: str | None, depth: int) -> _Family | None:
        found = self._classifier.of(url, parent, depth)
        if found is None:
            return None
        kind, pattern = found
        name = f"{kind.name}: {pattern}"
        if name not in self._families:
            if len(self._families) >= _MOST_REMEMBERED:
                del self._families[next(iter(self._families))]
            self._families[name] = _Family(kind, name, kind.memory())
        return self._families[name]


def _echoes(url: str, parent: str) -> bool:
    """Whether `url` carries its parent's address, or is numbered by it, as a sign-in or a print link is."""
    address, source = unquote(urls.pathAndQueryOf(url)), unquote(urls.pathAndQueryOf(parent))
    own = _NUMBER.findall(source.rstrip("/").rpartition("/")[2])
    numbers = [int(number) for number in _NUMBER.findall(address)]
    isNumberedAlike = bool(own) and all(any(abs(int(each) - number) <= 1 for number in numbers) for each in own)
    return isNumberedAlike or source in address.partition("?")[2]


def _checksum(url: str) -> int:
    """Unlike ``hash``, the same in the next process."""
    data = url.encode()
    return zlib.crc32(data) << 20 ^ zlib.adler32(data)
