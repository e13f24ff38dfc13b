from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from walker._util.jsontext import JSON

if TYPE_CHECKING:
    from walker.linkcheck.folder import Folder

#: Every verdict with its meaning, gravest first. A target gets the first that fits.
VERDICTS = {
    "broken": "The target does not exist, or cannot be asked for.",
    "dead-anchor": "The page has no such anchor.",
    "soft-404": "The target answers just as a URL that cannot exist does.",
    "suspicious": "The link is probably not what its author meant.",
    "blocked": "The server would not say whether the target exists.",
    "unreachable": "No whole answer came.",
    "moved": "The target has a new address for good.",
}
FAILING = frozenset({"broken", "dead-anchor"})


class Referrer(NamedTuple):
    page: str
    line: int | None
    #: The reference as it is written, and the words on it.
    raw: str
    text: str


@dataclass
class Finding:
    """What is wrong with one target, or with one fragment of it."""

    verdict: str
    url: str
    fragment: str | None = None
    #: That of the last answer, after any redirects; for ``moved``, that of the first.
    status: int | None = None
    detail: str = ""
    #: What the link probably ought to be.
    suggestion: str | None = None
    #: Where its redirects end, if it has any.
    final: str | None = None
    #: When it was first seen to fail, where the check has a store.
    since: str | None = None
    referrers: list[Referrer] = field(default_factory=list)

    @property
    def target(self) -> str:
        return f"{self.url}#{self.fragment}" if self.fragment else self.url

    def asJSON(self) -> dict[str, JSON]:
        return {**vars(self), "referrers": [referrer._asdict() for referrer in self.referrers]}


@dataclass
class Findings:
    """What a check found. The findings are sorted by verdict and target, and their referrers by page and line."""

    findings: list[Finding]
    #: False if the check was stopped, reached a limit, or has links still to request.
    complete: bool
    #: Where the crawl started.
    targets: list[str] = field(default_factory=list)
    #: How many URLs were given a verdict, good or bad.
    checked: int = 0
    #: How many were not, by the reason.
    unchecked: dict[str, int] = field(default_factory=dict)
    #: The verdicts that fail the check. The others warn.
    failOn: Collection[str] = FAILING
    #: How many findings a baseline has taken out.
    known: int = 0
    #: Where the pages came from, if not from a server.
    folder: Folder | None = field(default=None, repr=False, compare=False)
    #: How many URLs were left out as more of what was checked, by the reason.
    sampled: dict[str, int] = field(default_factory=dict)
    #: Whether it would be complete but for a trap, which it could only sample.
    isSample: bool = False

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if self.fails(finding)]

    def fails(self, finding: Finding) -> bool:
        return finding.verdict in self.failOn

    def asJSON(self) -> dict[str, JSON]:
        return {
            "complete": self.complete,
            "findings": [finding.asJSON() for finding in self.findings],
            "checked": self.checked,
            "unchecked": self.unchecked,
            "sampled": self.sampled,
            "known": self.known,
        }
