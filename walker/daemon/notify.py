"""``--notify``: the summary of a run, and posting it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice

from twisted.logger import Logger

from walker._util.jsontext import JSONObject
from walker._util.reactor import IReactor
from walker._util.waiting import sleep
from walker.changes import Diff, SiteWide, diff
from walker.changes.formats import asText
from walker.config.options import OptionValues
from walker.daemon.chat import payloadFor
from walker.errors import DownloadError, StoreError
from walker.http.collector import HTTPCollector
from walker.model import urls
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
    """Nothing, where there is no earlier run to compare with. It blocks."""
    try:
        found = diff(store)
    except StoreError:
        return Changes()
    return Changes(found.asJSON() | {"shared": [_keyOf(each) for each in found.shared]}, diff=found)


def _keyOf(shared: SiteWide) -> str:
    return f"{shared.edit.before} {shared.edit.after}"


def withCheck(changes: dict[str, list[str]], wasFailing: set[str], failing: set[str]) -> dict[str, list[str]]:
    """A check adds dead anchors and links to other sites, and is all that there is to tell after a first run."""
    broken = (failing - wasFailing).union(changes.get("broken", ()))
    fixed = (wasFailing - failing).union(changes.get("fixed", ())) - broken
    others = {name: [url for url in each if url not in broken and url not in fixed] for name, each in changes.items()}
    return others | {"broken": sorted(broken), "fixed": sorted(fixed)}


def summaryOf(crawl: JSONObject, changes: Changes, link: str | None = None) -> JSONObject:
    """`crawl` is as the API describes one, and `link` is its page in the dashboard."""
    counts = {name: len(changes.urls.get(name, ())) for name in CHANGES}
    news = crawl["error"] or "{broken} newly broken, {fixed} fixed, {changed} changed".format(**counts)
    shared = set(changes.urls.get("shared", ()))
    lines = [
        f"The crawl of {crawl['urls'][0]} {crawl['state']}: {news}"
        + (f", {len(shared)} across the site" if shared else "")
    ]
    for url in changes.urls.get("broken", [])[:_MOST_NAMED]:
        lines.append(
            f"Broken: {url[:_LONGEST]}" + (f" ({reason[:_LONGEST]})" if (reason := changes.reasons.get(url)) else "")
        )
    if counts["broken"] > _MOST_NAMED:
        lines.append(f"and {counts['broken'] - _MOST_NAMED:,} more")
    edits: JSONObject = {"details": {}, "shared": [], "unindexed": []}
    if changes.diff:
        changed = set(changes.urls["changed"])
        edited = changes.diff.only(
            set(islice((url for url in changes.diff.details if url in changed), _MOST_DETAILED)).__contains__
        )
        edited = replace(
            edited, shared=[each for each in changes.diff.shared if _keyOf(each) in shared][:_MOST_DETAILED], noise=[]
        )
        edits = {name: each for name, each in edited.asJSON(details=True).items() if name in edits}
        lines += (line[:_LONGEST] for line in islice(filter(None, asText(edited)), 1, 1 + _MOST_LINES))
    if crawl.get("condition"):
        lines.append(crawl["condition"]["text"])
    told = {name: crawl.get(name) for name in ("id", "state", "ending", "error", "started_at", "ended_at", "stats")}
    lists = {name: changes.urls.get(name, [])[:_MOST_LISTED] for name in CHANGES}
    urls = crawl["urls"][:_MOST_LISTED]
    return {"text": _chatText(lines, link), "link": link, **told, "urls": urls, **lists, **edits, "counts": counts}


def testSummaryOf(crawl: JSONObject, link: str | None) -> JSONObject:
    """A summary with empty lists, which says that it is a test."""
    text = _chatText([f"This is a test of the alerts for the crawl of {crawl['urls'][0]}"], link)
    return summaryOf(crawl, Changes(), link) | {"text": text, "test": True}


def _chatText(lines: list[str], link: str | None) -> str:
    """Chat services show `text`, and take anything in angle brackets there for a command."""
    return "\n".join(map(forTerminal, filter(None, [*lines, link]))).replace("<", "‹").replace(">", "›")


def routeOf(options: OptionValues, *, publicOnly: bool = False) -> Settings:
    """A summary leaves by the same way as the crawl's requests, but with none of their credentials."""
    return Settings(proxy=options.get("proxy"), caFile=options.get("ca-file"), publicOnly=publicOnly)


async def post(
    reactor: IReactor,
    url: str,
    summary: JSONObject,
    settings: Settings,
    tries: int,
    onTry: Callable[[str | None], None] = lambda error: None,
) -> None:
    """Post through treq until the webhook takes it or `tries` are spent. `onTry` gets each try's error, or None."""
    visit = Visit(url, request=Request("POST", _HEADERS, jsonLine(payloadFor(url, summary)).encode(), firstBytes=1024))
    origin = urls.originOf(url)  # the rest of a webhook's URL is its password
    for number in range(1, tries + 1):
        try:
            await _postOnce(reactor, visit, settings)
        except DownloadError as error:
            log.warn("Could not notify {origin}: {error}", origin=origin, error=forTerminal(str(error)))
            onTry(str(error))
            if error.lasting or number == tries:
                break
            await sleep(reactor, max(backoff(number), min(retryAfter(error.page, reactor.seconds()), MAX_RETRY_AFTER)))
        else:
            log.info("Notified {origin}", origin=origin)
            onTry(None)
            return
    log.error("Gave up notifying {origin}", origin=origin)


async def _postOnce(reactor: IReactor, visit: Visit, settings: Settings) -> None:
    collector = HTTPCollector(reactor, settings)
    try:
        page = await collector.collect(visit)
    finally:
        await collector.close()
    if page.status >= 300:
        isLasting = page.status < 500 and page.status not in (408, 429)
        raise DownloadError(None, f"status {page.status}", page, lasting=isLasting)
