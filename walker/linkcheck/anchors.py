"""Whether a fragment names anything, by HTML's "find a potential indicated element"."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from urllib.parse import unquote

from walker.model import urls

# A route, or parameters such as #t=90.
_FOR_A_SCRIPT = re.compile(r"[!/?]|[\w.-]+=")
_GITHUB_PREFIX = "user-content-"
# GitHub's scripts act on these, and the page has no element for them.
_GITHUB_SCRIPTED = re.compile(r"L\d+(?:C\d+)?(?:-L\d+(?:C\d+)?)?|readme(?:-ov-file)?|(?:issuecomment|diff|event)-.+")


def anchorIn(fragment: str) -> str | None:
    """The part of a fragment that must be in the page; None if there is none, or it is meant for a script."""
    anchor = fragment.partition(":~:")[0]
    isJudged = anchor and not _FOR_A_SCRIPT.match(anchor) and unquote(anchor).lower() != "top"
    return anchor if isJudged else None


def deadAmong(fragments: Iterable[str], anchors: Collection[str], url: str) -> list[str]:
    """Those of `fragments` that name nothing in the page at `url`."""
    isGitHub = urls.hostnameOf(url) in ("github.com", "www.github.com", "gist.github.com")
    return [
        fragment
        for fragment in fragments
        if fragment not in anchors
        and (anchor := anchorIn(fragment))
        and not _isAmong(anchor, anchors)
        and not (isGitHub and _GITHUB_SCRIPTED.fullmatch(anchor))
    ]


def _isAmong(anchor: str, anchors: Collection[str]) -> bool:
    decoded = unquote(anchor)
    spellings = (anchor, decoded, *(_GITHUB_PREFIX + each for each in (anchor, decoded, decoded.lower())))
    return any(spelling in anchors for spelling in spellings)
