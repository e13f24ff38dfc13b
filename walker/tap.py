"""`twistd walker`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from twisted.python import usage

from walker._util.status import COULD_NOT_FINISH, WRONG_USAGE
from walker.cli.console import say
from walker.config import daemonoptions
from walker.config.arguments import readOptions, refuseFiles
from walker.errors import UsageError, WalkerError

if TYPE_CHECKING:
    from twisted.application.service import IService

__all__ = ["Options", "makeService"]

_DEFAULT_OUTPUT = "walker.jsonl"
_ASK_FOR_MANY = frozenset({"listen", "every", "crawls", "state-dir"})


class Options(usage.Options):
    """
    The options of `walker crawl`, and the daemon's. A mistake is told in one line with status 2, before twistd forks.

    Twisted's own parser would take options after a URL for more URLs, and print the whole help on an error.
    """

    service: Any

    def parseOptions(self, options: Sequence[str] | None = None) -> None:
        with _exitOnError():
            self.service = _serviceFor(sys.argv[1:] if options is None else options)


def makeService(options: Options) -> IService:
    """The service owns the process and its signals. To embed crawls, use `WalkerSender` or `WalkerDaemon`."""
    from walker._util.reactor import globalReactor
    from walker.daemon.process import TwistdProcess

    reactor = globalReactor()
    process = TwistdProcess(reactor)
    with _exitOnError():
        process.open(_logPath(options.parent or {}))
        if hasattr(options.service, "open") and (greeting := options.service.open()):
            say(greeting)
    options.service.setServiceParent(process)
    return process


def _serviceFor(arguments: Sequence[str]) -> IService:
    program = "twistd [TWISTD-OPTION...] walker"
    targets, options = readOptions(
        program, "Crawl a site in the background, or monitor sites as a daemon.", arguments, daemonoptions.GROUPS
    )
    refuseFiles(targets)

    from walker._util.reactor import globalReactor

    reactor = globalReactor()
    if _ASK_FOR_MANY.intersection(options):
        from walker.daemon.process import DaemonServer

        return DaemonServer(reactor, targets, options)

    from walker.config.plan import Plan
    from walker.daemon.process import SingleCrawl

    for option in (*daemonoptions.DAEMON_OPTIONS, *daemonoptions.JOB_OPTIONS):
        if options.get(option.name) and option not in daemonoptions.ALERT_OPTIONS:
            raise UsageError(f"--{option.name} needs --listen, --every or --state-dir")
    if not {"output", "store", "warc", "mirror"}.intersection(options) or "fields" in options:
        options.setdefault("output", os.path.abspath(_DEFAULT_OUTPUT))
    return SingleCrawl(reactor, Plan(targets, options))


def _logPath(twistd: Mapping[str, str | None]) -> str | None:
    """The file that twistd would log to."""
    if "logfile" not in twistd or twistd["logfile"] == "-" or twistd.get("syslog") or twistd.get("logger"):
        return None
    return twistd["logfile"] or (None if twistd["nodaemon"] else "twistd.log")


@contextmanager
def _exitOnError() -> Iterator[None]:
    try:
        yield
    except WalkerError as error:
        say(f"walker: {error}")
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else COULD_NOT_FINISH)
