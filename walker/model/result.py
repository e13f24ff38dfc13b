"""The outcome of a visit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from walker._util.jsontext import JSON
from walker.errors import DownloadError
from walker.model.page import Page
from walker.model.visit import Visit


@dataclass(slots=True)
class Result:
    """The final outcome of a visit. A failure has an `error`, and a `page` too if any response came."""

    visit: Visit
    page: Page | None
    error: DownloadError | None = None
    startedAt: float = 0.0
    elapsed: float = 0.0
    #: False where the host was already known to be out of reach.
    wasRequested: bool = True
    #: What plugins emitted from the page, as JSON. None if they neither emitted nor followed anything.
    items: Sequence[Mapping[str, JSON]] | None = None
