"""The loops that can be seen from a URL alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from twisted.python.failure import Failure
from zope.interface import implementer

from walker.interfaces import IDownloadFailedHook, ILoopPreventer, IVisitFilter
from walker.model import urls
from walker.model.link import Link, Refusal
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.filters import firstMatch

MAX_URL_LENGTH = 8192
_MOST_REPEATS = 4
_MOST_REPEATS_IF_SHORT = 24  # /0/1/1/0 and /a/a/b are how some sites spell a key
_MOST_REMEMBERED = 500_000
#: The names that servers give a session id and nothing else. Others are learnt, as variants.
_SESSION = re.compile(r"[;?&](jsessionid|phpsessid|aspsessionid\w{0,8}|cftoken|oscsid|zenid)=[^;?&/]+", re.IGNORECASE)


@implementer(ILoopPreventer, IVisitFilter, IDownloadFailedHook)
class RunawayURLs:
    """
    A trap filter that looks at the URL alone.

    Refuses a URL that is too long, says one thing over and over, or is a fetched one under another session id.

    URLs that match one of `allowed` are never refused. None is rewritten, since the site may need the id.
    """

    def __init__(self, allowed: Sequence[str]) -> None:
        self._allowed = [re.compile(pattern) for pattern in allowed]
        # The first URL that was visited, by that URL without its session id.
        self._visited: dict[int, int] = {}
        self._failedOnce: set[int] = set()

    def isLoop(self, link: Link, page: Page) -> bool | str:
        trap = _trapIn(link.url) or (link.kind != "redirect" and self._sessionIn(link.url))
        return trap if trap and firstMatch(self._allowed, link.url) is None else False

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        if "=" not in visit.url or not _SESSION.search(visit.url):
            return True
        trap = visit.kind in ("link", "frame") and not visit.isSteered and self._sessionIn(visit.url)
        if trap and firstMatch(self._allowed, visit.url) is None:
            return Refusal(trap, "loop")
        if len(self._visited) > _MOST_REMEMBERED:
            self._visited.clear()
            self._failedOnce.clear()
        self._visited.setdefault(_withoutSession(visit.url), hash(visit.url))
        return True

    def notifyDownloadFailed(self, visit: Visit, failure: Failure) -> None:
        """The page may yet be had under another id, but only one more is tried."""
        rest = _withoutSession(visit.url)
        if rest not in self._failedOnce and self._visited.get(rest) == hash(visit.url):
            self._failedOnce.add(rest)
            del self._visited[rest]

    def _sessionIn(self, url: str) -> str | None:
        found = _SESSION.search(url) if self._visited else None
        if found and self._visited.get(_withoutSession(url), hash(url)) != hash(url):
            return f"session id: {urls.originOf(url)}/*{found[1]}=*"
        return None


def _withoutSession(url: str) -> int:
    return hash(_SESSION.sub("", url))


def _trapIn(url: str) -> str | None:
    if len(url) > MAX_URL_LENGTH:
        return f"URLs over {MAX_URL_LENGTH} characters: {urls.originOf(url)}/*"
    path, _, query = urls.pathAndQueryOf(url).partition("?")
    if (segment := _repeated(path.split("/")[1:])) is not None:
        return f"repeating path: {urls.originOf(url)}/*{segment}/*{segment}/*"
    if parameter := _repeated(query.split("&")):
        return f"repeating query: {urls.originOf(url)}{path}?*{parameter}&*{parameter}*"
    return None


def _repeated(parts: list[str]) -> str | None:
    if len(parts) <= _MOST_REPEATS or len(parts) - len(set(parts)) < _MOST_REPEATS:
        return None
    for part, count in Counter(parts).items():
        if count > (_MOST_REPEATS_IF_SHORT if len(part) <= 2 or part.isdigit() else _MOST_REPEATS):
            return part
    return None
