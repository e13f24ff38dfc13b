"""What a view is given, and the helpers that all views share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from walker._util.jsontext import JSONObject
from walker.config import values
from walker.config.options import OptionValues
from walker.daemon.cache import ReportCache
from walker.errors import UsageError
from walker.model import urls
from walker.site.coverage import Coverage
from walker.store.sqlite.reader import StoredCrawl

T = TypeVar("T")


@dataclass(frozen=True)
class Source:
    """A crawl, as it was when a request came."""

    store: str
    reports: ReportCache
    now: float
    options: OptionValues
    #: The summaries of its runs, if a daemon has kept any.
    history: Sequence[JSONObject] = ()

    def cached(self, make: Callable[..., T], *arguments: Hashable) -> T:
        return self.reports.get(make, self.store, *arguments)

    def coverage(self) -> tuple[bool, list[str]]:
        """Whether the latest run saw the whole site, and if not, why."""
        with StoredCrawl(self.store) as stored:
            coverage = Coverage(stored)
            return coverage.isComplete, coverage.warnings()


class Download(NamedTuple):
    """A report as a file."""

    format: str
    text: str


class Query:
    """The parameters of a request. A wrong one raises `UsageError`."""

    def __init__(self, parameters: Mapping[str, str]) -> None:
        self._parameters = parameters
        self.q, self.page, self.kind = (self.text(name, "").strip() for name in ("q", "page", "kind"))
        self.offset, self.limit = self.count("offset") or 0, self.count("limit")
        self.wantsAbout = bool(self.count("about"))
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
        """Whether `url` is the ``page`` that is asked for: all of a whole URL, or else a part."""
        if urls.isWeb(self.page):
            return self.page in (url := url.partition("#")[0], urls.readable(url))
        return not self.page or self.page.casefold() in _searchable(url)

    def cut(self, items: Sequence[T]) -> list[T]:
        return list(items[self.offset : None if self.limit is None else self.offset + self.limit])


def about(total: int, complete: bool, notes: Iterable[str], kinds: Iterable[str] = ()) -> JSONObject:
    """How many items match, how many of each kind would without ``kind``, and what the view could not see."""
    return {"total": total, "complete": complete, "notes": [each.strip() for each in notes], "kinds": Counter(kinds)}


def _searchable(text: str) -> str:
    return (f"{text} {urls.readable(text)}" if "%" in text else text).casefold()
