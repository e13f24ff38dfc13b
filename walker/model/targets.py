"""Targets, as people type them."""

from __future__ import annotations

import re

from walker.errors import UsageError
from walker.model.urls import hasKnownSuffix, hostnameOf, isWeb, normalize

_HAS_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:(?!\d+(?:[/?#]|$))")
_HOSTNAME = re.compile(r"[\w:][\w.:-]*")
_AUTHORITY = re.compile(r"(?:[a-zA-Z][a-zA-Z0-9+.-]*://)?([^/\\?#]*)(.*)", re.DOTALL)
_LATER_HOST = re.compile(r"(.)@([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?(?=[/?#]|$)")
_ADDRESS = re.compile(r"localhost|\[.*|\d+(\.\d+){3}", re.IGNORECASE)


def parseTarget(text: str) -> str:
    """The URL that someone means by `text`: a bare ``example.org`` gets ``https://``."""
    typed = text.strip()
    if splitsPassword(typed):
        raise UsageError(
            f"{redacted(text)!r} seems to have a password with /, \\, ? or # in it: write those as %2F, %5C, %3F and "
            "%23. If the @ is part of the path, write it as %40"
        )
    url = normalize(typed if _HAS_SCHEME.match(typed) else "https://" + typed)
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
