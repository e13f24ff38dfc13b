"""Telling a page's own edits from those of the whole site: its shared parts, and its noise."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from operator import attrgetter
from typing import NamedTuple

from walker.changes.changes import SiteWide, rankOf
from walker.comparing.edits import SAMPLES, Comparison, Edit
from walker.comparing.regions import Regions
from walker.model.page import Page

#: An edit to fewer pages than this is never the whole site's.
FEWEST = 3
_NEARLY_ALL = 0.8
#: A change to any other facet matters to each page that has it, however many do.
_MAY_BE_SHARED = ("title", "description", "text", "link")


class _Found(NamedTuple):
    url: str
    edit: Edit
    #: Whether it is in the page's main content, and whether the page's markup says so.
    isInContent: bool
    isInMarkedContent: bool
    #: Its region, if it is outside the main content.
    region: str


class SiteEdits:
    """A site's edits. Takes the comparisons of each page that differs, and then sorts their edits."""

    def __init__(self) -> None:
        self._found: list[_Found] = []
        self._rechecked: set[str] = set()
        self._noisy: Counter[tuple[str, ...]] = Counter()
        self._steady: Counter[tuple[str, ...]] = Counter()
        #: The links that come or go with each request.
        self.volatileLinks: set[str] = set()

    def add(self, old: Page, new: Page, comparisons: list[Comparison], *, wasRechecked: bool) -> None:
        edits = [edit for each in comparisons for edit in each.edits(each.real)]
        if edits:
            self._found += _located(old, new, edits)
        for each in comparisons:
            if each.what == "link":
                self.volatileLinks.update(edit.old or edit.new for edit in each.edits(each.noise))
            if wasRechecked:
                self._rechecked.add(new.url)
                self._noisy.update(set(map(each.placeOf, each.noise)))
                self._steady.update(set(map(each.placeOf, each.real)))

    def sort(self, pages: int) -> tuple[dict[str, list[Edit]], list[SiteWide], list[SiteWide]]:
        """Each page's own edits, the shared ones and the noise. `pages` is how many HTML pages were compared."""
        self._dropNoise([each for each in self._found if self._isNoiseElsewhere(each)])
        noise = []
        for key in (attrgetter("region"), attrgetter("edit.place")):
            candidates = [each for each in self._found if each.edit.what in _MAY_BE_SHARED and key(each)]
            for group in _groups([each for each in candidates if not each.isInMarkedContent], key):
                if len(_urlsOf(group)) >= max(FEWEST, pages * _NEARLY_ALL) and _variesByPage(group):
                    noise.append(group)
                    self._dropNoise(group)
        for group in _groups([each for each in self._found if each.edit.isStamp], attrgetter("edit.place")):
            if len(_urlsOf(group)) >= max(FEWEST, pages * _NEARLY_ALL):
                noise.append(group)
                self._dropNoise(group)
        shared = []
        candidates = [each for each in self._found if each.edit.what in _MAY_BE_SHARED]
        for group in _groups(candidates, _wordsOf):
            isCommon = len(_urlsOf(group)) >= pages / 2
            around = [each for each in group if not (each.isInMarkedContent if isCommon else each.isInContent)]
            if len(_urlsOf(around)) >= FEWEST:
                shared.append(group if len(_urlsOf(group)) >= pages * _NEARLY_ALL else around)
            elif len(_urlsOf(group)) >= max(FEWEST, pages * _NEARLY_ALL):
                shared.append(group)
        self._drop([each for group in shared for each in group])
        own = defaultdict(list)
        for each in self._found:
            own[each.url].append(each.edit)
        return dict(own), _summaries(shared), _summaries(noise)

    def _isNoiseElsewhere(self, found: _Found) -> bool:
        """A page is not rechecked once enough others have shown the same place to be noise."""
        place = found.edit.place
        return found.url not in self._rechecked and self._noisy[place] >= max(SAMPLES, self._steady[place])

    def _dropNoise(self, noise: list[_Found]) -> None:
        self.volatileLinks.update(each.edit.old or each.edit.new for each in noise if each.edit.what == "link")
        self._drop(noise)

    def _drop(self, some: list[_Found]) -> None:
        dropped = set(map(id, some))
        self._found = [each for each in self._found if id(each) not in dropped]


def _located(old: Page, new: Page, edits: list[Edit]) -> Iterator[_Found]:
    inContent: set[str] = set()
    regions: dict[str, str] = {}
    isMarked = False
    for page in (old, new) if any(edit.what in ("text", "link") for edit in edits) else ():
        found = Regions(page)
        inContent.update(page.content.blocks, _linksInContentOf(page))
        regions |= dict.fromkeys(page.text.splitlines(), "") | dict(
            zip(page.text.splitlines(), found.ofLines, strict=False)
        )
        regions |= {url: min(names) for url, names in found.ofLinks().items()}
        isMarked = page.content.isMarked or not page.isHTML
    for edit in edits:
        where = (edit.old or edit.new) if edit.what == "link" else edit.line
        isAround = (
            edit.what in ("text", "link") and where not in inContent and (where in regions or edit.what == "link")
        )
        isInMarked = not isAround and isMarked and edit.what in ("text", "link")
        yield _Found(new.url, edit, not isAround, isInMarked, regions.get(where, "") if isAround else "")


def _linksInContentOf(page: Page) -> set[str]:
    if (content := page.parsed.extraction) is None:
        return {link.url for link in page.links}
    elements = set(content.box.element.iter("a", "img")).difference(
        *(each.iter("a", "img") for each in content.leftOut)
    )
    written = {element.get("href") or element.get("src") for element in elements}
    return {link.url for link in page.links if link.raw in written}


def _wordsOf(found: _Found) -> tuple[str, str, str]:
    return found.edit.what, found.edit.old, found.edit.new


def _groups(found: list[_Found], key: Callable[[_Found], Hashable]) -> list[list[_Found]]:
    groups = defaultdict(list)
    for each in found:
        groups[key(each)].append(each)
    return list(groups.values())


def _urlsOf(group: list[_Found]) -> list[str]:
    return sorted({each.url for each in group})


def _variesByPage(group: list[_Found]) -> bool:
    """Whether no one edit is on nearly all of a group's pages."""
    return max(len(_urlsOf(same)) for same in _groups(group, _wordsOf)) < len(_urlsOf(group)) * _NEARLY_ALL


def _summaries(groups: list[list[_Found]]) -> list[SiteWide]:
    found = [SiteWide(group[0].edit, _urlsOf(group)) for group in groups]
    return sorted(found, key=lambda each: (rankOf(each.edit), -len(each.urls)))
