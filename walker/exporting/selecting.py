"""Filtering, sorting and writing the page table's rows."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches

from walker.errors import UsageError
from walker.model import urls
from walker.site.rows import COLUMNS, PageRow

_CONDITION = re.compile(r"\s*([a-z][\w-]*)\s*(!=|!~|<=|>=|==|[=~<>])\s*(.*?)\s*", re.DOTALL | re.IGNORECASE)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


def select(rows: Iterable[PageRow], q: str = "", sort: str = "", where: Iterable[str] = ()) -> list[PageRow]:
    """
    The rows that meet each condition in `where`, such as ``status>=400``, and match each word of `q`.

    A word is a condition too if it has that form, and is otherwise looked for in the URL, title, description and h1.
    `sort` is columns between commas, each with ``-`` before it to descend. Raises `UsageError` for a wrong one.
    """
    selected = list(rows)
    for test in [*map(_testOf, where), *map(_testOfWord, q.split())]:
        selected = list(filter(test, selected))
    for name in reversed(sort.replace(",", " ").split()):
        value = operator.attrgetter(column := columnNamed(name.removeprefix("-")))
        known, unknown = [row for row in selected if value(row) is not None], [r for r in selected if value(r) is None]
        isText = COLUMNS[column] is str
        known.sort(key=(lambda row: value(row).casefold()) if isText else value, reverse=name.startswith("-"))  # noqa: B023
        selected = known + unknown
    return selected


def columnNamed(name: str) -> str:
    if (column := name.lower().replace("-", "_")) in COLUMNS:
        return column
    near = get_close_matches(column, COLUMNS, 1, 0.7)
    raise UsageError(f"there is no column {name!r}: " + (f"did you mean {near[0]}?" if near else ", ".join(COLUMNS)))


def _forSpreadsheet(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _testOfWord(word: str) -> Callable[[PageRow], bool]:
    if (condition := _CONDITION.fullmatch(word)) and condition[1].lower() in COLUMNS:
        return _testOf(word)
    word = word.casefold()
    return lambda row: word in _textOf(row)


def _textOf(row: PageRow) -> str:
    return " ".join(filter(None, (_spellingsOf(row.url), row.title, row.description, row.h1))).casefold()


def _testOf(text: str) -> Callable[[PageRow], bool]:
    condition = _CONDITION.fullmatch(text)
    if condition is None:
        raise UsageError(f"{text!r} is no condition: write one as status>=400, title= or url~/blog/")
    column, sign, given = columnNamed(condition[1]), condition[2], condition[3]
    value, isNegated = operator.attrgetter(column), sign.startswith("!")
    if sign.endswith("~"):
        part = given.casefold()
        return lambda row: (value(row) is not None and part in _spellingsOf(str(value(row))).casefold()) != isNegated
    if not given and sign not in _ORDERS:
        return lambda row: (value(row) in (None, "")) != isNegated
    wanted = _valueOf(column, given)
    if sign in _ORDERS:
        return lambda row: value(row) is not None and _ORDERS[sign](value(row), wanted)
    return lambda row: (value(row) == wanted) != isNegated


def _valueOf(column: str, given: str) -> str | float:
    kind = COLUMNS[column]
    try:
        return given if kind is str else _TRUTHS[given.lower()] if kind is bool else float(given)
    except (KeyError, ValueError):
        raise UsageError(f"{column} is {'true or false' if kind is bool else 'a number'}, not {given!r}") from None


def _spellingsOf(text: str) -> str:
    return f"{text} {urls.readable(text)}" if "%" in text else text
