"""The command ``walker status``."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from walker._util.files import readText
from walker._util.jsontext import JSONObject
from walker._util.status import DONE
from walker.cli.console import printJSON, printLines, say
from walker.config import daemonoptions
from walker.config.arguments import Parser
from walker.errors import UsageError, WalkerError

_HEADINGS = ("ID", "STATE", "DOWNLOADED", "FAILED", "QUEUED", "NEXT RUN", "TARGET")
_FIGURES = ("downloaded", "failed", "queued")


def main(arguments: Sequence[str]) -> int:
    if any(each.removeprefix("--store=").startswith(("postgresql://", "postgres://")) for each in arguments):
        from walker.cli import sharedstatus

        return sharedstatus.main(arguments)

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

    from twisted.internet.defer import CancelledError, Deferred
    from twisted.python.failure import Failure

    from walker._util.reactor import globalReactor

    reactor = globalReactor()
    from walker.cli.running import runReactor
    from walker.daemon.client import crawlsAt
    from walker.model.settings import Settings

    # The token is for the daemon, and not for whatever proxy the environment names.
    request = Deferred.fromCoroutine(crawlsAt(reactor, address, token, Settings(proxy="", caFile=given.ca_file)))
    outcome = runReactor(reactor, lambda: request, request.cancel)
    if isinstance(outcome, Failure):
        raise KeyboardInterrupt if outcome.check(CancelledError) else outcome.value  # type: ignore[misc]
    if given.format == "json":
        printJSON({"crawls": outcome})
    elif outcome:
        printLines(_table(outcome))
    else:
        say(f"The daemon at {address} has no crawl.")
    return DONE


def _addressOf(typed: str | None, folder: str) -> str:
    from walker.model import urls
    from walker.model.targets import parseTarget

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
