"""Workers in the test's own process."""

from contextlib import ExitStack, closing, contextmanager

from twisted.internet.defer import Deferred, gatherResults
from twisted.internet.task import Clock

from tests.support.crawling import Recorder, onReactor
from walker import Settings, WalkerSender
from walker.store.postgres.frontier import SharedCrawl
from walker.store.postgres.snapshot import snapshot
from walker.store.sqlite.reader import StoredCrawl
from walker.testing import MemoryWeb
from walker.testing.contract import A, _Waited


@contextmanager
def workers(url, count=2, **settings):
    """Frontiers on one crawl, each on a fake clock of its own, so that one is silent while it is not called."""
    with ExitStack() as stack:
        yield [stack.enter_context(worker(url, **settings)) for _ in range(count)]


@contextmanager
def worker(url, targets=(A,), refresh=False, plugins=(), **settings):
    clock, frontier = Clock(), SharedCrawl(url, refresh=refresh)
    waited = _Waited(frontier, clock)
    waited.clock, waited.frontier = clock, frontier
    waited.open(MemoryWeb({}, clock).sender(targets, plugins=plugins, frontier=frontier, settings=Settings(**settings)))
    try:
        yield waited
    finally:
        waited.close()


def crawlTogether(url, targets, count=3, **settings):
    """Crawl over real sockets with several senders at once. Returns a `Recorder` for each, with its `stats`."""
    recorders = [Recorder("/".join(targets[0].split("/")[:3])) for _ in range(count)]

    async def run(reactor, recorder):
        parts = {"plugins": [recorder], "frontier": SharedCrawl(url), "settings": Settings(**settings)}
        recorder.stats = await WalkerSender(reactor, targets, **parts).run()

    onReactor(lambda reactor: gatherResults([Deferred.fromCoroutine(run(reactor, each)) for each in recorders]))
    return recorders


def snapshotOf(url, path="snapshot.db"):
    from walker.store.postgres.database import Database

    with closing(Database(url)) as database:
        snapshot(database, "default", path)
    return StoredCrawl(path)
