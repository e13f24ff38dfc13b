"""``--notify``: the summary of a run, the shape that each chat service takes it in, and its delivery."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger

from walker._util.jsontext import JSONObject
from walker._util.reactor import IReactor
from walker._util.waiting import Waiters, sleep
from walker.changes import Diff, SiteWide, diff
from walker.changes.formats import asText
from walker.config.options import OptionValues
from walker.daemon.state import Record
from walker.errors import DownloadError, StoreError
from walker.http.collector import HTTPCollector
from walker.model import urls
from walker.model.result import timestamp
from walker.model.settings import Settings
from walker.model.visit import Request, Visit
from walker.outputs.text import forTerminal, jsonLine
from walker.policy.health import MAX_RETRY_AFTER, backoff, retryAfter

CHANGES = ("added", "removed", "changed", "broken", "fixed")

_MOST_LISTED = 1000
_MOST_NAMED = 5
_MOST_DETAILED = 20
_MOST_LINES = 12
_LONGEST = 300
_HEADERS = (("Content-Type", "application/json"), ("Accept", "*/*"))
_MOST_UNSENT = 20
_TRIES = 20  # a quarter of an hour
#: The statuses with which a webhook refuses the alert itself, so that no later try can succeed.
_REFUSALS = (400, 413, 422)

# A chat service is known by the path of its webhook. Teams has those of workflows, and those of older connectors.
_DISCORD = re.compile(r"/api(?:/v\d+)?/webhooks/\d+/[^/]+/?")
_TEAMS = re.compile(r".*/workflows/[^/]+/triggers/.*|/webhookb2/.*")
_GOOGLE_CHAT = re.compile(r"/v1/spaces/[^/]+/messages")
_LONGEST_MESSAGE = 1580  # with a link, within Discord's 2,000 characters. The others take more

log = Logger("walker")


@dataclass(frozen=True)
class Changes:
    """The news of one run."""

    #: By the names in `CHANGES`. ``shared`` has a key for each edit across the site.
    urls: dict[str, list[str]] = field(default_factory=dict)
    #: What is wrong with each broken link.
    reasons: dict[str, str] = field(default_factory=dict)
    #: The edits, of which those that `urls` names are told.
    diff: Diff | None = None


def changesIn(store: str) -> Changes:
    """The diff of the last two runs, or nothing if there is only one. It blocks."""
    try:
        found = diff(store)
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
        "text": _plainText(headline, *lines, link),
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


def _plainText(*lines: str | None) -> str:
    """Join the lines. Slack reads angle brackets as commands even in code, and a backtick could end the code."""
    return "\n".join(map(forTerminal, filter(None, lines))).translate(str.maketrans("<>`", "‹›'"))


def _payloadFor(url: str, summary: JSONObject) -> JSONObject:
    """
    The summary as the service at `url` takes it. Slack and Mattermost show its ``text``, and ignore the rest.

    Only the headline and the link are walker's own words. The lines between them quote the site, and are set as code,
    in which no service looks for markup or mentions.
    """
    path, link = urls.pathOf(url), _plainText(summary["link"])
    headline, *quoted = [line for line in summary["text"].split("\n") if line != link]
    if _DISCORD.fullmatch(path) or _GOOGLE_CHAT.fullmatch(path) or _TEAMS.fullmatch(path):
        headline, *quoted = _asManyAsFit([headline, *quoted])
    text = "\n".join(filter(None, [headline, *(["```", *quoted, "```"] if quoted else []), link]))
    if _DISCORD.fullmatch(path):
        return {"content": text, "allowed_mentions": {"parse": []}}
    if _GOOGLE_CHAT.fullmatch(path):
        return {"text": text}
    if _TEAMS.fullmatch(path):
        # A TextBlock would read Markdown, and a TextRun does not.
        lines = filter(None, [headline, *quoted, link])
        body = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in lines]
        card = {"type": "AdaptiveCard", "version": "1.2", "body": body}
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        return {"type": "message", "attachments": [attachment]}
    return summary | {"text": text}


def _asManyAsFit(lines: list[str]) -> list[str]:
    kept: list[str] = []
    for line in (each[: _LONGEST_MESSAGE // 4] for each in lines):
        if len("\n".join([*kept, line]).encode("utf-16", "replace")) <= 2 * _LONGEST_MESSAGE:
            kept.append(line)
    return kept


def routeOf(options: OptionValues, *, publicOnly: bool = False) -> Settings:
    """The settings for posting an alert: the crawl's proxy and certificates, and none of its credentials."""
    return Settings(proxy=options.get("proxy"), caFile=options.get("ca-file"), publicOnly=publicOnly)


async def post(
    reactor: IReactor,
    url: str,
    summary: JSONObject,
    settings: Settings,
    tries: int,
    onTry: Callable[[str | None], None] = lambda error: None,
) -> bool:
    """
    Post until the webhook takes the summary or `tries` are spent. `onTry` gets each try's error, or None.

    Returns False if the summary is worth posting again later.
    """
    body = jsonLine(_payloadFor(url, summary)).encode()
    visit = Visit(url, request=Request("POST", _HEADERS, body, firstBytes=1024))
    origin = urls.originOf(url)  # the rest of a webhook's URL is its password
    for number in range(1, tries + 1):
        try:
            await _postOnce(reactor, visit, settings)
        except DownloadError as error:
            log.warn("Could not notify {origin}: {error}", origin=origin, error=forTerminal(str(error)))
            onTry(str(error))
            if error.page and error.page.status in _REFUSALS:
                return True
            if error.lasting or number == tries:
                break
            await sleep(reactor, max(backoff(number), min(retryAfter(error.page, reactor.seconds()), MAX_RETRY_AFTER)))
        else:
            log.info("Notified {origin}", origin=origin)
            onTry(None)
            return True
    log.error("Gave up notifying {origin}", origin=origin)
    return False


async def _postOnce(reactor: IReactor, visit: Visit, settings: Settings) -> None:
    collector = HTTPCollector(reactor, settings)
    try:
        page = await collector.collect(visit)
    finally:
        await collector.close()
    if page.status >= 300:
        isLasting = page.status < 500 and page.status not in (408, 429)
        raise DownloadError(None, f"status {page.status}", page, lasting=isLasting)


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
        if not isRepeat or any(news.values()) or record.told["outcome"] != outcome:
            record.unsent = [*record.unsent[1 - _MOST_UNSENT :], summaryOf(crawl, replace(changes, urls=news), link)]
        told.update(_markOf(name, url) for name, some in news.items() for url in some)
        record.told = {"run": run, "outcome": outcome, "changes": sorted(told)}
        self._deliver()

    async def test(self, crawl: JSONObject, link: str | None) -> None:
        """Post a summary with empty lists, once."""
        text = _plainText(f"This is a test of the alerts for the crawl of {crawl['urls'][0]}", link)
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
