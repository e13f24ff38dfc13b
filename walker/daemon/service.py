"""The daemon, as a Twisted service."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable, Iterable
from typing import cast

from twisted.application.service import Service
from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.config.daemonoptions import MOST_KEPT, MOST_RUNNING
from walker.config.options import OptionValues
from walker.daemon.definition import ConfiguredCrawl
from walker.daemon.job import Conflict, Job, TooMany
from walker.daemon.options import readChanges, readOptions, readTargets
from walker.daemon.run import Context
from walker.daemon.state import Record, StateFolder
from walker.engine.memory import SharedHostsAndMemory
from walker.errors import UsageError


class WalkerDaemon(Service):
    """
    A service that runs many crawls, and keeps them in `stateDir` across restarts. Serve it with `DaemonResource`.

    `publicOnly` keeps crawls from the API off private addresses. `makePlugins` is called with a crawl's ID for
    each of its runs. `defaults` are options by long name, for crawls from the API. Alerts link to `dashboardURL`.
    """

    def __init__(
        self,
        reactor: object,
        stateDir: str | os.PathLike[str],
        *,
        publicOnly: bool = True,
        maxCrawls: int = MOST_RUNNING,
        keepCrawls: int = MOST_KEPT,
        makePlugins: Callable[[str], Iterable[object]] = lambda id: (),
        defaults: OptionValues | None = None,
        dashboardURL: str | None = None,
    ) -> None:
        self.reactor = reactor = cast(IReactor, reactor)
        self.folder = StateFolder(stateDir)
        #: By ID, oldest first.
        self.crawls: dict[str, Job] = {}
        disk, readers = Threads(reactor, "walker-state"), Threads(reactor, "walker-summary", 2)
        self._context = Context(
            reactor,
            self.folder,
            SharedHostsAndMemory(reactor),
            disk,
            readers,
            Threads(reactor, "walker-index"),
            defaults or {},
            publicOnly,
            makePlugins,
            self._checkRoom,
            dashboardURL and dashboardURL.removesuffix("/") + "/",
        )
        self._maxCrawls = maxCrawls
        self._keepCrawls = keepCrawls
        self._configured: dict[str, ConfiguredCrawl] = {}
        self._beingDeleted: set[str] = set()

    def declare(self, crawl: ConfiguredCrawl) -> None:
        """Before the start, add one of the owner's crawls. Raises `UsageError` if it could not run."""
        self.folder.open()
        Job(self._context, crawl.recordAfter(None, 0.0), crawl).check({})
        self._configured[crawl.id] = crawl

    def startService(self) -> None:
        self.folder.open()
        self.running = True
        records = {record.id: record for record in sorted(self.folder.records(), key=lambda each: each.createdAt)}
        for crawl in self._configured.values():
            records[crawl.id] = crawl.recordAfter(records.get(crawl.id), self.reactor.seconds())
        self.crawls = {id: Job(self._context, record, self._configured.get(id)) for id, record in records.items()}
        if hasattr(self.reactor, "addSystemEventTrigger"):
            # At shutdown each sender stops itself, which its job would take for a plugin's doing.
            self.reactor.addSystemEventTrigger("before", "shutdown", lambda: self.running and self.stopService())
        for job in self.crawls.values():
            job.wake()

    def stopService(self) -> Deferred[None]:
        self.running = False
        return Deferred.fromCoroutine(self._close())

    async def whenIdle(self) -> None:
        for job in list(self.crawls.values()):
            await job.whenIdle()

    async def create(self, targets: object, options: object) -> Job:
        """Start a crawl from a client's JSON values."""
        given = readOptions(options)
        record = Record(given.get("name") or secrets.token_hex(6), readTargets(targets), given, self.reactor.seconds())
        self._checkReach(given)
        if record.id in self.crawls or record.id in self._beingDeleted:
            raise Conflict(f"there is already a crawl called {record.id}")
        if len(self.crawls) >= self._keepCrawls:
            raise TooMany(f"the daemon keeps no more than {self._keepCrawls:,} crawls: delete some")
        self._checkRoom()
        record.askForNewRun(restart=True)
        job = Job(self._context, record)
        job.check({})
        self.crawls[job.id] = job
        job.wake()
        try:
            await job.save()
        except Exception:
            await self.delete(job)
            raise
        return job

    async def command(self, job: Job, name: str, targets: object = None) -> None:
        """``pause``, ``resume``, ``stop``, ``refresh``, add ``targets``, or ``notify`` as a test."""
        self._checkRunning()
        if name == "stop":
            await job.stop()
        elif name == "targets":
            job.addTargets(readTargets(targets))
        elif name == "notify":
            await job.testWebhook()
        else:
            {"pause": job.pause, "resume": job.resume, "refresh": job.refresh}[name]()
        if self.crawls.get(job.id) is job:
            await job.save()

    async def edit(self, job: Job, options: object) -> None:
        """Change a crawl's options from a client's JSON value, and keep its history."""
        changes = readChanges(options)
        self._checkReach(changes)
        self._checkRunning()
        job.edit(changes)
        await job.save()

    async def delete(self, job: Job) -> None:
        """Delete a crawl, and its crawl file unless the owner chose one outside the state folder."""
        del self.crawls[job.id]
        self._beingDeleted.add(job.id)
        try:
            await job.close()
            await self._context.disk.run(self.folder.delete, job.id)
        finally:
            self._beingDeleted.discard(job.id)

    def _checkReach(self, given: OptionValues) -> None:
        if given.get("public-only") is False and (
            self._context.publicOnly or self._context.defaults.get("public-only")
        ):
            raise UsageError("public-only cannot be switched off: the daemon's owner has not allowed it")

    def _checkRunning(self) -> None:
        if not self.running:
            raise Conflict("the daemon is not running")

    def _checkRoom(self) -> None:
        self._checkRunning()
        if sum(job.isUnderWay for job in self.crawls.values()) >= self._maxCrawls:
            raise TooMany(f"the daemon has no more than {self._maxCrawls:,} crawls under way: stop one, or wait")

    async def _close(self) -> None:
        for closing in [Deferred.fromCoroutine(job.close()) for job in self.crawls.values()]:
            await closing
        await self._context.disk.run(self.folder.close)
        self._context.disk.stop()
        self._context.readers.stop()
        self._context.indexer.stop()
