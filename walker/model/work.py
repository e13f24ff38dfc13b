"""The values that pass between the engine and a frontier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from walker._util.jsontext import JSON
from walker.model.visit import Visit


@dataclass(slots=True)
class Batch:
    """A frontier's answer to a call for work."""

    visits: Sequence[Visit] = ()
    #: Seconds until it is worth asking again. None where only the end of a lease can free more.
    wait: float | None = None
    #: How many URLs are left, not counting those on lease.
    queued: int = 0
    #: ``exhausted``, ``max-pages`` or ``held``, once nothing is on lease and nothing more can be.
    ending: str | None = None
    #: What an earlier run or another worker has learnt, and this one has not been told.
    facts: Mapping[str, JSON] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Pace:
    """A host's limits, where they are stricter than the settings."""

    #: The least seconds between two requests.
    gap: float = 0.0
    #: The most requests open at once.
    limit: int | None = None
    #: Seconds from now in which nothing may start.
    pause: float = 0.0
    #: A further limit, which ``--per-host auto`` has found for this process. Workers do not share it.
    window: int | None = None

    def mostOpen(self, perHost: int) -> int:
        return min(perHost, self.limit or perHost, self.window or perHost)
