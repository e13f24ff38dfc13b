"""The URL rewriter behind ``--strip-param``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from urllib.parse import unquote_plus

from zope.interface import implementer

from walker.interfaces import IURLRewriter


@implementer(IURLRewriter)
class StripParams:
    """A rewriter that removes each query parameter whose whole name matches. The rest stay as they are."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def rewriteURL(self, url: str) -> str:
        if "?" not in url:
            return url
        address, mark, fragment = url.partition("#")
        path, _, query = address.partition("?")
        parameters = query.split("&")
        kept = [each for each in parameters if not self._isStripped(unquote_plus(each.partition("=")[0]))]
        if len(kept) == len(parameters):
            return url
        return path + ("?" + "&".join(kept) if any(kept) else "") + mark + fragment

    def _isStripped(self, name: str) -> bool:
        return any(pattern.fullmatch(name) for pattern in self._patterns)
