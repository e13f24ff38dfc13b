from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.config.options import OptionValues
from walker.daemon.folder import StateFolder
from walker.engine.slots import SharedHosts
from walker.errors import WalkerError


class Conflict(WalkerError):
    """What was asked does not fit the state that a crawl is in."""


class TooMany(WalkerError):
    """One of the daemon's caps is reached."""


@dataclass
class Context:
    """What a daemon's jobs have in common."""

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
