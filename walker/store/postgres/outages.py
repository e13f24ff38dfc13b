"""Retrying while the database cannot be reached."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from twisted.logger import Logger

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import sleep
from walker.errors import StoreError

T = TypeVar("T")

LONGEST_PAUSE = 1.0

log = Logger("walker")


class Outage(StoreError):
    """A failure of the database that a retry may get past."""


class Reply(NamedTuple, Generic[T]):
    """The result of a call that may have been retried."""

    value: T
    #: When the try that was answered began.
    askedAt: float
    wasDelayed: bool


async def retryThroughOutages(
    reactor: IReactor, threads: Threads, call: Callable[..., T], *arguments: object
) -> Reply[T]:
    """Make a blocking call until the database answers it, however long that takes."""
    pause, reasons = LONGEST_PAUSE / 16, set()
    while True:
        askedAt = reactor.seconds()
        try:
            value = await threads.run(call, *arguments)
        except Outage as error:
            if str(error) not in reasons:
                reasons.add(str(error))
                log.warn("{reason}; waiting for it", reason=str(error))
            await sleep(reactor, pause)
            pause = min(2 * pause, LONGEST_PAUSE)
        else:
            if reasons:
                log.warn("the database is back")
            return Reply(value, askedAt, bool(reasons))
