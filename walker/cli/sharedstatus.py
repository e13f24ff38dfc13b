"""`walker status postgresql://...`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict

from walker._util.status import DONE
from walker.cli.console import printJSON, printLines
from walker.config.arguments import Parser
from walker.store.postgres.crawls import CrawlStatus, namesIn, statusOf

_COUNTS = ("downloaded", "failed", "queued", "leased")
_LIMITS = {"max-pages": " at --max-pages", "max-time": " at --max-time", "idle": " at --idle-timeout"}
_TARGETS_SHOWN = 3
_WORKERS_SHOWN = 20  # of those that have gone


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker status", "Show the progress and the workers of a database's shared crawls.")
    parser.add_argument("url", metavar="POSTGRESQL-URL")
    parser.add_argument("--crawl", metavar="NAME", help="show only this one")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    # The address is often pasted from a worker's command line, with its option.
    given = parser.parse([each.removeprefix("--store=") for each in arguments if each != "--store"])

    from walker.store.postgres.database import Database

    with closing(Database(given.url)) as database:
        crawls = [statusOf(database, name) for name in (namesIn(database) if given.crawl is None else [given.crawl])]
    if given.format == "json":
        printJSON({"crawls": list(map(_asJSON, crawls))})
    else:
        printLines([line for crawl in crawls for line in ("", *_inWords(crawl))][1:])
    return DONE


def _stateOf(crawl: CrawlStatus) -> str:
    return "finished" if crawl.run.finished else "running" if crawl.isBusy else "stopped"


def _asJSON(crawl: CrawlStatus) -> dict[str, object]:
    return {
        "name": crawl.name,
        "state": _stateOf(crawl),
        "ending": crawl.run.ending,
        "started_at": crawl.run.startedAt,
        "ended_at": crawl.run.endedAt,
        "targets": crawl.run.targets,
        "stats": {name: getattr(crawl, name) for name in _COUNTS},
        "workers": list(map(asdict, crawl.workers)),
    }


def _inWords(crawl: CrawlStatus) -> Iterator[str]:
    run = crawl.run
    more = f" and {len(run.targets) - _TARGETS_SHOWN:,} more" if len(run.targets) > _TARGETS_SHOWN else ""
    yield f"{crawl.name}: {_stateOf(crawl)}{_LIMITS.get(str(run.ending), '')}, started {run.startedAt}"
    yield f"  {', '.join(run.targets[:_TARGETS_SHOWN])}{more}"
    yield "  " + ", ".join(f"{getattr(crawl, name):,} {name}" for name in _COUNTS)
    gone = [worker for worker in crawl.workers if worker.state != "working"]
    shown = [worker for worker in crawl.workers if worker.state == "working"] + gone[-_WORKERS_SHOWN:]
    width = max(len(name) for name in ("worker", *(worker.name for worker in shown)))
    yield f"  {'worker':<{width}}  state    {'finished':>10}  a second    leased  last heard"
    for each in shown:
        rate = each.finished / max(each.worked, 0.1)
        yield (
            f"  {each.name:<{width}}  {each.state:<7}  {each.finished:>10,}  {rate:>8,.1f}  {each.leased:>8,}"
            f"  {each.silent:,.0f} s ago"
        )
