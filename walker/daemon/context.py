"""What a daemon's crawls share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.config.options import OptionValues
from walker.daemon.cache import ReportCache
from walker.daemon.folder import StateFolder
from walker.engine.slots import SharedHosts


@dataclass
class Context:
    """The resources and settings that a daemon's jobs share."""

    reactor: IReactor
    folder: StateFolder
    hosts: SharedHosts
    #: One thread, so that records are written in order.
    disk: Threads
    readers: Threads
    #: What the options of a crawl from the API start from.
    defaults: OptionValues
    #: Whether the API is kept from private addresses.
    publicOnly: bool
    makePlugins: Callable[[str], Iterable[object]]
    #: Whether the cap on crawls under way allows one more.
    hasRoom: Callable[[], bool]
    #: Raises `TooMany` if it does not.
    checkRoom: Callable[[], None]
    reports: ReportCache
    #: Where alerts link to.
    dashboardURL: str | None
