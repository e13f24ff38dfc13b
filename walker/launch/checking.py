"""From a site, a folder or a crawl file to the sender that checks it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from walker.engine.sender import WalkerSender
from walker.errors import UsageError
from walker.launch.checkoptions import CHECK_OPTIONS
from walker.launch.plan import Plan
from walker.reports.check.checker import Checker

__all__ = ["CHECK_OPTIONS", "makeCheckingSender"]


def makeCheckingSender(plan: Plan, reactor: Any, plugins: Iterable[object] = (), **parts: Any) -> WalkerSender:
    """The sender that does a whole check of a plan that has a store. `readFindings` then has the result."""
    options = plan.options
    if "://" in options.get("store", "://"):
        raise UsageError("a check needs a crawl file as its store")
    checker = Checker(
        options["store"],
        external=not options.get("no-external"),
        ignore=options.get("ignore", ()),
        keepsBodies=plan.needsBodies,
    )
    return plan.makeSender(reactor, [*plugins, checker], **parts)
