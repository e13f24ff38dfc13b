"""What the reports of a check and an audit share, and the baseline: the faults in them that are known already."""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from typing import ClassVar, Self, TypeAlias, TypeVar

from walker._util.files import readText, writeFile
from walker._util.jsontext import JSONObject
from walker.errors import UsageError
from walker.formats.listing import counted, unvisitedLines
from walker.model import urls
from walker.outputs.text import jsonLine
from walker.site.folders import shown

#: A page, and the URL that it links to or the rule that it breaks.
Fault: TypeAlias = tuple[str, str]


@dataclass(kw_only=True)
class BaseReport(ABC):
    """The result of a check or an audit, and what it could not see."""

    #: The command, and what it calls one result.
    _WORDS: ClassVar[tuple[str, str]]

    #: False if it is partial: it was stopped, was kept out of the site, or did not get to everything.
    isFinished: bool = True
    #: Where the crawl started.
    targets: list[str] = field(default_factory=list)
    #: How many of the site's HTML pages were judged.
    pages: int = 0
    #: Sentences on what it did not see.
    notes: list[str] = field(default_factory=list)
    #: The groups of suspect URLs that the crawl left, each with its ``group``, ``count`` and ``example``.
    unvisited: list[JSONObject] = field(default_factory=list)
    #: How many results a baseline has taken out, and how many a filter has.
    known: int = 0
    filtered: int = 0
    #: The file behind a page's URL, if the pages came from a folder.
    fileOf: Callable[[str], str | None] = field(default=lambda url: None, repr=False, compare=False)

    @property
    def complete(self) -> bool:
        """Whether it is finished, and the crawl left no trap."""
        return self.isFinished and not self.unvisited

    @property
    @abstractmethod
    def baseline(self) -> Baseline:
        """What fails in it."""

    @abstractmethod
    def without(self, known: Baseline) -> Self: ...

    def summary(self) -> list[str]:
        return [self._outcome(), *self.caveats()]

    def caveats(self) -> Iterator[str]:
        """A sentence for each thing that it did not see."""
        yield from map(shown, self.notes)
        yield from unvisitedLines(self.unvisited)
        if not self.isFinished:
            yield "This {} is partial: it did not get to everything, so there may be more {}s.".format(*self._WORDS)

    @abstractmethod
    def _outcome(self) -> str: ...

    def _nothingFound(self) -> str:
        limit = " that the filter matches" if self.filtered else "" if self.isFinished else " so far"
        return f"no {'new ' if self.known else ''}{self._WORDS[1]}{limit}"

    def _leftOut(self, noun: str) -> str:
        counts = {"The baseline lists": self.known, "A filter leaves out": self.filtered}
        return "".join(f" {words} {counted(count, 'other ' + noun)}." for words, count in counts.items() if count)


R = TypeVar("R", bound=BaseReport)


@dataclass(frozen=True)
class Baseline:
    """
    A check's `faults`, as pairs of a page and a target, and an audit's `issues`, as pairs of a page and a rule.

    Entries have no line numbers, since any edit changes those. URLs on the site's own origin are stored as paths, so
    that one baseline serves a preview on any host and port.
    """

    faults: frozenset[Fault] = frozenset()
    issues: frozenset[Fault] = frozenset()

    @classmethod
    def of(cls, report: BaseReport) -> Baseline:
        """List a report's failures. Warnings are left out, or a blocked link could later break unnoticed."""
        return report.baseline

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Baseline:
        text = readText(os.fspath(path))
        try:
            stored = json.loads(text) if text.strip() else {"faults": []}
            faults, issues = stored["faults"], stored.get("issues", [])
            return cls(_pairsIn(faults, "target"), _pairsIn(issues, "rule"))
        except (ValueError, LookupError, TypeError, RecursionError):
            raise UsageError(f"{path} is not a baseline that `walker check` or `walker audit` wrote") from None

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write one entry to a line, sorted, so that the file suits version control."""
        issues = f', "issues": {_listOf(self.issues, "rule")}' if self.issues else ""
        writeFile(path, f'{{"faults": {_listOf(self.faults, "target")}{issues}}}\n')

    def applyTo(self, report: R) -> R:
        """The report without what is known to fail."""
        return report.without(self)


EMPTY = Baseline()


def onAnyOrigin(url: str, targets: list[str]) -> str:
    """A path, if `url` is on the origin of the first target."""
    home = urls.originOf(targets[0]) if targets else ""
    return url.removeprefix(home) if url.startswith(home + "/") else url


def onThisOrigin(entry: str, targets: list[str]) -> str:
    """The reverse of `onAnyOrigin`."""
    return urls.originOf(targets[0]) + entry if targets and entry.startswith("/") else entry


def _pairsIn(entries: list[dict[str, str]], key: str) -> frozenset[Fault]:
    return frozenset((entry["page"], entry[key]) for entry in entries)


def _listOf(faults: Set[Fault], key: str) -> str:
    lines = ["  " + jsonLine({"page": page, key: other}).rstrip() for page, other in sorted(faults)]
    return "[\n" + ",\n".join(lines) + "\n]"
