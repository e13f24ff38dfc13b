"""Comparing two stored versions of one page."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from walker._util.jsontext import unpack
from walker.document.edits import PROSE, Comparison, Side
from walker.document.versions import Line, Version, versionOf, versionsOf
from walker.errors import UsageError
from walker.model.page import Page
from walker.site.history import LastResult, firstFetchOf
from walker.site.rechecks import evidenceOf, noiseIn
from walker.store.sqlite.reader import StoredCrawl

if TYPE_CHECKING:
    from parsel import Selector

_HEADERS_THAT_COUNT = ("x-robots-tag", "link")
_OF_THE_RESPONSE = ("status", "redirect")
_OF_THE_BODY = ("text", "picture", "label", "link")


@dataclass(frozen=True)
class Filter:
    """The parts of a page that the user wants compared."""

    isIgnoredURL: Callable[[str], bool] = lambda url: False
    isIgnoredText: Callable[[str], bool] = lambda text: False
    selector: str | None = None

    def keeps(self, what: str, line: Line) -> bool:
        if what in ("link", "picture"):
            return not self.isIgnoredURL(line.url.partition("#")[0])
        return not (what in PROSE and self.isIgnoredText(line.text))


class PageComparer:
    """The comparer of pages in `old` with those in `new`. `moved` rewrites the text and URLs of the old ones."""

    def __init__(self, old: StoredCrawl, new: StoredCrawl, wanted: Filter, moved: Callable[[str], str] = str) -> None:
        self._old, self._new, self._wanted, self._moved = old, new, wanted, moved
        self._path = None if wanted.selector is None else _pathOf(wanted.selector)
        self._noiseIn, self._read = lru_cache(8)(noiseIn), lru_cache(2)(_read)
        self._withoutMarkup = self._unmatched = self._matched = 0
        self._lacksEvidence = False

    def readEarlier(self, url: str, last: LastResult) -> Page:
        return self._read(self._old, url, last.run.id)

    def readLater(self, url: str, last: LastResult) -> Page:
        return self._read(self._new, url, last.run.id)

    def compare(self, oldURL: str, was: LastResult, url: str, now: LastResult) -> tuple[Page, Comparison] | None:
        """The later page and how it differs. None if it is surely the same, as most are, and so was not read."""
        isAnsweredAlike = _answerOf(was) == _answerOf(now)
        isShared = self._old is self._new and was.content == now.content
        if isAnsweredAlike and (isShared or (was.digest and was.digest == now.digest)):
            return None
        # The later first, since the earlier is a patch to it.
        new, old = self.readLater(url, now), self.readEarlier(oldURL, was)
        if isAnsweredAlike and old.digest and old.digest == new.digest:  # a patch does not show its digest
            return None
        versions = self._selected(old, new) if self._path else versionsOf(old, new)
        if was.content is None or now.content is None:  # it was too large to read
            versions = {what: versions[0][what] for what in _OF_THE_RESPONSE}, versions[1]
        elif old.isHTML and new.isHTML and old.digest != new.digest:
            self._withoutMarkup += any(page.size and not page.parsed.hasSource for page in (old, new))
        earlier, later = (
            Side(self._filtered(version), firstFetchOf(stored, at, last.content), evidenceOf(stored, last.content))
            for version, stored, at, last in ((versions[0], self._old, oldURL, was), (versions[1], self._new, url, now))
        )
        noise = self._noiseIn(self._new, now.run.id) or self._noiseIn(self._old, was.run.id)
        comparison = Comparison(earlier, later, noise.patterns if noise else ())
        self._lacksEvidence |= bool(comparison.edits) and not noise and now.run is self._new.runs[0]
        return new, comparison

    def caveats(self) -> Iterator[str]:
        if self._withoutMarkup:
            yield f"The markup of {self._withoutMarkup:,} of the pages was not kept, so a change there may be missed."
        if self._lacksEvidence and self._new is not self._old:
            yield "No page was fetched twice, so noise is listed as a change. A crawl with --refresh tells them apart."
        if self._unmatched and not self._matched:
            yield f"The selector {self._wanted.selector!r} matches nothing on the pages that differ."

    def _selected(self, *pages: Page) -> tuple[Version, Version]:
        """Each page's status and redirect, with the body of a page that has only what the selector matches."""
        versions = []
        for page in pages:
            matches = page.xpath(self._path or "")
            markup = "<br>".join(["", *map(_markupOf, matches)])
            part = Page(page.parsed.base, 200, {"Content-Type": "text/html; charset=utf-8"}, markup)
            part.links = part.parsed.links
            response, body = versionOf(page), versionOf(part)
            isKnown = page.parsed.hasSource or not page.size
            versions.append({what: response[what] for what in _OF_THE_RESPONSE})
            versions[-1] |= {what: body.get(what, []) for what in _OF_THE_BODY if isKnown}
            self._matched, self._unmatched = self._matched + bool(matches), self._unmatched + (not matches)
        return versions[0], versions[1]

    def _filtered(self, version: Version) -> Version:
        if self._moved is not str:
            version = {what: list(map(self._movedLine, lines)) for what, lines in version.items()}
        return {what: [line for line in lines if self._wanted.keeps(what, line)] for what, lines in version.items()}

    def _movedLine(self, line: Line) -> Line:
        return line._replace(text=self._moved(line.text), url=self._moved(line.url), label=self._moved(line.label))


def _read(stored: StoredCrawl, url: str, number: int) -> Page:
    """A page that answered in a run."""
    result = stored.result(url, next(run for run in reversed(stored.runs) if run.id == number))
    assert result and result.page
    return result.page


def _markupOf(match: Selector) -> str:
    """A match as it would stand in a page's body. What is not shown there, such as a ``meta``, gives its value."""
    if not hasattr(match.root, "tag"):
        return html.escape(match.get())
    if match.type == "html" and match.root.tag not in ("meta", "input", "title", "script", "link"):
        return str(match.get())
    values = (match.attrib.get(name) for name in ("content", "value", "href"))
    return html.escape(match.xpath("string()").get() or next(filter(None, values), ""))


def _pathOf(selector: str) -> str:
    from walker.document.selectors import asXPath

    try:
        return asXPath(selector)
    except ValueError as error:
        raise UsageError(f"--select {error}") from None


def _answerOf(last: LastResult) -> tuple[object, ...]:
    fields = ((name.lower(), value) for name, value in unpack(last.headers or "[]"))
    return last.outcome, last.location, sorted(field for field in fields if field[0] in _HEADERS_THAT_COUNT)
