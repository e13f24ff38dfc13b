"""`WalkerSender`, the engine's public class."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred, fail
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.asyncbridge import AnyTaskDeferred
from walker._util.jsontext import JSON
from walker._util.reactor import IReactor
from walker.engine import defaults
from walker.engine.admission import Admission
from walker.engine.crawl import Crawl
from walker.engine.fetching.downloader import Downloader, wrap
from walker.engine.fetching.fetcher import Fetcher
from walker.engine.fetching.throttle import SharedHosts, Throttle
from walker.engine.frontier import DictFrontier
from walker.engine.memory import MemoryBudget, SharedHostsAndMemory
from walker.engine.plugins.calls import Calls
from walker.engine.plugins.dispatch import Dispatch
from walker.engine.plugins.opening import Opener
from walker.engine.plugins.reporter import Reporter
from walker.engine.plugins.stream import PageStream
from walker.engine.plugins.verification import verifyPart, verifyPlugin
from walker.engine.state import Lifecycle, State
from walker.engine.targets import Targets
from walker.engine.visitor import Visitor
from walker.errors import PluginError, UsageError
from walker.interfaces import ICollector, ICredentialed, IFrontier, ILinkParser, ISender
from walker.model import urls
from walker.model.page import Page
from walker.model.settings import Settings, asSettings
from walker.model.stats import Stats
from walker.model.steering import Follow
from walker.model.urls import parseTarget
from walker.model.visit import Request, Visit
from walker.policy.markers import IBrowser


@implementer(ISender)
class WalkerSender(Service):
    """
    The crawl engine. It does no I/O until it is started, and never stops the reactor.

    `run` crawls to the end. Started as a service instead, it stays up when exhausted and takes more targets.
    `frontier`, `collector` and `parser` provide `IFrontier`, `ICollector` and `ILinkParser`.
    A wrong target raises `UsageError`, and a wrong plugin or part `PluginError`. If `strict`, the first exception
    in a plugin ends the crawl, and `run` fails with it.

    A hook may wait for any Deferred that it gives. If that cannot fire until the hook has returned, it fires early
    with the `Stats` so far.
    """

    #: The collector's cookie jar once the crawl has started, or None if it keeps none.
    cookies: object = None

    def __init__(
        self,
        reactor: object,
        targets: Iterable[str] = (),
        *,
        plugins: Iterable[object] = (),
        settings: Settings | Mapping[str, Any] | None = None,
        frontier: object = None,
        collector: object = None,
        parser: object = None,
        hosts: SharedHosts | None = None,
        strict: bool = False,
    ) -> None:
        if not hasattr(reactor, "callLater"):
            raise UsageError("the reactor comes first: WalkerSender(reactor, urls). With none, use walker.crawl(urls)")
        if not isinstance(plugins, Iterable) or isinstance(plugins, str):
            raise PluginError("plugins is a list of objects: plugins=[MyPlugin()]")
        # They are typed as objects since mypy, without its zope plugin, sees no class as providing an interface.
        self.reactor = reactor = cast(IReactor, reactor)
        self.settings = settings = asSettings(settings)
        self.stats = Stats()
        self.plugins = tuple(plugins)
        self.hasCredentials = settings.signsIn
        self.frontier = cast(IFrontier, DictFrontier() if frontier is None else frontier)
        self._base = defaults.defaultCollector(reactor, settings) if collector is None else cast(ICollector, collector)
        #: The targets that were first given after it was started.
        self.addedTargets: set[str] = set()
        self._allTargets: dict[str, None] = {}
        for part, interface in ((self.frontier, IFrontier), (self._base, ICollector), (parser, ILinkParser)):
            if part is not None:
                verifyPart(part, interface)
        for plugin in self.plugins:
            verifyPlugin(plugin)
        self._assemble(cast("ILinkParser | None", parser), hosts or SharedHosts(reactor), strict)
        self.addTargets(targets)

    def _assemble(self, customParser: ILinkParser | None, hosts: SharedHosts, strict: bool) -> None:
        reactor, settings, stats, frontier = self.reactor, self.settings, self.stats, self.frontier
        builtIn = defaults.builtInPlugins(settings, self.learn, lambda: self.hasCredentials)
        plugins = defaults.withLogin([*builtIn, *self.plugins], settings)
        parser = defaults.parserFor(reactor, customParser)
        # A part may provide hooks too, and one object may play several parts.
        everything = list({id(each): each for each in (*plugins, customParser, frontier, self._base)}.values())

        life = self._life = Lifecycle(reactor, settings, stats)
        life.observers.append(lambda: setattr(self, "running", life.state is not State.CLOSED))
        calls = self._calls = Calls(reactor, life)
        dispatch = self._dispatch = Dispatch(everything, stats, calls, life.abort if strict else None)

        throttle = Throttle(reactor, settings, life, hosts, frontier, self._base, dispatch.tellPace)
        collector, self._browser = wrap(throttle, everything)
        downloader = self._downloader = Downloader(
            reactor, settings, stats, life, frontier, throttle, collector, dispatch
        )
        fetcher = self._fetcher = Fetcher(reactor, settings, stats, life, downloader, dispatch)

        hasRoutes = self._browser is not None
        admission = Admission(reactor, settings, frontier, dispatch, hasRoutes)
        reporter = Reporter(everything, stats, parser, dispatch, self.learn, hasRoutes)
        targets = self._targets = Targets(reactor, life, frontier, dispatch)
        memory = hosts.memory if isinstance(hosts, SharedHostsAndMemory) else MemoryBudget()
        visitor = Visitor(
            reactor, stats, life, frontier, fetcher, downloader, dispatch, admission, reporter, targets, memory
        )
        opener = Opener(self, life, dispatch, [self._base, customParser, parser], plugins)
        # It starts when the life cycle tells it to.
        Crawl(reactor, settings, stats, life, frontier, opener, targets, visitor, fetcher, dispatch, calls)

    def __conform__(self, interface: object) -> IBrowser | None:
        """``IBrowser(sender, None)`` is the crawl's browser, if it has one."""
        return self._browser if interface is IBrowser else None

    @property
    def targets(self) -> list[str]:
        """Every target given so far, as a URL without a password."""
        return list(self._allTargets)

    @property
    def paused(self) -> bool:
        """Whether `pause` is in force."""
        return self._life.isPaused

    @property
    def failure(self) -> Failure | None:
        """What aborted the last run, if anything did."""
        return self._life.failure

    def addTargets(self, targets: Iterable[str]) -> None:
        """
        Queue more URLs at depth 0, and widen the scope to them. If one is wrong, none is added.

        Raises `UsageError` if the crawl has been aborted, or is a service that has reached a limit.
        """
        self._life.raiseIfDead()
        parsed = [self._parseTarget(text) for text in ([targets] if isinstance(targets, str) else targets)]
        self._targets.add(map(self._noteTarget, parsed))

    def addTarget(
        self,
        url: str,
        *,
        data: Mapping[str, object] | None = None,
        priority: float = 0,
        request: Request | None = None,
        again: bool = False,
    ) -> Deferred[Stats]:
        """
        Like `addTargets` for one URL, with the keywords of `Page.follow`.

        The Deferred fires with the `Stats` of that URL and all that was first found from it, when they are finished
        or the crawl ends. It fails if the crawl is aborted.
        """
        self._life.raiseIfDead()
        parsed = self._parseTarget(url)
        subcrawl = self._targets.watch(Follow.of(urls.withoutUserinfo(parsed), data, priority, request, again))
        self._noteTarget(parsed)
        return self._calls.promise(subcrawl.done, subcrawl.stats)

    def run(self) -> Deferred[Stats]:
        """
        Crawl until nothing is left, a limit is reached, or the service is stopped.

        It fires when every part is closed. It fails with `AbortCrawl` if the crawl was aborted, and with
        ``CancelledError`` if it is cancelled, which stops the crawl. After `stopService`, it starts a new run.
        """
        ended = self._life.run()
        if hasattr(self.reactor, "addSystemEventTrigger"):
            self._stopAtShutdown(ended)
        return self._calls.promise(ended, self.stats).addErrback(self._stopIfCancelled)

    async def pages(self) -> AsyncIterator[Page]:
        """
        Run the crawl and yield each 2xx or 3xx page. The crawl keeps pace, and stops if the loop is left.

        A page is finished when the next is asked for. So the loop's body may call ``follow`` and ``emit`` on it, and
        a crawl that is resumed starts with the page at which the loop was left.
        """
        stream = self._stream()
        try:
            while page := await stream.take():
                with self._calls.loopBody(stream.leave):
                    yield page
        finally:
            stream.leave()

    def whenExhausted(self) -> Deferred[Stats]:
        """Fires when nothing is queued, delayed or in flight, or the crawl has ended. Fails if it was aborted."""
        return self._calls.promise(self._life.whenExhausted(), self.stats)

    def whenEnded(self) -> Deferred[Stats]:
        """Fires when the crawl is closed, with ``stats.ending`` saying why. Fails if it was aborted."""
        return self._calls.promise(self._life.whenEnded(), self.stats)

    def pause(self) -> None:
        """Start no new request, and stop the crawl's clock. Requests that are open run to their end."""
        self._life.setPaused(True)

    def resume(self) -> None:
        self._life.setPaused(False)

    def learn(self, key: str, value: JSON) -> None:
        """Keep a JSON value with the crawl. A resumed run and other workers get it through `IFactHook`."""
        self._life.abortIfItFails(self.frontier.learn(key, value))
        self._dispatch.noteFacts({key: value})

    def requireBodies(self) -> None:
        """Download every body in full from now on, even at a refresh where it has not changed."""
        self._downloader.needsBodies = True

    def fetch(self, url: str | Visit, request: Request | None = None) -> Deferred[Page]:
        """Make one polite request now, and return the response whatever its status. See `ISender.fetch`."""
        if not self.running:
            return fail(UsageError("fetch() needs a crawl that is running: call it from a hook, or start the sender"))
        visit = Visit(urls.withoutUserinfo(parseTarget(url)), kind="fetch") if isinstance(url, str) else url
        return AnyTaskDeferred(self._fetcher.fetch(replace(visit, request=request) if request else visit))

    def startService(self) -> None:
        """Start crawling, and stay up when exhausted. A sender that is stopping starts again once it is closed."""
        self._life.start()

    def stopService(self) -> Deferred[Stats]:
        """Abandon open downloads, give hooks a few seconds to finish, and fire when every part is closed."""
        return self._calls.promise(self._life.stop(), self.stats)

    def _stream(self) -> PageStream:
        return PageStream(self._dispatch, self.run, self.stopService)

    def _parseTarget(self, text: str) -> str:
        return parseTarget(text) + (urls.routeOf(urls.join("http://-/", text) or "") if self._browser else "")

    def _noteTarget(self, target: str) -> str:
        """Give a target's password to the collector alone, and return its URL without that."""
        if ICredentialed.providedBy(self._base):
            ICredentialed(self._base).trust(target)
        url = urls.withoutUserinfo(target)
        self.hasCredentials |= url != target
        if self._life.wasStarted and url not in self._allTargets:
            self.addedTargets.add(url)
        self._allTargets[url] = None
        return url

    def _stopAtShutdown(self, ended: Deferred[Stats]) -> None:
        def shutDown() -> Deferred[Stats]:
            triggers.clear()  # Twisted warns if one that has fired is removed
            return self.stopService()

        def removeTrigger(outcome: Stats) -> Stats:
            with suppress(ValueError, IndexError):
                self.reactor.removeSystemEventTrigger(triggers.pop())
            return outcome

        triggers = [self.reactor.addSystemEventTrigger("before", "shutdown", shutDown)]
        ended.addBoth(removeTrigger)

    def _stopIfCancelled(self, failure: Failure) -> Deferred[Stats]:
        failure.trap(CancelledError)
        return self._life.stop().addCallback(lambda _: fail(failure))
