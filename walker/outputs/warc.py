"""The WARC output."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from http.client import responses
from io import BytesIO
from itertools import chain
from urllib.parse import quote
from weakref import WeakKeyDictionary

from twisted.internet.defer import Deferred
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter
from zope.interface import implementer

from walker._util.files import FileName, draftOf, isStream
from walker._util.jsontext import JSON
from walker._util.threads import Threads
from walker._util.waiting import settled
from walker._version import VERSION
from walker.errors import DownloadError
from walker.http.codings import Inflater
from walker.interfaces import Eventually, ICollector, ICollectorWrapper, ISender
from walker.model import urls
from walker.model.page import Page
from walker.model.result import Result, timestamp
from walker.model.visit import Visit
from walker.outputs import wacz
from walker.outputs.appending import AppendingOutput
from walker.outputs.sinks import sizeOf

_WORTH_A_THREAD = 256 * 1024
_LONGEST_TITLE = 300
_TRUNCATIONS = {"too-large": "length", "timeout": "time", "truncated": "disconnect"}


class _ExactHeaders(StatusAndHeaders):  # type: ignore[misc]
    """Headers that are written as they came. warcio would percent-encode the bytes that are not ASCII."""

    def to_ascii_bytes(self, filter_func: object = None) -> bytes:
        text: str = self.to_str(filter_func)
        return text.encode("latin-1", "replace") + b"\r\n"


@implementer(ICollectorWrapper)
class WARCOutput(AppendingOutput):
    """
    An output of WARC 1.1, each record gzipped if `path` ends in ``.gz``. If that ends in ``.wacz``, the WARC is
    packed into a WACZ when the crawl ends.

    An answer becomes a response and a request record, with its body as it came but not chunked. A body
    in a coding that replay tools cannot undo, such as br or zstd, is stored inflated. A URL that gave no answer
    becomes a metadata record that says why. Each robots.txt is a resource record, so that a replay obeys it.
    """

    needsBodies = True

    def __init__(self, path: FileName) -> None:
        super().__init__(path)
        self._prepared: WeakKeyDictionary[Page, bytes] = WeakKeyDictionary()
        self._clock: Callable[[], float] = float
        self._isWACZ = self.path.lower().endswith(".wacz") and not isStream(self.path)

    def open(self, sender: ISender) -> None:
        super().open(sender)
        self._clock = sender.reactor.seconds

    async def close(self) -> None:
        sender = self._sender
        await super().close()
        if self._isWACZ and sender and sizeOf(self.path) and not wacz.isPacked(self.path):
            threads = Threads(sender.reactor, "walker-wacz")
            try:
                with self._explained():
                    await threads.run(wacz.pack, self.path)
            finally:
                threads.stop()

    def restore(self, checkpoint: JSON) -> bool:
        """A crawl that resumes adds to a draft, which is the WARC out of its WACZ."""
        if isinstance(checkpoint, list) and checkpoint[0] and self._isWACZ and wacz.isPacked(self.path):
            if not os.path.exists(draft := draftOf(self.path, "part")):
                with self._explained():
                    wacz.unpack(self.path, draft)
            checkpoint = [*checkpoint[:2], True]
        return super().restore(checkpoint)

    def wrapCollector(self, collector: ICollector) -> ICollector:
        return _Watcher(collector, self.write, lambda: self._clock())

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        if len(page.body) < _WORTH_A_THREAD or self._threads is None:
            return super().notifyDownloadEnd(page)
        encoding = self._threads.run(self._encode, Result(page.visit, page, None, self._clock()))
        return encoding.addCallback(lambda data: self._prepared.update({page: data}))

    def preamble(self) -> bytes:
        writer = self._writer()
        about = {"software": f"walker/{VERSION}", "format": "WARC File Format 1.1"}
        writer.write_record(writer.create_warcinfo_record(os.path.basename(self.path), about))
        return bytes(writer.out.getvalue())

    def encode(self, result: Result) -> bytes:
        return (self._prepared.pop(result.page, None) if result.page else None) or self._encode(result)

    def _writer(self) -> WARCWriter:
        return WARCWriter(BytesIO(), gzip=self._isWACZ or self.path.endswith(".gz"), warc_version="1.1")

    def _encode(self, result: Result) -> bytes:
        writer, page, error, url = self._writer(), result.page, result.error, result.visit.url.partition("#")[0]
        fields = {"WARC-Date": timestamp(result.startedAt), **_notesOn(result.visit)}

        def record(kind: str, payload: bytes, **more: object) -> object:
            return writer.create_warc_record(
                url, kind, BytesIO(payload), len(payload), warc_headers_dict=dict(fields), **more
            )

        if page and result.visit.kind == "robots":
            writer.write_record(record("resource", page.body, warc_content_type=page.contentType or "text/plain"))
            return bytes(writer.out.getvalue())
        if page is None:
            note = f"error: {error and error.error}\r\ndetail: {' '.join(str(error).split())}\r\n"
            writer.write_record(record("metadata", note.encode(), warc_content_type="application/warc-fields"))
            return bytes(writer.out.getvalue())
        if page.exchange.protocol == "h2":
            fields["WARC-Protocol"] = "h2"
        request = record("request", result.visit.request.body, http_headers=_requestHead(page))
        if page.exchange.address:
            fields["WARC-IP-Address"] = page.exchange.address
        if page.isPartial or (error and error.error in _TRUNCATIONS):
            fields["WARC-Truncated"] = _TRUNCATIONS.get(str(error and error.error), "unspecified")
        if error and error.error and error.error != "redirect-loop":
            fields |= {"Walker-Error": error.error, "Walker-Detail": " ".join(error.detail.split())}
        if self._isWACZ and page.isHTML and not _isAside(result.visit):
            fields["Walker-Title"] = quote((page.title or "")[:_LONGEST_TITLE], errors="replace")
        payload, isInflated = _payloadOf(page)
        head = _responseHead(page, len(payload), isInflated)
        writer.write_request_response_pair(request, record("response", payload, http_headers=head))
        return bytes(writer.out.getvalue())


@implementer(ICollector)
class _Watcher:
    """A collector that passes on what a replay needs and has no result, such as robots.txt and a page's scripts."""

    def __init__(self, collector: ICollector, write: Callable[[Result], None], clock: Callable[[], float]) -> None:
        self._clock = clock
        self._collector = collector
        self._write = write
        # The URL that was first asked for, by where it has redirected to.
        self._originals: dict[str, str] = {}

    def collect(self, visit: Visit) -> Eventually[Page]:
        isRobots = visit.kind == "robots" and visit.request.firstBytes != 0  # and not a probe of the host
        isWatched = isRobots or _isAside(visit)
        return Deferred.fromCoroutine(self._watch(visit)) if isWatched else self._collector.collect(visit)

    async def _watch(self, visit: Visit) -> Page:
        page = await settled(self._collector.collect(visit))
        if visit.kind != "robots":
            self._write(Result(visit, page, None, self._clock()))
            return page
        url = self._originals.pop(visit.url, visit.url)
        if page.location:
            self._originals[page.location.partition("#")[0]] = url
        elif page.status < 300:
            self._write(Result(Visit(url, kind="robots"), page, None, self._clock(), wasRequested=False))
        return page


def _isAside(visit: Visit) -> bool:
    """Whether it is a probe, a plugin's GET or a request of the browser's. Other POSTs may hold a password."""
    request = visit.request
    isAskedFor = (visit.kind == "fetch" and not visit.firstKind) or (request.keepBody and not request.render)
    isHarmless = request.method == "GET" or visit.purpose == "data"
    return visit.kind == "probe" or (isAskedFor and isHarmless and request.firstBytes is None)


def _notesOn(visit: Visit) -> dict[str, str]:
    """walker's own WARC headers, from which a replay knows where to start and which page made a request."""
    notes = {"Walker-Route": urls.routeOf(visit.url)}
    if _isAside(visit) or (visit.kind == "target" and visit.request.method == "GET"):
        notes |= {"Walker-Purpose": visit.kind, "Walker-Page": visit.parent or ""}
    return {name: value for name, value in notes.items() if value}


def _requestHead(page: Page) -> _ExactHeaders:
    fields = page.exchange.requestHeaders or [("Host", urls.hostOf(page.url))]
    line = f"{page.exchange.method} {urls.pathAndQueryOf(page.url).partition('#')[0]} HTTP/1.1"
    return _ExactHeaders(line, list(fields), is_http_request=True)


def _payloadOf(page: Page) -> tuple[bytes, bool]:
    """The bytes to archive, and whether their content coding has been undone."""
    asSent = page.exchange.body
    if asSent is None:
        return page.body, True
    coding = (page.exchange.headers or page.headers).get("content-encoding", "").lower()
    if coding in ("", "gzip", "deflate"):
        return asSent, False
    # The page's own body may have been rendered, or dropped with its error.
    inflater, inflated = Inflater(coding, len(asSent) + page.size), bytearray()
    with suppress(DownloadError):
        for piece in chain(inflater.feed(asSent), inflater.finish()):
            inflated += piece
            if page.isPartial and len(inflated) >= page.size:
                break
    return bytes(inflated), True


def _responseHead(page: Page, length: int, isInflated: bool) -> _ExactHeaders:
    """A header that would have a reader undo what has already been undone is renamed."""
    headers = page.exchange.headers or page.headers
    undone = {"transfer-encoding", "content-encoding"} if isInflated else {"transfer-encoding"}
    hasBody = page.exchange.method != "HEAD" and page.status != 304
    if hasBody and headers.get("content-length", str(length)) != str(length):
        undone.add("content-length")  # or a replay would be cut short, or wait for more
    fields = [(f"X-Walker-{name}" if name.lower() in undone else name, value) for name, value in headers.fields]
    if "content-length" in undone:
        fields.append(("Content-Length", str(length)))
    line = page.exchange.statusLine or f"HTTP/1.1 {page.status} {responses.get(page.status, '')}"
    protocol, _, status = line.partition(" ")
    return _ExactHeaders(status, fields, protocol=protocol)
