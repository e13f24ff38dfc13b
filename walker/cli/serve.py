"""The command ``walker serve``."""

from __future__ import annotations

import secrets
from collections.abc import Sequence

from walker._util.status import DONE
from walker.cli.console import warn
from walker.config import daemonoptions
from walker.config.arguments import Parser
from walker.errors import UsageError
from walker.store.sqlite.reader import StoredCrawl


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker serve", "Browse a crawl file in the dashboard, read-only.")
    parser.add_argument("store", metavar="STORE", help="a crawl file, as `walker crawl --store` makes")
    parser.add_argument("--listen", metavar="ENDPOINT", default="0", help="a loopback port or a Twisted endpoint")
    parser.add_argument("--allow-host", metavar="NAME", action="append", default=[], help="accept this Host header too")
    given = parser.parse(arguments)
    try:
        endpoint = daemonoptions.endpoint(given.listen)
    except ValueError as error:
        raise UsageError(f"--listen {error}") from None
    StoredCrawl(given.store).close()
    ownToken = daemonoptions.tokenFromEnvironment()
    token = ownToken or secrets.token_urlsafe(32)

    from twisted.internet.defer import Deferred

    from walker._util.reactor import globalReactor

    reactor = globalReactor()
    from walker._util.waiting import Waiters
    from walker.cli.running import runReactor
    from walker.daemon.web.listening import Listener
    from walker.daemon.web.readonly import ReadOnlyBackend
    from walker.daemon.web.resource import DaemonResource

    listener = Listener(reactor, endpoint)
    listener.bind()
    listener.serve(
        DaemonResource(ReadOnlyBackend(reactor, given.store), token, hosts=[*given.allow_host, *listener.names])
    )
    stopped: Waiters[None] = Waiters()

    def start() -> Deferred[None]:
        # A browser keeps the fragment to itself, so the token reaches no log.
        way = f"{listener.address} with the token in WALKER_TOKEN" if ownToken else f"{listener.address}#token={token}"
        warn(f"Serving {given.store} until Ctrl-C. Open {way}")
        return stopped.wait()

    runReactor(reactor, start, lambda: stopped.fire(None))
    return DONE
