"""A cache of the reports that take a pass over a whole crawl file."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar, cast

T = TypeVar("T")

_MOST_KEPT = 12
#: While a crawl writes, a report is kept for this many times as long as it took to make.
_LIFETIME = 4


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    stamp: tuple[int, ...] | None = None
    keepUntil: float = 0.0
    report: object = None


class ReportCache:
    """The latest few reports, each kept until its crawl file changes. Threads share it."""

    def __init__(self, isBeingWritten: Callable[[str], bool]) -> None:
        self._isBeingWritten = isBeingWritten
        self._entries: dict[tuple[Hashable, ...], _Entry] = {}
        self._lock = threading.Lock()

    def get(self, make: Callable[..., T], store: str, *arguments: Hashable) -> T:
        """The result of ``make(store, *arguments)``, which the caller must not change. It blocks."""
        with self._lock:
            key = (store, make, *arguments)
            entry = self._entries[key] = self._entries.pop(key, _Entry())
            if len(self._entries) > _MOST_KEPT:
                del self._entries[next(iter(self._entries))]
        with entry.lock:
            stamp, start = stampOf(store), time.monotonic()
            if stamp != entry.stamp and not (start < entry.keepUntil and self._isBeingWritten(store)):
                entry.stamp, entry.report, entry.keepUntil = None, None, 0.0
                entry.report, entry.stamp, end = make(store, *arguments), stamp, time.monotonic()
                entry.keepUntil = end + _LIFETIME * (end - start)
            return cast(T, entry.report)

    def renew(self, make: Callable[..., object], store: str) -> None:
        """Keep a report though its file has just changed, in a way that it does not show."""
        if (entry := self._entries.get((store, make))) and entry.stamp is not None:
            entry.stamp = stampOf(store)

    def forget(self, store: str) -> None:
        with self._lock:
            self._entries = {key: entry for key, entry in self._entries.items() if key[0] != store}


def stampOf(store: str) -> tuple[int, ...]:
    """A value that changes when the crawl file does. A reader alone leaves the write-ahead log empty."""
    stamp: tuple[int, ...] = ()
    for path in (store, store + "-wal"):
        with suppress(OSError):
            if (status := os.stat(path)).st_size:
                stamp += (status.st_mtime_ns, status.st_size)
    return stamp
