"""A crawl's counters."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from walker.model.result import Result


@dataclass
class Stats:
    """A crawl's counters. robots.txt counts in none of these."""

    #: Answers with a 2xx or 3xx status.
    downloaded: int = 0
    #: Every other URL that was tried.
    failed: int = 0
    #: URLs that wait for their turn or for another try.
    queued: int = 0
    inFlight: int = 0
    retries: int = 0
    #: Bytes of bodies, after inflating.
    size: int = 0
    elapsed: float = 0.0
    pluginErrors: int = 0
    #: Results by status, or by error where there is one.
    outcomes: Counter[int | str] = field(default_factory=Counter)
    #: Refused URLs by reason, then by rule.
    skippedBy: dict[str, Counter[str]] = field(default_factory=dict)
    #: Why the run ended: ``exhausted``, ``max-pages``, ``max-time``, ``idle``, ``stopped`` or ``aborted``.
    ending: str | None = None
    #: What plugins have emitted from the pages that are finished.
    items: int = 0
    #: The seconds for which a healthy host's latency kept all its ``perHost`` requests open, on the host with most.
    latencyWait: float = 0.0

    def count(self, result: Result, times: int = 1) -> None:
        """Add a result to the figures, or with -1 take it out again."""
        page, error = result.page, result.error
        if error:
            self.failed += times
        else:
            self.downloaded += times
        self.size += times * page.size if page else 0
        self.items += times * len(result.items) if result.items else 0
        outcome = (error and error.error) or (page.status if page else 0)
        self.outcomes[outcome] += times
        if not self.outcomes[outcome]:
            del self.outcomes[outcome]

    @property
    def pages(self) -> int:
        """Answers that were a page and not a redirect: 2xx, and 304 for one that is stored."""
        return sum(count for outcome, count in self.outcomes.items() if outcome == 304 or outcome in range(200, 300))

    @property
    def skipped(self) -> Counter[str]:
        """Refused URLs by reason."""
        return Counter({reason: rules.total() for reason, rules in self.skippedBy.items()})

    @property
    def traps(self) -> Counter[str]:
        """The pattern of each trap that was found, and how many of its URLs were refused."""
        return self.skippedBy.get("loop", Counter())

    @property
    def finished(self) -> bool:
        """Whether the crawl went on until nothing was left."""
        return self.ending == "exhausted"
