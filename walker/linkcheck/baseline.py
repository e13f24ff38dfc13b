"""The faults that are known already, so that a build fails only on new ones."""

from __future__ import annotations

import json
import os
from collections.abc import Set
from dataclasses import dataclass
from typing import Protocol, Self, TypeAlias, TypeVar

from walker._util.files import readText, writeFile
from walker.errors import UsageError
from walker.model import urls
from walker.outputs.text import jsonLine

#: A page, and the URL that it links to or the rule that it breaks.
Fault: TypeAlias = tuple[str, str]


class Failing(Protocol):
    """A check's or an audit's report, as a baseline sees it."""

    @property
    def baseline(self) -> Baseline:
        """What fails in it."""

    def without(self, known: Baseline) -> Self: ...


R = TypeVar("R", bound=Failing)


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
    def of(cls, report: Failing) -> Baseline:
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
