from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from walker.engine.dispatch import Dispatch
from walker.interfaces import ICollector, IFrontier, ILinkParser
from walker.model.settings import Settings
from walker.model.stats import Stats


@dataclass
class Parts:
    """All that a crawl runs on."""

    reactor: Any
    settings: Settings
    stats: Stats
    frontier: IFrontier
    collector: ICollector
    parser: ILinkParser
    dispatch: Dispatch
