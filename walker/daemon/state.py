"""
The states of a daemon's crawl, and every transition between them.

::

    PAUSED ◀─▶ RUNNING ◀─▶ FINISHED or FAILED
       │          ▲▼              ▲▼ with a schedule
       └──────▶ STOPPED ◀─────────┘

A `State` is what the crawl is meant to be doing, and is kept on disk. A `Phase` is what this process is doing about
it. They differ while a run is closing, and when a paused crawl has been through a restart.
"""

from __future__ import annotations

import enum

from walker.daemon.errors import Conflict


class State(enum.StrEnum):
    """The state of a crawl, as the API shows it."""

    RUNNING = enum.auto()
    #: It keeps its place under the daemon's cap, and starts no request.
    PAUSED = enum.auto()
    #: The run found no more URLs, or reached a limit. A schedule goes on.
    FINISHED = enum.auto()
    #: The run and the schedule are on hold, and the queue is kept.
    STOPPED = enum.auto()
    #: The run could not go on. Its queue is kept, and a schedule goes on.
    FAILED = enum.auto()


class Phase(enum.Enum):
    """What the process is doing for a crawl."""

    #: It has no sender.
    IDLE = enum.auto()
    #: Its sender is open, or the run's summary is being made.
    CRAWLING = enum.auto()
    #: The same, and another sender follows at once, for new options or targets.
    RESTARTING = enum.auto()
    #: The daemon is stopping or the crawl is deleted. The record is left as it is.
    CLOSED = enum.auto()


_TRANSITIONS: dict[enum.Enum, set[enum.Enum]] = {
    State.RUNNING: {State.PAUSED, State.FINISHED, State.FAILED, State.STOPPED},
    State.PAUSED: {State.RUNNING, State.FINISHED, State.FAILED, State.STOPPED},
    State.FINISHED: {State.RUNNING, State.FAILED, State.STOPPED},
    State.FAILED: {State.RUNNING, State.STOPPED},
    State.STOPPED: {State.RUNNING, State.FINISHED, State.FAILED},
    Phase.IDLE: {Phase.CRAWLING, Phase.CLOSED},
    Phase.CRAWLING: {Phase.RESTARTING, Phase.IDLE, Phase.CLOSED},
    Phase.RESTARTING: {Phase.IDLE, Phase.CLOSED},
    Phase.CLOSED: set(),
}

UNDER_WAY = frozenset({State.RUNNING, State.PAUSED})
ENDED = frozenset({State.FINISHED, State.FAILED})


def checkMove(id: str, old: enum.Enum, new: enum.Enum) -> None:
    """Raise `Conflict` unless the crawl `id` may go from `old` to `new`. It may always stay as it is."""
    if new is not old and new not in _TRANSITIONS[old]:
        raise Conflict(f"{id} is {old.name.lower()}, so it cannot be {new.name.lower()}")
