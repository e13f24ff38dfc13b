"""A bounded cookie jar, by RFC 6265. The standard library's scans every cookie for each request."""

from __future__ import annotations

import calendar
import itertools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import parse_qsl, unquote

from walker.errors import UsageError
from walker.model import urls
from walker.model.headers import asHeaderValue

MAX_COOKIE_SIZE = 4096
MAX_COOKIES_A_DOMAIN = 180  # as in Chromium
MAX_COOKIES = 20_000
_MAX_ATTRIBUTE_SIZE = 1024
_MAX_HEADER_SIZE = 32 * 1024

_YES = ("1", "y", "yes", "true", "on", "ok", "accept", "accepted", "agree")
_MOST_CHOICES, _LONGEST_CHOICE = 20, 15  # a longer value may be a token
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_SECONDS = re.compile(r"-?[0-9]+")
_LOOPBACK = re.compile(r"127(?:\.[0-9]+){3}|::1|(?:.*\.)?localhost\.?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_DELIMITERS = re.compile(r"[\t -/;-@\[-`{-~]+")
# A token is the first of these that it matches and that has not been found yet.
_DATE_PARTS = {
    "time": re.compile(r"[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}(?![0-9])"),
    "day": re.compile(r"[0-9]{1,2}(?![0-9])"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"[0-9]{2,4}(?![0-9])"),
}


@dataclass(slots=True)
class Cookie:
    """One cookie."""

    name: str
    value: str = field(repr=False)
    domain: str
    path: str
    isHostOnly: bool = True
    isSecure: bool = False
    isHttpOnly: bool = False
    expires: float = math.inf
    #: Its place in the order of creation, and in that of last use.
    created: int = 0
    used: int = 0


class CookieJar:
    """A crawl's cookies."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        # The domain that has been quiet longest comes first.
        self._domains: dict[str, dict[tuple[str, str], Cookie]] = {}
        self._size = 0
        self._ticks = itertools.count()

    def headerFor(self, url: str) -> str:
        """The Cookie header, or nothing."""
        if not self._domains:
            return ""
        pairs = (f"{cookie.name}={cookie.value}" if cookie.name else cookie.value for cookie in self.cookiesFor(url))
        header = "; ".join(pairs)
        return header if len(header) <= _MAX_HEADER_SIZE else header[: header.rindex(";", 0, _MAX_HEADER_SIZE)]

    def cookiesFor(self, url: str) -> list[Cookie]:
        """The cookies to send to `url`: those with longer paths first, and then the older."""
        hostname, path, now = urls.hostnameOf(url), urls.pathOf(url), self._clock()
        isSecure = url.startswith("https") or _LOOPBACK.fullmatch(hostname)
        cookies = [
            cookie
            for domain in _domainsOf(hostname)
            if domain in self._domains
            for cookie in self._use(domain).values()
            if (domain == hostname or not cookie.isHostOnly)
            and (isSecure or not cookie.isSecure)
            and cookie.expires > now
            and (path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/"))
        ]
        tick = next(self._ticks)
        for cookie in cookies:
            cookie.used = tick
        return sorted(cookies, key=lambda cookie: (-len(cookie.path), cookie.created))

    def receive(self, url: str, setCookie: str) -> None:
        pair, *attributes = setCookie.split(";")
        name, value = pair.split("=", 1) if "=" in pair else ("", pair)
        if len(pair) > MAX_COOKIE_SIZE or _CONTROL.search(pair) or not pair.strip(" \t="):
            return
        hostname = urls.hostnameOf(url)
        given = dict(filter(_isUsable, map(_nameAndValue, attributes)))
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
        if "max-age" in given:
            cookie.expires = self._clock() + float(given["max-age"])
        elif (expires := parseDate(given.get("expires", ""))) is not None:
            cookie.expires = expires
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

    def _use(self, domain: str) -> dict[tuple[str, str], Cookie]:
        cookies = self._domains[domain] = self._domains.pop(domain, {})
        return cookies

    def _store(self, cookie: Cookie) -> None:
        cookies, key, now = self._use(cookie.domain), (cookie.name, cookie.path), self._clock()
        cookie.used = next(self._ticks)
        cookie.created = cookies[key].created if key in cookies else cookie.used
        self._size += key not in cookies
        cookies[key] = cookie
        if cookie.expires <= now:
            self._remove(cookie)
        elif len(cookies) > MAX_COOKIES_A_DOMAIN or self._size > MAX_COOKIES:
            crowded = cookies if len(cookies) > MAX_COOKIES_A_DOMAIN else next(iter(self._domains.values()))
            self._remove(min(crowded.values(), key=lambda each: (each.expires > now, each.used)))

    def _remove(self, cookie: Cookie) -> None:
        self._size -= 1
        del self._domains[cookie.domain][cookie.name, cookie.path]
        if not self._domains[cookie.domain]:
            del self._domains[cookie.domain]


def isPreference(url: str, setCookie: str) -> bool:
    """Whether a cookie remembers a choice in the URL's query, such as ``?lang=de``. A plain yes may open a gate."""
    value = unquote(setCookie.partition(";")[0].partition("=")[2]).strip('" ').lower()
    chosen = parse_qsl(url.partition("?")[2].lower()) if value not in _YES else ()
    return any(
        re.search(rf"^{re.escape(choice)}(?:[-_]\w\w)?$|\b{re.escape(name)}\W{{1,3}}{re.escape(choice)}\b", value)
        for name, choice in chosen[:_MOST_CHOICES]
        if len(choice) <= _LONGEST_CHOICE
    )


def parseDate(text: str) -> float | None:
    """The time in an Expires attribute, by RFC 6265, section 5.1.1."""
    found: dict[str, str] = {}
    for token in _DATE_DELIMITERS.split(text.lower()):
        for name, pattern in _DATE_PARTS.items():
            if name not in found and (part := pattern.match(token)):
                found[name] = part[0]
                break
    try:
        year = int(found["year"])
        year += 2000 if year < 70 else 1900 if year < 100 else 0
        hour, minute, second = map(int, found["time"].split(":"))
        moment = datetime(year, _MONTHS.index(found["month"]) + 1, int(found["day"]), hour, minute, second)
    except (KeyError, ValueError):
        return None
    return calendar.timegm(moment.timetuple()) if year >= 1601 else None


def _nameAndValue(attribute: str) -> tuple[str, str]:
    name, _, value = attribute.partition("=")
    return name.strip(" \t").lower(), value.strip(" \t")


def _isUsable(attribute: tuple[str, str]) -> bool:
    """Whether an attribute is valid. One that is not is ignored, which leaves an earlier one in force."""
    name, value = attribute
    if len(value) > _MAX_ATTRIBUTE_SIZE:
        return False
    if name == "expires":
        return parseDate(value) is not None
    return _SECONDS.fullmatch(value) is not None if name == "max-age" else bool(value) or name != "domain"


def _domainsOf(hostname: str) -> Iterator[str]:
    yield hostname
    while "." in hostname and not urls.isAddress(hostname):
        hostname = hostname.partition(".")[2]
        yield hostname
