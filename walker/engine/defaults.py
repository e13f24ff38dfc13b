"""The one place where settings become parts and plugins."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from walker._util.jsontext import JSON
from walker._util.reactor import IReactor
from walker.engine.parsing.linkparser import LinkParser, ScheduledParser, WithSitemaps
from walker.interfaces import ICollector, ICollectorWrapper, ILinkFilter, ILinkParser
from walker.model.settings import Settings
from walker.policy import filters
from walker.policy.actions import Actions
from walker.policy.filters import Scope, StripParams
from walker.policy.machines import MachineLinks
from walker.policy.traps.plugin import Traps


def defaultCollector(reactor: IReactor, settings: Settings) -> ICollector:
    from walker.http.collector import HTTPCollector

    return HTTPCollector(reactor, settings)


def parserFor(reactor: IReactor, custom: ILinkParser | None) -> ILinkParser:
    default = ScheduledParser(reactor, LinkParser())
    return default if custom is None else WithSitemaps(custom, default)


def withLogin(plugins: Sequence[object], settings: Settings) -> list[object]:
    """The sign-in comes as early as it can, which is when every collector wrapper is open."""
    if not settings.signsIn:
        return list(plugins)
    from walker.engine.fetching.login import Login, SessionWatch

    place = max((index + 1 for index, each in enumerate(plugins) if ICollectorWrapper.providedBy(each)), default=0)
    return [*plugins[:place], Login(settings.login) if settings.login else SessionWatch(), *plugins[place:]]


def builtInPlugins(
    settings: Settings, learn: Callable[[str, JSON], None], hasCredentials: Callable[[], bool]
) -> list[object]:
    """They come before the user's. The first filter that refuses a link gives the reason."""
    plugins = [
        StripParams(settings.stripParams) if settings.stripParams else None,
        _extractor(settings.extract) if settings.extract else None,
        filters.Protocols(settings.protocols),
        Scope(settings.scope, learn),
        None if settings.assets else filters.NoAssets(),
        filters.Exclude(settings.exclude) if settings.exclude else None,
        filters.Include(settings.include) if settings.include else None,
        filters.SkipExtensions(settings.skipExtensions) if settings.skipExtensions else None,
        Actions(settings.allowActions, hasCredentials),
        None if settings.ignoreRobots or settings.ignoreNofollow else filters.NoFollow(settings.robotsAgent),
        None if settings.maxDepth is None else filters.MaxDepth(settings.maxDepth),
        MachineLinks(settings.allowLoops),
    ]
    chosen: list[object] = [plugin for plugin in plugins if plugin is not None]
    byPage = [ILinkFilter(each) for each in chosen if isinstance(each, filters.NoFollow | MachineLinks)]
    return [*chosen, Traps(settings.allowLoops, byPage)]


def _extractor(selectors: Mapping[str, str]) -> object:
    from walker.policy.extraction import Extractor

    return Extractor(selectors)
