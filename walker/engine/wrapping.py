"""The chain of collector wrappers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker._util.jsontext import JSON
from walker._util.waiting import settled
from walker.interfaces import BrowserSignIn, ICollector, ICollectorWrapper, IWrappedCollector
from walker.model.page import Page
from walker.model.visit import Visit


@dataclass
class Declarations:
    """What the wrappers have said of themselves."""

    options: dict[str, JSON] = field(default_factory=dict)
    browser: BrowserSignIn | None = None


def wrap(collector: ICollector, base: ICollector, plugins: Iterable[object], declared: Declarations) -> ICollector:
    """`collector` inside each of the plugins that is a wrapper, the first innermost. They fill in `declared`."""
    for plugin in plugins:
        if ICollectorWrapper.providedBy(plugin):
            collector = base = ICollectorWrapper(plugin).wrapCollector(_Wrapped(collector, base, declared))
    return collector


@implementer(IWrappedCollector)
class _Wrapped:
    """The rest of the chain. It has the attributes of `base`, the nearest collector that is not the engine's own."""

    def __init__(self, collector: ICollector, base: ICollector, declared: Declarations) -> None:
        self._collector = collector
        self._base = base
        self._declared = declared

    def __getattr__(self, name: str) -> object:
        return getattr(self._base, name)

    def collect(self, visit: Visit) -> Deferred[Page]:
        return Deferred.fromCoroutine(settled(self._collector.collect(visit)))

    def declareOptions(self, options: Mapping[str, JSON]) -> None:
        self._declared.options.update(options)

    def declareBrowser(self, signIn: BrowserSignIn) -> None:
        self._declared.browser = signIn
