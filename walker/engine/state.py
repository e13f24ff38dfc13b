"""
The states of a crawl, and every transition between them.

::

    CLOSED ─▶ OPENING ─▶ CRAWLING ─▶ EXHAUSTED ─▶ IDLE ─▶ STOPPING ─▶ CLOSING ─▶ CLOSED
                            ▲                       │
                            └───── new targets ─────┘

A stop, a limit or an abort leads to STOPPING from any state before it. A pause is not a state, since it can be
asked for in any of them and outlasts a restart: it only keeps requests from being sent.
"""

from __future__ import annotations

import enum


class State(enum.Enum):
    """The state of a crawl."""

    #: Not started, or over. No part is open.
    CLOSED = enum.auto()
    #: The collector and the parser open, then the frontier, then the plugins in order.
    OPENING = enum.auto()
    #: URLs are queued or being visited.
    CRAWLING = enum.auto()
    #: The queue is empty, and the exhausted hooks are running.
    EXHAUSTED = enum.auto()
    #: Nothing is left to do. A target that was crawled before does not end this, so the hooks are not asked again.
    IDLE = enum.auto()
    #: Downloads are abandoned, and pages that have arrived finish their hooks.
    STOPPING = enum.auto()
    #: The frontier ends its run, the plugins close, and then the frontier, the collector and the parser.
    CLOSING = enum.auto()


_TRANSITIONS = {
    State.CLOSED: {State.OPENING},
    State.OPENING: {State.CRAWLING, State.STOPPING},
    State.CRAWLING: {State.EXHAUSTED, State.STOPPING},
    State.EXHAUSTED: {State.IDLE, State.STOPPING},
    State.IDLE: {State.CRAWLING, State.STOPPING},
    State.STOPPING: {State.CLOSING},
    State.CLOSING: {State.CLOSED},
}


class StateMachine:
    """The state of one sender."""

    def __init__(self) -> None:
        self.state = State.CLOSED

    @property
    def isActive(self) -> bool:
        """Whether it has been started, and not told to end."""
        return State.STOPPING in _TRANSITIONS[self.state]

    @property
    def isEnding(self) -> bool:
        return self.state in (State.STOPPING, State.CLOSING)

    def moveTo(self, state: State) -> None:
        if state not in _TRANSITIONS[self.state]:
            raise RuntimeError(f"a crawl cannot go from {self.state.name} to {state.name}")
        self.state = state
