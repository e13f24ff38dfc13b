"""
The root resource, which checks every request before it reaches a route.

A script shows the token. A browser shows it once and gets a cookie, which it would then send for any page that
asked. So a request must also name one of this server's hosts, which defeats DNS rebinding, and must not come from
another origin, which another port of the same host is too.
"""

from __future__ import annotations

import hmac
import os
import re
import secrets
from base64 import b64encode
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path
from typing import cast
from urllib.parse import parse_qs, quote

from twisted.web.resource import Resource
from twisted.web.server import Request

from walker.config.daemonoptions import checkedToken
from walker.daemon.service import WalkerDaemon
from walker.daemon.state import writePrivately
from walker.daemon.web.listening import LARGEST_REQUEST, TOO_LARGE
from walker.daemon.web.routes import Backend, Routes, asError, bodyOf, staticFile

_SESSION = 30 * 86400
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::[0-9]{1,5})?")
_POLICY = (
    "default-src 'none'; script-src {script}; style-src {style}; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY.format(script="'self'", style="'self'"),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    # With no-referrer, the sign-in form would be sent with an Origin of null.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class DaemonResource(Resource):
    """
    A `WalkerDaemon`'s API, dashboard and metrics. Mount it anywhere in a site.

    Every request must show `token`, and name a loopback host, the address it came to, or one of `hosts`.
    """

    isLeaf = True

    def __init__(self, daemon: Backend, token: str, *, hosts: Iterable[str] = ()) -> None:
        Resource.__init__(self)
        file = daemon.folder.signedOutFile if isinstance(daemon, WalkerDaemon) else None
        self._access = Authenticator(token, hosts, daemon.reactor.seconds, file)
        self._routes = Routes(daemon).app.resource()

    def render(self, request: Request) -> bytes | int:
        for name, value in _HEADERS.items():
            request.setHeader(name, value)
        route = (request.method, b"/".join(request.postpath or ()))
        if reason := self._access.whyForeign(request):
            return asError(request, 403, reason)
        if request.content and request.content.seek(0, os.SEEK_END) > LARGEST_REQUEST:
            return asError(request, 413, TOO_LARGE)
        if not _isText(route[1]):
            return asError(request, 400, "the path is not UTF-8")
        if request.prepath and not request.postpath:
            return _seeOther(request, f"./{quote(request.prepath[-1], safe='')}/")  # the pages' links are relative
        if route == (b"POST", b"signin"):
            return self._signIn(request)
        if route == (b"POST", b"signout"):
            self._access.signOut(request)
            return _seeOther(request, "./")
        if not self._access.isSignedIn(request):
            request.setHeader("WWW-Authenticate", 'Bearer realm="walker"')
            if route == (b"GET", b""):
                return _signInPage(request, isSecondTry=False)
            return asError(request, 401, "send the daemon's token as Authorization: Bearer TOKEN")
        return cast(int, self._routes.render(request))

    def _signIn(self, request: Request) -> bytes:
        token = parse_qs(bodyOf(request).decode("latin-1")).get("token", [""])[0]
        if not token and self._access.isSignedIn(request):
            return _seeOther(request, "./")
        if not self._access.isToken(token.strip().encode()):
            return _signInPage(request, isSecondTry=True)
        self._access.signIn(request)
        return _seeOther(request, "./")


class Authenticator:
    """The checks of a request's host, origin and token. Sessions that were signed out are kept in `file`, if given."""

    def __init__(self, token: str, hosts: Iterable[str], now: Callable[[], float], file: Path | None = None) -> None:
        self._key = sha256(checkedToken(token, "the token").encode()).digest()
        self._hosts = {*_LOOPBACK, *(_nameIn(host.split("://")[-1].rstrip("/")) or host for host in hosts)}
        self._now = now
        self._file = file
        self._signedOut = set(file.read_text(errors="replace").split()) if file and file.exists() else set()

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
        return self._sessionOf(request) is not None

    def signIn(self, request: Request) -> None:
        """Set a session cookie. It is not the token: it runs out, and a new token ends it."""
        session = f"{int(self._now()) + _SESSION}.{secrets.token_hex(8)}"
        self._setCookie(request, f"{session}.{self._sign(session.encode())}", _SESSION)

    def signOut(self, request: Request) -> None:
        """End the session here too, so that a copy of its cookie is of no use."""
        self._setCookie(request, "", 0)
        if session := self._sessionOf(request):
            self._signedOut = {session, *filter(self._isInTime, self._signedOut)}
            if self._file:
                writePrivately(self._file, "\n".join(self._signedOut))

    def _sessionOf(self, request: Request) -> str | None:
        """The session that the cookie names, if it is valid. It starts with the time at which it runs out."""
        signed, _, signature = (request.getCookie(self._cookieName(request).encode()) or b"").rpartition(b".")
        if not hmac.compare_digest(signature, self._sign(signed).encode()):
            return None
        session = signed.decode()
        return session if self._isInTime(session) and session not in self._signedOut else None

    def _isInTime(self, session: str) -> bool:
        expiry = session.partition(".")[0]
        return expiry.isdecimal() and int(expiry) > self._now()

    def _sign(self, message: bytes) -> str:
        return hmac.new(self._key, message, sha256).hexdigest()

    def _cookieName(self, request: Request) -> str:
        """A name with the port in it, since a host's ports share their cookies and each may have a daemon."""
        return f"walker-{getattr(request.getHost(), 'port', 0)}"

    def _setCookie(self, request: Request, value: str, seconds: int) -> None:
        # With no Path it holds under wherever the dashboard is mounted, as the browser sees that.
        isSecure = request.isSecure() or _header(request, "origin").startswith("https:")
        cookie = f"{self._cookieName(request)}={value}; Max-Age={seconds}; HttpOnly; SameSite=Strict"
        request.responseHeaders.addRawHeader("Set-Cookie", cookie + ("; Secure" if isSecure else ""))


def _header(request: Request, name: str) -> str:
    """A header's values, joined, so that one which is given twice matches nothing."""
    return b", ".join(request.requestHeaders.getRawHeaders(name.encode(), [])).decode("latin-1")


def _nameIn(host: str) -> str | None:
    found = _HOST.fullmatch(host.lower())
    return found and (found[1] or found[2])


def _isText(path: bytes) -> bool:
    return path.decode(errors="ignore").encode() == path


def _seeOther(request: Request, location: str) -> bytes:
    request.setResponseCode(303)
    request.setHeader("Location", location)
    return b""


def _signInPage(request: Request, *, isSecondTry: bool) -> bytes:
    """The sign-in form. No file is served without the token, so its script and style are inline, allowed by hash."""
    page = staticFile(request, "signin.html")
    inline = re.findall(rb"<(script|style)>(.*?)</\1>", page, re.DOTALL)
    hashes = {tag.decode(): f"'sha256-{b64encode(sha256(code).digest()).decode()}'" for tag, code in inline}
    request.setResponseCode(401)
    request.setHeader("Content-Security-Policy", _POLICY.format(**hashes))
    return page.replace(b'role="alert" hidden', b'role="alert"') if isSecondTry else page
