from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Any

from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.python.failure import Failure

from walker._util.waiting import AWAITABLE, Waiters, settled
from walker.engine import defaults
from walker.engine.crawl import Crawl
from walker.engine.dispatch import Dispatch, log
from walker.engine.frontier import DictFrontier
from walker.engine.lifecycle import Lifecycles, distinct
from walker.engine.parts import Parts
from walker.engine.stream import PageStream
from walker.engine.verification import verifyPart, verifyPlugin
from walker.interfaces import ICollector, ICollectorWrapper, ICredentialed, IFrontier, ILinkParser
from walker.model import urls
from walker.model.page import Page
from walker.model.settings import Settings
from walker.model.stats import Stats


class WalkerSender(Service):
    """
    A crawl. It does no I/O until it is started, and never stops the reactor.

    `run` crawls to the end. Started as a service instead, it stays up when exhausted and takes more targets.
    A wrong target raises `UsageError`, and a wrong plugin or part `PluginError`.
    """

    def __init__(
        self,
        reactor: Any,
        targets: Iterable[str] = (),
        *,
        plugins: Iterable[object] = (),
        settings: Settings | None = None,
        frontier: IFrontier | None = None,
        collector: ICollector | None = None,
        parser: ILinkParser | None = None,
    ) -> None:
        self.reactor = reactor
        self.settings = settings or Settings()
        self.stats = Stats()
        self.plugins = tuple(plugins)
        self.paused = False
        #: Whether the crawl signs in, by its settings or by a password in a target.
        self.hasCredentials = self.settings.signsIn
        self.frontier: IFrontier = DictFrontier() if frontier is None else frontier
        self._base: Any = defaults.defaultCollector(reactor, self.settings) if collector is None else collector
        parser = defaults.defaultParser(reactor) if parser is None else parser
        for part, interface in ((self.frontier, IFrontier), (self._base, ICollector), (parser, ILinkParser)):
            verifyPart(part, interface)
        for plugin in self.plugins:
            verifyPlugin(plugin)

        plugged = [*defaults.builtInPlugins(self.settings, self.learn, lambda: self.hasCredentials), *self.plugins]
        everything: list[Any] = distinct([*plugged, parser, self.frontier, self._base])
        #: The collector in use, inside any wrappers.
        self.collector = self._base
        for wrapper in filter(ICollectorWrapper.providedBy, everything):
            self.collector = wrapper.wrapCollector(self.collector)
        dispatch = Dispatch(everything, self.stats)
        self._parts = Parts(reactor, self.settings, self.stats, self.frontier, self.collector, parser, dispatch)
        self._lifecycles = Lifecycles(reactor, dispatch, [self._base, parser], self.frontier, plugged)
        self._crawl: Crawl | None = None
        self._startsAgain = False
        self._whenOver: Waiters[Stats] = Waiters()
        self._whenExhausted: Waiters[Stats] = Waiters()
        self._shutdownTrigger: object = None
        self._targets: dict[str, None] = {}
        self._unqueued: deque[str] = deque()
        self.addTargets(targets)

    @property
    def targets(self) -> list[str]:
        """Every target given so far, as a URL without a password."""
        return list(self._targets)

    @property
    def cookies(self) -> Any:
        """The collector's cookie jar once the crawl has started, or None if it keeps none."""
        return getattr(self._base, "cookies", None)

    def addTargets(self, targets: Iterable[str]) -> None:
        """Queue more URLs at depth 0, and widen the scope to them. If one is wrong, none is added."""
        for target in [urls.parseTarget(text) for text in ([targets] if isinstance(targets, str) else targets)]:
            if ICredentialed.providedBy(self._base):
                self._base.trust(target)
            url = urls.withoutUserinfo(target)
            self.hasCredentials |= url != target
            self._targets[url] = None
            self._unqueued.append(url)
        if self._crawl:
            self._crawl.wake()

    def run(self) -> Deferred[Stats]:
        """
        Crawl until nothing is left, a limit is reached, or the service is stopped.

        It fires when every part is closed. It fails with `AbortCrawl` if the crawl was aborted, and with
        ``CancelledError`` if it is cancelled, which stops the crawl.
        """
        over = self._whenOver.wait().addErrback(self._stopIfCancelled)
        if self._crawl is None:
            self.startService()
        if self._crawl:
            self._crawl.endsWhenExhausted = True
            self._crawl.wake()
        if self._shutdownTrigger is None and hasattr(self.reactor, "addSystemEventTrigger"):
            self._shutdownTrigger = self.reactor.addSystemEventTrigger("before", "shutdown", self._shutDown)
        return over

    async def pages(self) -> AsyncIterator[Page]:
        """Run the crawl and yield each 2xx or 3xx page. The crawl keeps pace, and stops if the loop is left."""
        stream = PageStream()
        hook = ("pages()", stream.offer)
        dispatch = self._parts.dispatch
        dispatch.onEnd = [*dispatch.onEnd, hook]
        over = self.run()
        self._whenOver.wait().addBoth(lambda _: stream.close())
        try:
            while page := await stream.take():
                yield page
            await over
        finally:
            dispatch.onEnd = [each for each in dispatch.onEnd if each is not hook]
            over.addErrback(lambda failure: None)
            self.stopService()
            stream.abandon()

    def whenExhausted(self) -> Deferred[Stats]:
        """Fires when nothing is queued, delayed or in flight, or when the crawl has ended in another way."""
        isOver = self._crawl is None and self.stats.ending is not None
        if isOver or (self._crawl and self._crawl.isIdle):
            return succeed(self.stats)
        return self._whenExhausted.wait()

    def pause(self) -> None:
        """Start no new request. Those that are open run to their end."""
        self._setPaused(True)

    def resume(self) -> None:
        self._setPaused(False)

    def learn(self, key: str, value: Any) -> None:
        """Keep a JSON value with the crawl. A resumed run and other workers get it through `IFactHook`."""
        if isinstance(learning := self.frontier.learn(key, value), AWAITABLE):
            Deferred.fromCoroutine(settled(learning)).addErrback(self._abort)

    async def turn(self, url: str) -> None:
        """Wait until a request of a plugin's own to `url` would keep to the delays and the rate."""
        if self._crawl:
            await self._crawl.downloads.turn(url)

    async def heed(self, page: Page) -> None:
        """Let the answer to a request of a plugin's own slow or pause its host, if it is a 429 or a 503."""
        if self._crawl:
            await self._crawl.downloads.heed(page)

    async def allowedByRobots(self, url: str) -> bool:
        """Whether robots.txt allows a request of a plugin's own. It is fetched if it is not known yet."""
        return self.settings.ignoreRobots or (self._crawl is not None and await self._crawl.robots.allows(url))

    def startService(self) -> None:
        self._startsAgain = self._crawl is not None and self.stats.ending is not None
        if self._crawl is None:
            self.running = True
            self._crawl = Crawl(self, self._parts, self._lifecycles, self._unqueued, self._whenExhausted)
            Deferred.fromCoroutine(self._crawl.run()).addBoth(self._ended)

    def stopService(self) -> Deferred[Any]:
        """Abandon open downloads, give hooks a few seconds to finish, and close every part."""
        self._startsAgain = False
        if self._crawl is None:
            return succeed(self.stats)
        stopped = self._whenOver.wait()
        self._lifecycles.hurry()
        self._crawl.end("exhausted" if self._crawl.isIdle else "stopped")
        return stopped.addErrback(lambda failure: self.stats)

    def _setPaused(self, paused: bool) -> None:
        self.paused = paused
        if self._crawl:
            self._crawl.notePause()

    def _abort(self, failure: Failure) -> None:
        if self._crawl:
            self._crawl.abort(failure)

    def _stopIfCancelled(self, failure: Failure) -> Any:
        return self.stopService().addCallback(lambda _: failure) if failure.check(CancelledError) else failure

    def _shutDown(self) -> Deferred[Any]:
        self._shutdownTrigger = None
        return self.stopService()

    def _ended(self, failure: Failure | None) -> None:
        isAwaited = self._crawl is not None and self._crawl.endsWhenExhausted
        self._crawl = None
        self.running = False
        if self._shutdownTrigger is not None:
            with suppress(ValueError):
                self.reactor.removeSystemEventTrigger(self._shutdownTrigger)
            self._shutdownTrigger = None
        if failure and not isAwaited:
            log.failure("The crawl was aborted", failure)
        self._whenOver.fire(failure or self.stats)
        if self._startsAgain:
            self.startService()
        elif self._crawl is None:
            self._whenExhausted.fire(self.stats)
