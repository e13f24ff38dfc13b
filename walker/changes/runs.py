"""Comparing two runs, URL by URL."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from walker.changes.changes import Diff, bySeriousness
from walker.changes.grouping import Views, groupedNoise, takeShared
from walker.changes.pages import Filter, PageComparer
from walker.document.edits import Edit
from walker.document.versions import ADDRESSES
from walker.errors import StoreError, UsageError
from walker.model import urls
from walker.site.coverage import Coverage
from walker.site.history import LastResult, lastSeen, updated
from walker.site.model import Site
from walker.store.runs import Run
from walker.store.sqlite.checks import readFaultHistory
from walker.store.sqlite.reader import StoredCrawl


def diff(
    path: str | os.PathLike[str],
    newPath: str | os.PathLike[str] | None = None,
    *,
    before: int | None = None,
    after: int | None = None,
    ignore: Iterable[str] = (),
    ignoreText: Iterable[str] = (),
    include: Iterable[str] = (),
    select: str | None = None,
    showIgnored: bool = False,
) -> Diff:
    """
    Compare a crawl file's latest run with the last finished one before it, or two files' latest runs by path.

    `before` and `after` choose other runs, by their ids in `StoredCrawl.runs`. `ignore` has patterns for URLs to
    leave out, `ignoreText` for lines, and `include` for the only URLs to compare. `select` is a CSS selector for the
    only part of each page to compare. `showIgnored` fills `Diff.ignored`. Raises `StoreError` if there is no such pair
    of runs.
    """
    wanted = Filter(_matcher(ignore, "--ignore"), _matcher(ignoreText, "--ignore-text"), select)
    isIncluded = _matcher(include or [""], "--include")
    with ExitStack() as stack:
        old = stack.enter_context(StoredCrawl(path))
        new = old if newPath is None else stack.enter_context(StoredCrawl(newPath))
        later = runOf(new, after)
        earlier = _runBefore(old, later) if before is None and new is old else runOf(old, before)
        result = Diff(earlier, later)
        _compareRuns(old, new, result, wanted, lambda url: isIncluded(url) and not wanted.isIgnoredURL(url))
        return result if showIgnored else replace(result, ignored={})


def _matcher(patterns: Iterable[str], option: str) -> Callable[[str], bool]:
    try:
        compiled = list(map(re.compile, [patterns] if isinstance(patterns, str) else patterns))
    except re.error as error:
        raise UsageError(f"{option} {error.pattern!r} is not a regular expression: {error}") from None
    return lambda text: any(pattern.search(text) for pattern in compiled)


def runOf(stored: StoredCrawl, number: int | None) -> Run:
    """The run with this number, or else the latest."""
    for run in reversed(stored.runs):
        if number in (run.id, None):
            return run
    kept = [str(run.id) for run in stored.runs]
    listed = ", ".join(kept if len(kept) <= 5 else [*kept[:2], "…", *kept[-2:]])
    raise StoreError(f"{stored.path} has no run {number}: it keeps {listed}")


def _runBefore(stored: StoredCrawl, later: Run) -> Run:
    earlier = [run for run in stored.runs if run.id < later.id]
    if not earlier and len(stored.runs) > 1:
        raise StoreError(f"{stored.path} keeps no run before run {later.id}")
    if not earlier:
        raise StoreError(f"{stored.path} has only one run: crawl it again with --refresh, then compare")
    return ([run for run in earlier if run.finished] or earlier)[-1]


def _compareRuns(
    old: StoredCrawl, new: StoredCrawl, result: Diff, wanted: Filter, isWanted: Callable[[str], bool]
) -> None:
    """Fill in `result`."""
    seen = lastSeen(old, result.before)
    moved = str if new is old else _mover(seen, lastSeen(new, result.after))
    oldURLs = {moved(url): url for url in seen}
    before = {url: seen[original] for url, original in oldURLs.items()}
    after = updated(before, new, result.after, lambda was: (moved(link.url) for link in was.links(old)))
    coverage, pages = Coverage(new, result.after), PageComparer(old, new, wanted, moved)
    result.caveats += _caveatsOn(Coverage(old, result.before), coverage, result)
    result.unvisited = coverage.unvisited
    if after and not any(map(isWanted, (*before, *after))):
        result.caveats.append("What was asked for matches no URL, so nothing was compared.")
    own: dict[str, list[Edit]] = {}
    site = Site(new) if result.after == new.run else None
    views, compared = Views(site, lambda url: pages.readLater(url, after[url])), 0
    for url in sorted(url for url, now in after.items() if now is not before.get(url) and isWanted(url)):
        was, now = before.get(url), after[url]
        if was is None:
            (result.added if now.works else result.broken).append(url)
        elif was.works != now.works:
            (result.fixed if now.works else result.broken).append(url)
        elif now.works and url not in coverage.unread:
            compared += now.isHTML
            # A page that is back from an outage is compared with what it was before that.
            if found := pages.compare(oldURLs[url], was.whole if was.whole and not now.whole else was, url, now):
                page, comparison = found
                if comparison.noise:
                    result.ignored[url] = comparison.noise
                if comparison.edits:
                    own[url] = comparison.edits
                    views.note(page)
    result.caveats += pages.caveats()
    result.removed = sorted(url for url, was in before.items() if was.works and url not in after and isWanted(url))
    _setNoncesAside(result)
    result.noise, result.shared = groupedNoise(result.ignored), takeShared(own, compared)
    for url in views.amongChanged(own):
        result.views.append(url)
        result.ignored[url] = [*own.pop(url), *result.ignored.get(url, ())]
    aside = {url for url in result.added if views.isView(url, lambda url: pages.readLater(url, after[url]))}
    aside |= {
        url for url in result.removed if views.isView(url, lambda url: pages.readEarlier(oldURLs[url], before[url]))
    }
    result.added, result.removed = (
        [url for url in some if url not in aside] for some in (result.added, result.removed)
    )
    result.views, result.changed = sorted([*result.views, *aside]), sorted(own)
    minor = {url for url, edits in own.items() if views.isMinor(url, edits)}
    for url in (*result.broken, *result.fixed):
        own[url] = [Edit("status", before[url].outcome if url in before else "", after[url].outcome)]
    result.details = bySeriousness(own, result.broken, minor)
    if new is old:
        _addCheckedLinks(result, readFaultHistory(new), isWanted)


def _mover(old: dict[str, LastResult], new: dict[str, LastResult]) -> Callable[[str], str]:
    """Two files may hold one site under two names. The function reads the old name as the new, in any text."""
    # It is where most of the pages are, which after a redirect is not the target's origin.
    counts = (
        Counter(urls.originOf(url) for url, last in run.items() if last.works and not last.location)
        for run in (old, new)
    )
    source, origin = (max(each, key=each.__getitem__, default="") for each in counts)
    if source == origin or not (source and origin):
        return str
    return partial(re.compile(re.escape(source) + r"(?![\w:-]|\.\w)").sub, origin)


def _setNoncesAside(result: Diff) -> None:
    """A link with a nonce in its query leads to a new URL in each run, and is missing from the next."""
    edits = [edit for some in result.ignored.values() for edit in some if edit.what in ADDRESSES]
    noisy = {url.partition("#")[0] for edit in edits for url in f"{edit.old}\n{edit.new}".split("\n") if "?" in url}
    lists = result.removed, result.added
    shapes = set.intersection(*({_shapeOf(url) for url in noisy.intersection(some)} for some in lists))
    for some in lists:
        some[:] = [url for url in some if not (url in noisy and _shapeOf(url) in shapes)]


def _addCheckedLinks(result: Diff, history: dict[int, set[str]], isWanted: Callable[[str], bool]) -> None:
    """If both runs were checked, the anchors, assets and other sites that have broken or been mended."""
    if {result.before.id, result.after.id} <= history.keys():
        was, now = history[result.before.id], history[result.after.id]
        listed = {url for each in result.asJSON().values() for url in each}
        for some, news in ((result.broken, now - was), (result.fixed, was - now)):
            some[:] = sorted([*some, *filter(isWanted, news - listed)])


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


def _shapeOf(url: str) -> str:
    return re.sub("=[^&]*", "=", url)
