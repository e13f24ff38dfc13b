"""The root resource, which checks every request before it reaches a route."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from typing import cast
from urllib.parse import parse_qs, quote

from twisted.web.resource import Resource
from twisted.web.server import Request

from walker.daemon.web.access import LARGEST_REQUEST, TOO_LARGE, Access
from walker.daemon.web.answers import asError, bodyOf, staticFile
from walker.daemon.web.routes import Backend, Routes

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
        self._access = Access(token, hosts, daemon.reactor.seconds)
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


def _isText(path: bytes) -> bool:
    return path.decode(errors="ignore").encode() == path


def _seeOther(request: Request, location: str) -> bytes:
    request.setResponseCode(303)
    request.setHeader("Location", location)
    return b""


def _signInPage(request: Request, *, isSecondTry: bool) -> bytes:
    """Not even a stylesheet is served without the token, so this page holds its own, allowed by their hashes."""
    page = staticFile(request, "signin.html")
    inline = re.findall(rb"<(script|style)>(.*?)</\1>", page, re.DOTALL)
    hashes = {tag.decode(): f"'sha256-{b64encode(sha256(code).digest()).decode()}'" for tag, code in inline}
    request.setResponseCode(401)
    request.setHeader("Content-Security-Policy", _POLICY.format(**hashes))
    return page.replace(b'role="alert" hidden', b'role="alert"') if isSecondTry else page
