"""`twistd walker`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from twisted.python import usage

from walker.cli.console import say
from walker.errors import UsageError, WalkerError
from walker.launch.arguments import readOptions
from walker.launch.status import COULD_NOT_FINISH, WRONG_USAGE

if TYPE_CHECKING:
    from twisted.application.service import IService

__all__ = ["Options", "makeService"]

_DEFAULT_OUTPUT = "walker.jsonl"


class Options(usage.Options):
    """
    The options of `walker crawl`. A mistake is told in one line with status 2, before twistd forks.

    Twisted's own parser would take options after a URL for more URLs, and print the whole help on an error.
    """

    service: IService

    def parseOptions(self, options: Sequence[str] | None = None) -> None:
        try:
            self.service = _serviceFor(sys.argv[1:] if options is None else options)
        except WalkerError as error:
            say(f"walker: {error}")
            sys.exit(WRONG_USAGE if isinstance(error, UsageError) else COULD_NOT_FINISH)


def makeService(options: Options) -> IService:
    """The service stops the reactor when its crawl ends. To embed a crawl, use `WalkerSender` itself."""
    return options.service


def _serviceFor(arguments: Sequence[str]) -> IService:
    targets, options = readOptions("twistd [TWISTD-OPTION...] walker", "Walk a site as a daemon.", arguments)

    from twisted.internet import reactor

    from walker.daemon.single import SingleCrawl
    from walker.launch.plan import Plan

    if not {"output", "store", "warc", "mirror"}.intersection(options) or "fields" in options:
        options.setdefault("output", os.path.abspath(_DEFAULT_OUTPUT))
    return SingleCrawl(reactor, Plan(targets, options))
