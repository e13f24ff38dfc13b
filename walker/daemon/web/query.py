"""
What a view is given, and the helpers that all views share.

A view serves a report filtered, cut into pages, or as a file to download. With no parameter, it gives what its command
prints as JSON. With ``about=1`` it adds what the dashboard needs.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

from walker._util.jsontext import JSONObject
from walker.config import values
from walker.config.options import OptionValues
from walker.errors import UsageError
from walker.model import urls
from walker.outputs.text import csvLine, jsonLine
from walker.site.model import Site

T = TypeVar("T")

_REPORTS_KEPT = 8
_FILTERS = ("q", "page", "kind", "rule", "at")


class ReportCache:
    """
    The latest few reports, each kept until its crawl file changes, so that filtering and paging one is quick.

    Threads share it.
    """

    def __init__(self) -> None:
        self._get = lru_cache(_REPORTS_KEPT)(lambda stamp, make, *arguments: make(*arguments))

    def get(self, make: Callable[..., T], store: str, *arguments: Hashable) -> T:
        """The result of ``make(store, *arguments)``, which the caller must not change."""
        # A reader alone leaves the write-ahead log empty.
        stamp = []
        for path in (store, store + "-wal"):
            with suppress(OSError):
                if (status := os.stat(path)).st_size:
                    stamp.append((status.st_mtime_ns, status.st_size))
        return cast(T, self._get(tuple(stamp), make, store, *arguments))


@dataclass(frozen=True)
class ViewedCrawl:
    """A crawl, as it was when a request came."""

    site: Site
    reports: ReportCache
    now: float
    options: OptionValues
    #: The summaries of its runs, if a daemon has kept any.
    history: Sequence[JSONObject] = ()

    @property
    def store(self) -> str:
        return self.site.stored.path

    def cached(self, make: Callable[..., T], *arguments: Hashable) -> T:
        return self.reports.get(make, self.store, *arguments)


class Download(NamedTuple):
    """A report as a file."""

    format: str
    content: str | bytes


class Query:
    """The parameters of a request. A wrong one raises `UsageError`."""

    def __init__(self, parameters: Mapping[str, str]) -> None:
        self._parameters = parameters
        self.q, self.page, self.kind = (self.text(name, "").strip() for name in ("q", "page", "kind"))
        self.offset, self.limit = self.count("offset") or 0, self.count("limit")
        self.wantsAbout = bool(self.count("about"))
        self.isFiltered = any(map(parameters.get, _FILTERS))
        self._words = self.q.casefold().split()

    def text(self, name: str, default: str | None = None) -> str:
        if (given := self._parameters.get(name, default)) is None:
            raise UsageError(f"give ?{name}=")
        return given

    def count(self, name: str) -> int | None:
        try:
            return values.count(self._parameters[name]) if name in self._parameters else None
        except ValueError as error:
            raise UsageError(f"{name} {error}") from None

    def format(self, known: Collection[str]) -> str | None:
        """The format of the download that is asked for, if one is."""
        if (given := self._parameters.get("format")) not in (None, *known):
            raise UsageError(f"format expects one of {', '.join(known)}")
        return given

    def matches(self, *texts: str | None) -> bool:
        """Whether each word of ``q`` is in one of `texts`."""
        if not self._words:
            return True
        whole = _searchable(" ".join(filter(None, texts)))
        return all(word in whole for word in self._words)

    def isOn(self, url: str) -> bool:
        """Whether `url` is on the ``page`` that is asked for: a whole URL, whole segments of a path, or any text."""
        url, page = url.partition("#")[0], self.page.casefold()
        if urls.isWeb(self.page):
            return self.page in (url, urls.readable(url))
        if page == "/":
            return urls.pathOf(url) == "/"
        if page.startswith("/") and not page.endswith("/"):
            return re.search(re.escape(page) + r"(?![\w%-])", _searchable(url)) is not None
        return not page or page in _searchable(url)

    def cut(self, items: Sequence[T]) -> list[T]:
        return list(items[self.offset : None if self.limit is None else self.offset + self.limit])


def about(total: int, complete: bool, notes: Iterable[str], kinds: Iterable[str] = ()) -> JSONObject:
    """How many items match, how many of each kind would without ``kind``, and what the view could not see."""
    return {"total": total, "complete": complete, "notes": [each.strip() for each in notes], "kinds": Counter(kinds)}


def tableOf(format: str, answer: JSONObject, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> Download:
    """`answer` as JSON, or `rows` as CSV, which starts with the mark that tells a spreadsheet it is UTF-8."""
    return Download(
        format, jsonLine(answer) if format == "json" else "\ufeff" + "".join(map(csvLine, [columns, *rows]))
    )


def _searchable(text: str) -> str:
    return (f"{text} {urls.readable(text)}" if "%" in text else text).casefold()
