"""The public face of the engine."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from dataclasses import replace

from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred, fail, succeed
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.jsontext import JSON
from walker._util.reactor import IReactor
from walker._util.waiting import AWAITABLE, Waiters, settled
from walker.engine import defaults
from walker.engine.crawl import Crawl
from walker.engine.dispatch import Dispatch, log
from walker.engine.frontier import DictFrontier
from walker.engine.parts import Parts
from walker.engine.slots import SharedHosts
from walker.engine.state import State, StateMachine
from walker.engine.stream import PageStream
from walker.engine.throttle import Throttle
from walker.engine.verification import verifyPart, verifyPlugin
from walker.engine.wrapping import wrap
from walker.errors import DownloadError, RequestRefused, UsageError
from walker.interfaces import ICollector, ICredentialed, IFrontier, ILinkParser, ISender
from walker.model import urls
from walker.model.page import Page
from walker.model.settings import Settings
from walker.model.stats import Stats
from walker.model.targets import parseTarget
from walker.model.visit import Request, Visit
from walker.model.work import Pace
from walker.policy.health import MAX_RETRY_AFTER, PAUSE_FACT


@implementer(ISender)
class WalkerSender(Service):
    """
    The crawl engine. It does no I/O until it is started, and never stops the reactor.

    `run` crawls to the end. Started as a service instead, it stays up when exhausted and takes more targets.
    A wrong target raises `UsageError`, and a wrong plugin or part `PluginError`.
    """

    #: The collector's cookie jar once the crawl has started, or None if it keeps none.
    cookies: object = None

    def __init__(
        self,
        reactor: IReactor,
        targets: Iterable[str] = (),
        *,
        plugins: Iterable[object] = (),
        settings: Settings | None = None,
        frontier: IFrontier | None = None,
        collector: ICollector | None = None,
        parser: ILinkParser | None = None,
        hosts: SharedHosts | None = None,
    ) -> None:
        self.reactor = reactor
        self.settings = settings = settings or Settings()
        self.stats = Stats()
        self.plugins = tuple(plugins)
        self.pluginOptions: dict[str, JSON] = {}
        self.paused = False
        self.hasCredentials = settings.signsIn
        self.frontier = DictFrontier() if frontier is None else frontier
        self._base = defaults.defaultCollector(reactor, settings) if collector is None else collector
        for part, interface in ((self.frontier, IFrontier), (self._base, ICollector), (parser, ILinkParser)):
            if part is not None:
                verifyPart(part, interface)
        for plugin in self.plugins:
            verifyPlugin(plugin)
        self._machine = StateMachine()
        self._parts = self._assemble(parser, hosts or SharedHosts(reactor))
        #: The collector in use, inside any wrappers. A plugin's own requests should use `fetch`.
        self.collector = self._base if self._parts.collector is self._parts.throttle else self._parts.collector
        self._crawl: Crawl | None = None
        self._restart: Deferred[object] = succeed(None)
        self._runs: Waiters[Stats] = Waiters()
        self._whenClosed: Waiters[Stats] = Waiters()
        self._whenExhausted: Waiters[Stats] = Waiters()
        self._shutdownTrigger: object = None
        self._targets: dict[str, None] = {}
        self._unqueued: deque[str] = deque()
        self.addTargets(targets)

    @property
    def targets(self) -> list[str]:
        """Every target given so far, as a URL without a password."""
        return list(self._targets)

    def addTargets(self, targets: Iterable[str]) -> None:
        """Queue more URLs at depth 0, and widen the scope to them. If one is wrong, none is added."""
        for target in [parseTarget(text) for text in ([targets] if isinstance(targets, str) else targets)]:
            if ICredentialed.providedBy(self._base):
                ICredentialed(self._base).trust(target)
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
        over = self._runs.wait()
        over.addErrback(self._stopIfCancelled)
        if self._crawl:
            self._crawl.wake()
        else:
            self.startService()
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
        self._whenClosed.wait().addBoth(lambda _: stream.close())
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

    def learn(self, key: str, value: JSON) -> None:
        """Keep a JSON value with the crawl. A resumed run and other workers get it through `IFactHook`."""
        self._abortIfItFails(self.frontier.learn(key, value))
        if self._crawl:
            self._crawl.fetcher.downloader.notifyFact(key, value)

    def requireBodies(self) -> None:
        """Download every body in full from now on, even at a refresh where it has not changed."""
        self._parts.needsBodies = True

    def fetch(self, url: str | Visit, request: Request | None = None) -> Deferred[Page]:
        """Make one polite request now, and return the response whatever its status. See `ISender.fetch`."""
        if self._crawl is None:
            return fail(UsageError("fetch() needs a crawl that is running: call it from a hook, or start the sender"))
        visit = Visit(urls.withoutUserinfo(parseTarget(url)), kind="fetch") if isinstance(url, str) else url
        return self._crawl.fetcher.fetch(replace(visit, request=request) if request else visit)

    async def turn(self, url: str) -> None:
        """Wait for a turn on `url`'s host, for a request that cannot go through `fetch`."""
        if self._crawl:
            await self._parts.throttle.turn(url)

    async def heed(self, page: Page) -> None:
        """Slow or pause a host that has answered 429 or 503 to a request that did not go through `fetch`."""
        if self._crawl and page.status in (429, 503):
            self._crawl.fetcher.downloader.noteOverload(page.url, DownloadError(None, "", page), self.reactor.seconds())

    async def allowedByRobots(self, url: str) -> bool:
        """Whether robots.txt allows `url`. It is fetched if it is not known yet."""
        if self._crawl and not self.settings.ignoreRobots:
            with suppress(RequestRefused, DownloadError):
                (await self._crawl.fetcher.robots.entryFor(urls.originOf(url))).check(url)
                return True
        return self.settings.ignoreRobots

    def startService(self) -> None:
        """Start crawling, and stay up when exhausted. A sender that is stopping starts again once it is closed."""
        if self._machine.state is State.CLOSED:
            self.running = True
            self._crawl = Crawl(self, self._parts, self._unqueued, self._becameIdle)
            Deferred.fromCoroutine(self._crawl.run()).addBoth(self._closed)
        elif self._machine.isEnding and self._restart.called:
            self._restart = self._whenClosed.wait().addCallbacks(lambda _: self.startService(), lambda _: None)

    def stopService(self) -> Deferred[Stats]:
        """Abandon open downloads, give hooks a few seconds to finish, and close every part."""
        self._restart.cancel()
        if self._crawl is None:
            return succeed(self.stats)
        stopped = self._whenClosed.wait()
        self._crawl.lifecycles.hurry()
        self._crawl.end("exhausted" if self._crawl.isIdle else "stopped")
        return stopped

    def _assemble(self, custom: ILinkParser | None, hosts: SharedHosts) -> Parts:
        reactor, settings, frontier = self.reactor, self.settings, self.frontier
        builtIn = defaults.builtInPlugins(settings, self.learn, lambda: self.hasCredentials)
        plugins = defaults.withLogin([*builtIn, *self.plugins], settings)
        parser = defaults.parserFor(reactor, custom)
        # A part may provide hooks too, and one object may play several parts.
        everything = list({id(each): each for each in (*plugins, custom, frontier, self._base)}.values())
        throttle = Throttle(reactor, settings, self._base, frontier, hosts, self._paceChanged)
        return Parts(
            reactor,
            settings,
            self.stats,
            self._machine,
            frontier,
            wrap(throttle, self._base, everything, self.pluginOptions),
            throttle,
            parser,
            Dispatch(everything, self.stats, self._machine),
            tools=[self._base, custom, parser],
            plugins=plugins,
            learn=self.learn,
        )

    def _paceChanged(self, host: str, pace: Pace) -> None:
        if pace.pause:
            self._abortIfItFails(self.frontier.learn(PAUSE_FACT + host, self.reactor.seconds() + pace.pause))
        if pace.pause > MAX_RETRY_AFTER:  # the host's URLs are to fail, and not to wait
            pace = replace(pace, pause=0.0)
        self._parts.dispatch.tellPace(host, pace)
        self._abortIfItFails(self.frontier.setPace(host, pace))

    def _setPaused(self, paused: bool) -> None:
        self.paused = paused
        if self._crawl:
            self._crawl.notePause()
            self._crawl.wake()

    def _abortIfItFails(self, outcome: object) -> None:
        if isinstance(outcome, AWAITABLE):
            Deferred.fromCoroutine(settled(outcome)).addErrback(self._crawl.abort if self._crawl else _logAbort)

    def _stopIfCancelled(self, failure: Failure) -> Deferred[Stats] | Failure:
        return self.stopService().addCallback(lambda _: failure) if failure.check(CancelledError) else failure

    def _shutDown(self) -> Deferred[Stats]:
        self._shutdownTrigger = None
        return self.stopService()

    def _becameIdle(self) -> None:
        self._whenExhausted.fire(self.stats)
        if self._runs and self._crawl and self._crawl.isIdle:
            self._crawl.end("exhausted")

    def _closed(self, failure: Failure | None) -> None:
        self._crawl = None
        self.running = False
        if self._shutdownTrigger is not None:
            with suppress(ValueError):
                self.reactor.removeSystemEventTrigger(self._shutdownTrigger)
            self._shutdownTrigger = None
        if failure and not self._runs:
            _logAbort(failure)
        whenClosed, self._whenClosed = self._whenClosed, Waiters()
        self._runs.fire(failure or self.stats)
        whenClosed.fire(self.stats)
        if self._crawl is None:
            self._whenExhausted.fire(self.stats)


def _logAbort(failure: Failure) -> None:
    log.failure("The crawl was aborted", failure)
