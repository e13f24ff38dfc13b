"""Crawls in the test's own process."""

from twisted.internet.defer import Deferred
from twisted.internet.pollreactor import PollReactor
from twisted.python.failure import Failure
from zope.interface import implementer

from walker import Settings, WalkerSender
from walker.interfaces import ILinkSkippedHook, IOutput
from walker.model.result import recordOf
from walker.testing import MemoryWeb

HOME = "http://site.test/"


@implementer(IOutput, ILinkSkippedHook)
class Recorder:
    """Keeps results and records by URL, less `prefix`. It fails the test if a URL has two."""

    def __init__(self, prefix=""):
        self.prefix = prefix
        self.written = []
        self.skips = []

    def write(self, result):
        self.written.append(result)

    def notifyLinkSkipped(self, skip):
        self.skips.append(skip)

    @property
    def results(self):
        results = {result.visit.url.removeprefix(self.prefix): result for result in self.written}
        assert len(results) == len(self.written), "a URL has two results"
        return results

    @property
    def records(self):
        return {path: recordOf(result) for path, result in self.results.items()}

    @property
    def reasons(self):
        return {skip.url.removeprefix(self.prefix): skip.reason for skip in self.skips}


def webOf(pages):
    """A `MemoryWeb` whose keys may be paths on `HOME`."""
    return MemoryWeb({HOME + key[1:] if key.startswith("/") else key: page for key, page in pages.items()})


def walk(pages, targets=(HOME,), plugins=(), frontier=None, **settings):
    """Crawl `pages` on a fake clock. The `Recorder` that is returned also has `web`, `stats` and `paths`."""
    seen = Recorder(HOME[:-1])
    seen.web = pages if isinstance(pages, MemoryWeb) else webOf(pages)
    seen.stats = seen.web.crawl(targets, plugins=[*plugins, seen], frontier=frontier, settings=Settings(**settings))
    seen.paths = [url.removeprefix(HOME[:-1]) for url in seen.web.requested]
    assert seen.web.clock.getDelayedCalls() == []
    return seen


def onReactor(main, seconds=60):
    """Run ``await main(reactor)`` on a real reactor of its own, which must be left with no socket or timer."""
    reactor, outcomes = PollReactor(), []

    def finish(outcome):
        outcomes.append(outcome)
        reactor.crash()

    async def run():
        return await main(reactor)

    watchdog = reactor.callLater(seconds, finish, Failure(TimeoutError("it did not end")))
    reactor.callWhenRunning(lambda: Deferred.fromCoroutine(run()).addBoth(finish))
    reactor.run(installSignalHandlers=False)
    timers = [call for call in reactor.getDelayedCalls() if call is not watchdog]
    sockets = reactor.removeAll()
    if reactor.threadpool:
        reactor.threadpool.stop()
    reactor.waker.connectionLost(None)
    if isinstance(outcomes[0], Failure):
        outcomes[0].raiseException()
    assert (timers, sockets) == ([], [])
    return outcomes[0]


def crawl(*targets, plugins=(), frontier=None, resolver=None, **settings):
    """Crawl over real sockets. Results are keyed by path on the first target's origin."""
    seen = Recorder("/".join(targets[0].split("/")[:3]))

    def main(reactor):
        if resolver:
            reactor.installNameResolver(resolver)
        sender = WalkerSender(
            reactor, targets, plugins=[*plugins, seen], frontier=frontier, settings=Settings(**settings)
        )
        return sender.run()

    seen.stats = onReactor(main)
    return seen
