"""
Who is let in.

A script shows the token. A browser shows it once and gets a cookie, which it would then send for any page that
asked. So a request must also name one of this server's hosts, which defeats DNS rebinding, and must not come from
another origin, which another port of the same host is too.
"""

from __future__ import annotations

import hmac
import re
from collections.abc import Callable, Iterable
from hashlib import sha256

from twisted.web.server import Request

from walker.config.daemonoptions import checkedToken

LARGEST_REQUEST = 2**20
TOO_LARGE = f"a request may hold up to {LARGEST_REQUEST:,} bytes"

_SESSION = 30 * 86400
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::[0-9]{1,5})?")


class Access:
    """The checks of a request's host, origin and token."""

    def __init__(self, token: str, hosts: Iterable[str], now: Callable[[], float]) -> None:
        self._key = sha256(checkedToken(token, "the token").encode()).digest()
        self._hosts = {*_LOOPBACK, *(_nameIn(host.split("://")[-1].rstrip("/")) or host for host in hosts)}
        self._now = now

    def whyForeign(self, request: Request) -> str | None:
        host, origin = _header(request, "host"), _header(request, "origin")
        arrivedAt = getattr(request.getHost(), "host", "localhost").removeprefix("::ffff:")
        if _nameIn(host) not in {*self._hosts, arrivedAt}:
            return "this server does not go by that name: its owner can add it with --allow-host"
        # The scheme is not compared, since a proxy in front may have taken TLS off.
        isOwn = request.getHeader("origin") is None or origin.lower().partition("://")[2] == host.lower()
        # A link from elsewhere may open the dashboard, which holds no data itself.
        opensDashboard = request.method == b"GET" and request.postpath in ([], [b""])
        if not isOwn or (_header(request, "sec-fetch-site") in ("cross-site", "same-site") and not opensDashboard):
            return "a request from another origin is refused"
        return None

    def isToken(self, given: bytes) -> bool:
        # Digests, so that not even the token's length shows in the time taken.
        return hmac.compare_digest(sha256(given).digest(), self._key)

    def isSignedIn(self, request: Request) -> bool:
        scheme, _, token = _header(request, "authorization").partition(" ")
        if scheme.lower() == "bearer":
            return self.isToken(token.strip().encode("latin-1"))
        expiry, _, signature = (request.getCookie(self._cookieName(request).encode()) or b"").partition(b".")
        return hmac.compare_digest(signature, self._sign(expiry).encode()) and int(expiry) > self._now()

    def signIn(self, request: Request) -> None:
        """The cookie is not the token: it runs out, and a new token ends it."""
        expiry = str(int(self._now()) + _SESSION)
        self._setCookie(request, f"{expiry}.{self._sign(expiry.encode())}", _SESSION)

    def signOut(self, request: Request) -> None:
        self._setCookie(request, "", 0)

    def _sign(self, message: bytes) -> str:
        return hmac.new(self._key, message, sha256).hexdigest()

    def _cookieName(self, request: Request) -> str:
        """A host's ports share their cookies, and each may have a daemon."""
        return f"walker-{getattr(request.getHost(), 'port', 0)}"

    def _setCookie(self, request: Request, value: str, seconds: int) -> None:
        # With no Path it holds under wherever the dashboard is mounted, as the browser sees that.
        isSecure = request.isSecure() or _header(request, "origin").startswith("https:")
        cookie = f"{self._cookieName(request)}={value}; Max-Age={seconds}; HttpOnly; SameSite=Strict"
        request.responseHeaders.addRawHeader("Set-Cookie", cookie + ("; Secure" if isSecure else ""))


def _header(request: Request, name: str) -> str:
    """One that is given twice then matches nothing."""
    return b", ".join(request.requestHeaders.getRawHeaders(name.encode(), [])).decode("latin-1")


def _nameIn(host: str) -> str | None:
    found = _HOST.fullmatch(host.lower())
    return found and (found[1] or found[2])
