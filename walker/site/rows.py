"""A row of the page table, and the SQL that filters and sorts rows."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from operator import attrgetter
from types import MappingProxyType

from walker._util.jsontext import pack, unpack
from walker.document import media
from walker.errors import UsageError
from walker.store.rows import Values, storable

#: Each column with its type, in the order of the CSV and JSON.
COLUMNS: Mapping[str, type] = {
    "url": str,
    "status": int,
    "final": str,
    "hops": int,
    "indexable": bool,
    "canonical": str,
    "title": str,
    "description": str,
    "h1": str,
    "words": int,
    "depth": int,
    "inlinks": int,
    "outlinks": int,
    "size": int,
    "elapsed": float,
    "final_status": int,
    "excluded": str,
    "content_type": str,
    "lang": str,
    "in_sitemap": bool,
    "target": bool,
    "error": str,
}

#: The SQL for a row's class of status, such as ``4xx``, or ``failed``.
KIND = "CASE WHEN error NOT NULL OR status IS NULL THEN 'failed' ELSE (status / 100) || 'xx' END"

_NONE: Mapping[str, str] = MappingProxyType({})
_SIGN = "!=|!~|<=|>=|==|[=~<>]"
_CONDITION = re.compile(rf"\s*([a-z][\w-]*)\s*({_SIGN})\s*(.*?)\s*", re.DOTALL | re.IGNORECASE)
_SPACED_CONDITION = re.compile(rf"\b({'|'.join(COLUMNS)}) ({_SIGN}) ")
# Every word that an `a` element with no text may have as its rel. Any other marks a `link` element.
_OF_ANCHORS = re.compile(r"(?:(?:no\w+|ugc|sponsored|external|refresh|bookmark|tag|home|me|data-\w+)\b ?)*")
_OF_A_VIEW = re.compile(r"[?#]|/index\.(?:html?|php)$")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_SEARCHED = " || ' ' || ".join(f"ifnull({each}, '')" for each in ("url", "readable(url)", "title", "description", "h1"))


@dataclass(slots=True)
class PageRow:
    """What is known of one URL. The fields down to `error` are the table's columns, and None is "not known"."""

    url: str
    status: int | None = None
    #: Where its redirects end, and how many there are. A page that only refreshes to another counts as one.
    final: str = ""
    hops: int = 0
    #: Whether a search engine may list it. If not, `excluded` says why.
    indexable: bool = False
    canonical: str | None = None
    title: str | None = None
    description: str | None = None
    #: The first.
    h1: str | None = None
    #: In its main content.
    words: int | None = None
    #: How many links it is from a start page. None if only a sitemap, or its being in a folder, led to it.
    depth: int | None = None
    #: How many other pages link to it or load it, and to how many other URLs it links.
    inlinks: int = 0
    outlinks: int = 0
    size: int | None = None
    elapsed: float | None = None
    final_status: int | None = None
    excluded: str | None = None
    content_type: str | None = None
    lang: str | None = None
    in_sitemap: bool = False
    #: Whether the crawl was given it to start from.
    target: bool = False
    error: str | None = None

    #: The id of the run that saw it, when that requested it, and the URL on which it was found.
    run: int = 0
    fetchedAt: str | None = None
    parent: str | None = None
    #: The kind of the link to it, before any redirect.
    purpose: str = "target"
    #: The next URL, if it redirects.
    location: str | None = None
    #: Its ``Last-Modified`` header.
    lastModified: str | None = None
    #: Hashes of its body, and of its main content if it has any.
    digest: str | None = None
    fingerprint: str | None = None
    #: A number that stays the same while its content does.
    version: int | None = None
    #: The indexable page of the crawl that its canonical link leads to, if that is another.
    original: str | None = None
    #: If it has nothing of its own, a page that has what it shows.
    copyOf: str | None = None
    #: The file's own URL, if this is a second address in a folder, such as ``/docs/`` for ``/docs/index.html``.
    aliasOf: str | None = None
    #: Whether it is HTML, plain text or PDF that arrived, and is meant for readers.
    isDocument: bool = False
    isNoindex: bool = False
    #: False if the store has nothing of its markup but links and text, as in format 1.
    hasProfile: bool = False
    hasViewport: bool = False
    #: Whether it is a form to sign in with.
    isSignIn: bool = False
    #: Whether a challenge for browsers was sent in its place.
    isChallenge: bool = False

    # Few rows have the rest, which are stored together.
    hreflang: Mapping[str, str] = field(default_factory=lambda: _NONE)
    #: Where its meta refresh leads, with the fragment; or else `aliasOf`.
    refresh: str | None = None
    canonicals: Sequence[str] = ()
    jsonLDErrors: Sequence[str] = ()
    #: The source and the line of each image that has no ``alt``.
    imagesWithoutAlt: Sequence[tuple[str, int]] = ()
    #: The kind and the line of each canonical or hreflang link that is outside its head.
    linksInBody: Sequence[tuple[str, int]] = ()
    #: What it loads over http, if it is an https page.
    insecureAssets: Sequence[str] = ()

    @property
    def works(self) -> bool:
        return self.status is not None and 200 <= self.status < 300 and self.error is None

    @property
    def isPage(self) -> bool:
        """Whether it is HTML that arrived, and does not only send its reader on."""
        return self.works and self.content_type in media.HTML and self.location is None and self.size != 0

    @property
    def isView(self) -> bool:
        """Whether it is a copy at a URL that the site does not offer as a page, such as that of a sort order."""
        if self.copyOf is None or self.target:
            return False
        return bool(_OF_A_VIEW.search(self.url)) or self.url.startswith(self.copyOf + "/")

    def asJSON(self, columns: Sequence[str] = tuple(COLUMNS)) -> dict[str, object]:
        return {column: getattr(self, column) for column in columns}

    def asValues(self) -> Values:
        """Its row in ``site_pages``."""
        details = {name: value for name in _DETAILS if (value := getattr(self, name))}
        return *_plainValuesOf(self), pack(details) if details else None

    @classmethod
    def fromValues(cls, values: Values) -> PageRow:
        row = cls(*values[:-1], **unpack(values[-1])) if values[-1] else cls(*values[:-1])
        for name in _BOOLEANS:
            setattr(row, name, bool(getattr(row, name)))
        if row.hreflang:  # every version of a page repeats the same addresses
            row.hreflang = {sys.intern(language): sys.intern(url) for language, url in row.hreflang.items()}
        return row


_NAMES = [each.name for each in fields(PageRow)]
_DETAILS = _NAMES[_NAMES.index("hreflang") :]
_BOOLEANS = [each.name for each in fields(PageRow) if each.type == "bool"]
_plainValuesOf = attrgetter(*_NAMES[: -len(_DETAILS)])


class Selection:
    """
    A choice of rows, and their order. Raises `UsageError` for a wrong condition or column.

    A row must meet each condition in `where`, such as ``status>=400``, and be of the `kind`, such as ``4xx``. A word of
    `q` is a condition if it has that form, and is otherwise looked for in the URL, title, description and h1. `sort`
    is columns between commas, each with ``-`` before it to descend.
    """

    def __init__(self, q: str = "", sort: str = "", where: Sequence[str] = (), kind: str = "") -> None:
        tests = [*map(_testOf, where), *map(_testOfWord, _SPACED_CONDITION.sub(r"\1\2", q).split())]
        tests += [(f"{KIND} = ?", kind)] if kind else []
        #: The SQL condition, its parameters, and the SQL order.
        self.condition = " AND ".join(test for test, _ in tests) or "true"
        self.parameters = [storable(value) if isinstance(value, str) else value for _, value in tests]
        self.order = ", ".join([*map(_orderOf, sort.replace(",", " ").split()), "url"])


def isForReaders(kind: str, text: str, rel: str) -> bool:
    """Whether a link is one that a reader can follow, unlike an asset, a sitemap's entry or a ``link`` element."""
    return kind in ("link", "frame") and (bool(text) or _OF_ANCHORS.fullmatch(rel) is not None)


def columnNamed(name: str) -> str:
    if (column := name.lower().replace("-", "_")) in COLUMNS:
        return column
    near = get_close_matches(column, COLUMNS, 1, 0.7)
    raise UsageError(f"there is no column {name!r}: " + (f"did you mean {near[0]}?" if near else ", ".join(COLUMNS)))


def _orderOf(name: str) -> str:
    column = columnNamed(name.removeprefix("-"))
    key = f"casefold({column})" if COLUMNS[column] is str else column
    return f"{key} {'DESC' if name.startswith('-') else 'ASC'} NULLS LAST"


def _testOfWord(word: str) -> tuple[str, object]:
    if (condition := _CONDITION.fullmatch(word)) and condition[1].lower() in COLUMNS:
        return _testOf(word)
    return f"instr(casefold({_SEARCHED}), ?)", word.casefold()


def _testOf(text: str) -> tuple[str, object]:
    """The SQL of a condition, and its one parameter."""
    condition = _CONDITION.fullmatch(text)
    if condition is None:
        raise UsageError(f"{text!r} is no condition: write one as status>=400, title= or url~/blog/")
    column, sign, given = columnNamed(condition[1]), condition[2], condition[3]
    negation = "NOT" if sign.startswith("!") else ""
    if sign.endswith("~"):
        return (
            f"{negation} ifnull(instr(casefold({column} || ' ' || readable({column} || '')), ?), 0)",
            given.casefold(),
        )
    if sign.startswith(("<", ">")):
        return f"{column} {sign} ?", _valueOf(column, given)
    return (
        (f"{column} IS {negation} ?", _valueOf(column, given))
        if given
        else (f"{negation} ifnull({column}, '') = ?", "")
    )


def _valueOf(column: str, given: str) -> str | float:
    kind = COLUMNS[column]
    try:
        return given if kind is str else _TRUTHS[given.lower()] if kind is bool else float(given)
    except (KeyError, ValueError):
        raise UsageError(f"{column} is {'true or false' if kind is bool else 'a number'}, not {given!r}") from None
