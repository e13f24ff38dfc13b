"""What a check keeps of each response, and the verdict on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from http import HTTPStatus

from walker._util.jsontext import JSONObject
from walker.document import media
from walker.errors import (
    AddressNotPublic,
    ConnectionRefused,
    DownloadError,
    HandshakeCut,
    HostPaused,
    ProxyError,
    classOf,
)
from walker.model.page import Page
from walker.model.response import REDIRECTS, isChallenge
from walker.model.result import timestamp
from walker.policy.health import retryAfter

MISSING = (404, 410)

_BY_ERROR = {"dns": "broken", "tls": "broken", "connect": "unreachable", "redirect-loop": "broken"}
_BY_CAUSE = {
    ConnectionRefused: "broken",
    ProxyError: "unreachable",
    HandshakeCut: "unreachable",
    AddressNotPublic: "blocked",
    HostPaused: "blocked",
}


@dataclass(slots=True)
class Reply:
    """The part of a response, or of a failure to get one, that a verdict needs. The fields' names are stored."""

    url: str
    #: When it was requested.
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
    #: Whether the body was read. If the crawl read it, `Site` has its anchors, text and links.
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
    #: Its first h1, if that is known.
    heading: str | None = None
    #: Why `storedLinks` are not all of its links.
    unread: str | None = None

    @classmethod
    def of(cls, url: str, page: Page | None, error: DownloadError | None, now: float) -> Reply:
        """Make a reply from a response's status, headers and title."""
        reply = cls(url, timestamp(now))
        if page:
            # A page that has not changed since the run before is reported just as it was then.
            reply.status = 200 if page.status == 304 else page.status
            reply.location, reply.title = page.location, page.title
            reply.isHTML = page.contentType in media.HTML
            isMarkup = page.title is not None or media.sniffType(page.body) in media.HTML
            reply.isMarkup = reply.isHTML and isMarkup
            reply.isChallenge = isChallenge(page.headers, page.title)
        if error:
            reply.error, reply.detail = error.error, error.detail
            reply.cause = error.cause
            reply.quietUntil = now + wait if (wait := retryAfter(error.page, now)) else 0.0
        return reply

    def asJSON(self) -> JSONObject:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}

    @property
    def hasFailed(self) -> bool:
        return self.error not in (None, "too-large") or (self.status or 0) >= 400

    @property
    def isPage(self) -> bool:
        """Whether it is HTML that arrived, or would have if its body had been asked for."""
        return self.isHTML and self.error is None and self.status in range(200, 300) and not self.isChallenge


def verdictOn(reply: Reply) -> tuple[str, str] | None:
    """The verdict on a chain's last reply, and its detail. Only what is surely the link's fault is broken."""
    status, error, detail = reply.status or 0, reply.error, reply.detail or reply.error or ""
    if error == "redirect-loop":
        # Which hop closes a loop depends on where the crawl came in, so none is named.
        return "broken", "the redirects never end"
    if reply.isChallenge:
        return "blocked", "a challenge for browsers was sent in place of the page"
    if status in MISSING or 500 <= status < 600:
        return "broken", inWords(status)
    if status >= 400:
        return "blocked", inWords(status)
    if error and error != "too-large":
        return _BY_CAUSE.get(classOf(reply.cause)) or _BY_ERROR.get(error, "unreachable"), detail
    if status in REDIRECTS and not reply.location:
        return "broken", f"{inWords(status)}, with no valid address to go to"
    if status >= 300 and not reply.location:
        return "blocked", inWords(status)
    return None


def inWords(status: int) -> str:
    try:
        return f"{status} {HTTPStatus(status).phrase}"
    except ValueError:
        return f"status {status}"
