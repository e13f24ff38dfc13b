"""Targets, as people type them."""

from __future__ import annotations

import re

from walker.errors import UsageError
from walker.model.urls import hostnameOf, isWeb, normalize, withoutUserinfo

_HAS_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:(?!\d+(?:[/?#]|$))")
_HOSTNAME = re.compile(r"[\w:][\w.:-]*")


def parseTarget(text: str) -> str:
    """The URL that someone means by `text`: a bare ``example.org`` gets ``https://``."""
    typed = text.strip()
    url = normalize(typed if _HAS_SCHEME.match(typed) else "https://" + typed)
    if url is None or typed.startswith(("/", ".")) or (isWeb(url) and not _HOSTNAME.fullmatch(hostnameOf(url))):
        raise UsageError(f"{withoutUserinfo(text)!r} is not a valid URL")
    if not isWeb(url):
        raise UsageError(f"{withoutUserinfo(text)!r} is not an http or https URL")
    return url
