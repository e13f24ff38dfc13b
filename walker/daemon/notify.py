"""``--notify``: the summary of a run, and posting it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from twisted.logger import Logger

from walker._util.reactor import IReactor
from walker._util.waiting import sleep
from walker.errors import DownloadError, StoreError
from walker.http.collector import HTTPCollector
from walker.model import urls
from walker.model.settings import Settings
from walker.model.visit import Request, Visit
from walker.outputs.text import forTerminal, jsonLine
from walker.policy.health import MAX_RETRY_AFTER, backoff, retryAfter
from walker.reports.diff import diff

CHANGES = ("added", "removed", "changed", "broken", "fixed")

_MOST_LISTED = 1000
_HEADERS = (("Content-Type", "application/json"), ("Accept", "*/*"))

log = Logger("walker")


def changesIn(store: str) -> dict[str, list[str]]:
    """Nothing, where there is no earlier run to compare with. It blocks."""
    try:
        return diff(store).asJSON()
    except StoreError:
        return {}


def withCheck(changes: dict[str, list[str]], wasFailing: set[str], failing: set[str]) -> dict[str, list[str]]:
    """A check adds dead anchors and links to other sites, and is all that there is to tell after a first run."""
    broken = (failing - wasFailing).union(changes.get("broken", ()))
    fixed = (wasFailing - failing).union(changes.get("fixed", ())) - broken
    others = {name: [url for url in each if url not in broken and url not in fixed] for name, each in changes.items()}
    return others | {"broken": sorted(broken), "fixed": sorted(fixed)}


def summaryOf(crawl: dict[str, Any], changes: dict[str, list[str]]) -> dict[str, Any]:
    """`crawl` is as the API describes one."""
    counts = {name: len(changes.get(name, ())) for name in CHANGES}
    news = crawl["error"] or "{broken} newly broken, {fixed} fixed, {changed} changed".format(**counts)
    # Chat services show `text`, and take anything in angle brackets there for a command.
    text = f"The crawl of {crawl['urls'][0]} {crawl['state']}: {news}".replace("<", "‹").replace(">", "›")
    told = {name: crawl.get(name) for name in ("id", "state", "ending", "error", "started_at", "ended_at", "stats")}
    lists = {name: changes.get(name, [])[:_MOST_LISTED] for name in CHANGES}
    return {"text": text, **told, "urls": crawl["urls"][:_MOST_LISTED], **lists, "counts": counts}


def routeOf(options: Mapping[str, Any], *, publicOnly: bool = False) -> Settings:
    """A summary leaves by the same way as the crawl's requests, but with none of their credentials."""
    return Settings(proxy=options.get("proxy"), caFile=options.get("ca-file"), publicOnly=publicOnly)


async def post(reactor: IReactor, url: str, summary: dict[str, Any], settings: Settings, tries: int) -> None:
    """Post through treq until the webhook takes it or `tries` are spent. The log tells which."""
    visit = Visit(url, request=Request("POST", _HEADERS, jsonLine(summary).encode(), firstBytes=1024))
    origin = urls.originOf(url)  # the rest of a webhook's URL is its password
    for number in range(1, tries + 1):
        try:
            await _postOnce(reactor, visit, settings)
        except DownloadError as error:
            log.warn("Could not notify {origin}: {error}", origin=origin, error=forTerminal(str(error)))
            if error.lasting or number == tries:
                break
            await sleep(reactor, max(backoff(number), min(retryAfter(error.page, reactor.seconds()), MAX_RETRY_AFTER)))
        else:
            log.info("Notified {origin}", origin=origin)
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
