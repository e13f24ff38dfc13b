"""``twistd walker`` for one crawl."""

from __future__ import annotations

from contextlib import suppress

from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.config.outcome import Outcome
from walker.config.plan import Plan
from walker.config.status import DONE, INTERRUPTED
from walker.daemon.process import exitWith
from walker.interfaces import IDownloadFailedHook
from walker.model.record import timestamp
from walker.model.stats import Stats
from walker.model.visit import Visit
from walker.outputs.text import forTerminal

_TRIES_TO_NOTIFY = 6  # half a minute

log = Logger("walker")


@implementer(IDownloadFailedHook)
class SingleCrawl(Service):
    """One crawl as a whole process, which ends with it."""

    def __init__(self, reactor: IReactor, plan: Plan) -> None:
        self._reactor = reactor
        self._options = plan.options
        self._outcome = Outcome()
        self._sender = plan.makeSender(reactor, [self._outcome, *([self] if "notify" in plan.options else [])])
        self._failed: dict[str, str] = {}
        self._ending: Deferred[None] = succeed(None)

    def startService(self) -> None:
        self.running = True
        self._startedAt = self._reactor.seconds()
        log.info("Crawling {first} (targets: {count})", first=self._sender.targets[0], count=len(self._sender.targets))
        self._sender.run().addBoth(self._ended)

    def stopService(self) -> Deferred[Stats]:
        self.running = False
        self._ending.cancel()
        return self._sender.stopService()

    def notifyDownloadFailed(self, visit: Visit, failure: Failure) -> None:
        self._failed[visit.url] = failure.getErrorMessage()

    def _ended(self, result: object) -> None:
        status, lines = self._outcome.conclude(self._sender, result if isinstance(result, Failure) else None)
        for line in lines:
            log.info("{line}", line=forTerminal(line))
        if "notify" in self._options and status != INTERRUPTED:
            self._ending = Deferred.fromCoroutine(self._notify(None if status == DONE else lines[-1]))
            self._ending.addErrback(lambda failure: log.failure("Could not notify", failure))
        self._ending.addCallback(lambda _: exitWith(self._reactor, status))

    async def _notify(self, error: str | None) -> None:
        from walker.daemon import notify
        from walker.daemon.stats import statsAsJSON

        crawl = {
            "state": "failed" if error else "finished",
            "ending": self._sender.stats.ending,
            "error": error,
            "urls": self._sender.targets,
            "stats": statsAsJSON(self._sender.stats),
            "started_at": timestamp(self._startedAt),
            "ended_at": timestamp(self._reactor.seconds()),
        }
        with suppress(CancelledError):
            store = self._options.get("store")
            changes = await Threads(self._reactor, "walker-summary").run(notify.changesIn, store) if store else None
            urls = changes.urls if changes and changes.diff else {"broken": sorted(self._failed)}
            summary = notify.summaryOf(crawl, notify.Changes(urls, self._failed, changes.diff if changes else None))
            route = notify.routeOf(self._options)
            await notify.post(self._reactor, self._options["notify"], summary, route, _TRIES_TO_NOTIFY)
