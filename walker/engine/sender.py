"""The public face of the engine."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred, fail, succeed
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.asyncbridge import forTasksToo
from walker._util.jsontext import JSON
from walker._util.reactor import IReactor
from walker._util.waiting import AWAITABLE, Waiters, settled
from walker.engine import defaults
from walker.engine.calls import Call, Calls, currentCall
from walker.engine.crawl import Crawl
from walker.engine.delivery import Delivery
from walker.engine.dispatch import Dispatch, log
from walker.engine.frontier import DictFrontier
from walker.engine.parts import Parts
from walker.engine.slots import SharedHosts
from walker.engine.state import State, StateMachine
from walker.engine.steering import WatchedTarget
from walker.engine.stream import PageStream
from walker.engine.throttle import Throttle
from walker.engine.verification import verifyPart, verifyPlugin
from walker.engine.wrapping import Declarations, wrap
from walker.errors import DownloadError, PluginError, RequestRefused, UsageError
from walker.interfaces import ICollector, ICredentialed, IFrontier, ILinkParser, ISender
from walker.model import routes, urls
from walker.model.page import Page
from walker.model.settings import Settings, asSettings
from walker.model.stats import Stats
from walker.model.steering import Follow
from walker.model.targets import parseTarget
from walker.model.visit import Request, Visit
from walker.model.work import Pace
from walker.policy.health import MAX_RETRY_AFTER, PAUSE_FACT


@implementer(ISender)
class WalkerSender(Service):
    """
    The crawl engine. It does no I/O until it is started, and never stops the reactor.

    `run` crawls to the end. Started as a service instead, it stays up when exhausted and takes more targets.
    `frontier`, `collector` and `parser` provide `IFrontier`, `ICollector` and `ILinkParser`.
    A wrong target raises `UsageError`, and a wrong plugin or part `PluginError`. If `strict`, the first exception
    in a plugin ends the crawl, and `run` fails with it.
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
        self._declared = Declarations()
        self.pluginOptions = self._declared.options
        self.paused = False
        self.hasCredentials = settings.signsIn
        self.frontier = cast(IFrontier, DictFrontier() if frontier is None else frontier)
        self._base = defaults.defaultCollector(reactor, settings) if collector is None else cast(ICollector, collector)
        for part, interface in ((self.frontier, IFrontier), (self._base, ICollector), (parser, ILinkParser)):
            if part is not None:
                verifyPart(part, interface)
        for plugin in self.plugins:
            verifyPlugin(plugin)
        self._machine = StateMachine()
        self._calls = Calls(reactor)
        self._parts = self._assemble(cast("ILinkParser | None", parser), hosts or SharedHosts(reactor))
        if strict:
            self._parts.dispatch.onFault = self._abort
        #: What aborted the last run, if anything did.
        self.failure: Failure | None = None
        #: The targets that were first given after it was started.
        self.addedTargets: set[str] = set()
        self._wasStarted = self._isStopAsked = self._hasDied = False
        #: The collector in use, inside any wrappers. A plugin's own requests should use `fetch`.
        self.collector = self._base if self._parts.collector is self._parts.throttle else self._parts.collector
        self._crawl: Crawl | None = None
        self._restart: Deferred[object] = succeed(None)
        self._runs: Waiters[Stats] = Waiters()
        self._runsAfterRestart: Waiters[Stats] = Waiters()
        self._whenEnded: Waiters[Stats] = Waiters()
        self._whenClosed: Waiters[Stats] = Waiters()
        self._whenExhausted: Waiters[Stats] = Waiters()
        self._shutdownTrigger: object = None
        self._targets: dict[str, None] = {}
        self._unqueued: deque[str | WatchedTarget] = deque()
        self.addTargets(targets)

    @property
    def targets(self) -> list[str]:
        """Every target given so far, as a URL without a password."""
        return list(self._targets)

    def addTargets(self, targets: Iterable[str]) -> None:
        """
        Queue more URLs at depth 0, and widen the scope to them. If one is wrong, none is added.

        Raises `UsageError` if the crawl has been aborted, or is a service that has reached a limit.
        """
        self._raiseIfDead()
        parsed = [self._parseTarget(text) for text in ([targets] if isinstance(targets, str) else targets)]
        self._unqueued.extend(map(self._noteTarget, parsed))
        if self._crawl:
            self._crawl.wake()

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
        self._raiseIfDead()
        parsed = self._parseTarget(url)
        target = WatchedTarget(Follow.of(urls.withoutUserinfo(parsed), data, priority, request, again), self._parts)
        self._noteTarget(parsed)
        self._unqueued.append(target)
        if self._crawl:
            self._crawl.wake()
        return forTasksToo(target.done)

    def run(self) -> Deferred[Stats]:
        """
        Crawl until nothing is left, a limit is reached, or the service is stopped.

        It fires when every part is closed. It fails with `AbortCrawl` if the crawl was aborted, and with
        ``CancelledError`` if it is cancelled, which stops the crawl. After `stopService`, it starts a new run.
        """
        isStopping = self._crawl is not None and self._isStopAsked
        over = (self._runsAfterRestart if isStopping else self._runs).wait()
        over.addErrback(self._stopIfCancelled)
        if self._crawl and not isStopping:
            self._crawl.wake()
        else:
            self.startService()
        self._stopAtShutdown()
        return over

    async def pages(self) -> AsyncIterator[Page]:
        """
        Run the crawl and yield each 2xx or 3xx page. The crawl keeps pace, and stops if the loop is left.

        A page is finished when the next is asked for. So the loop's body may call ``follow`` and ``emit`` on it, and
        a crawl that is resumed starts with the page at which the loop was left.
        """
        stream = self._stream()
        body = Call(self._calls, stream.leave)
        try:
            while page := await stream.take():
                currentCall.set(body)  # in the consumer's context, which a generator shares
                body.isPending = True
                yield page
                body.isPending = False
        finally:
            body.isPending = False
            stream.leave()

    def whenExhausted(self) -> Deferred[Stats]:
        """Fires when nothing is queued, delayed or in flight, or the crawl has ended. Fails if it was aborted."""
        isOver = self._crawl.isIdle if self._crawl else self.stats.ending is not None
        return self._outcome() if isOver else self._whenExhausted.wait()

    def whenEnded(self) -> Deferred[Stats]:
        """Fires when the crawl is closed, with ``stats.ending`` saying why. Fails if it was aborted."""
        isOver = self._crawl is None and self.stats.ending is not None
        return self._outcome() if isOver else self._whenEnded.wait()

    def pause(self) -> None:
        """Start no new request. Those that are open run to their end."""
        self._setPaused(True)

    def resume(self) -> None:
        self._setPaused(False)

    def learn(self, key: str, value: JSON) -> None:
        """Keep a JSON value with the crawl. A resumed run and other workers get it through `IFactHook`."""
        self._abortIfItFails(self.frontier.learn(key, value))
        self._parts.dispatch.forgetRefusals()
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
        return forTasksToo(self._crawl.fetcher.fetch(replace(visit, request=request) if request else visit))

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
            self.running = self._wasStarted = True
            self.failure, self._isStopAsked, self._hasDied = None, False, False
            self._crawl = Crawl(self, self._parts, self._unqueued, self._becameIdle)
            Deferred.fromCoroutine(self._crawl.run()).addBoth(self._closed)
        elif self._machine.isEnding and self._restart.called:
            self._restart = self._whenClosed.wait().addCallbacks(lambda _: self.startService(), lambda _: None)

    def stopService(self) -> Deferred[Stats]:
        """
        Abandon open downloads, give hooks a few seconds to finish, and close every part.

        The Deferred fires when all is closed. But a hook is part of what must end, so one that waits is let go at once.
        """
        self._restart.cancel()
        if self._crawl is None:
            return succeed(self.stats)
        self._isStopAsked = True
        stopped = self._whenClosed.wait()
        self._calls.noteStop(stopped, self.stats)
        self._crawl.lifecycles.hurry()
        self._crawl.end("exhausted" if self._crawl.isIdle else "stopped")
        return stopped

    def _assemble(self, custom: ILinkParser | None, hosts: SharedHosts) -> Parts:
        reactor, settings, frontier = self.reactor, self.settings, self.frontier
        builtIn = defaults.builtInPlugins(settings, self.learn, lambda: self.hasCredentials, self._base)
        plugins = defaults.withLogin([*builtIn, *self.plugins], settings, self._declared)
        parser = defaults.parserFor(reactor, custom)
        # A part may provide hooks too, and one object may play several parts.
        everything = list({id(each): each for each in (*plugins, custom, frontier, self._base)}.values())
        throttle = Throttle(reactor, settings, self._base, frontier, hosts, self._paceChanged)
        dispatch = Dispatch(everything, self.stats, self._machine, self._calls)
        return Parts(
            reactor,
            settings,
            self.stats,
            self._machine,
            frontier,
            wrap(throttle, self._base, everything, self._declared),
            throttle,
            parser,
            dispatch,
            Delivery(everything, dispatch, self.learn),
            tools=[self._base, custom, parser],
            plugins=plugins,
            learn=self.learn,
            hasRoutes=self._declared.browser is not None,
        )

    def _outcome(self) -> Deferred[Stats]:
        return fail(self.failure) if self.failure else succeed(self.stats)

    def _stream(self) -> PageStream:
        return PageStream(self._parts.dispatch, self.run, self.stopService)

    def _parseTarget(self, text: str) -> str:
        return parseTarget(text) + (routes.routeOf(urls.join("http://-/", text) or "") if self._parts.hasRoutes else "")

    def _noteTarget(self, target: str) -> str:
        if ICredentialed.providedBy(self._base):
            ICredentialed(self._base).trust(target)
        url = urls.withoutUserinfo(target)
        self.hasCredentials |= url != target
        if self._wasStarted and url not in self._targets:
            self.addedTargets.add(url)
        self._targets[url] = None
        return url

    def _raiseIfDead(self) -> None:
        if self._hasDied:
            reason = self.failure.getErrorMessage() if self.failure else f"it reached {self.stats.ending}"
            raise UsageError(f"the crawl has ended ({reason}): start it again before adding targets")

    def _stopAtShutdown(self) -> None:
        if self._runs and self._shutdownTrigger is None and hasattr(self.reactor, "addSystemEventTrigger"):
            self._shutdownTrigger = self.reactor.addSystemEventTrigger("before", "shutdown", self._shutDown)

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
            Deferred.fromCoroutine(settled(outcome)).addErrback(self._abort)

    def _abort(self, failure: Failure) -> None:
        (self._crawl.abort if self._crawl else _logAbort)(failure)

    def _stopIfCancelled(self, failure: Failure) -> Deferred[Stats] | Failure:
        return self.stopService().addCallback(lambda _: failure) if failure.check(CancelledError) else failure

    def _shutDown(self) -> Deferred[Stats]:
        self._shutdownTrigger = None
        return self.stopService()

    def _becameIdle(self) -> None:
        self._parts.branches.endAll("exhausted")
        if self._crawl and not self._crawl.isIdle:  # whoever was told has added a target
            return
        self._whenExhausted.fire(self.stats)
        if self._runs and self._crawl and self._crawl.isIdle:
            self._crawl.end("exhausted")

    def _closed(self, failure: Failure | None) -> None:
        self._crawl, self.failure = None, failure
        self.running = False
        # Whoever called run() has been told how it ended, and may add targets for the next.
        self._hasDied = failure is not None or not (self._runs or self._isStopAsked)
        if self._shutdownTrigger is not None:
            with suppress(ValueError):
                self.reactor.removeSystemEventTrigger(self._shutdownTrigger)
            self._shutdownTrigger = None
        if failure and not (self._runs or self._whenEnded):
            _logAbort(failure)
        whenClosed, self._whenClosed = self._whenClosed, Waiters()
        runs, self._runs, self._runsAfterRestart = self._runs, self._runsAfterRestart, Waiters()
        if self._restart.called:  # or else their targets are still to be crawled
            self._parts.branches.endAll(failure or self.stats.ending)
        self._whenEnded.fire(failure or self.stats)
        runs.fire(failure or self.stats)
        whenClosed.fire(self.stats)
        if self._crawl is None:
            self._runs.fire(self.stats)  # their restart has been called off
            self._whenExhausted.fire(failure or self.stats)
        self._stopAtShutdown()


def _logAbort(failure: Failure) -> None:
    log.failure("The crawl was aborted", failure)
