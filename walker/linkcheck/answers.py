"""What a check keeps of each response."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields

from walker.document import media
from walker.errors import DownloadError
from walker.linkcheck.references import References
from walker.model.page import Page
from walker.model.record import timestamp
from walker.policy.health import retryAfter
from walker.store.rows import causeOf, toJSON

_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha")
_CHALLENGE_TITLE = re.compile(
    r"""just\ a\ moment(?:\.\.\.|…) | attention\ required!.* | checking\ your\ browser.* | ddos-guard
      | client\ challenge | vercel\ security\ checkpoint | pardon\ our\ interruption | human\ verification
      | making\ sure\ you.re\ not\ a\ bot! | are\ you\ a\ (?:robot|human)\? | one\ moment,\ please\.\.\.""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(slots=True)
class Answer:
    """As much of what a URL answered as a verdict needs."""

    url: str
    at: str
    status: int | None = None
    error: str | None = None
    detail: str | None = None
    location: str | None = None
    isHTML: bool = False
    title: str | None = None
    digest: str | None = None
    isChallenge: bool = False
    #: The time before which the host has asked to be left alone.
    quietUntil: float = 0.0
    #: Whether the body was read. If the crawl read it, the next three are left in the crawl file.
    isRead: bool = False
    anchors: Sequence[str] = ()
    #: The main content.
    text: str | None = None
    #: The links, the invalid links and the profile, as a store keeps them.
    storedLinks: Sequence[str] = ()
    isLastTry: bool = False
    #: As `DownloadError.cause`.
    cause: str | None = None
    #: Whether the body is HTML, as well as being called so.
    isMarkup: bool = False
    #: Where the page sends its reader with a refresh.
    refresh: str | None = None
    #: The text of its h1 elements, where that is known and the URL has a query.
    heading: str | None = None
    #: Why `storedLinks` are not all of its links.
    unread: str | None = None

    def __post_init__(self) -> None:
        self.cause = self.cause or _causeOf(self.error, self.detail)

    @classmethod
    def of(cls, url: str, page: Page | None, error: DownloadError | None, now: float) -> Answer:
        """Without anything from the body but its title."""
        answer = cls(url, timestamp(now))
        if page:
            # A page that has not changed since the run before is reported just as it was then.
            answer.status = 200 if page.status == 304 else page.status
            answer.location, answer.title = page.location, page.title
            answer.isHTML = page.contentType in media.HTML
            isMarkup = page.title is not None or media.sniffType(page.body) in media.HTML
            answer.isMarkup = answer.isHTML and isMarkup
            answer.isChallenge = any(name in page.headers for name in _CHALLENGE_HEADERS) or bool(
                _CHALLENGE_TITLE.fullmatch(page.title or "")
            )
        if error:
            answer.error, answer.detail = error.error, error.detail
            answer.cause = error.cause or _causeOf(error.error, error.detail)
            answer.quietUntil = now + wait if (wait := retryAfter(error.page, now)) else 0.0
        return answer

    @classmethod
    def fromJSON(cls, text: str) -> Answer:
        return cls(**json.loads(text))

    def toJSON(self) -> str:
        return toJSON(
            {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}
        )

    @property
    def links(self) -> References:
        return References(*self.storedLinks)

    @property
    def hasFailed(self) -> bool:
        return self.error not in (None, "too-large") or (self.status or 0) >= 400

    @property
    def isPage(self) -> bool:
        """Whether it is HTML that arrived, or would if it were asked for."""
        return self.isHTML and self.error is None and self.status in range(200, 300) and not self.isChallenge


def _causeOf(error: str | None, detail: str | None) -> str | None:
    """For an error with no class of its own, as in format 1 or from a collector that raises `DownloadError` itself."""
    return causeOf(None, detail) if error else None
