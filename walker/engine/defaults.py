"""The one place where settings become parts and plugins."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from walker.engine.login import Login
from walker.engine.parser import ScheduledParser
from walker.interfaces import ICollector, ILinkParser
from walker.model.settings import Settings
from walker.parsing.links import LinkParser
from walker.policy import filters
from walker.policy.actions import Actions
from walker.policy.loops.override import Override
from walker.policy.loops.runaway import RunawayURLs
from walker.policy.loops.sessions import SessionIds
from walker.policy.loops.traps import BarrenFamilies
from walker.policy.scope import Scope


def defaultCollector(reactor: Any, settings: Settings) -> ICollector:
    from walker.http.collector import HTTPCollector

    return HTTPCollector(reactor, settings)


def defaultParser(reactor: Any) -> ILinkParser:
    return ScheduledParser(reactor, LinkParser())


def builtInPlugins(
    settings: Settings, learn: Callable[[str, Any], None], hasCredentials: Callable[[], bool]
) -> list[object]:
    """They come before the user's. The first filter that refuses a link gives the reason."""
    override = Override(settings.allowLoops)
    plugins = [
        filters.Protocols(settings.protocols),
        Scope(settings.scope, learn),
        None if settings.assets else filters.NoAssets(),
        filters.Exclude(settings.exclude) if settings.exclude else None,
        filters.Include(settings.include) if settings.include else None,
        filters.SkipExtensions(settings.skipExtensions) if settings.skipExtensions else None,
        Actions(settings.allowActions, hasCredentials),
        None if settings.ignoreRobots else filters.NoFollow(settings.robotsAgent),
        None if settings.maxDepth is None else filters.MaxDepth(settings.maxDepth),
        RunawayURLs(override),
        SessionIds(override, learn),
        BarrenFamilies(override, learn),
        Login(settings.login) if settings.login else None,
    ]
    return [plugin for plugin in plugins if plugin is not None]
