"""The backend of ``walker serve``."""

from __future__ import annotations

import os
import re
from pathlib import Path

from twisted.internet.defer import Deferred

from walker._util.jsontext import JSONObject
from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.daemon import health
from walker.daemon.job import TARGETS_SHOWN
from walker.daemon.web.query import ReportCache
from walker.site.access import Access
from walker.site.history import statsOf
from walker.site.model import Site
from walker.store.sqlite.reader import StoredCrawl

_STATES = {None: "stopped", "stopped": "stopped", "aborted": "failed"}


class ReadOnlyBackend:
    """One crawl file in the place of a daemon, and of its only crawl."""

    def __init__(self, reactor: IReactor, store: str) -> None:
        self.reactor = reactor
        self.store = os.path.realpath(store)
        self.id = re.sub(r"[^A-Za-z0-9_]+", "-", Path(store).stem).strip("-") or "crawl"
        self.crawls = {self.id: self}
        self._reports = ReportCache()
        self._threads = Threads(reactor, "walker-describe")

    def describe(self) -> Deferred[JSONObject]:
        return self._threads.run(self._reports.get, self._describe, self.store, os.path.exists(self.store + "-lock"))

    def _describe(self, store: str, isBeingWritten: bool) -> JSONObject:
        with StoredCrawl(self.store) as stored:
            run, first = stored.run, stored.runs[0]
            site, stats = Site(stored), statsOf(stored)
            isKeptOut = run.ending is not None and Access(site, site.requested(), lambda url: False).needsSignIn
            signs = {"ending": run.ending, "needs_sign_in": isKeptOut, "unread": len(site.coverage().gaps)}
        return {
            "id": self.id,
            "state": "running" if isBeingWritten and not run.finished else _STATES.get(run.ending, "finished"),
            "urls": run.targets[:TARGETS_SHOWN],
            "options": {},
            "credential_origins": [],
            "stats": health.statsAsJSON(stats),
            "ending": run.ending,
            "error": None,
            "created_at": first.startedAt,
            "started_at": run.startedAt,
            "ended_at": run.endedAt,
            "next_run_at": None,
            "condition": health.conditionOf(run.ending, signs),
            "health": None,
            "webhook": None,
            "commands": [],
        }
