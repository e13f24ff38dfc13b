"""Reporting each edit once: those that many pages share, and those that show again in other views of a page."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import cast
from urllib.parse import unquote_plus

from walker._util.jsontext import unpack
from walker.changes.changes import SiteWide, rankOf
from walker.document import media
from walker.document.blocks import countWords
from walker.document.edits import FACETS, PROSE, Edit
from walker.model import urls
from walker.model.page import Page
from walker.site.model import Site

#: An edit to fewer pages than this is never the whole site's.
_FEWEST = 3
_NEARLY_ALL = 0.8
_DISTINCTIVE = 40  # characters
#: A change to any other facet matters to each page that has it, however many do.
_MAY_BE_SHARED = (*PROSE, "link", "picture")
_OF_THE_BODY = FACETS[FACETS.index("text") :]
_WORD = re.compile(r"[^\W_]+")


def takeShared(own: dict[str, list[Edit]], pages: int) -> list[SiteWide]:
    """Take out of `own` the edits that several pages have outside their content, or that nearly all `pages` have."""
    groups: defaultdict[tuple[str, str, str], list[tuple[str, Edit]]] = defaultdict(list)
    for url, edits in own.items():
        for edit in edits:
            groups[edit.what, edit.old, edit.new].append((url, edit))
    shared, taken = [], set[int]()
    for (what, _, _), group in groups.items():
        if len({url for url, _ in group}) < pages * _NEARLY_ALL:
            group = [(url, edit) for url, edit in group if not edit.isMain]
        if what in _MAY_BE_SHARED and len(some := sorted({url for url, _ in group})) >= _FEWEST:
            shared.append(SiteWide(group[0][1], some))
            taken.update(id(edit) for _, edit in group)
    for url in list(own):
        if kept := [edit for edit in own.pop(url) if id(edit) not in taken]:
            own[url] = kept
    return _inOrder(shared)


def groupedNoise(noise: dict[str, list[Edit]]) -> list[SiteWide]:
    """One example for each place."""
    places: dict[tuple[str, str], SiteWide] = {}
    for url, edits in noise.items():
        for edit in edits:
            places.setdefault((edit.what, edit.place), SiteWide(edit, [])).urls.append(url)
    return _inOrder(places.values())


def _inOrder(found: Iterable[SiteWide]) -> list[SiteWide]:
    return sorted(found, key=lambda each: (rankOf(each.edit), -len(each.urls)))


class Views:
    """
    The judge of which pages are other views of content, such as an article's history or a list in another order.

    `site` is that of the later run, if that is the latest, and `read` gives a page of that run.
    """

    def __init__(self, site: Site | None, read: Callable[[str], Page]) -> None:
        self._site = site
        self._read = read
        self._words: dict[str, int] = {}
        self._disowned: set[str] = set()
        self._data: set[str] = set()
        self._titles: dict[str, str | None] = {}

    def note(self, page: Page) -> None:
        """Take note of a page that has changed."""
        self._titles[page.url], self._words[page.url] = page.title, page.content.words
        if _isDisowned(page):
            self._disowned.add(page.url)
        elif media.isData(page.contentType):
            self._data.add(page.url)

    def isMinor(self, url: str, edits: list[Edit]) -> bool:
        """Whether only the body has changed, of a feed or a page that is not for search engines."""
        return (url in self._disowned or url in self._data) and all(edit.what in _OF_THE_BODY for edit in edits)

    def isView(self, url: str, read: Callable[[str], Page]) -> bool:
        """Whether a page that has come or gone is a view."""
        return "?" in url and (_isDisowned(read(url)) or self._isCopy(url))

    def amongChanged(self, own: dict[str, list[Edit]]) -> Iterator[str]:
        """
        The changed pages that are views.

        A copy, or a minor page with a query, is one if it only repeats edits that are reported for other pages. So is
        a page whose URL is that of a reported page with more parameters, if it repeats that page's title and edits, or
        is not for search engines. So is a list with a query, if it shows a reported page's text with that page's edits.
        """
        edits = {url: {(edit.old, edit.new) for edit in some} for url, some in own.items()}
        shown: set[tuple[str, str]] = set()
        shortestWith: dict[Edit, str] = {}
        reported = _Names()
        for url in sorted(own, key=lambda url: (self.isMinor(url, own[url]), "?" in url, len(url), url)):
            isMinor, hasQuery = self.isMinor(url, own[url]), "?" in url
            isEcho = edits[url] <= shown and ((isMinor and hasQuery) or self._isCopy(url))
            isEcho = isEcho or (hasQuery and all(self._lists(url, shortestWith.get(each), each) for each in own[url]))
            if isEcho or any(
                (isMinor and url in self._disowned)
                or (self._titles[url] == self._titles[other] and edits[url] <= edits[other])
                for other in (reported.within(url) if hasQuery else ())
            ):
                yield url
            else:
                shown |= edits[url]
                if not isMinor:
                    reported.add(url)
                    for edit in own[url]:
                        shortestWith[edit] = min(shortestWith.get(edit, url), url, key=self._words.__getitem__)

    def _lists(self, url: str, item: str | None, edit: Edit) -> bool:
        """Whether a page has an edit by showing most of `item` among much else. A short line may be alike by chance."""
        if item is None or len(edit.after) < _DISTINCTIVE or self._words[url] < 2 * self._words[item]:
            return False
        listed = set(self._read(url).content.blocks)
        return 2 * countWords(filter(listed.__contains__, self._read(item).content.blocks)) > self._words[item]

    def _isCopy(self, url: str) -> bool:
        return bool(self._site and (row := self._site.row(url)) and row.copyOf)


class _Names:
    """Some URLs, to be found by the words that name their pages."""

    def __init__(self) -> None:
        self._byWord: defaultdict[str, list[tuple[set[str], str]]] = defaultdict(list)

    def add(self, url: str) -> None:
        if words := _wordsOf(url):
            # Under its rarest word, so that no list grows long.
            min((self._byWord[word] for word in words), key=len).append((words, url))

    def within(self, url: str) -> Iterator[str]:
        """Those whose words are all in `url`."""
        words = _wordsOf(url)
        return (other for word in words for name, other in self._byWord.get(word, ()) if name <= words)


def _isDisowned(page: Page) -> bool:
    """Whether it says ``noindex``, or names another page as its original."""
    return page.forbids("noindex", "robots") or _canonicalOf(page) not in (None, page.url)


def _canonicalOf(page: Page) -> str | None:
    profile = page.parsed.profile  # which is stored, and so needs no parsing
    return cast("str | None", (unpack(profile) if profile else page.meta).get("canonical"))


def _wordsOf(url: str) -> set[str]:
    """The words by which a URL names its page: those of its query, or else of the last part of its path."""
    path, _, query = urls.pathAndQueryOf(url).partition("?")
    return set(_WORD.findall(unquote_plus(f"{path.rstrip('/').rpartition('/')[2]} {query}").lower()))
