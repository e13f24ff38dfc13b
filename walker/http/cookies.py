"""A bounded cookie jar, by RFC 6265. The standard library's scans every cookie for each request."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.cookiejar import http2time  # type: ignore[attr-defined]

from walker.errors import UsageError
from walker.http.credentials import asHeaderValue
from walker.model import urls

MAX_COOKIE_SIZE = 4096
MAX_COOKIES_A_DOMAIN = 180  # as in Chromium
MAX_DOMAINS = 10_000
_MAX_HEADER_SIZE = 32 * 1024

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_SECONDS = re.compile(r"-?[0-9]{1,18}")


@dataclass(slots=True)
class Cookie:
    name: str
    value: str = field(repr=False)
    domain: str
    path: str
    isHostOnly: bool = True
    isSecure: bool = False
    isHttpOnly: bool = False
    expires: float = math.inf


class CookieJar:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._domains: dict[str, dict[tuple[str, str], Cookie]] = {}

    def headerFor(self, url: str) -> str:
        """The Cookie header, or nothing."""
        if not self._domains:
            return ""
        pairs = (f"{cookie.name}={cookie.value}" if cookie.name else cookie.value for cookie in self.cookiesFor(url))
        header = "; ".join(pairs)
        return header if len(header) <= _MAX_HEADER_SIZE else header[: header.rindex(";", 0, _MAX_HEADER_SIZE)]

    def cookiesFor(self, url: str) -> list[Cookie]:
        hostname, path, now = urls.hostnameOf(url), urls.pathOf(url), self._clock()
        cookies = [
            cookie
            for domain in _domainsOf(hostname)
            for cookie in self._domains.get(domain, {}).values()
            if (domain == hostname or not cookie.isHostOnly)
            and (url.startswith("https") or not cookie.isSecure)
            and cookie.expires > now
            and (path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/"))
        ]
        return sorted(cookies, key=lambda cookie: -len(cookie.path))

    def receive(self, url: str, setCookie: str) -> None:
        pair, *attributes = setCookie.split(";")
        name, value = pair.split("=", 1) if "=" in pair else ("", pair)
        if len(pair) > MAX_COOKIE_SIZE or _CONTROL.search(pair) or not pair.strip(" \t="):
            return
        hostname = urls.hostnameOf(url)
        given = {key.strip().lower(): text.strip() for key, _, text in (each.partition("=") for each in attributes)}
        path = given.get("path", "")
        if not path.startswith("/"):
            path = urls.pathOf(url).rpartition("/")[0] or "/"
        cookie = Cookie(name.strip(" \t"), value.strip(" \t"), hostname, path, isSecure="secure" in given)
        cookie.isHttpOnly = "httponly" in given
        if domain := given.get("domain", "").lower().removeprefix("."):
            isShareable = domain in _domainsOf(hostname) and urls.registrableDomain(domain) is not None
            if not isShareable and domain != hostname:
                return
            cookie.domain, cookie.isHostOnly = domain, not isShareable
        if _SECONDS.fullmatch(given.get("max-age", "")):
            cookie.expires = self._clock() + int(given["max-age"])
        elif "expires" in given:
            cookie.expires = _expiry(given["expires"])
        self._store(cookie)

    def load(self, text: str, source: str) -> None:
        """Take the cookies in a Netscape cookies.txt."""
        for number, line in enumerate(text.splitlines(), 1):
            isHttpOnly = line.lstrip().startswith("#HttpOnly_")
            line = line.lstrip().removeprefix("#HttpOnly_")
            if not line or line.startswith("#"):
                continue
            # An editor may have turned the tabs to spaces, or trimmed an empty value.
            fields = [each.strip() for each in (line.split("\t") if "\t" in line else line.split(None, 6))]
            if len(fields) < 6 or not re.fullmatch(r"(-?[0-9]{1,18}(\.[0-9]*)?)?", fields[4]) or _CONTROL.search(line):
                raise UsageError(f"{source}, line {number}: not in the Netscape cookies.txt format")
            domain, forSubdomains, path, secure, expires, name, value = [*fields, ""][:7]
            cookie = Cookie(asHeaderValue(name), asHeaderValue(value), domain.lower().removeprefix("."), path)
            cookie.isHostOnly = forSubdomains.upper() != "TRUE" and not domain.startswith(".")
            cookie.isSecure, cookie.isHttpOnly = secure.upper() == "TRUE", isHttpOnly
            if float(expires or 0) > 0:
                cookie.expires = float(expires)
            self._store(cookie)

    def _store(self, cookie: Cookie) -> None:
        # Taken out and put back, so that the domain that has been quiet longest is the first to go.
        cookies = self._domains[cookie.domain] = self._domains.pop(cookie.domain, {})
        cookies[cookie.name, cookie.path] = cookie
        if cookie.expires <= self._clock():
            del cookies[cookie.name, cookie.path]
        if len(cookies) > MAX_COOKIES_A_DOMAIN:
            del cookies[next(iter(cookies))]
        if len(self._domains) > MAX_DOMAINS:
            del self._domains[next(iter(self._domains))]


def _expiry(date: str) -> float:
    try:
        moment = http2time(date)
    except (ValueError, OverflowError):
        moment = None
    if moment is None:
        # http2time knows no year before 1970, which is how some sites delete a cookie.
        return -math.inf if re.search(r"\b1[6-9]\d\d\b", date) else math.inf
    return float(moment)


def _domainsOf(hostname: str) -> Iterator[str]:
    yield hostname
    while "." in hostname and not urls.isAddress(hostname):
        hostname = hostname.partition(".")[2]
        yield hostname
