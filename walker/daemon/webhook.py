"""A crawl's webhook."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from twisted.internet.defer import CancelledError, Deferred

from walker._util.jsontext import JSONObject
from walker._util.reactor import IReactor
from walker._util.waiting import Waiters
from walker.daemon import notify
from walker.daemon.folder import Record
from walker.model.record import timestamp
from walker.model.settings import Settings

_MOST_UNSENT = 20
_TRIES = 20  # a quarter of an hour


class Webhook:
    """The queue of a crawl's alerts, and the result of the last try. Both are kept in `record`, by calling `save`."""

    def __init__(self, reactor: IReactor, record: Record, save: Callable[[], None]) -> None:
        self._reactor = reactor
        self._record = record
        self._save = save
        self._url: str | None = None
        self._route = Settings()
        self._delivery: Deferred[None] | None = None
        self._whenIdle: Waiters[None] = Waiters()

    def describe(self) -> JSONObject:
        return {"last": self._record.delivery, "unsent": len(self._record.unsent)}

    def aim(self, url: str | None, route: Settings) -> None:
        """Send what is unsent to `url` from now on."""
        if self._url and url != self._url:
            self.close()
            self._record.delivery = None
            self._record.unsent = self._record.unsent if url else []
        self._url, self._route = url, route
        self._deliver()

    def announce(self, crawl: JSONObject, changes: notify.Changes, link: str | None) -> None:
        """Queue the alert for a run. One that ends again, as after more targets, tells only what it has not told."""
        record, outcome = self._record, [crawl[name] for name in ("state", "ending", "error")]
        run = [crawl["started_at"], crawl["health"] and crawl["health"]["run"]]
        told = set(record.told["changes"]) if record.told.get("run") == run else None
        marks = {
            (name, url): zlib.crc32(f"{name} {url}".encode()) for name, urls in changes.urls.items() for url in urls
        }
        news = {
            name: [url for url in urls if marks[name, url] not in (told or ())] for name, urls in changes.urls.items()
        }
        if told is None or any(news.values()) or record.told["outcome"] != outcome:
            summary = notify.summaryOf(crawl, replace(changes, urls=news), link)
            record.unsent = [*record.unsent[1 - _MOST_UNSENT :], summary]
        record.told = {"run": run, "outcome": outcome, "changes": sorted({*(told or ()), *marks.values()})}
        self._deliver()

    async def test(self, summary: JSONObject) -> None:
        await self._post(summary, tries=1)

    async def whenIdle(self) -> None:
        while self._delivery:
            await self._whenIdle.wait()

    def close(self) -> None:
        self._url = None
        if self._delivery:
            self._delivery.cancel()

    def _deliver(self) -> None:
        if self._record.unsent and self._url and not self._delivery:
            self._delivery = Deferred.fromCoroutine(self._postUnsent())
            self._delivery.addBoth(self._delivered)

    async def _postUnsent(self) -> None:
        record = self._record
        with suppress(CancelledError):
            while record.unsent:
                summary = record.unsent[0]
                await self._post(summary, _TRIES)
                record.unsent = [each for each in record.unsent if each is not summary]
                self._save()

    async def _post(self, summary: JSONObject, tries: int) -> None:
        def note(error: str | None) -> None:
            at = timestamp(self._reactor.seconds())
            self._record.delivery = {"at": at, "error": error, "test": "test" in summary}

        if self._url:
            await notify.post(self._reactor, self._url, summary, self._route, tries, note)

    def _delivered(self, outcome: None) -> None:
        self._delivery = None
        self._whenIdle.fire(None)
        return outcome
