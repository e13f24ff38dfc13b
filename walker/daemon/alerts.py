"""``--notify``: the summary of a run, and the queue of those that are still to be sent."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from twisted.internet.defer import CancelledError, Deferred

from walker._util.jsontext import JSONObject
from walker._util.reactor import IReactor
from walker._util.waiting import Waiters
from walker.changes import Diff, SiteWide, diff
from walker.changes.formats import asText
from walker.config.options import OptionValues
from walker.daemon.delivery import plainText
from walker.daemon.delivery import post as post
from walker.daemon.state import Record
from walker.errors import StoreError
from walker.model.result import timestamp
from walker.model.settings import Settings

CHANGES = ("added", "removed", "changed", "broken", "fixed")

_MOST_LISTED = 1000
_MOST_NAMED = 5
_MOST_DETAILED = 20
_MOST_LINES = 12
_LONGEST = 300
_MOST_UNSENT = 20
_TRIES = 20  # a quarter of an hour


@dataclass(frozen=True)
class Changes:
    """The news of one run."""

    #: By the names in `CHANGES`. ``shared`` has a key for each edit across the site.
    urls: dict[str, list[str]] = field(default_factory=dict)
    #: What is wrong with each broken link.
    reasons: dict[str, str] = field(default_factory=dict)
    #: The edits, of which those that `urls` names are told.
    diff: Diff | None = None
    #: Whether the user has limited the alerts, and nothing within the limits has happened.
    isQuiet: bool = False

    def limitedBy(self, options: OptionValues) -> Changes:
        """Without the broken and fixed links that ``alert-include`` leaves out. The diff has obeyed it already."""
        patterns = options.get("alert-include") or [""]
        urls = self.urls | {
            name: [url for url in self.urls.get(name, ()) if any(re.search(each, url) for each in patterns)]
            for name in ("broken", "fixed")
        }
        isLimited = bool(options.get("alert-include") or options.get("alert-select"))
        hasNews = any(urls.values()) or bool(self.diff and self.diff.caveats)
        return replace(self, urls=urls, isQuiet=isLimited and not hasNews)


def changesIn(store: str, options: OptionValues) -> Changes:
    """The diff of the last two runs, or nothing if there is only one. It blocks."""
    try:
        found = diff(store, include=options.get("alert-include", ()), select=options.get("alert-select"))
    except StoreError:
        return Changes()
    return Changes(found.asJSON() | {"shared": [_keyOf(each) for each in found.shared]}, diff=found)


def _keyOf(shared: SiteWide) -> str:
    return f"{shared.edit.before} {shared.edit.after}"


def withCheck(changes: dict[str, list[str]], broken: set[str], fixed: set[str]) -> dict[str, list[str]]:
    """Add the check's news to a diff's: dead anchors, links to other sites, and every fault of a first run."""
    broken = broken.union(changes.get("broken", ()))
    fixed = fixed.union(changes.get("fixed", ())) - broken
    others = {name: [url for url in each if url not in broken and url not in fixed] for name, each in changes.items()}
    return others | {"broken": sorted(broken), "fixed": sorted(fixed)}


def summaryOf(crawl: JSONObject, changes: Changes, link: str | None = None) -> JSONObject:
    """The alert for a run. `crawl` is as the API describes one, and `link` is its page in the dashboard."""
    counts = {name: len(changes.urls.get(name, ())) for name in CHANGES}
    headline = f"The crawl of {crawl['urls'][0]} {crawl['state']}"
    if label := (crawl.get("condition") or {}).get("label"):
        headline += f" ({label})"
    if not crawl["error"]:
        headline += ": {broken} newly broken, {fixed} fixed, {changed} changed".format(**counts)
        headline += f", {len(shared)} across the site" if (shared := changes.urls.get("shared")) else ""
        headline += f" since the run of {changes.diff.before.startedAt}" if changes.diff else ""
    lines = [crawl["error"], label and crawl["condition"]["text"]]
    if changes.diff and not any(lines) and not any(changes.urls.values()):
        lines += (caveat[:_LONGEST] for caveat in changes.diff.caveats)
    for url in changes.urls.get("broken", [])[:_MOST_NAMED]:
        reason = changes.reasons.get(url)
        lines.append(f"Broken: {url[:_LONGEST]}" + (f" ({reason[:_LONGEST]})" if reason else ""))
    if counts["broken"] > _MOST_NAMED:
        lines.append(f"and {counts['broken'] - _MOST_NAMED:,} more")
    edits: JSONObject = {"details": {}, "shared": [], "unindexed": []}
    if edited := _firstEditsIn(changes):
        edits = {name: each for name, each in edited.asJSON(details=True).items() if name in edits}
        lines += (line[:_LONGEST] for line in islice(filter(None, asText(edited)), 1, 1 + _MOST_LINES))
    return {
        "text": plainText(headline, *lines, link),
        "link": link,
        **{name: crawl.get(name) for name in ("id", "state", "ending", "error", "started_at", "ended_at", "stats")},
        "urls": crawl["urls"][:_MOST_LISTED],
        **{name: changes.urls.get(name, [])[:_MOST_LISTED] for name in CHANGES},
        **edits,
        "counts": counts,
    }


def _firstEditsIn(changes: Changes) -> Diff | None:
    """The part of the diff that an alert gives in detail."""
    if changes.diff is None:
        return None
    changed, sharedKeys = set(changes.urls["changed"]), set(changes.urls["shared"])
    detailed = set(islice((url for url in changes.diff.details if url in changed), _MOST_DETAILED))
    shared = [each for each in changes.diff.shared if _keyOf(each) in sharedKeys]
    return replace(changes.diff.only(detailed.__contains__), shared=shared[:_MOST_DETAILED], noise=[])


def routeOf(options: OptionValues, *, publicOnly: bool = False) -> Settings:
    """The settings for sending an alert: the crawl's proxy and certificates, and none of its credentials."""
    return Settings(proxy=options.get("proxy"), caFile=options.get("ca-file"), publicOnly=publicOnly)


class Webhook:
    """
    The queue of a crawl's alerts, and the result of the last try. Both are kept in `record`, by calling `save`.

    An alert that could not be delivered stays queued. It is tried again with the next, after a test, or on `aim`.
    """

    def __init__(self, reactor: IReactor, record: Record, save: Callable[[], None]) -> None:
        self._reactor = reactor
        self._record = record
        self._save = save
        self._url: str | None = None
        self._route = Settings()
        self._delivery: Deferred[None] | None = None
        self._whenIdle: Waiters[None] = Waiters()

    def describe(self) -> JSONObject | None:
        return {"last": self._record.delivery, "unsent": len(self._record.unsent)} if self._url else None

    def aim(self, url: str | None, route: Settings) -> None:
        """Send what is unsent to `url` from now on."""
        if self._url and url != self._url:
            self.close()
            self._record.delivery = None
            self._record.unsent = self._record.unsent if url else []
        self._url, self._route = url, route
        self._deliver()

    def announce(self, crawl: JSONObject, changes: Changes, link: str | None) -> None:
        """Queue the alert for a run. One that ends again, as after more targets, tells only what it has not told."""
        record, outcome = self._record, [crawl[name] for name in ("state", "ending", "error")]
        run = [crawl["started_at"], crawl["health"] and crawl["health"]["run"]]
        isRepeat = record.told.get("run") == run
        told = set(record.told["changes"] if isRepeat else ())
        news = {name: [url for url in some if _markOf(name, url) not in told] for name, some in changes.urls.items()}
        isNews = not isRepeat or any(news.values()) or record.told["outcome"] != outcome
        if isNews and (crawl["error"] or not changes.isQuiet):
            record.unsent = [*record.unsent[1 - _MOST_UNSENT :], summaryOf(crawl, replace(changes, urls=news), link)]
        told.update(_markOf(name, url) for name, some in news.items() for url in some)
        record.told = {"run": run, "outcome": outcome, "changes": sorted(told)}
        self._deliver()

    async def test(self, crawl: JSONObject, link: str | None) -> None:
        """Post a summary with empty lists, once."""
        text = plainText(f"This is a test of the alerts for the crawl of {crawl['urls'][0]}", link)
        if await self._post(summaryOf(crawl, Changes(), link) | {"text": text, "test": True}, tries=1):
            self._deliver()

    async def whenIdle(self) -> None:
        while self._delivery:
            await self._whenIdle.wait()

    def close(self) -> None:
        self._url = None
        if self._delivery:
            self._delivery.cancel()

    def _deliver(self) -> None:
        if self._record.unsent and self._url and not self._delivery:
            self._delivery = Deferred.fromCoroutine(self._postUnsent())
            self._delivery.addBoth(self._delivered)

    async def _postUnsent(self) -> None:
        record = self._record
        with suppress(CancelledError):
            while record.unsent and await self._post(summary := record.unsent[0], _TRIES):
                record.unsent = [each for each in record.unsent if each is not summary]
                self._save()

    async def _post(self, summary: JSONObject, tries: int) -> bool:
        def note(error: str | None) -> None:
            at = timestamp(self._reactor.seconds())
            self._record.delivery = {"at": at, "error": error, "test": "test" in summary}

        return self._url is not None and await post(self._reactor, self._url, summary, self._route, tries, note)

    def _delivered(self, outcome: None) -> None:
        self._delivery = None
        self._whenIdle.fire(None)
        return outcome


def _markOf(listName: str, url: str) -> int:
    """A short stand-in for one item of news, to be kept in the record."""
    return zlib.crc32(f"{listName} {url}".encode())
