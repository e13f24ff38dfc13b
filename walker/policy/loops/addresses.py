"""A URL taken apart into path segments and query parameters."""

from __future__ import annotations

import re
from urllib.parse import unquote_plus

from walker.model import urls

#: A hash, a UUID, a session id or the like: long, with both letters and digits.
OPAQUE = re.compile(r"(?=[a-z]{0,63}\d)(?=\d{0,63}[a-z])(?:[0-9a-z]{16,64}|[0-9a-f]{7,15})")

_MOST_PARTS = 24
_PAGING = re.compile(r"(?:\w{0,12}[_-])?(?:c?paged?|pg|pagina|seite|start|offset|ofs|from|skip|first)", re.IGNORECASE)
_PAGE_IN_PATH = re.compile(r"/page[/-]?\d+/?$")
_SEPARATOR = re.compile("[&;]")
_NUMBER = re.compile(r"\d+")
_DIGIT = re.compile(r"\d")
_WORD_OR_NUMBER = re.compile(r"[0-9a-z]+")
_VERSION = re.compile(r"v\d+|v?\d+\.[\dx.]+")
_DATE = re.compile(
    r"(?<![\dA-Za-z])(?:[12]\d{3}(?:[-/_.]|%2[Ff])W?(?:0?[1-9]|[1-5]\d)|(?:19|2[01])\d\d[01]\d[0-3]\d)(?!\d)"
    r"|(?<![\dA-Za-z])[0-3]?\d[-.][0-3]?\d[-.][12]\d{3}(?!\d)|(?<==)[12]\d{7}00(?!\d)"
    r"|(?<=[?&_])(?:year|month|week|day|date)=|(?<=[?&])y=[12]\d{3}(?!\d)"
)


class Address:
    """
    A URL's origin, path segments and parameters. The parameters are sorted, and include those in the path.

    Page numbers are left out, since the second page of a list is the same kind of page as the first.
    """

    __slots__ = ("isPaged", "origin", "parameters", "segments", "url")

    def __init__(self, url: str) -> None:
        self.url = url
        self.origin = urls.originOf(url)
        path, _, query = urls.pathAndQueryOf(url).partition("?")
        path, _, inPath = path.partition(";")
        path, pagers = _PAGE_IN_PATH.subn("/", path)
        self.isPaged = pagers > 0
        self.segments = tuple(path[1:].split("/", _MOST_PARTS))
        parameters = set()
        for each in _SEPARATOR.split(f"{inPath}&{query}", _MOST_PARTS) if inPath or query else ():
            name, _, value = each.partition("=")
            if value.isdigit() and _PAGING.fullmatch(name):
                self.isPaged = True
            elif each:
                parameters.add((name, value))
        self.parameters = tuple(sorted(parameters))

    @property
    def template(self) -> tuple[str, ...]:
        """The segments, with a star for each that holds a number."""
        return tuple("*" if _DIGIT.search(each) and not _VERSION.fullmatch(each) else each for each in self.segments)

    def continues(self, parent: str | None) -> bool:
        """Whether it is `parent` with other numbers, as the next day of a calendar is."""
        isAlike = parent is not None and _NUMBER.sub("", parent) == _NUMBER.sub("", self.url)
        return isAlike and not any(isOpaque(value) for _, value in self.parameters)

    @property
    def isDated(self) -> bool:
        return _DATE.search(self.url, len(self.origin)) is not None

    @property
    def words(self) -> set[str]:
        """The words and numbers in it, which its page may merely repeat."""
        return set(re.findall(r"[^\W_]+", unquote_plus(self.url[len(self.origin) :]).lower()))


def isOpaque(value: str) -> bool:
    return any(map(OPAQUE.fullmatch, _WORD_OR_NUMBER.findall(value.lower())))
