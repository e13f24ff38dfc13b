from __future__ import annotations

import enum
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from zope.interface import implementer

from walker.interfaces import IDownloadEndHook, IDownloadFailedHook, IFactHook, ILoopPreventer, IVisitFilter
from walker.model import urls
from walker.model.link import Link, Refusal
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.loops.novelty import SAMPLE, passagesOf, picturesOf
from walker.policy.loops.override import Override

_FACT = "session id "
_MOST_REMEMBERED = 500_000
_LONG = 16
_COPIES_THAT_CONVICT = 20
_COPIES_FOR_EACH_DIFFERENCE = 4
_PAGES_THAT_REASSURE = 100

# A parameter with a session's name, a long opaque value, or such a value as a path segment.
_TOKEN = re.compile(
    r"""[;?&/](?:
        (?P<known>jsessionid|phpsessid|aspsessionid\w*|cftoken|oscsid|zenid)=[^;?&/]+
      | (?P<name>(?:sid|sess|session|\w*sess(?:ion)?[-_]?id))=[^;?&/]+
      | (?P<other>[\w.-]+)=(?!\d{4}-\d\d|\d\d-\d\d-)(?:(?=[\w.-]*\d)[\w.-]{6,}|[a-z]{12,})(?![^;?&/])
      | (?:\(S\(\w+\)\)|(?=[A-Za-z]*\d)[0-9A-Za-z]{16,}|[0-9a-f]{8}-[0-9a-f-]{27})(?=/)
    )""",
    re.IGNORECASE | re.VERBOSE,
)


class _Suspicion(enum.IntEnum):
    SHORT = enum.auto()
    LONG = enum.auto()
    NAMED_LIKE_ONE = enum.auto()
    CERTAIN = enum.auto()


@implementer(IDownloadEndHook, IDownloadFailedHook, ILoopPreventer, IVisitFilter, IFactHook)
class SessionIds:
    """
    Fetches a page once however many session ids it is linked under.

    A token is a session id if its name says so, or if pages that differ only in it keep being the same. A
    short one must do that at two addresses, since at one it may be the number of an item.
    URLs are never rewritten, since the site may need the id.
    """

    def __init__(self, override: Override, learn: Callable[[str, Any], object]) -> None:
        self._override = override
        self._learn = learn
        self._convicted: set[str] = set()
        self._copies: Counter[str] = Counter()
        self._addresses: defaultdict[str, set[int]] = defaultdict(set)
        self._differences: Counter[str] = Counter()
        self._pagesSinceCopy: Counter[str] = Counter()
        # By the URL without its token: the first URL that was visited, and what that page said.
        self._visited: dict[int, int] = {}
        self._contents: dict[int, int] = {}
        self._failedOnce: set[int] = set()

    def notifyFact(self, key: str, value: Any) -> None:
        if key.startswith(_FACT):
            self._convicted.add(key.removeprefix(_FACT))

    def isLoop(self, link: Link, page: Page) -> bool | str:
        return link.kind != "redirect" and (self._trapOf(link.url) or False)

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        if visit.kind != "redirect" and (trap := self._trapOf(visit.url)):
            return Refusal(trap, "loop")
        if len(self._visited) > _MOST_REMEMBERED:
            self._visited.clear()
            self._contents.clear()
            self._failedOnce.clear()
            self._pagesSinceCopy.clear()
        for _, rest, _ in _tokensIn(visit.url):
            self._visited.setdefault(rest, hash(visit.url))
        return True

    def notifyDownloadEnd(self, page: Page) -> None:
        if page.status not in (200, 304) or page.parent is None:
            return
        for place, rest, suspicion in _tokensIn(page.url):
            if place in self._convicted or all(place != each for each, _, _ in _tokensIn(page.parent)):
                continue  # a list of items with opaque ids does not feed itself
            self._pagesSinceCopy[place] += 1
            if self._pagesSinceCopy[place] > _PAGES_THAT_REASSURE and self._pagesSinceCopy[place] % SAMPLE:
                continue
            content = _contentOf(page, withFigures=suspicion < _Suspicion.NAMED_LIKE_ONE)
            if rest not in self._contents:
                self._contents[rest] = content
            elif self._contents[rest] != content:
                self._differences[place] += 1
            else:
                self._copies[place] += 1
                self._pagesSinceCopy[place] = 0
                self._addresses[place].add(rest)
            needed = _COPIES_THAT_CONVICT + _COPIES_FOR_EACH_DIFFERENCE * self._differences[place]
            if self._copies[place] >= needed and (suspicion > _Suspicion.SHORT or len(self._addresses[place]) > 1):
                self._convicted.add(place)
                self._learn(_FACT + place, True)

    def notifyDownloadFailed(self, visit: Visit, failure: object) -> None:
        """The page may yet be had under another id, but only one more is tried."""
        for _, rest, _ in _tokensIn(visit.url):
            if rest not in self._failedOnce and self._visited.get(rest) == hash(visit.url):
                self._failedOnce.add(rest)
                del self._visited[rest]

    def _trapOf(self, url: str) -> str | None:
        for place, rest, suspicion in _tokensIn(url):
            isCopy = self._visited.get(rest, hash(url)) != hash(url)
            if isCopy and (suspicion is _Suspicion.CERTAIN or place in self._convicted) and url not in self._override:
                return f"session id: {place}"
        return None


def _tokensIn(url: str) -> list[tuple[str, int, _Suspicion]]:
    """For each token: a pattern for its place, a hash of the URL without it, and how it looks."""
    tokens: list[tuple[str, int, _Suspicion]] = []
    if "=" not in url and max(map(len, url.split("/")[3:-1]), default=0) < _LONG:
        return tokens
    for token in _TOKEN.finditer(url, url.index("/", 8)):
        name = token["known"] or token["name"] or token["other"]
        place = f"{urls.originOf(url)}/*{name}=*" if name else f"{url[: token.start()]}/*/"
        tokens.append((place, hash(url[: token.start() + 1] + url[token.end() :]), _suspicionOf(token)))
    return tokens


def _suspicionOf(token: re.Match[str]) -> _Suspicion:
    if token["known"] or token["name"]:
        return _Suspicion.CERTAIN if token["known"] else _Suspicion.NAMED_LIKE_ONE
    return _Suspicion.LONG if len(token[0].rpartition("=")[2]) >= _LONG else _Suspicion.SHORT


def _contentOf(page: Page, *, withFigures: bool) -> int:
    """A long word with a digit in it is taken for a nonce."""
    words = (word for words in passagesOf(page) for word in words)
    said = tuple(word for word in words if word.isalpha() or (withFigures and len(word) < 8))
    return hash((said, *(picture.rpartition("/")[2].partition(";")[0] for picture in picturesOf(page))))
