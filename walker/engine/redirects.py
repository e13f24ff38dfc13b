from __future__ import annotations

from walker.model.visit import Visit

MAX_REDIRECTS = 20  # as in browsers
_MOST_REMEMBERED = 10_000


class RedirectLoops:
    """Finds loops, even one whose URLs were each queued by a link, so that no single chain goes round it."""

    def __init__(self) -> None:
        self._destinations: dict[str, str] = {}

    def complaint(self, visit: Visit, destination: str) -> str | None:
        """Note a redirect, and say what is wrong with it, if anything."""
        if len(visit.redirects) >= MAX_REDIRECTS:
            return f"there are over {MAX_REDIRECTS} redirects in a row"
        if len(self._destinations) >= _MOST_REMEMBERED:
            self._destinations.clear()
        self._destinations[visit.url] = onward = destination
        for _ in range(MAX_REDIRECTS):
            if onward == visit.url or destination in visit.redirects:
                return f"the redirect to {destination} goes round in a loop"
            if onward not in self._destinations:
                break
            onward = self._destinations[onward]
        return None

    def forget(self, url: str) -> None:
        self._destinations.pop(url, None)
