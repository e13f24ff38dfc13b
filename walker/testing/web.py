"""A fake web for tests."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.reactor import asReactor
from walker._util.waiting import settled, sleep
from walker.engine.sender import WalkerSender
from walker.errors import DownloadError
from walker.http.codings import tooLarge
from walker.interfaces import ICollector
from walker.model import urls
from walker.model.page import Page
from walker.model.stats import Stats
from walker.model.visit import Visit


@dataclass(frozen=True)
class Answer:
    """A canned response, which comes `after` so many seconds. With an `error` such as ``timeout``, it fails."""

    body: str | bytes = ""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    after: float = 0.0
    error: str | None = None

    @classmethod
    def redirect(cls, to: str, status: int = 301) -> Answer:
        return cls(status=status, headers={"Location": to})


Resource: TypeAlias = str | bytes | Answer | Callable[[Visit], "str | bytes | Answer"]


@implementer(ICollector)
class MemoryWeb:
    """
    A web in a dict, on a fake clock. It is a collector, and runs whole crawls of itself.

    A resource is HTML, an `Answer`, or a function from a `Visit` to either. The key ``*`` stands for every
    other URL but robots.txt; without it, those answer 404. It keeps to the ``timeout`` and the ``maxSize`` of the
    last sender that it made.
    """

    def __init__(self, resources: Mapping[str, Resource], clock: Clock | None = None) -> None:
        self.resources = {urls.normalize(url) or url: resource for url, resource in resources.items()}
        self.clock = clock or Clock()
        #: The time and the visit of every request, robots.txt included.
        self.log: list[tuple[float, Visit]] = []
        self.open = self.mostOpen = 0
        self._timeout = self._maxSize = math.inf

    @property
    def requested(self) -> list[str]:
        """The URLs asked for, in order, without robots.txt and the probes for noise, soft 404s or a lost session."""
        return [visit.url for _, visit in self.log if visit.kind not in ("robots", "probe")]

    def sender(self, targets: Iterable[str], **arguments: Any) -> WalkerSender:
        """A `WalkerSender` on this web and its clock."""
        sender = WalkerSender(asReactor(self.clock), targets, collector=self, **arguments)
        self._timeout, self._maxSize = sender.settings.timeout, sender.settings.maxSize
        return sender

    def crawl(self, targets: Iterable[str], **arguments: Any) -> Stats:
        """Run a `sender` to its end, moving the clock as it needs. With ``strict=True``, a plugin's error is raised."""
        sender = self.sender(targets, **arguments)
        resultOf(sender.run(), self.clock)
        return sender.stats

    async def collect(self, visit: Visit) -> Page:
        self.log.append((self.clock.seconds(), visit))
        fallback = None if visit.url.endswith("/robots.txt") else self.resources.get("*")
        resource = self.resources.get(visit.url, fallback)
        found = resource(visit) if callable(resource) else Answer(status=404) if resource is None else resource
        answer = found if isinstance(found, Answer) else Answer(found)
        self.open += 1
        self.mostOpen = max(self.mostOpen, self.open)
        try:
            await sleep(asReactor(self.clock), min(answer.after, self._timeout))
        finally:
            self.open -= 1
        if answer.after > self._timeout:
            raise DownloadError("timeout", f"no whole answer came within {self._timeout:g} s")
        if answer.error:
            raise DownloadError(answer.error, f"a made-up {answer.error} error")
        headers = {"Content-Type": "text/html", **{name.title(): value for name, value in answer.headers.items()}}
        page = Page(visit.url, answer.status, headers, "" if visit.request.method == "HEAD" else answer.body)
        if page.size > self._maxSize and visit.request.firstBytes is None and visit.purpose != "sitemap":
            raise tooLarge(int(self._maxSize))
        return page


def resultOf(outcome: object, clock: Clock) -> Any:
    """Move `clock` from one timer to the next until a Deferred or a coroutine is done, and return or raise."""
    outcomes: list[object] = []
    Deferred.fromCoroutine(settled(outcome)).addBoth(outcomes.append)
    while not outcomes:
        if not clock.getDelayedCalls():
            raise AssertionError("it would wait for ever: no timer is left")
        clock.advance(max(0.0, min(call.getTime() for call in clock.getDelayedCalls()) - clock.seconds()))
    if isinstance(outcomes[0], Failure):
        outcomes[0].raiseException()
    return outcomes[0]
