"""The API's routes, for a request that has been let in."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Collection, Coroutine
from functools import cache
from importlib.resources import files
from typing import TypeAlias, TypeVar

from klein import Klein
from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure
from twisted.web.iweb import IRequest
from twisted.web.server import Request
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound

from walker._util.jsontext import JSONObject
from walker._util.threads import Threads
from walker._util.waiting import settled
from walker._version import VERSION
from walker.daemon.job import Conflict, Job, TooMany
from walker.daemon.options import readTargets
from walker.daemon.service import WalkerDaemon
from walker.daemon.state import JobState
from walker.daemon.web import metrics, pages, reports
from walker.daemon.web.query import Download, Query, ReportCache, ViewedCrawl
from walker.daemon.web.readonly import ReadOnlyBackend
from walker.errors import StoreError, UsageError, WalkerError
from walker.model import urls
from walker.outputs.text import jsonLine
from walker.site.model import Site
from walker.store.sqlite.reader import StoredCrawl

T = TypeVar("T")

_VIEWS: dict[str, Callable[[ViewedCrawl, Query], JSONObject | Download]] = {
    "findings": reports.findings,
    "audit": reports.audit,
    "diff": reports.changes,
    "pages": pages.pages,
    "page": pages.page,
    "screenshot": pages.screenshot,
    "history": pages.versions,
    "text": pages.text,
    "inlinks": pages.inlinks,
    "outlinks": pages.outlinks,
    "why": pages.explanation,
    "tree": pages.tree,
    "skipped": pages.skipped,
    "traps": pages.traps,
    "search": reports.matches,
    "runs": reports.history,
    "timeline": reports.timeline,
}
#: The views that never take a pass over a whole crawl.
_QUICK = frozenset({"why", "page", "screenshot", "timeline"})
_MOST_WAITING = 64
_EXTENSIONS = {"text": "txt", "tree": "txt", "markdown": "md", "junit": "xml"}
_DOWNLOAD_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8", "png": "image/png"}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}

log = Logger("walker")


#: What the routes serve.
Backend: TypeAlias = WalkerDaemon | ReadOnlyBackend


class _NoSuchCrawl(WalkerError):
    """An ID that is not known."""


class _ReadOnly(WalkerError):
    """A change that was asked of ``walker serve``."""


_STATUSES = {UsageError: 400, _ReadOnly: 403, _NoSuchCrawl: 404, Conflict: 409, TooMany: 429, WalkerError: 500}


class Routes:
    """The routes of one daemon, or of ``walker serve``."""

    app = Klein()

    def __init__(self, daemon: Backend) -> None:
        self._daemon = daemon
        self._reports = ReportCache()
        # A long report must not hold up the live chart, or the reports that are cached.
        self._slow = Threads(daemon.reactor, "walker-reports", 6)
        self._quick = Threads(daemon.reactor, "walker-lookups", 2)

    @app.route("/", methods=["GET"])
    def dashboard(self, request: Request) -> bytes:
        return staticFile(request, "index.html")

    @app.route("/static/<name>", methods=["GET"])
    def static(self, request: Request, name: str) -> bytes:
        return staticFile(request, name)

    @app.route("/metrics", methods=["GET"])
    async def metrics(self, request: Request) -> bytes:
        return _withType(request, metrics.CONTENT_TYPE, await self._quick.run(metrics.exposition, await self._all()))

    @app.route("/api", methods=["GET"])
    def about(self, request: Request) -> bytes:
        return _asJSON(request, {"version": VERSION, "read_only": isinstance(self._daemon, ReadOnlyBackend)})

    @app.route("/api/crawls", methods=["GET"])
    async def crawls(self, request: Request) -> bytes:
        return _asJSON(request, {"crawls": await self._all()})

    @app.route("/api/crawls", methods=["POST"])
    async def create(self, request: Request) -> bytes:
        daemon, fields = self._writable(), _fieldsOf(request, ("urls", "options"))
        options = {} if fields.get("options") is None else fields["options"]
        job = await _toItsEnd(daemon.create(fields.get("urls"), options))
        request.setHeader("Location", f"crawls/{job.id}")
        return _asJSON(request, job.describe(), 201)

    @app.route("/api/crawls/<id>", methods=["GET"])
    async def crawl(self, request: Request, id: str) -> bytes:
        return _asJSON(request, await settled(self._find(id).describe()))

    @app.route("/api/crawls/<id>", methods=["DELETE"])
    async def delete(self, request: Request, id: str) -> bytes:
        await _toItsEnd(self._writable().delete(self._job(id)))
        return _asJSON(request, {"deleted": id})

    @app.route("/api/crawls/<id>/<any(pause, resume, stop, refresh, targets, notify):name>", methods=["POST"])
    async def command(self, request: Request, id: str, name: str) -> bytes:
        daemon, job = self._writable(), self._job(id)
        targets = _fieldsOf(request, ("urls",)).get("urls") if name == "targets" else None
        await _toItsEnd(daemon.command(job, name, targets))
        asked = {"targets": list(map(urls.withoutUserinfo, readTargets(targets)))} if name == "targets" else {}
        return _asJSON(request, job.describe() | asked)

    @app.route("/api/crawls/<id>", methods=["PATCH"])
    async def edit(self, request: Request, id: str) -> bytes:
        daemon, job = self._writable(), self._job(id)
        await _toItsEnd(daemon.edit(job, _fieldsOf(request, ("options",)).get("options")))
        return _asJSON(request, job.describe())

    @app.route(f"/api/crawls/<id>/<any({', '.join(_VIEWS)}):name>", methods=["GET"])
    async def view(self, request: Request, id: str, name: str) -> bytes:
        query = Query(_parametersOf(request))
        crawl, threads = self._find(id), self._quick if name in _QUICK else self._slow
        if threads.pending >= _MOST_WAITING:
            raise TooMany("too many reports are being made: ask again soon")
        options, history = (crawl.options, crawl.record.history) if isinstance(crawl, Job) else ({}, [])
        now = self._daemon.reactor.seconds()
        # A list that follows a large crawl may lack its newest rows, which saves redoing inlinks and depths each time.
        mayLag = isinstance(crawl, Job) and crawl.record.state is JobState.RUNNING and query.wantsAbout
        isGone = threading.Event()
        request.notifyFinish().addErrback(lambda _: isGone.set())

        def make() -> tuple[str | None, bytes]:
            if isGone.is_set():  # a filter that is being typed gives up on each request for the next
                return None, b""
            with StoredCrawl(crawl.store) as stored:
                site = Site(stored, mayLag=mayLag)
                answer = _VIEWS[name](ViewedCrawl(site, self._reports, now, options, history), query)
            format, content = answer if isinstance(answer, Download) else (None, jsonLine(answer))
            return format, content if isinstance(content, bytes) else content.encode(errors="replace")

        try:
            format, body = await threads.run(make)
        except StoreError as error:
            raise Conflict(_inAClientsWords(str(error), crawl.store, id)) from None
        if format is None:
            return _withType(request, "application/json", body)
        return _asFile(request, f"{id}-{name}" + ("-filtered" if query.isFiltered else ""), format, body)

    @app.handle_errors(Exception)
    def failed(self, request: IRequest, failure: Failure) -> bytes:
        assert isinstance(request, Request)
        error = failure.value
        if isinstance(error, MethodNotAllowed):
            request.setHeader("Allow", ", ".join(sorted(error.valid_methods or ())))
            return asError(request, 405, f"{request.method.decode(errors='replace')} is not allowed here")
        if isinstance(error, HTTPException):
            return asError(request, 404, "there is no such route")
        if status := next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 0):
            return asError(request, status, str(error))
        log.failure("A request to the API failed", failure)
        return asError(request, 500, "something went wrong: see the daemon's log")

    async def _all(self) -> list[JSONObject]:
        return [await settled(crawl.describe()) for crawl in [*map(self._find, self._daemon.crawls)]]

    def _find(self, id: str) -> Job | ReadOnlyBackend:
        if id not in self._daemon.crawls:
            raise _NoSuchCrawl("there is no such crawl")
        return self._daemon.crawls[id]

    def _job(self, id: str) -> Job:
        self._find(id)
        return self._writable().crawls[id]

    def _writable(self) -> WalkerDaemon:
        if isinstance(self._daemon, ReadOnlyBackend):
            raise _ReadOnly("this server only shows a crawl file")
        return self._daemon


def _inAClientsWords(message: str, store: str, id: str) -> str:
    """Reword a report's error for the API, whose client knows of no files or commands."""
    if message.startswith(("there is no crawl file", f"{store} is empty")):
        return "nothing has been crawled yet"
    if message.startswith(f"{store} has only one run"):
        return "there is only one run so far, and so nothing to compare"
    return message.replace(store, f"the crawl {id}")


def _toItsEnd(work: Coroutine[Deferred[T], object, T]) -> Deferred[T]:
    """Shield a change from cancellation. Klein cancels a route whose client hangs up."""
    outcome: Deferred[T] = Deferred()
    Deferred.fromCoroutine(work).chainDeferred(outcome)
    return outcome


def bodyOf(request: Request) -> bytes:
    if request.content is None:
        return b""
    request.content.seek(0)
    return bytes(request.content.read())


def _fieldsOf(request: Request, known: Collection[str]) -> dict[str, object]:
    try:
        fields = json.loads(bodyOf(request))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UsageError('the body must be a JSON object, such as {"urls": ["https://example.org/"]}')
    if unknown := sorted(fields.keys() - known):
        raise UsageError(f"unknown field {unknown[0]!r}: the body takes {' and '.join(known)}")
    return fields


def _parametersOf(request: Request) -> dict[str, str]:
    given = request.args or {}
    return {name.decode(errors="replace"): each[-1].decode(errors="replace") for name, each in given.items()}


def _asJSON(request: Request, value: object, status: int = 200) -> bytes:
    request.setResponseCode(status)
    return _withType(request, "application/json", jsonLine(value).encode())


def asError(request: Request, status: int, message: str) -> bytes:
    return _asJSON(request, {"error": message}, status)


def _asFile(request: Request, name: str, format: str, body: bytes) -> bytes:
    """A download. A browser never shows it as one of the dashboard's pages."""
    request.setHeader("Content-Disposition", f'attachment; filename="{name}.{_EXTENSIONS.get(format, format)}"')
    return _withType(request, _DOWNLOAD_TYPES.get(format, "text/plain; charset=utf-8"), body)


def _withType(request: Request, contentType: str, body: bytes) -> bytes:
    request.setHeader("Content-Type", contentType)
    request.setHeader("Content-Length", str(len(body)))
    return body


def staticFile(request: Request, name: str) -> bytes:
    if name not in _staticFiles():
        raise NotFound
    return _withType(request, f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8", _staticFiles()[name])


@cache
def _staticFiles() -> dict[str, bytes]:
    folder = files("walker.daemon.web").joinpath("static")
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name.rpartition(".")[2] in _TYPES}
