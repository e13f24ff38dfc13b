"""What came of a visit, reduced to what the ledger needs. It is JSON, so a store can keep it."""

from __future__ import annotations

import enum
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from walker.document.blocks import Block
from walker.model.link import ASSET_KINDS, Link
from walker.model.page import Page
from walker.policy.traps.addresses import repeatsItself
from walker.policy.traps.novelty import Gist, gistsOf

#: A larger page is taken to have content, since reading it would hold up the reactor.
LARGEST_READ = 2**20


class Outcome(enum.IntEnum):
    #: No evidence either way, as after a timeout or for a page that was not read. Its links are ordinary.
    UNKNOWN = 0
    #: A redirect, an error such as 404, or an event for a calendar program.
    EMPTY = 1
    PAGE = 2
    FILE = 3
    #: It was not requested, since its group was left.
    LEFT = 4
    #: A second answer for a page, which shows what differs at each request.
    AGAIN = 5


class Role(enum.IntEnum):
    ORDINARY = 0
    #: It has ``rel=nofollow``.
    MARKED = 1
    #: It is fetched whatever its page holds, as an asset or the entry of a sitemap is.
    EXEMPT = 2
    #: It is exempt and leads no deeper, as a redirect does.
    HOP = 3


class Lead(NamedTuple):
    """A link to a URL that may not be due yet."""

    url: str
    role: int = Role.ORDINARY

    @classmethod
    def of(cls, link: Link) -> Lead:
        if link.kind in ("redirect", "sitemap"):
            return cls(link.url, Role.HOP)
        if link.rel == "sitemap" or (link.kind in ASSET_KINDS and not repeatsItself(link.url)):
            return cls(link.url, Role.EXEMPT)
        return cls(link.url, Role.MARKED if "nofollow" in link.rel else Role.ORDINARY)

    @property
    def isExempt(self) -> bool:
        return self.role >= Role.EXEMPT


class Observation(NamedTuple):
    url: str
    outcome: int = Outcome.UNKNOWN
    gists: Sequence[Gist] = ()
    leads: Sequence[Lead] = ()
    depth: int = 0
    #: Whether the ledger will come to it in its own order. If not, it is judged at once.
    hasTurn: bool = False
    #: Whether it is an HTML page with no links at all.
    isDeadEnd: bool = False

    def asJSON(self) -> list[Any]:
        return [self.url, int(self.outcome), list(map(list, self.gists)), list(map(list, self.leads)), *self[4:]]

    @classmethod
    def fromJSON(cls, fields: Sequence[Any]) -> Observation:
        url, outcome, gists, leads, *rest = fields
        return cls(url, outcome, list(map(Gist._make, gists)), list(map(Lead._make, leads)), *rest)


def outcomeOf(page: Page | None) -> Outcome:
    """What a response is, as far as that can be told without reading it."""
    if page is None or page.status >= 500 or page.status == 429:
        return Outcome.UNKNOWN
    if page.location or page.status >= 400 or page.contentType == "text/calendar":
        return Outcome.EMPTY
    if page.isPartial or page.missingLinks or page.visit.purpose == "sitemap":
        return Outcome.UNKNOWN
    if not page.isHTML:
        return Outcome.FILE if page.digest and not page.links else Outcome.UNKNOWN
    hasNoText = page.status == 304 and not page.parsed.text  # the store has not kept it
    return Outcome.UNKNOWN if hasNoText or page.size > LARGEST_READ else Outcome.PAGE


def read(page: Page, seen: Container[int]) -> list[Gist]:
    """The gists of a page or a file."""
    return gistsOf(page.url, page.parsed.blocks if page.isHTML else [Block("", "file", url=page.digest or "")], seen)
