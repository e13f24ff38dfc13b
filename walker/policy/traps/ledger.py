"""
The stopping rule, applied to one site's pages in an order that does not depend on timing.

Which of two pages has a block first, and which fetches are "in a row", depend on the order of the pages. So the ledger
is a sequential crawl on paper. It judges one page at a time, always the first in its own queue, and waits if that page
has not arrived. The real crawl runs ahead of it, through every URL that the ledger has found to be due.

A URL is *found* when a page links to it. Judging that page makes it *due*, or else *waiting* in a group of suspects.
Suspects become due a few at a time, when little else is, and while their group has patience left.
"""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from twisted.internet.defer import Deferred

from walker.document.blocks import Block
from walker.document.document import Document
from walker.policy.traps import addresses
from walker.policy.traps.novelty import Gist, Novelty

#: A group is left after this many of its fetches in a row have brought nothing new.
PATIENCE = 400
#: The same for URLs that repeat a part of themselves, or repeat another URL with a new session id.
PATIENCE_IF_REPEATING = 40
#: A folder may be endless once it has led this many URLs further without coming to an end.
LONGEST_RUN = 10_000
#: How the names end of the groups of ``rel=nofollow`` links on pages with content, and of the two kinds above.
MARKED, REPEATING, ENDLESS = " (nofollow)", " (repeating)", " (endless)"

_SUSPECT = 100  # a rank, after that of any other URL
_DUE_AT_ONCE = 64
_MOST_DUE = 50_000
_MOST_BACKLOG = 2**26  # bytes of pages that wait to be judged
_MOST_FOLDERS = 200
_CREDIT_FOR_AN_END = 100
_WIDEST_SAMPLE = 32


class State(enum.Enum):
    FOUND, WAITING, DUE, JUDGED = range(4)


class Lead(NamedTuple):
    """A link from a page to a URL that has not been judged."""

    entry: Entry
    isMarked: bool = False
    #: Whether it is fetched whatever the page turns out to be, as the destination of a redirect is.
    isExempt: bool = False


@dataclass(slots=True)
class Arrival:
    """What came of a visit."""

    leads: Sequence[Lead] = ()
    document: Document | None = None
    size: int = 0
    #: Whether it has content of its own, if it has no blocks. None is no evidence either way, like a timeout.
    isNew: bool | None = None
    isFile: bool = False


@dataclass(slots=True, eq=False)
class Group:
    name: str
    #: Its suspects' fetches in a row that have brought nothing new, and how many more are due.
    streak: int = 0
    due: int = 0
    #: The URLs that its pages have led on to, less a credit for each page that came to an end.
    run: int = 0
    waiting: list[tuple[tuple[int, ...], Entry]] = field(default_factory=list)
    shapes: Counter[object] = field(default_factory=Counter)

    @property
    def patienceLeft(self) -> int:
        return (PATIENCE_IF_REPEATING if self.name.endswith(REPEATING) else PATIENCE) - self.streak


@dataclass(slots=True, eq=False)
class Entry:
    """A URL that has not been judged."""

    url: str
    state: State = State.FOUND
    depth: int = 0
    group: Group | None = None
    #: The group of the page that led to it.
    source: Group | None = None
    isSuspect: bool = False
    #: Whether it takes over a parameter from a page with nothing new. If it is a file, it is that page's export.
    isSameQuery: bool = False
    isLinkedAgain: bool = False
    isStarted: bool = False
    #: Whether it may be fetched although it is not due.
    isLetGo: bool = False
    isLeft: bool = False
    hold: Deferred[None] | None = None
    arrival: Arrival | None = None

    def release(self) -> None:
        hold, self.hold = self.hold, None
        if hold:
            hold.callback(None)


class Judgement(NamedTuple):
    """What one page has changed, which a resumed run or another worker needs to know."""

    url: str
    groups: list[Group]
    digests: set[int]
    suspects: list[Entry]
    cleared: list[Entry]


class Ledger:
    """
    One site's unjudged URLs and its groups.

    Unless `isOrdered`, it judges pages as they arrive. With `byDepth` it goes level by level, as a frontier does under
    a depth limit. `fetchAgain` gives a page's blocks from a second request, and `isAllowed` says whether the user has
    exempted a URL or a group's name.
    """

    def __init__(
        self,
        onJudged: Callable[[Judgement], None],
        fetchAgain: Callable[[str], Awaitable[Sequence[Block]]],
        isAllowed: Callable[[str], bool],
        *,
        byDepth: bool,
    ) -> None:
        self.entries: dict[str, Entry] = {}
        self.novelty = Novelty()
        self.isOrdered = self.isJudging = False
        self._onJudged = onJudged
        self._fetchAgain = fetchAgain
        self._isAllowed = isAllowed
        self._byDepth = byDepth
        self._due: list[tuple[tuple[int, ...], Entry]] = []
        self._serial = count()
        self._backlog = 0
        # The blocks of the pages that have been run ahead of.
        self._ahead: set[int] = set()
        self._groups: dict[str, Group] = {}
        self._turns: dict[Group, None] = {}
        # The folders that have had content, and the URLs with a session id that are due, without the id.
        self._folders: set[str] = set()
        self._sessions: set[int] = set()
        # By shape, the pages with content that were read lately, and the pages since the last that was read.
        self._yield: Counter[object] = Counter()
        self._unread: Counter[object] = Counter()
        self._doubts: Counter[tuple[str, str]] = Counter()

    @property
    def head(self) -> Entry | None:
        """The next page to be judged."""
        return self._due[0][1] if self._due else None

    @property
    def isStalled(self) -> bool:
        """Whether every URL that is due has been started."""
        return all(entry.isStarted or entry.arrival for _, entry in self._due)

    def group(self, name: str) -> Group:
        return self._groups.get(name) or self._groups.setdefault(name, Group(name))

    def folderOf(self, url: str) -> str:
        """Folders that have had no content are one group, or a trap could make up new ones for ever."""
        folder = addresses.folderOf(url)
        return folder if folder in self._folders else addresses.rootOf(url)

    def gapFor(self, url: str) -> int:
        """How many pages like this one are taken for content between two that are read."""
        shape = addresses.shapeOf(url)
        return min(self._yield[shape] // (8 << len(shape[1])), _WIDEST_SAMPLE)

    def find(self, url: str) -> Entry:
        return self.entries.get(url) or self.entries.setdefault(url, Entry(url))

    def makeDue(self, entry: Entry, *, isSuspect: bool = False) -> None:
        if entry.state in (State.FOUND, State.WAITING):
            entry.state, entry.isSuspect = State.DUE, isSuspect
            if not (isSuspect and entry.group):
                entry.group = self.group(self.folderOf(entry.url))
            entry.group.due += isSuspect
            rank = _SUSPECT if isSuspect else addresses.rankOf(entry.url)
            heappush(self._due, (self._place(entry, rank, entry.depth * (not isSuspect), next(self._serial)), entry))
            entry.release()

    def makeWait(self, entry: Entry, group: Group) -> None:
        """A group's shapes take turns, the simple ones first. An endless one is searched depth first for an end."""
        shape, serial = addresses.shapeOf(entry.url), next(self._serial)
        group.shapes[shape] += 1
        turn = -serial if group.name.endswith(ENDLESS) else group.shapes[shape] + _DUE_AT_ONCE * len(shape[1])
        entry.state, entry.group = State.WAITING, group
        heappush(group.waiting, (self._place(entry, turn, serial), entry))
        self._turns[group] = None

    def arrive(self, entry: Entry, arrival: Arrival) -> None:
        entry.arrival = arrival
        self._backlog += arrival.size
        if not self.isOrdered:
            self.makeDue(entry, isSuspect=entry.state is State.WAITING and not entry.isLetGo)
        if self._backlog > _MOST_BACKLOG:
            self.flush()
        self.advance()

    def newIn(self, url: str, blocks: Sequence[Block]) -> list[Gist]:
        return self.novelty.newIn(url, blocks, self.folderOf(url))

    def runAhead(self, entries: Sequence[Entry]) -> None:
        """Let go of the ordinary links of pages that look new. Only the late page itself can prove that wrong."""
        for page in entries:
            if page.arrival and page.arrival.document and page.arrival.leads:
                new = {key for gist in self.newIn(page.url, page.arrival.document.blocks) for key in gist.digests}
                new -= self._ahead
                self._ahead |= new
                for lead in page.arrival.leads if new else ():
                    if not lead.isMarked:
                        lead.entry.isLetGo = True
                        lead.entry.release()

    def breakDeadlock(self) -> None:
        """Nothing can be fetched until a held URL is let go. Unless some can be made due, the suspects are left."""
        held = [entry for entry in self.entries.values() if entry.hold]
        if (self._due and not self._byDepth) or any(entry.state is State.FOUND for entry in held):
            self.flush()
        while all(entry.hold for entry in held) and self.draw(_DUE_AT_ONCE):
            pass
        if all(entry.hold for entry in held) and not self.isJudging:
            found = [entry for entry in held if entry.state is State.FOUND]
            for entry in found:
                self.makeDue(entry)
            for entry in () if found else held:
                entry.isLeft = True
                entry.release()

    def restoreGroup(self, name: str, streak: int, run: int) -> None:
        group = self.group(name)
        group.streak, group.run = streak, run

    def restorePage(self, url: str, digests: Sequence[int]) -> None:
        self.novelty.seen.update(digests)
        self._folders.add(addresses.folderOf(url))

    def advance(self) -> None:
        """Judge as many pages as can be judged now."""
        if not self.isJudging:
            self.isJudging = True
            Deferred.fromCoroutine(self._judgeInOrder())

    def draw(self, wanted: int) -> bool:
        """Make up to `wanted` suspects due, from each group in turn. Returns whether there were any."""
        drawn = 0
        while drawn < wanted and self._turns:
            del self._turns[group := next(iter(self._turns))]
            if group.waiting and group.due < group.patienceLeft:
                entry = heappop(group.waiting)[1]
                if entry.state is State.WAITING and entry.group is group:
                    self.makeDue(entry, isSuspect=True)
                    drawn += 1
                self._turns[group] = None
        return drawn > 0

    def flush(self) -> None:
        """Give up the order: stop waiting for the pages that are due, and judge all that have arrived."""
        for entry in list(self.entries.values()):
            if entry.arrival:
                self.makeDue(entry, isSuspect=entry.state is State.WAITING)
            elif entry.state is State.DUE:
                entry.arrival = Arrival()
        self.advance()

    def _place(self, entry: Entry, *keys: int) -> tuple[int, ...]:
        return (entry.depth, *keys) if self._byDepth else keys

    async def _judgeInOrder(self) -> None:
        try:
            while True:
                if self.isOrdered:
                    self.draw(_DUE_AT_ONCE - len(self._due))
                if not (self._due and self._due[0][1].arrival):
                    break
                await self._judge(heappop(self._due)[1])
        finally:
            self.isJudging = False

    async def _judge(self, entry: Entry) -> None:
        arrival, group = entry.arrival, entry.group
        assert arrival and group
        self.forget(entry)
        group.due -= entry.isSuspect
        isNew, digests = arrival.isNew, set[int]()
        if arrival.isFile and entry.isSuspect and entry.isSameQuery:
            isNew, arrival.document = False, None
        blocks = arrival.document.blocks if arrival.document and self._isSampled(entry) else None
        if blocks is not None:
            new, digests = self.novelty.add(entry.url, blocks, self.folderOf(entry.url))
            isNew, shape = bool(new), addresses.shapeOf(entry.url)
            self._yield[shape] = self._yield[shape] + 1 if isNew else self._yield[shape] // 2
            if (arrival.leads or entry.isSuspect) and self._isInDoubt(entry.url, new, len(blocks)):
                self.novelty.learnNoise(entry.url, await self._fetchAgain(entry.url), new, self.folderOf(entry.url))
        if isNew and len(self._folders) < _MOST_FOLDERS and not group.name.endswith(ENDLESS):
            self._folders.add(addresses.folderOf(entry.url))
        judgement = Judgement(entry.url, [group], digests, [], [])
        isEnd = self._follow(entry, arrival.leads, isNew is not False, judgement)
        if group.name.endswith(ENDLESS):
            group.streak = 0 if isEnd and entry.depth < LONGEST_RUN else group.streak + 1
        elif isNew is False:
            group.streak += entry.isSuspect
        elif isNew:  # a bare list is worth fetching if it leads to content
            judgement.groups.extend(each for each in [entry.source] if each and not each.name.endswith(ENDLESS))
            for each in judgement.groups:
                each.streak = 0
        self._turns.update(dict.fromkeys(each for each in judgement.groups if each.waiting))
        if digests or entry.isSuspect or judgement.suspects or judgement.cleared:
            self._onJudged(judgement)

    def _follow(self, page: Entry, leads: Sequence[Lead], hasContent: bool, judgement: Judgement) -> bool:
        """Decide a page's links. Returns whether it is an end: it leads nowhere new, or to where another page does."""
        assert page.group
        led: Counter[Group] = Counter()
        query, meets = set(addresses.parametersOf(page.url)), False
        for lead in leads:
            entry, was = lead.entry, lead.entry.state
            if was is State.FOUND:
                entry.depth, entry.source = page.depth + 1, page.group
                entry.isSameQuery = not (hasContent or query.isdisjoint(addresses.parametersOf(entry.url)))
            elif was is not State.JUDGED and not entry.isLinkedAgain:
                meets = entry.isLinkedAgain = True
            if was in (State.DUE, State.JUDGED):
                continue
            folder = self.group(self.folderOf(entry.url))
            suffix = None if lead.isExempt else self._suspicionOf(lead, page, hasContent, folder)
            led[folder] += was is State.FOUND and hasContent
            if suffix is None or self._isAllowed(entry.url) or self._isAllowed(folder.name + suffix):
                judgement.cleared.extend([entry] * (was is State.WAITING))
                self.accept(entry)
            elif was is State.FOUND or (hasContent and entry.group is folder):
                self.makeWait(entry, self.group(folder.name + suffix))
                judgement.suspects.append(entry)
        isEnd = meets or not led.total()
        for folder, number in led.items():
            folder.run += number
        if isEnd:
            own = self.group(self.folderOf(page.url))
            own.run = max(0, own.run - _CREDIT_FOR_AN_END)
        return isEnd

    def _suspicionOf(self, lead: Lead, page: Entry, hasContent: bool, folder: Group) -> str | None:
        """How the name ends of the group in which a link must wait, or None if it is not suspect."""
        url = lead.entry.url
        if self._sessions and hash(addresses.withoutSession(url)) in self._sessions:
            return REPEATING
        # A list's items have plain URLs. They are no more in number however the list is filtered.
        if not hasContent and not (addresses.isFiltered(page.url) and "?" not in url and not lead.isMarked):
            return REPEATING if addresses.repeatsItself(url) else ""
        if lead.isMarked:
            return MARKED
        return ENDLESS if max(folder.run, page.depth) > LONGEST_RUN else None

    def accept(self, entry: Entry) -> None:
        if (plain := addresses.withoutSession(entry.url)) != entry.url:
            self._sessions.add(hash(plain))
        if entry.arrival or (self.isOrdered and len(self._due) < _MOST_DUE):
            self.makeDue(entry)
        else:  # a URL that the ledger does not know is fetched, and judged when it comes
            self.forget(entry)

    def forget(self, entry: Entry) -> None:
        self.entries.pop(entry.url, None)
        self._backlog -= entry.arrival.size if entry.arrival else 0
        entry.state, entry.arrival = State.JUDGED, None
        entry.release()

    def _isSampled(self, entry: Entry) -> bool:
        shape = addresses.shapeOf(entry.url)
        self._unread[shape] += 1
        if entry.isSuspect or self._unread[shape] > self.gapFor(entry.url):
            del self._unread[shape]
            return True
        return False

    def _isInDoubt(self, url: str, new: Sequence[Gist], blocks: int) -> bool:
        """Whether so many pages have been new by just a block or two in one place that it may be noise."""
        if not 0 < len(new) < min(3, blocks):
            return False
        isLikely = "?" in url or sum(len(gist.words) for gist in new) < 8
        key = self.folderOf(url), new[0].place
        self._doubts[key] += 1
        return self._doubts[key] == (32 if isLikely else 256)
