"""Comparing two runs, URL by URL."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

from walker._util.jsontext import unpack
from walker._util.lazy import lazy
from walker.changes.changes import Diff, bySeriousness
from walker.changes.sitewide import FEWEST, SiteEdits
from walker.comparing.edits import REGIONS, Edit, Version, compare, sharedRegionsIn
from walker.comparing.facets import Facets, facetsOf
from walker.document import media
from walker.errors import StoreError, UsageError
from walker.model import urls
from walker.model.page import Page
from walker.policy.loops.history import viewsIn
from walker.site.coverage import Coverage
from walker.site.history import LastResult, lastSeen, updated
from walker.store.runs import IS_PAGE, Run
from walker.store.sqlite.reader import StoredCrawl

_HEADERS_THAT_COUNT = ("x-robots-tag", "link")
_PROSE = ("title", "description", "text")


def diff(
    path: str | os.PathLike[str],
    newPath: str | os.PathLike[str] | None = None,
    *,
    before: int | None = None,
    after: int | None = None,
    ignore: Iterable[str] = (),
    ignoreText: Iterable[str] = (),
) -> Diff:
    """
    Compare a crawl file's latest run with the last finished one before it, or two files' latest runs by path.

    `before` and `after` choose other runs, by their ids in `StoredCrawl.runs`. `ignore` has patterns for URLs to
    leave out, and `ignoreText` for lines. Raises `StoreError` if there is no such pair of runs.
    """
    ignoredURLs, ignoredLines = _matcher(ignore, "--ignore"), _matcher(ignoreText, "--ignore-text")
    with ExitStack() as stack:
        old = stack.enter_context(StoredCrawl(path))
        new = old if newPath is None else stack.enter_context(StoredCrawl(newPath))
        later = _runOf(new, after)
        earlier = _runBefore(old, later) if before is None and new is old else _runOf(old, before)
        return _Comparer(old, earlier, new, later, ignoredURLs, ignoredLines).compare()


def _matcher(patterns: Iterable[str], option: str) -> Callable[[str], bool]:
    try:
        compiled = list(map(re.compile, [patterns] if isinstance(patterns, str) else patterns))
    except re.error as error:
        raise UsageError(f"{option} {error.pattern!r} is not a regular expression: {error}") from None
    return lambda text: any(pattern.search(text) for pattern in compiled)


def _runOf(stored: StoredCrawl, number: int | None) -> Run:
    for run in reversed(stored.runs):
        if number in (run.id, None):
            return run
    raise StoreError(f"{stored.path} has no run {number}: it keeps {', '.join(str(run.id) for run in stored.runs)}")


def _runBefore(stored: StoredCrawl, later: Run) -> Run:
    earlier = [run for run in stored.runs if run.id < later.id]
    if not earlier and len(stored.runs) > 1:
        raise StoreError(f"{stored.path} keeps no run before run {later.id}")
    if not earlier:
        raise StoreError(f"{stored.path} has only one run: crawl it again with --refresh, then compare")
    return ([run for run in earlier if run.finished] or earlier)[-1]


class _Comparer:
    def __init__(
        self,
        old: StoredCrawl,
        earlier: Run,
        new: StoredCrawl,
        later: Run,
        ignoredURLs: Callable[[str], bool],
        ignoredLines: Callable[[str], bool],
    ) -> None:
        self._old, self._new = old, new
        self._isIgnored, self._isIgnoredLine = ignoredURLs, ignoredLines
        self._diff = Diff(earlier, later)
        self._edits = SiteEdits()
        self._oldURLs: dict[str, str] = {}
        # The pages that differ and are not for search engines, and those that are feeds or other data.
        self._disowned: set[str] = set()
        self._data: set[str] = set()
        # Two files may hold one site under two names. The old name is then read as the new.
        self._move = None
        if new is not old and (source := _originOf(old, earlier)) != (origin := _originOf(new, later)):
            self._move = (re.compile(re.escape(source) + r"(?![\w:-]|\.\w)"), origin) if source and origin else None

    def compare(self) -> Diff:
        result, later = self._diff, self._diff.after
        history = [run for run in self._old.runs if run.id < result.before.id and run.finished]
        seen = lastSeen(self._old, [*history, result.before])
        self._oldURLs = {self._moved(url): url for url in seen}
        before = {url: seen[original] for url, original in self._oldURLs.items()}
        after = updated(before, self._new, later, lambda was: (self._moved(link.url) for link in was.links(self._old)))
        coverage = Coverage(self._new, later)
        cutShort = coverage.unread
        result.caveats = list(_caveatsOn(Coverage(self._old, result.before), coverage, result))
        pages = 0
        for url in sorted(url for url, now in after.items() if now is not before.get(url) and not self._isIgnored(url)):
            was, now = before.get(url), after[url]
            if was is None:
                (result.added if now.works else result.broken).append(url)
            elif was.works != now.works:
                (result.fixed if now.works else result.broken).append(url)
            elif now.works and url not in cutShort:
                pages += now.isHTML
                # A page that is back from an outage is compared with what it was before that.
                self._comparePage(url, was.whole if was.whole and not now.whole else was, now)
        result.removed = sorted(url for url, was in before.items() if was.works and url not in after)
        own, result.shared, result.noise = self._edits.sort(pages)
        self._leaveOutNoisyURLs()
        minor = {url for url in own.keys() & (self._disowned | self._data) if all(map(_isOfBody, own[url]))}
        self._setViewsAside(own, minor, before | after)
        result.changed = sorted(own)
        for url in (*result.broken, *result.fixed):
            own[url] = [Edit("status", before[url].outcome if url in before else "", after[url].outcome)]
        result.details = bySeriousness(own, result.broken, minor)
        if self._new is self._old:
            self._addCheckedLinks()
        return result

    def _setViewsAside(self, own: dict[str, list[Edit]], minor: set[str], seen: dict[str, LastResult]) -> None:
        """One edit to an article shows in its history, its print view and so on, of which the crawl has a sample."""
        result = self._diff
        views = viewsIn(self._new.facts()).union(map(self._moved, viewsIn(self._old.facts())))
        shown = {(edit.old, edit.new) for url in own.keys() - views for edit in own[url]}
        for url in views.intersection(own):
            if url in minor or all(_isOfBody(edit) and (edit.old, edit.new) in shown for edit in own[url]):
                del own[url]
                result.views.append(url)
        for found, stored, names in ((result.added, self._new, {}), (result.removed, self._old, self._oldURLs)):
            kept = {url: stored.result(names.get(url, url), seen[url].run) for url in views.intersection(found)}
            aside = {url for url, each in kept.items() if each and each.page and _isDisowned(each.page)}
            found[:] = [url for url in found if url not in aside]
            result.views += aside
        result.views.sort()

    def _addCheckedLinks(self) -> None:
        """If both runs were checked, the anchors, assets and other sites that have broken or been mended."""
        result, sql = self._diff, "SELECT faults FROM check_history WHERE run = ?"
        faults = [
            set(unpack(row[0])) for run in (result.before, result.after) for row in self._new.query(sql, [run.id])
        ]
        if len(faults) == 2:
            listed = {url for each in result.asJSON().values() for url in each}
            for some, news in ((result.broken, faults[1] - faults[0]), (result.fixed, faults[0] - faults[1])):
                some[:] = sorted([*some, *(url for url in news - listed if not self._isIgnored(url))])

    def _comparePage(self, url: str, was: LastResult, now: LastResult) -> None:
        if _isSurelySame(was, now):
            return
        old, new = self._old.result(self._oldURLs[url], was.run), self._new.result(url, now.run)
        assert old and old.page and new and new.page
        oldRechecks, rechecks = _rechecksOf(self._old, was), _rechecksOf(self._new, now)
        without = self._noisyRegions.union(*(recheck.get(REGIONS, ()) for recheck in (*oldRechecks, *rechecks)))
        versions = [
            Version(self._facetsOf(page, last, without), list(map(self._filtered, again)), result.startedAt)
            for result, page, last, again in ((old, old.page, was, oldRechecks), (new, new.page, now, rechecks))
        ]
        if _isDisowned(new.page):
            self._disowned.add(url)
        elif media.isData(new.page.contentType):
            self._data.add(url)
        self._edits.add(old.page, new.page, compare(*versions), wasRechecked=bool(rechecks))

    @lazy
    def _noisyRegions(self) -> set[str]:
        """Those that differ from one request to the next on several pages, in either run."""
        sql = "SELECT rechecks FROM results JOIN contents ON contents.id = content WHERE run = ? AND rechecks NOT NULL"
        found: set[str] = set()
        for stored, run in ((self._old, self._diff.before), (self._new, self._diff.after)):
            pages = Counter(name for (each,) in stored.query(sql, [run.id]) for name in sharedRegionsIn(unpack(each)))
            found.update(name for name, count in pages.items() if count >= FEWEST)
        return found

    def _facetsOf(self, page: Page, last: LastResult, without: set[str]) -> Facets:
        facets = facetsOf(page, without)
        if last.content is None:  # it was too large to read
            facets = {name: facets[name] for name in ("status", "redirect")}
        return self._filtered(facets)

    def _filtered(self, facets: Facets) -> Facets:
        return {name: list(self._linesThatCount(name, lines)) for name, lines in facets.items()}

    def _linesThatCount(self, facet: str, lines: list[str]) -> Iterator[str]:
        for line in map(self._moved, lines):
            if not (self._isIgnoredLine(line) if facet in _PROSE else facet == "link" and self._isIgnored(line)):
                yield line

    def _moved(self, text: str) -> str:
        return self._move[0].sub(self._move[1], text) if self._move else text

    def _leaveOutNoisyURLs(self) -> None:
        """A link with a nonce in it leads to a new URL in each run, and is missing from the next."""
        result, volatile = self._diff, self._edits.volatileLinks
        gone = {_shapeOf(url) for url in volatile.intersection(result.removed) if "?" in url}
        come = {_shapeOf(url) for url in volatile.intersection(result.added)} & gone
        for found in (result.added, result.removed):
            found[:] = [
                url for url in found if not (self._isIgnored(url) or (url in volatile and _shapeOf(url) in come))
            ]


def _caveatsOn(earlier: Coverage, later: Coverage, result: Diff) -> Iterator[str]:
    if not result.after.finished:
        yield "The latest run is not finished, so this is partial and nothing is called removed."
    if not result.before.finished:
        yield "The earlier run was not finished, so what is added may only be what it did not reach."
    for name, coverage in (("earlier", earlier), ("later", later)):
        if gaps := coverage.gaps:
            url = min(gaps)
            others = f" and {len(gaps) - 1:,} more" if len(gaps) > 1 else ""
            yield f"The {name} run could not read all of {url} ({gaps[url]}){others}, so a change there may be missed."


def _isDisowned(page: Page) -> bool:
    """Whether it says ``noindex``, or names another page as its original."""
    return page.forbids("noindex", "robots") or page.meta["canonical"] not in (None, page.url)


def _isOfBody(edit: Edit) -> bool:
    return edit.what in ("text", "link")


def _rechecksOf(stored: StoredCrawl, last: LastResult) -> list[Facets]:
    kept = stored.query("SELECT rechecks FROM contents WHERE id = ? AND rechecks NOT NULL", [last.content])
    return [recheck for (packed,) in kept for recheck in unpack(packed)]


def _isSurelySame(was: LastResult, now: LastResult) -> bool:
    """Most pages are, and need not be read."""
    if (was.outcome, was.location, was.digest) != (now.outcome, now.location, now.digest):
        return False
    return _headersOf(was) == _headersOf(now)


def _headersOf(last: LastResult) -> list[str]:
    return [value for name, value in unpack(last.headers or "[]") if name.lower() in _HEADERS_THAT_COUNT]


def _originOf(stored: StoredCrawl, run: Run) -> str | None:
    """Where most of a run's pages are, which after a redirect is not its target's origin."""
    found = stored.query(f"SELECT url FROM results WHERE run = ? AND {IS_PAGE}", [run.id])
    return next((origin for origin, _ in Counter(urls.originOf(url) for (url,) in found).most_common(1)), None)


def _shapeOf(url: str) -> str:
    return re.sub("=[^&]*", "=", url)
