from __future__ import annotations

from collections import Counter

from zope.interface import implementer

from walker.interfaces import ILoopPreventer
from walker.model import urls
from walker.model.link import Link
from walker.model.page import Page
from walker.policy.loops.override import Override

MAX_URL_LENGTH = 8192
_MOST_REPEATS = 4
_MOST_REPEATS_IF_SHORT = 24  # /0/1/1/0 and /a/a/b are how some sites spell a key


@implementer(ILoopPreventer)
class RunawayURLs:
    """Refuses the URLs that are a loop on their face: too long, or saying one thing over and over."""

    def __init__(self, override: Override) -> None:
        self._override = override

    def isLoop(self, link: Link, page: Page) -> bool | str:
        trap = _trapIn(link.url)
        return trap if trap and link.url not in self._override else False


def _trapIn(url: str) -> str | None:
    if len(url) > MAX_URL_LENGTH:
        return f"URLs over {MAX_URL_LENGTH} characters: {urls.originOf(url)}/*"
    path, _, query = urls.pathAndQueryOf(url).partition("?")
    if (segment := _repeated(path.split("/")[1:])) is not None:
        return f"repeating path: {urls.originOf(url)}/*{segment}/*{segment}/*"
    if parameter := _repeated(query.split("&")):
        return f"repeating query: {urls.originOf(url)}{path}?*{parameter}&*{parameter}*"
    return None


def _repeated(parts: list[str]) -> str | None:
    if len(parts) <= _MOST_REPEATS or len(parts) - len(set(parts)) < _MOST_REPEATS:
        return None
    for part, count in Counter(parts).items():
        if count > (_MOST_REPEATS_IF_SHORT if len(part) <= 2 or part.isdigit() else _MOST_REPEATS):
            return part
    return None
