"""Findings and their verdicts."""

from __future__ import annotations

from dataclasses import dataclass, field

from walker._util.jsontext import JSON
from walker.formats.listing import Advice, Referrer

#: Every verdict with its meaning, gravest first. A target gets the first that fits.
VERDICTS = {
    "broken": Advice("The target does not exist, or cannot be asked for.", "Correct the link, or remove it."),
    "dead-anchor": Advice("The page has no such anchor.", "Correct the fragment, or give the page that id."),
    "soft-404": Advice(
        "The target answers just as a URL that cannot exist does.", "Correct the link, or add the page."
    ),
    "suspicious": Advice("The link is probably not what its author meant.", "Correct the link."),
    "blocked": Advice("The server would not say whether the target exists.", "Try the link in a browser."),
    "unreachable": Advice("No whole answer came.", "Check again later."),
    "moved": Advice("The target has a new address for good.", "Link to the new address."),
}
FAILING = frozenset({"broken", "dead-anchor"})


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
