"""The two attributes whose URLs have a syntax of their own around them, by the HTML standard."""

from __future__ import annotations

import re
from collections.abc import Iterator

_SPACE = "[ \t\n\f\r]"
_CANDIDATE_URL = re.compile(r"[ \t\n\f\r,]*+([^ \t\n\f\r]+)")
_USUAL_CANDIDATE = re.compile(r" ?([^ \t\n\f\r,]++) [1-9][0-9]*+[wx](?:,|\Z)")
_DESCRIPTORS = re.compile(r"(?:[^,(]++|\([^)]*+\)?)*+")
_DESCRIPTOR = re.compile(r"(?:[^ \t\n\f\r(]|\([^)]*+\)?)++")
_ONE_WHOLE_NUMBER = re.compile(rf"{_SPACE}*+[1-9][0-9]*+[wx]{_SPACE}*+")
_LENGTH = re.compile(r"0*+[1-9][0-9]*+[wh]")
_DENSITY = re.compile(r"(-?(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)x")
_REFRESH = re.compile(rf"{_SPACE}*+[0-9.]++(?:\Z|(?=[;,]|{_SPACE}){_SPACE}*+[;,]?{_SPACE}*+(?P<rest>.*))", re.DOTALL)
_URL_EQUALS = re.compile(rf"url{_SPACE}*+={_SPACE}*+", re.IGNORECASE | re.ASCII)


def srcsetURLs(srcset: str) -> Iterator[str]:
    """The URL of each candidate that a browser could choose."""
    position = 0
    while usual := _USUAL_CANDIDATE.match(srcset, position):
        position = usual.end()
        yield usual[1]
    while candidate := _CANDIDATE_URL.match(srcset, position):
        url, position = candidate[1], candidate.end()
        if url.endswith(","):
            yield url.rstrip(",")
        elif descriptors := _DESCRIPTORS.match(srcset, position):
            position = descriptors.end()
            if _ONE_WHOLE_NUMBER.fullmatch(descriptors[0]) or _areValid(_DESCRIPTOR.findall(descriptors[0])):
                yield url


def _areValid(descriptors: list[str]) -> bool:
    units = "".join(sorted(descriptor[-1] for descriptor in descriptors))
    if units == "x":
        density = _DENSITY.fullmatch(descriptors[0])
        return density is not None and float(density[1]) >= 0
    return units in ("", "w", "hw") and all(map(_LENGTH.fullmatch, descriptors))


def refreshURL(content: str) -> str | None:
    """Where a refresh leads. None if it is malformed or only reloads the page."""
    refresh = _REFRESH.match(content)
    if not refresh or not (url := refresh["rest"]):
        return None
    if named := _URL_EQUALS.match(url):
        url = url[named.end() :]
    if url.startswith(("'", '"')):
        url = url[1:].partition(url[0])[0]
    return url or None
