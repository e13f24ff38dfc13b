"""``--store`` to a frontier."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from walker.errors import UsageError
from walker.interfaces import IFrontier


def checkOptions(options: Mapping[str, Any]) -> None:
    for option in ("refresh", "keep-runs", "crawl"):
        if options.get(option) and "store" not in options:
            raise UsageError(f"--{option} needs --store")


def targetsWithoutURLs(options: Mapping[str, Any]) -> list[str]:
    """With no URL given, a stored crawl's own targets are taken."""
    if not os.path.exists(options.get("store", "")):
        raise UsageError("give a URL to start from")
    from walker.store.reader import StoredCrawl

    with StoredCrawl(options["store"]) as stored:
        return stored.run.targets


def frontierFor(options: Mapping[str, Any], *, conditional: bool) -> IFrontier | None:
    if "store" not in options:
        return None
    from walker.store.crawlfile import CrawlFile

    refresh, keepRuns = options.get("refresh", False), options.get("keep-runs", 5)
    return CrawlFile(options["store"], refresh=refresh, keepRuns=keepRuns, conditional=conditional)
