"""
The stopping rule, applied to one site's pages in an order that does not depend on timing.

Which of two pages has a block first, and which fetches are "in a row", depend on the order of the pages. So the ledger
is a sequential crawl on paper. It judges one page at a time, always the first in its own queue, and waits if that page
has not been observed yet. The real crawl runs ahead of it, through every URL that is in that queue.

Judging a page makes each of its links *due*, or else *waiting* in a group of suspects. A group makes a few of its
suspects due at a time, while it has patience left. The ledger's state follows from the observations alone, so a resumed
run or another worker gets the same state by being given them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from walker.policy.traps import addresses
from walker.policy.traps.novelty import Gist, Novelty
from walker.policy.traps.observations import Lead, Observation, Outcome, Role

#: A group is left after this many of its fetches in a row have brought nothing new.
PATIENCE = 400
#: The same for URLs that repeat a part of themselves, or repeat another URL with a new session id.
PATIENCE_IF_REPEATING = 40
#: A folder may be endless once it has led this many URLs further without coming to an end.
LONGEST_RUN = 10_000
#: How the names end of the groups of ``rel=nofollow`` links on pages with content, and of the two kinds above.
MARKED, REPEATING, ENDLESS = " (nofollow)", " (repeating)", " (endless)"

_LAST = 100  # a rank, after that of any URL that is not suspect
_DUE_AT_ONCE = 64  # of one group's suspects
_MOST_FOLDERS = 200
_CREDIT_FOR_AN_END = 100  # URLs
#: A page with many new blocks counts as several, since it is better evidence and costs more to read.
_BLOCKS_A_PAGE, _MOST_WEIGHT = 8, 32


@dataclass(slots=True, eq=False)
class Group:
    name: str
    #: Its suspects' fetches in a row that have brought nothing new, and how many more are due.
    streak: int = 0
    due: int = 0
    #: The URLs that pages have led to in it, less a credit for each page that came to an end.
    run: int = 0
    waiting: list[tuple[int, int, int, Entry]] = field(default_factory=list)
    shapes: Counter[object] = field(default_factory=Counter)

    @property
    def isEndless(self) -> bool:
        return self.name.endswith(ENDLESS)

    @property
    def patienceLeft(self) -> int:
        return (PATIENCE_IF_REPEATING if self.name.endswith(REPEATING) else PATIENCE) - self.streak

    @property
    def wantsMore(self) -> bool:
        """The search for an end goes deep only if it is narrow."""
        return self.due < min(self.patienceLeft, 4 if self.isEndless and self.streak else _DUE_AT_ONCE)


@dataclass(slots=True, eq=False)
class Entry:
    """A URL that has not been judged."""

    url: str
    depth: int
    #: Its group, if it is suspect, and that of the suspect that led to it.
    group: Group | None = None
    source: Group | None = None
    #: Whether it is to be read if it leads anywhere.
    isSample: bool = True
    #: Whether it is made from the URL of a page with nothing new. If it is a file, it is that page's export.
    isDerived: bool = False

    @property
    def decidesAStreak(self) -> bool:
        return any(group and not group.isEndless for group in (self.group, self.source))


class Doubt(NamedTuple):
    """A page whose `new` blocks may be noise. A second request for it will tell."""

    url: str
    new: Sequence[Gist]


class Ledger:
    """
    One site's queue on paper, and its groups.

    With `byDepth` it goes level by level, as a frontier does under a depth limit. `onSettled` is told of each URL that
    need wait no longer.
    """

    def __init__(self, onSettled: Callable[[str], None], *, byDepth: bool) -> None:
        self.novelty = Novelty()
        self.isOrdered = True
        self.waiting: dict[str, Entry] = {}
        #: The URLs that are due, judged or left, while it `isOrdered`.
        self.settled: set[str] = set()
        #: The name of the group of each URL that was left.
        self.left: dict[str, str] = {}
        #: The observations that wait for their turn.
        self.early: dict[str, Observation] = {}
        #: While this is set, the ledger waits for an observation of `Outcome.AGAIN`.
        self.doubt: Doubt | None = None
        self._onSettled = onSettled
        self._byDepth = byDepth
        self._due: dict[str, Entry] = {}
        self._queue: list[tuple[int, int, int, int, str]] = []
        self._serial = count()
        self._ahead: set[int] = set()  # the digests in `early`
        self._groups: dict[str, Group] = {}
        # The folders that have had content, and the URLs with a session id that have been due, without the id.
        self._folders: set[str] = set()
        self._sessions: set[str] = set()
        # By shape, the pages with content that were read lately, and the URLs since the last sample.
        self._yield: Counter[object] = Counter()
        self._unread: Counter[object] = Counter()
        self._doubts: Counter[tuple[str, str]] = Counter()

    @property
    def head(self) -> str | None:
        """The next page to be judged."""
        while self._queue and self._queue[0][-1] not in self._due:
            heappop(self._queue)
        return self._queue[0][-1] if self._queue else None

    def isDue(self, url: str) -> bool:
        return url in self._due

    def dueWithin(self, depth: float) -> list[str]:
        return [url for url, entry in self._due.items() if entry.depth <= depth]

    def groupOf(self, url: str) -> str:
        """The name of the group in which a URL waits or was left, if any."""
        entry = self.waiting.get(url)
        return entry.group.name if entry and entry.group else self.left.get(url, "")

    def wants(self, url: str) -> bool:
        """Whether judging a page may take its gists."""
        if entry := self._due.get(url):
            return entry.decidesAStreak or entry.isSample
        entry = self.waiting.get(url)
        return self.isOrdered or bool(entry and entry.decidesAStreak) or self._takesSample(url)

    def wantsLeaf(self, url: str, parent: str | None) -> bool:
        """The same for a page that leads nowhere, whose verdict matters only to a streak."""
        if entry := self._due.get(url):
            return entry.decidesAStreak
        return not self.isOrdered or url in self.waiting or parent in self.early

    def looksNew(self, url: str, gists: Sequence[Gist]) -> bool:
        """Whether a page has something that no page has had, counting those that wait for their turn."""
        new = self.novelty.newIn(gists, self._folderOf(url).name)
        return not all(self._ahead.issuperset(gist.digests) for gist in new)

    def suspicionOf(self, lead: Lead, page: str, depth: int, *, hasContent: bool) -> str | None:
        """How the name ends of the group in which a link must wait, or None if it is not suspect."""
        if lead.isExempt:
            return None
        if self._sessions and addresses.withoutSession(lead.url) in self._sessions:
            return REPEATING
        # A list's items have plain URLs. They are no more in number however the list is filtered.
        isItem = not hasContent and addresses.isFiltered(page) and "?" not in lead.url and lead.role != Role.MARKED
        if not (hasContent or isItem):
            return REPEATING if addresses.repeatsItself(lead.url) else ""
        if lead.role == Role.MARKED:
            return MARKED
        return ENDLESS if max(self._folderOf(lead.url).run, depth) > LONGEST_RUN else None

    def addTarget(self, url: str) -> None:
        if url not in self.settled:
            self.waiting.pop(url, None)
            self._accept(Entry(url, 0))

    def add(self, seen: Observation) -> None:
        """Take an observation, and judge as many pages as can be judged now."""
        if seen.outcome == Outcome.AGAIN:
            if self.doubt and self.doubt.url == seen.url:
                self.novelty.learnNoise(self.doubt.new, seen.gists, self._folderOf(seen.url).name)
                self.doubt = None
        elif seen.outcome == Outcome.LEFT:
            if (entry := self.waiting.pop(seen.url, None)) and entry.group:
                self.left[seen.url] = entry.group.name
                self._settle(seen.url)
        elif seen.hasTurn and self.isOrdered:
            self.early[seen.url] = seen
            self._ahead.update(digest for gist in seen.gists for digest in gist.digests)
        else:
            self._judge(seen)
        while not self.doubt and (head := self.head) in self.early:
            self._judge(self.early[head])
        if not self.early:
            self._ahead.clear()

    def stopOrdering(self) -> None:
        """From now on, judge pages as they come, and remember only the suspects."""
        self.isOrdered = False
        for seen in list(self.early.values()):
            self._judge(seen)
        self.settled, self._due, self._queue = set(), {}, []

    def _judge(self, seen: Observation) -> None:
        url = seen.url
        if (entry := self._due.pop(url, None)) and entry.group:
            entry.group.due -= 1
        entry = entry or self.waiting.pop(url, None) or Entry(url, seen.depth)
        self.early.pop(url, None)
        self.left.pop(url, None)
        self._settle(url)
        # Anything else in `seen.leads` depends on how far the ledger had got when the page arrived.
        leads = [lead for lead in seen.leads if lead.url not in self.settled]
        isNew = self._isNew(entry, seen, hasLeads=not all(lead.isExempt for lead in leads))
        if isNew and len(self._folders) < _MOST_FOLDERS and not (entry.group and entry.group.isEndless):
            self._folders.add(addresses.folderOf(url))
        folder = self._folderOf(url)
        joined, isEnd = self._follow(entry, leads, hasContent=isNew is not False)
        group = entry.group or folder
        if isEnd := isEnd and isNew is not False:
            folder.run = max(0, folder.run - _CREDIT_FOR_AN_END)
        if group.isEndless:  # here only an end counts as new
            group.streak = 0 if isEnd and entry.depth < LONGEST_RUN else group.streak + bool(joined)
        elif isNew is False and entry.group:
            group.streak += not seen.isDeadEnd  # which cannot be what keeps a trap going
        elif isNew:
            group.streak = 0
            if entry.source and not entry.source.isEndless:  # a bare list is worth fetching if it leads to content
                entry.source.streak = 0
        self._draw([group, entry.source or group, *joined])

    def _isNew(self, entry: Entry, seen: Observation, *, hasLeads: bool) -> bool | None:
        """Whether a page has content of its own, or None if there is no evidence either way."""
        if seen.outcome == Outcome.EMPTY or (seen.outcome == Outcome.FILE and entry.group and entry.isDerived):
            return False
        isWanted = entry.decidesAStreak or (hasLeads and entry.isSample) or not self.isOrdered
        if seen.outcome == Outcome.UNKNOWN or not isWanted:
            return None
        folder, shape = self._folderOf(seen.url).name, addresses.shapeOf(seen.url)
        new = self.novelty.newIn(seen.gists, folder)
        self.novelty.add(seen.gists)
        weight = min(1 + len(new) // _BLOCKS_A_PAGE, _MOST_WEIGHT)
        self._yield[shape] = self._yield[shape] + weight if new else self._yield[shape] // 2
        # Many pages that are new by just a block or two in one place may have a counter or a random tip there.
        if 0 < len(new) < 3 and not (new[0].isAlone or self.doubt):
            place = folder, new[0].place
            self._doubts[place] += 1
            if self._doubts[place] == (32 if all(gist.isMinor for gist in new) else 128):
                self.doubt = Doubt(seen.url, new)
        return bool(new)

    def _follow(self, page: Entry, leads: Sequence[Lead], *, hasContent: bool) -> tuple[list[Group], bool]:
        """
        Decide a page's links. Returns the groups that they have joined, and whether the page is an end.

        An end leads nowhere new, or to where another page leads too. A site that makes up its pages has none.
        """
        joined, led, meets = [], Counter[Group](), False
        for lead in leads:
            suffix = self.suspicionOf(lead, page.url, page.depth, hasContent=hasContent)
            folder, earlier = self._folderOf(lead.url), self.waiting.get(lead.url)
            if earlier and earlier.group and suffix is not None:
                if suffix == ENDLESS:
                    suffix, meets = None, True
                elif suffix != MARKED or earlier.group.name.endswith(MARKED):
                    continue
            entry = Entry(lead.url, page.depth + (lead.role != Role.HOP), source=page.group)
            entry.isDerived = not hasContent and addresses.isMadeFrom(lead.url, page.url)
            if suffix in (None, ENDLESS) and not (earlier or lead.isExempt):
                led[folder] += 1
            if suffix is None:
                self.waiting.pop(lead.url, None)
                self._accept(entry)
            else:
                joined.append(self._suspect(entry, self._group(folder.name + suffix)))
        for folder, number in led.items():
            folder.run += number
        return joined, meets or not led

    def _accept(self, entry: Entry) -> None:
        if (plain := addresses.withoutSession(entry.url)) != entry.url:
            self._sessions.add(plain)
        if self.isOrdered:
            self._makeDue(entry, addresses.rankOf(entry.url), entry.depth)

    def _suspect(self, entry: Entry, group: Group) -> Group:
        """A group's shapes take turns, the simple ones first. An endless one is searched depth first for an end."""
        entry.group, self.waiting[entry.url] = group, entry
        if self.isOrdered:
            shape, serial = addresses.shapeOf(entry.url), next(self._serial)
            group.shapes[shape] += 1
            turn = -serial if group.isEndless else group.shapes[shape] + _DUE_AT_ONCE * len(shape[1])
            heappush(group.waiting, (entry.depth * self._byDepth, turn, serial, entry))
        return group

    def _draw(self, groups: Iterable[Group]) -> None:
        for group in dict.fromkeys(groups) if self.isOrdered else ():
            while group.waiting and group.wantsMore:
                entry = heappop(group.waiting)[-1]
                if self.waiting.get(entry.url) is entry:
                    del self.waiting[entry.url]
                    group.due += 1
                    self._makeDue(entry, _LAST, 0)

    def _makeDue(self, entry: Entry, rank: int, depth: int) -> None:
        entry.isSample, self._due[entry.url] = self._takesSample(entry.url), entry
        heappush(self._queue, (entry.depth * self._byDepth, rank, depth, next(self._serial), entry.url))
        self._settle(entry.url)

    def _settle(self, url: str) -> None:
        if self.isOrdered and url not in self.settled:
            self.settled.add(url)
            self._onSettled(url)

    def _takesSample(self, url: str) -> bool:
        """The more pages of a shape have had content, the fewer are read. The others are taken to have content."""
        shape = addresses.shapeOf(url)
        self._unread[shape] += 1
        if isTaken := self._unread[shape] > self._yield[shape] // (8 << len(shape[1])):
            del self._unread[shape]
        return isTaken

    def _folderOf(self, url: str) -> Group:
        """Folders that have had no content are one group, or a trap could make up new ones for ever."""
        name = addresses.folderOf(url)
        return self._group(name if name in self._folders else addresses.rootOf(url))

    def _group(self, name: str) -> Group:
        return self._groups.get(name) or self._groups.setdefault(name, Group(name))
