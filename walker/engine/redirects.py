"""Redirect chains."""

from __future__ import annotations

from walker._util.waiting import Waiters
from walker.model.visit import MAX_REDIRECTS as MAX_REDIRECTS
from walker.model.visit import Visit

_MOST_REMEMBERED = 10_000


class Redirects:
    """
    The redirect chains in progress. What one chain needs to know of the others.

    A loop's URLs may each have been queued by a link, so that no single chain goes round it. And of the
    chains that lead into one cookie check, only the first may request it.
    """

    def __init__(self) -> None:
        self._destinations: dict[str, str] = {}
        self._beingRequested: dict[str, Waiters[None]] = {}
        self._cookieChecks: set[str] = set()

    def complaint(self, visit: Visit, destination: str) -> str | None:
        """Note a redirect, and say what is wrong with it, if anything."""
        if len(visit.redirects) >= MAX_REDIRECTS:
            return f"there are over {MAX_REDIRECTS} redirects in a row"
        if len(self._destinations) >= _MOST_REMEMBERED:
            self._destinations.clear()
        self._destinations[visit.key] = onward = destination
        for _ in range(MAX_REDIRECTS):
            if onward == visit.url or destination in visit.redirects:
                return f"the redirect to {destination} goes round in a loop"
            if onward not in self._destinations:
                break
            onward = self._destinations[onward]
        return None

    def enter(self, url: str) -> None:
        self._beingRequested[url] = Waiters()

    def leave(self, url: str) -> None:
        if url in self._beingRequested:
            self._beingRequested.pop(url).fire(None)

    def bounced(self, url: str, through: list[str]) -> None:
        self._destinations.pop(url, None)
        if len(self._cookieChecks) >= _MOST_REMEMBERED:
            self._cookieChecks.clear()
        self._cookieChecks.update(through)

    async def isCookieCheck(self, url: str) -> bool:
        if url in self._beingRequested:
            await self._beingRequested[url].wait()
        return url in self._cookieChecks
