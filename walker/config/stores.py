"""The frontier that ``--store`` asks for."""

from __future__ import annotations

import os
from contextlib import closing

from walker.config.options import OptionValues
from walker.errors import UsageError
from walker.interfaces import IFrontier
from walker.store.settings import StoredSettings


def checkOptions(options: OptionValues) -> None:
    for option in ("refresh", "keep-runs"):
        if options.get(option) and "store" not in options:
            raise UsageError(f"--{option} needs --store")
    for option in ("crawl", "lease-time"):
        if option in options and not _isShared(options):
            raise UsageError(f"--{option} needs --store postgresql://...")
    if "keep-runs" in options and _isShared(options):
        raise UsageError("a shared crawl has one run: give --keep-runs to `walker snapshot`")


def storedCrawl(options: OptionValues) -> tuple[list[str], StoredSettings]:
    """With no URL given, a stored crawl's own targets are taken, and its settings by the names of their fields."""
    if _isShared(options):
        from walker.store.postgres.crawls import DEFAULT_NAME, statusOf
        from walker.store.postgres.database import Database

        with closing(Database(options["store"])) as database:
            status = statusOf(database, options.get("crawl", DEFAULT_NAME))
        return status.run.targets, {**status.run.settings, **status.limits}
    if not os.path.exists(options.get("store", "")):
        raise UsageError("give a URL to start from")
    from walker.store.sqlite.reader import StoredCrawl

    with StoredCrawl(options["store"]) as stored:
        return stored.run.targets, {**stored.run.settings, **stored.run.limits}


def frontierFor(options: OptionValues) -> IFrontier | None:
    if "store" not in options:
        return None
    refresh = options.get("refresh", False)
    if _isShared(options):
        from walker.store.postgres.crawls import DEFAULT_NAME
        from walker.store.postgres.frontier import LEASE_TIME, SharedCrawl

        name, leaseTime = options.get("crawl", DEFAULT_NAME), options.get("lease-time", LEASE_TIME)
        return SharedCrawl(options["store"], name, refresh=refresh, leaseTime=leaseTime)
    from walker.store.sqlite.crawlfile import CrawlFile

    return CrawlFile(
        options["store"], refresh=refresh, restart=options.get("restart", False), keepRuns=options.get("keep-runs", 5)
    )


def _isShared(options: OptionValues) -> bool:
    return "://" in options.get("store", "")
