"""The result of a diff."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from walker._util.jsontext import JSONObject
from walker.document.edits import FACETS, Edit
from walker.store.runs import Run

LISTS = ("added", "removed", "changed", "broken", "fixed")

_MOST_EXAMPLES = 5


class SiteWide(NamedTuple):
    """An edit to many pages. Where it is noise, each page has its own, and this is the first."""

    edit: Edit
    urls: list[str]

    def asJSON(self) -> dict[str, object]:
        return {**self.edit.asJSON(), "pages": len(self.urls), "examples": self.urls[:_MOST_EXAMPLES]}


@dataclass
class Diff:
    """Each URL is in one list at most, and each list is sorted."""

    before: Run
    after: Run
    added: list[str] = field(default_factory=list)
    #: No longer linked from anywhere. A page that is still linked but gone is in `broken`.
    removed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    #: The edits of each URL that is changed, broken or fixed. The most serious URL and edit come first.
    details: dict[str, list[Edit]] = field(default_factory=dict)
    #: Edits to the parts that pages share, such as a menu. They put no page in `changed`.
    shared: list[SiteWide] = field(default_factory=list)
    #: The places that differ with no edit, or state the time of the request or build. They are not counted as changes.
    noise: list[SiteWide] = field(default_factory=list)
    #: Other views of content, such as a page's history, that came, went or changed. They are not counted as changes.
    views: list[str] = field(default_factory=list)
    #: What the comparison could not see, in sentences.
    caveats: list[str] = field(default_factory=list)
    #: The groups of suspect URLs that the later run left.
    unvisited: list[JSONObject] = field(default_factory=list)
    #: If it was asked for, every difference that was set aside as noise or as a view, by URL.
    ignored: dict[str, list[Edit]] = field(default_factory=dict)

    @property
    def hasChanges(self) -> bool:
        return bool(self.shared) or any(getattr(self, name) for name in LISTS)

    @property
    def unindexed(self) -> list[str]:
        """The changed pages that a search engine will now drop."""
        return [url for url in self.changed if hasLeftTheIndex(url, self.details[url])]

    def only(self, isWanted: Callable[[str], bool]) -> Diff:
        """The same, for some of the URLs."""

        def narrowed(found: list[SiteWide]) -> list[SiteWide]:
            return [SiteWide(edit, some) for edit, urls in found if (some := list(filter(isWanted, urls)))]

        parts: JSONObject = {name: list(filter(isWanted, getattr(self, name))) for name in (*LISTS, "views")}
        for name in ("details", "ignored"):
            parts[name] = {url: edits for url, edits in getattr(self, name).items() if isWanted(url)}
        return replace(self, **parts, shared=narrowed(self.shared), noise=narrowed(self.noise))

    def asJSON(self, *, details: bool = False) -> JSONObject:
        """The five lists. With `details`, all that ``walker diff --format json`` prints."""
        lists = {name: getattr(self, name) for name in LISTS}
        if not details:
            return lists
        return lists | {
            "details": {url: [edit.asJSON() for edit in edits] for url, edits in self.details.items()},
            "caveats": self.caveats,
            "unindexed": self.unindexed,
            "shared": [each.asJSON() for each in self.shared],
            "noise": [each.asJSON() for each in self.noise],
            "views": self.views,
            "ignored": {url: [edit.asJSON() for edit in edits] for url, edits in self.ignored.items()},
            "unvisited": self.unvisited,
            "runs": [
                {"id": run.id, "started_at": run.startedAt, "finished": run.finished}
                for run in (self.before, self.after)
            ],
        }


def hasLeftTheIndex(url: str, edits: Iterable[Edit]) -> bool:
    """Whether the page has come to say ``noindex``, to redirect, or to name another page as its original."""
    return any(_excludes(url, edit.what, edit.new) and not _excludes(url, edit.what, edit.old) for edit in edits)


def _excludes(url: str, what: str, value: str) -> bool:
    if what == "robots":
        return "noindex" in value or "none" in value
    return what in ("redirect", "canonical") and value not in ("", url)


def rankOf(edit: Edit) -> int:
    return FACETS.index(edit.what)


def bySeriousness(details: dict[str, list[Edit]], broken: Iterable[str], minor: Set[str]) -> dict[str, list[Edit]]:
    """Of two pages with the same kind of edit, the one with more text changed comes first. The `minor` come last."""
    failing = set(broken)

    def key(url: str) -> tuple[bool, bool, bool, int, int, str]:
        edits = details[url]
        size = sum(len(edit.old) + len(edit.new) for edit in edits if edit.what == "text")
        return url not in failing, not hasLeftTheIndex(url, edits), url in minor, min(map(rankOf, edits)), -size, url

    return {url: sorted(details[url], key=rankOf) for url in sorted(details, key=key)}
