"""Pages arranged by the folders in their URLs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from walker.exporting.sitemap.pages import MappedPage
from walker.model import urls

_DEEPEST = 50
_DIGITS = re.compile(r"([0-9]+)")


@dataclass
class Branch:
    """An origin, a folder or a page. A folder may be a page too."""

    name: str
    url: str | None = None
    title: str | None = None
    #: Of the pages at or under it.
    count: int = 0
    children: list[Branch] = field(default_factory=list)


def treeOf(pages: Iterable[MappedPage]) -> list[Branch]:
    """A branch for each origin."""
    top = Branch("")
    branches: dict[tuple[str, ...], Branch] = {}
    for page in pages:
        steps, branch = _stepsTo(page.url), top
        for depth, step in enumerate(steps, 1):
            if steps[:depth] not in branches:
                branches[steps[:depth]] = Branch(urls.readable(step))
                branch.children.append(branches[steps[:depth]])
            branch = branches[steps[:depth]]
            branch.count += 1
        branch.url, branch.title = page.url, page.title
    for branch in (top, *branches.values()):
        branch.children.sort(key=_order)
    return top.children


def _stepsTo(url: str) -> tuple[str, ...]:
    if not urls.isWeb(url):
        return (url,)
    path, mark, query = urls.pathAndQueryOf(url).partition("?")
    *folders, last = path[1:].split("/", _DEEPEST - 2)
    return tuple(filter(None, [urls.originOf(url) + "/", *(name + "/" for name in folders), last + mark + query]))


def _order(branch: Branch) -> tuple[bool, list[str]]:
    """The index page first, and page 2 before page 10."""
    parts = _DIGITS.split(branch.name.lower())
    return not branch.name.startswith("index."), [part.zfill(20) if part.isdigit() else part for part in parts]
