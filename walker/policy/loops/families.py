"""The ways in which a family of URLs can feed itself. A page reached in none of them is never examined."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

from walker.model import urls
from walker.policy.loops.novelty import Memory

_CHAIN_DEPTH = 20  # a tree would need a million pages to grow this deep
_VERSIONS = 30
_MOST_REMEMBERED = 50_000

_DATE = re.compile(
    r"(?<![\dA-Za-z])(?:[12]\d{3}(?:[-/_.]|%2[Ff])W?(?:0?[1-9]|[1-5]\d)|(?:19|2[01])\d\d[01]\d[0-3]\d)(?!\d)"
    r"|(?<![\dA-Za-z])[0-3]?\d[-.][0-3]?\d[-.][12]\d{3}(?!\d)|(?<==)[12]\d{7}00(?!\d)"
    r"|(?<=[?&_])(?:year|month|week|day|date)=|(?<=[?&])y=[12]\d{3}(?!\d)"
)
_WORD = re.compile(r"[^\W_]+")
_ESCAPED = re.compile(r"%(?:25)*[2-7][0-9A-Fa-f]")
_NUMBER = re.compile(r"\d+")
_PAGING = re.compile(r"(?:p|pg|page|paged|start|offset|from|skip)=\d*$", re.IGNORECASE)
_LIST_SEPARATOR = re.compile(r"[,|+_ ]")


@dataclass(frozen=True)
class Kind:
    name: str
    #: How many pages in a row may bring nothing new, and how many may bring only a few new numbers.
    patience: int
    patienceWithNumbers: int
    memory: Callable[[], Memory]


CALENDAR = Kind("endless calendar", 400, 400, partial(Memory, dated=True))
FACETS = Kind("multiplying query", 200, 200, Memory)
GROWTH = Kind("growing URL", 100, 100, partial(Memory, copies=_VERSIONS))
CHAIN = Kind("endless chain", 300, 800, partial(Memory, copies=_VERSIONS))


class Families:
    def __init__(self) -> None:
        self._grown: set[int] = set()

    def visited(self, url: str, parent: str | None) -> None:
        if parent and _grows(url, parent):
            if len(self._grown) >= _MOST_REMEMBERED:
                self._grown.clear()
            self._grown.add(hash(url))

    def of(self, url: str, parent: str | None, depth: int) -> tuple[Kind, str] | None:
        """The kind and pattern of the family that a link from `parent` to `url` stays within."""
        if parent is None:
            return None
        address, _, query = url.partition("?")
        parentAddress, _, parentQuery = parent.partition("?")
        if (stem := calendarStem(parent)) and calendarStem(url):
            return CALENDAR, stem + "*"
        if query and address == parentAddress and _multiplies(query, parentQuery):
            return FACETS, address + "?*"
        if hash(parent) in self._grown and _grows(url, parent):
            return GROWTH, urls.originOf(url) + "/*"
        if depth >= _CHAIN_DEPTH:
            return CHAIN, _shapeOf(url)
        return None


def _grows(url: str, parent: str) -> bool:
    """Whether `url` has all of its parent's words and more, like a bad relative link, a facet or a return address."""
    if len(url) <= len(parent) + 1 and url.count("/") <= parent.count("/"):
        return False
    path, before = urls.pathAndQueryOf(url), urls.pathAndQueryOf(parent)
    if "?" not in before and "." in before.rpartition("/")[2] and path.count("/") > before.count("/"):
        path, before = path.rpartition("/")[0], before.rpartition("/")[0]
    earlier = _wordsOf(before)
    if not all(word in path for word in earlier):
        return False
    words = Counter(_wordsOf(path))
    words.subtract(earlier)
    return min(words.values(), default=0) >= 0 and "".join(+words).isalpha()


def _wordsOf(address: str) -> list[str]:
    return _WORD.findall(_ESCAPED.sub(" ", address))


def calendarStem(url: str) -> str | None:
    """What comes before the date in a URL that has one."""
    date = _DATE.search(url, url.index("/", 8))
    return url[: date.start()].partition("?")[0] if date else None


def choicesIn(query: str) -> set[str]:
    """Each parameter but the page number, with a list of values taken apart."""
    parameters = (each.partition("=") for each in query.split("&") if each and not _PAGING.match(each))
    return {f"{name}={item}" for name, _, value in parameters for item in _LIST_SEPARATOR.split(unquote(value))}


def _multiplies(query: str, parentQuery: str) -> bool:
    choices, before = ([_NUMBER.sub("", each) for each in choicesIn(text)] for text in (query, parentQuery))
    if sorted(choices) == sorted(before):
        return False
    return len(choices) > 1 or (bool(parentQuery) and len(query) > len(parentQuery) and parentQuery in query)


def _shapeOf(url: str) -> str:
    """By its parameters or its last folder alone, so that the pagers of all of a site's sections are one family."""
    path, _, query = urls.pathAndQueryOf(url).partition("?")
    if query:
        ending = "?" + "&".join(sorted({parameter.partition("=")[0] + "=*" for parameter in query.split("&")}))
    else:
        ending = "".join(f"/{folder}/*" for folder in path.rstrip("/").split("/")[1:-1][-1:])
    return f"{urls.originOf(url)}/*{_NUMBER.sub('*', ending)}"
