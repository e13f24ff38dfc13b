"""The ways in which a family of URLs can feed itself. A page reached in none of them is never examined."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

from walker.model import urls
from walker.policy.loops.novelty import Memory

_CHAIN_DEPTH = 20  # a tree would need a million pages to grow this deep
_VERSIONS = 30
_PLACES_OF_A_ROAMING_FOLDER = 3
_MOST_FOLDERS = 50_000

_DATE = re.compile(
    r"(?<![\dA-Za-z])(?:[12]\d{3}(?:[-/_.]|%2[Ff])W?(?:0?[1-9]|[1-5]\d)|(?:19|2[01])\d\d[01]\d[0-3]\d)(?!\d)"
    r"|(?<=[?&_])(?:year|month|week|day|date)="
)
_NUMBER = re.compile(r"\d+")
_PAGING = re.compile(r"(?:p|pg|page|paged|start|offset|from|skip)=\d*$", re.IGNORECASE)
_LIST_SEPARATOR = re.compile(r"[,|+ ]")


@dataclass(frozen=True)
class Kind:
    name: str
    #: How many pages in a row may bring nothing new, and how many may bring only a few new numbers.
    patience: int
    patienceWithNumbers: int
    memory: Callable[[], Memory]


CALENDAR = Kind("endless calendar", 400, 400, partial(Memory, dated=True))
FACETS = Kind("multiplying query", 200, 200, partial(Memory, byWord=True))
GROWTH = Kind("growing path", 100, 100, partial(Memory, copies=_VERSIONS))
CHAIN = Kind("endless chain", 300, 800, partial(Memory, copies=_VERSIONS))


class Families:
    def __init__(self) -> None:
        self._placesOfFolders: dict[str, set[int]] = {}

    def of(self, url: str, parent: str | None, depth: int) -> tuple[Kind, str] | None:
        """The kind and pattern of the family that a link from `parent` to `url` stays within."""
        if parent is None:
            return None
        address, _, query = url.partition("?")
        parentAddress, _, parentQuery = parent.partition("?")
        if (stem := calendarStem(parent)) and stem == calendarStem(url):
            return CALENDAR, stem + "*"
        if query and address == parentAddress and _multiplies(query, parentQuery):
            return FACETS, address + "?*"
        if address.count("/") > parentAddress.count("/") and self._grows(address, parentAddress):
            return GROWTH, "/".join(address.split("/")[:3]) + "/*"
        if depth >= _CHAIN_DEPTH:
            return CHAIN, _shapeOf(url)
        return None

    def _grows(self, address: str, parentAddress: str) -> bool:
        """A real folder has one place. One that turns up at every depth is a bad relative link, or a facet."""
        if not address.startswith(parentAddress.rpartition("/")[0] + "/"):
            return False
        folders, _, name = address.rpartition("/")
        added = name if name and "." not in name else folders.rpartition("/")[2]
        if len(added) <= 2 or added.isdigit():
            return False
        if len(self._placesOfFolders) > _MOST_FOLDERS:
            self._placesOfFolders.clear()
        places = self._placesOfFolders.setdefault(f"{urls.hostOf(address)}/{added}", set())
        places.add(address.count("/"))
        return len(places) >= _PLACES_OF_A_ROAMING_FOLDER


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
    path, _, query = urls.pathAndQueryOf(url).partition("?")
    if not query:
        return urls.originOf(url) + _NUMBER.sub("*", path.rstrip("/").rpartition("/")[0]) + "/*"
    names = sorted({parameter.partition("=")[0] for parameter in query.split("&")})
    return urls.originOf(url) + _NUMBER.sub("*", path + "?" + "&".join(f"{name}=*" for name in names))
