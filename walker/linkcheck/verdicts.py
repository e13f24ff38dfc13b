"""From what a URL answered to a verdict. Only what is sure to be the link's fault is broken."""

from __future__ import annotations

from http import HTTPStatus

from walker.errors import AddressNotPublic, ConnectionRefused, HandshakeCut, HostPaused, ProxyError, classOf
from walker.linkcheck.answers import Answer
from walker.model.response import REDIRECTS

MISSING = (404, 410)

_BY_ERROR = {"dns": "broken", "tls": "broken", "connect": "unreachable", "redirect-loop": "broken"}
_BY_CAUSE = {
    ConnectionRefused: "broken",
    ProxyError: "unreachable",
    HandshakeCut: "unreachable",
    AddressNotPublic: "blocked",
    HostPaused: "blocked",
}


def verdictOn(answer: Answer) -> tuple[str, str] | None:
    """The verdict and its detail, or None if nothing is wrong. `answer` is the last of any redirects."""
    status, error, detail = answer.status or 0, answer.error, answer.detail or answer.error or ""
    if error == "redirect-loop":
        # Which hop closes a loop depends on where the crawl came in, so none is named.
        return "broken", "the redirects never end"
    if answer.isChallenge:
        return "blocked", "a challenge for browsers was sent in place of the page"
    if status in MISSING or 500 <= status < 600:
        return "broken", inWords(status)
    if status >= 400:
        return "blocked", inWords(status)
    if error and error != "too-large":
        return _BY_CAUSE.get(classOf(answer.cause)) or _BY_ERROR.get(error, "unreachable"), detail
    if status in REDIRECTS and not answer.location:
        return "broken", f"{inWords(status)}, with no valid address to go to"
    if status >= 300 and not answer.location:
        return "blocked", inWords(status)
    return None


def inWords(status: int) -> str:
    try:
        return f"{status} {HTTPStatus(status).phrase}"
    except ValueError:
        return f"status {status}"
