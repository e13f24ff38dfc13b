"""
URLs, as the WHATWG standard parses them.

Inside walker a URL is the standard's serialisation, a plain ``str``. Its shape is then so regular that the
functions below can take it apart with string methods.
"""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

import ada_url

from walker.errors import UsageError

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

WEB = ("http://", "https://")
POSTGRESQL = ("postgresql://", "postgres://")

_USERINFO = re.compile(r"^([^/]*//)?[^/?#]*@")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_RAW_BYTE = re.compile("[\x80-\xff]")
_IP_ADDRESS = re.compile(r"[\d.]+|.*:.*")
_HAS_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:(?!\d+(?:[/?#]|$))")
_LOCAL_SERVER = re.compile(
    r"(?:(?:[\w.-]+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])(?::(?!8?443\b)\d+)?(?:[/?#]|$)", re.I
)
_HOSTNAME = re.compile(r"[\w:][\w.:-]*")
_AUTHORITY = re.compile(r"(?:[a-zA-Z][a-zA-Z0-9+.-]*://)?([^/\\?#]*)(.*)", re.DOTALL)
_LATER_HOST = re.compile(r"(.)@([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?(?=[/?#]|$)")
_ADDRESS = re.compile(r"localhost|\[.*|\d+(\.\d+){3}", re.IGNORECASE)


def join(base: str, reference: str) -> str | None:
    """`reference` made absolute, or None if it is not a valid URL."""
    try:
        return ada_url.join_url(base, reference)
    except ValueError:
        return None


def normalize(url: str) -> str | None:
    """The standard spelling of an absolute URL, without its fragment, or None if it is not valid."""
    absolute = join(url, "#")
    return absolute and absolute.partition("#")[0]


def isWeb(url: str) -> bool:
    return url.startswith(WEB)


def hostOf(url: str) -> str:
    """The host of a web URL, with its port unless that is the scheme's own."""
    return url.split("/", 3)[2].rpartition("@")[2]


def hostnameOf(url: str) -> str:
    return addressOf(url)[0]


def addressOf(url: str) -> tuple[str, int]:
    """The name, or the IP address without brackets, and the port to connect to."""
    host = hostOf(url)
    name, _, port = host.rpartition(":")
    if not name or host.endswith("]"):
        name, port = host, "443" if url.startswith("https") else "80"
    return name.strip("[]"), int(port)


def originOf(url: str) -> str:
    scheme, _, authority, _ = url.split("/", 3)
    return f"{scheme}//{authority.rpartition('@')[2]}"


def pathAndQueryOf(url: str) -> str:
    return url[url.index("/", 8) :]


def pathOf(url: str) -> str:
    return pathAndQueryOf(url).partition("#")[0].partition("?")[0]


def readable(escaped: str) -> str:
    """Decode percent escapes, unless they spell something other than UTF-8."""
    try:
        return unquote(escaped, errors="strict")
    except UnicodeError:
        return escaped


def withPlainEscapes(text: str) -> str:
    """Normalise percent escapes by RFC 3986: ``%7e`` is ``~``, and ``%c3`` is ``%C3``."""
    return _ESCAPE.sub(_plainly, text) if "%" in text else text


def _plainly(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if character.isascii() and (character.isalnum() or character in "-._~") else escape[0].upper()


def escapeRawBytes(value: str) -> str:
    """Percent-encode the non-ASCII bytes of a URL from a header, as browsers do."""
    return _RAW_BYTE.sub(lambda byte: f"%{ord(byte[0]):02X}", value)


def credentialsOf(url: str) -> str | None:
    """The ``user:password`` written in a web URL."""
    userinfo = url.split("/", 3)[2].rpartition("@")[0]
    if not userinfo:
        return None
    return unquote(userinfo if ":" in userinfo else userinfo + ":")


def withoutUserinfo(url: str) -> str:
    return _USERINFO.sub(r"\1", url)


def isAddress(hostname: str) -> bool:
    return _IP_ADDRESS.fullmatch(hostname) is not None


def registrableDomain(hostname: str) -> str | None:
    """``example.co.uk`` for ``www.example.co.uk``; None for a public suffix or an IP address."""
    if isAddress(hostname):
        return None
    domain: str | None = _publicSuffixes().privatesuffix(hostname)
    return domain


def hasKnownSuffix(hostname: str) -> bool:
    """Whether `hostname` is under a top-level domain that exists, or one that is set aside for private use."""
    isReserved = hostname.lower().endswith((".test", ".example", ".invalid", ".localhost", ".local", ".internal"))
    return isReserved or _publicSuffixes().privatesuffix(hostname, accept_unknown=False) is not None


@cache
def _publicSuffixes() -> PublicSuffixList:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def parseTarget(text: str) -> str:
    """The URL that someone means by `text`. A bare ``example.org`` gets https, and ``localhost:8000`` http."""
    typed = text.strip()
    if splitsPassword(typed):
        raise UsageError(
            f"{redacted(text)!r} seems to have a password with /, \\, ? or # in it: write those as %2F, %5C, %3F and "
            "%23. If the @ is part of the path, write it as %40"
        )
    scheme = "" if _HAS_SCHEME.match(typed) else "http://" if _LOCAL_SERVER.match(typed) else "https://"
    url = normalize(scheme + typed)
    if url is None or typed.startswith(("/", ".")) or (isWeb(url) and not _HOSTNAME.fullmatch(hostnameOf(url))):
        raise UsageError(f"{redacted(text)!r} is not a valid URL")
    if not isWeb(url):
        raise UsageError(f"{redacted(text)!r} is not an http or https URL")
    return url


def redacted(text: str) -> str:
    """`text`, which need not be a valid URL, without anything that could be a user name and password."""
    if "@" in text:
        return re.sub(r"^(\s*[a-zA-Z][\w+.-]*://)?.*@", r"\1...@", text, count=1, flags=re.DOTALL)
    # A shell cuts a URL at a space in its password.
    return re.sub(r"(?<=://)([^/:\[]*):(?!\d*(?:[/?#]|$)).*", r"\1:...", text, count=1, flags=re.DOTALL)


def splitsPassword(typed: str) -> bool:
    """
    Whether `typed` looks like ``user:12/word@host``, which a URL parser reads as a host, a port and a path.

    ``localhost:8080/@ann`` and ``example.org:8443/logo@2x.png`` have the same shape, so the two hosts decide.
    """
    authority, rest = _AUTHORITY.findall(typed)[0]
    name, _, port = authority.rpartition("@")[2].partition(":")
    if "@" not in rest or ":" not in authority or _ADDRESS.fullmatch(name):
        return False
    if port and not port.isdecimal():
        return True
    rest = re.sub(r"\?[^@?]*=.*", "", rest)  # an e-mail address in a query
    return any(
        hasPort or _ADDRESS.fullmatch(host) or hasKnownSuffix(host) or (before != "/" and "." not in name + host)
        for before, host, hasPort in _LATER_HOST.findall(rest)
    )


def isRoute(fragment: str) -> bool:
    """Whether a fragment is a hash route, such as ``#/about`` or ``#!about``: a page of a script application."""
    return fragment.startswith(("/", "!"))


def withRoute(url: str, fragment: str) -> str:
    """The URL of the page that ``url#fragment`` shows. The home route is the page with none."""
    return f"{url}#{fragment}" if isRoute(fragment) and fragment not in ("/", "!", "!/") else url


def routeOf(url: str) -> str:
    """The route in `url`, with its ``#``, or nothing."""
    return withRoute("", url.partition("#")[2])
