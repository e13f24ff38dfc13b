"""What changed between a crawl file's latest run and the one before."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from walker.errors import StoreError
from walker.model.link import ASSET_KINDS
from walker.model.page import Page
from walker.reports.history import Sighting, cutShortIn, lastSeen, updated
from walker.store.runs import Run
from walker.store.sqlite.reader import StoredCrawl

# What differs on every request: a token, a UUID, a clock with seconds, a timestamp, how long the page took.
_VOLATILE = re.compile(
    r"""\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
      | \b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,}\b
      | (?<![\w+-])(?=[\w+-]{20})(?:[\w+-]*?(?:[a-z]\d|\d[a-z])){2}[\w+-]*=*
      | (?:\d{4}-\d\d-\d\d[T\ ])?(?<!\d)\d\d?:\d\d:\d\d(?:\.\d+)?
      | \b1\d{9}(?:\d{3}|\d{6}|\d{9}|\.\d+)?\b
      | (?:(?<=in\ )\d+|\d+\.\d{2,})\ ?(?:ms|s|secs?|seconds)\b""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_NAMED_TOKEN = re.compile(r"((?:nonce|token|csrf|request[-_ ]?id|sess(?:ion)?[-_]?id|\bsid) ?[=:] ?)[\w+/.%-]+", re.I)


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

    def asJSON(self) -> dict[str, list[str]]:
        return {name: getattr(self, name) for name in ("added", "removed", "changed", "broken", "fixed")}


def diff(path: str | os.PathLike[str]) -> Diff:
    """Compare the latest run with the last finished one before it. Raises `StoreError` if there is only one."""
    with StoredCrawl(path) as stored:
        earlier = stored.runs[:-1]
        if not earlier:
            raise StoreError(f"{stored.path} has only one run: crawl it again with --refresh, then compare")
        earlier = [run for run in earlier if run.finished] or earlier[-1:]
        result = Diff(earlier[-1], stored.run)
        before = lastSeen(stored, earlier)
        after = updated(before, stored, stored.run)
        cutShort = cutShortIn(stored, stored.run)
        for url in sorted(url for url, now in after.items() if now.run is stored.run):
            was, now = before.get(url), after[url]
            if not now.works:
                result.broken += [url] if was is None or was.works else []
            elif was is None:
                result.added.append(url)
            elif not was.works:
                result.fixed.append(url)
            elif url not in cutShort and _hasChanged(stored, url, was, now):
                result.changed.append(url)
        result.removed = sorted(url for url, was in before.items() if was.works and url not in after)
        return result


def _hasChanged(stored: StoredCrawl, url: str, was: Sighting, now: Sighting) -> bool:
    if was.whole and not now.whole:  # it is back from an outage
        was = was.whole
    if was.location or now.location:
        return _steady(was.location or "") != _steady(now.location or "")
    if was.content == now.content or was.digest == now.digest or not (was.digest and now.digest):
        return False
    old, new = (result.page if result else None for result in (stored.result(url, was.run), stored.result(url)))
    if old is None or new is None or not (new.isHTML or new.text):
        return True
    return _gistOf(old) != _gistOf(new)


def _gistOf(page: Page) -> tuple[str, str, set[str]]:
    """What a reader could notice. An asset's query is left out, since it is mostly there to defeat caches."""
    targets = {link.url.partition("?")[0] if link.kind in ASSET_KINDS else link.url for link in page.links}
    return _steady(page.title or ""), _steady(page.text), set(map(_steady, targets))


def _steady(text: str) -> str:
    return _VOLATILE.sub("*", _NAMED_TOKEN.sub(r"\1*", text))
