"""The command ``walker status``, for a daemon's crawls or for the shared crawls in a PostgreSQL database."""

from __future__ import annotations

import json
import os
import re
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from walker._util.files import readText
from walker._util.jsontext import JSONObject
from walker._util.status import DONE
from walker.cli.console import printJSON, printLines, say
from walker.config import daemonoptions
from walker.config.arguments import Parser
from walker.errors import UsageError, WalkerError

if TYPE_CHECKING:
    from walker.store.postgres.crawls import CrawlStatus

_HEADINGS = ("ID", "STATE", "DOWNLOADED", "FAILED", "QUEUED", "NEXT RUN", "TARGET")
_FIGURES = ("downloaded", "failed", "queued")
_SHARED_FIGURES = (*_FIGURES, "leased")
_LIMITS = {"max-pages": " at --max-pages", "max-time": " at --max-time", "idle": " at --idle-timeout"}
_TIMEOUT = 30
_LARGEST_ANSWER = 2**26
_TARGETS_SHOWN = 3
_WORKERS_SHOWN = 20  # of those that have gone


def main(arguments: Sequence[str]) -> int:
    if any(each.removeprefix("--store=").startswith(("postgresql://", "postgres://")) for each in arguments):
        return _showSharedCrawls(arguments)
    return _showDaemon(arguments)


def _showDaemon(arguments: Sequence[str]) -> int:
    parser = Parser("walker status", "Show a daemon's crawls. Give postgresql://... for a shared crawl instead.")
    parser.add_argument("address", metavar="URL", nargs="?", help="the daemon's URL, port or unix:PATH")
    parser.add_argument(
        "--state-dir",
        metavar="DIR",
        default=daemonoptions.STATE_DIR,
        help="where to find its address and token (%(default)s)",
    )
    parser.add_argument("--token-file", metavar="FILE", help="read the token from this file")
    parser.add_argument("--ca-file", metavar="FILE", help="also trust these PEM certificates")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    given = parser.parse(arguments)
    address = _addressOf(given.address, given.state_dir)
    token = _tokenOf(given.token_file, given.state_dir)
    crawls = _crawlsAt(address, token, given.ca_file)
    if given.format == "json":
        printJSON({"crawls": crawls})
    elif crawls:
        printLines(_table(crawls))
    else:
        say(f"The daemon at {address} has no crawl.")
    return DONE


def _crawlsAt(address: str, token: str, caFile: str | None) -> list[JSONObject]:
    """Ask the daemon directly, so that no proxy and no redirect gets the token."""
    path = "" if address.startswith("unix:") else urlsplit(address).path.rstrip("/")
    try:
        with closing(_connectTo(address, caFile)) as connection:
            connection.request("GET", f"{path}/api/crawls", headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            status, body = response.status, response.read(_LARGEST_ANSWER)
    except (OSError, HTTPException) as error:
        raise WalkerError(f"no daemon answers at {address}: {getattr(error, 'strerror', None) or error}") from None
    if status == 401:
        raise WalkerError(f"the daemon at {address} does not take this token")
    try:
        answer = json.loads(body)
        if status != 200:
            raise WalkerError(f"the daemon at {address} answered {status}: {answer['error']}")
        for crawl in answer["crawls"]:
            _row(crawl)  # which fails unless it is a crawl
        return list(answer["crawls"])
    except (ValueError, TypeError, LookupError, RecursionError):
        raise WalkerError(f"what answers at {address} is not a walker daemon (status {status})") from None


def _connectTo(address: str, caFile: str | None) -> HTTPConnection:
    if address.startswith("unix:"):
        connection = HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(_TIMEOUT)
        connection.sock.connect(address.removeprefix("unix:"))
        return connection
    if address.startswith("http:"):
        return HTTPConnection(urlsplit(address).netloc, timeout=_TIMEOUT)
    context = ssl.create_default_context()
    try:
        if caFile:
            context.load_verify_locations(caFile)
    except OSError as error:
        raise UsageError(f"--ca-file cannot use {caFile}: {error.strerror}") from None
    return HTTPSConnection(urlsplit(address).netloc, timeout=_TIMEOUT, context=context)


def _addressOf(typed: str | None, folder: str) -> str:
    from walker.model import urls
    from walker.model.urls import parseTarget

    if typed is None:
        if not os.path.exists(file := os.path.join(folder, "address")):
            raise WalkerError(f"no daemon is listening from {folder}: give its URL or its --state-dir")
        typed = readText(file).strip()
    if typed.startswith("unix:"):
        return typed
    typed = f"127.0.0.1:{typed}" if re.fullmatch("[0-9]+", typed) else typed
    return urls.withoutUserinfo(parseTarget(typed if "://" in typed else f"http://{typed}"))


def _tokenOf(file: str | None, folder: str) -> str:
    if file is None:
        if token := daemonoptions.tokenFromEnvironment():
            return token
        if not os.path.exists(file := os.path.join(folder, "token")):
            raise UsageError(f"there is no {file}: set WALKER_TOKEN, or give --state-dir or --token-file")
    return daemonoptions.checkedToken(readText(file).strip(), file)


def _table(crawls: Sequence[JSONObject]) -> Iterator[str]:
    rows = [_HEADINGS, *map(_row, crawls)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [">" if name.lower() in _FIGURES else "<" for name in _HEADINGS]
    for row in rows:
        yield "  ".join(map("{:{}{}}".format, row, sides, widths)).rstrip()
    for crawl in crawls:
        if remark := crawl.get("error") or (crawl.get("condition") or {}).get("text"):
            yield f"{crawl['id']}: {remark}"


def _row(crawl: JSONObject) -> tuple[str, ...]:
    figures = (f"{crawl['stats'][name]:,}" for name in _FIGURES)
    return crawl["id"], crawl["state"], *figures, crawl.get("next_run_at") or "-", crawl["urls"][0]


def _showSharedCrawls(arguments: Sequence[str]) -> int:
    parser = Parser("walker status", "Show the progress and the workers of a database's shared crawls.")
    parser.add_argument("url", metavar="POSTGRESQL-URL")
    parser.add_argument("--crawl", metavar="NAME", help="show only this one")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    # The address is often pasted from a worker's command line, with its option.
    given = parser.parse([each.removeprefix("--store=") for each in arguments if each != "--store"])

    from walker.store.postgres.crawls import namesIn, statusOf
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
        "stats": {name: getattr(crawl, name) for name in _SHARED_FIGURES},
        "workers": list(map(asdict, crawl.workers)),
    }


def _inWords(crawl: CrawlStatus) -> Iterator[str]:
    run = crawl.run
    more = f" and {len(run.targets) - _TARGETS_SHOWN:,} more" if len(run.targets) > _TARGETS_SHOWN else ""
    yield f"{crawl.name}: {_stateOf(crawl)}{_LIMITS.get(str(run.ending), '')}, started {run.startedAt}"
    yield f"  {', '.join(run.targets[:_TARGETS_SHOWN])}{more}"
    yield "  " + ", ".join(f"{getattr(crawl, name):,} {name}" for name in _SHARED_FIGURES)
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
