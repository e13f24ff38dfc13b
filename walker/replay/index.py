"""Which record of some archives answers each request, and where the archived crawls began. It blocks."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from walker.document import media
from walker.errors import UsageError
from walker.model import urls
from walker.model.headers import Headers
from walker.model.visit import Visit
from walker.replay.archive import RecordLocation, answerIn, headOf, isWhole, recordsIn, warcsIn

# What a script makes up afresh for each request: the time in seconds or milliseconds, a random number, or a UUID.
_VOLATILE = re.compile(
    rb"(?<!\d)[12]\d{9}(?:\d{3})?(?!\d)|0\.\d{8,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=FormBoundary)\w{16}"
)


class _Request(NamedTuple):
    """What identifies a request. `loosely` is a digest of it all without its volatile parts, if it has any."""

    url: str
    method: str
    bodyDigest: bytes
    loosely: bytes

    @staticmethod
    def of(url: str, method: str = "GET", body: bytes = b"") -> _Request:
        url = urls.normalize(url) or url
        steady, count = _VOLATILE.subn(b"*", f"{method} {url} ".encode() + body)
        return _Request(
            url, method, body and hashlib.sha256(body).digest(), hashlib.sha256(steady).digest() * bool(count)
        )

    @property
    def respelt(self) -> _Request:
        """Tools differ in what they escape. wget, for one, writes ``|`` as ``%7C``."""
        path = quote(urls.withPlainEscapes(urls.pathAndQueryOf(self.url)), safe="%/?:@!$&()*+,;=")
        return _Request(urls.originOf(self.url) + path, self.method, self.bodyDigest, b"")


@dataclass(slots=True)
class _Answer:
    """A record that answers a request, with its WARC headers of the same names."""

    url: str
    place: RecordLocation
    status: int | None
    isComplete: bool
    #: Its own id and that of its request. Either record of a pair may name the other.
    ids: list[str]
    digest: str | None
    date: str | None
    #: The page whose script asked for it.
    page: str
    #: The URL and the date of the original, if this is a revisit record.
    original: tuple[str, str | None] | None
    request: _Request | None = None


class Index:
    """Of several answers to a request, the last counts. A whole one is never displaced by a failure or a 304."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._places: dict[_Request, RecordLocation] = {}
        #: The answers to a page's scripts in order, since the same request may bring the next part of a list each time.
        self._series: defaultdict[tuple[str, object], list[tuple[_Request, RecordLocation]]] = defaultdict(list)
        #: By page, those that its present load has been given.
        self._given: dict[str, set[RecordLocation]] = {}
        latest: dict[tuple[str, object], str] = {}
        for answer in _resolved([each for path in paths for warc in warcsIn(path) for each in _answersIn(warc)]):
            request = answer.request or _Request.of(answer.url)
            if answer.isComplete or request not in self._places:
                self._places[request] = answer.place
            if answer.isComplete and (answer.status or 0) < 500 and (answer.page or request.loosely):
                key = answer.page, request.loosely or request
                if latest.setdefault(key, answer.place.path) != answer.place.path:
                    latest[key], self._series[key] = answer.place.path, []
                self._series[key].append((request, answer.place))
        for request, place in list(self._places.items()):
            self._places.setdefault(request.respelt, place)

    def find(self, visit: Visit) -> RecordLocation | None:
        request = _Request.of(visit.url, visit.request.method, visit.request.body)
        if visit.kind not in ("data", "script"):
            self._given.pop(visit.url, None)
        elif place := self._nextInSeries(visit.parent or "", request):
            return place
        asked = [request, _Request.of(visit.url)] if request.method == "HEAD" else [request]
        return next(filter(None, (self._places.get(each) or self._places.get(each.respelt) for each in asked)), None)

    def _nextInSeries(self, page: str, request: _Request) -> RecordLocation | None:
        key = request.loosely or request
        series = self._series.get((page, key)) or ([] if request in self._places else self._series.get(("", key), []))
        places = [place for each, place in series if each == request] or [place for _, place in series]
        if len(places) < 2:
            return next(iter(places), None)
        given = self._given.setdefault(page, set())
        given.add(place := next((each for each in places if each not in given), places[-1]))
        return place


def _answersIn(warc: RecordLocation) -> list[_Answer]:
    answers, requests = [], dict[str, _Request]()
    with recordsIn(warc) as records:
        for record in records:
            header = record.rec_headers.get_header
            ids = [name for name in (header("WARC-Record-ID"), header("WARC-Concurrent-To")) if name]
            if not urls.isWeb(url := header("WARC-Target-URI", "")):
                continue
            if record.rec_type == "request":
                if (method := headOf(record)[0].partition(" ")[0]) != "GET":
                    requests |= dict.fromkeys(ids, _Request.of(url, method, record.raw_stream.read()))
                continue
            response, isRevisit = answerIn(record), record.rec_type == "revisit"
            if not (response.status or response.error or isRevisit):
                continue
            if not isWhole(record):
                break
            place = warc._replace(offset=records.get_record_offset())
            isComplete = response.status not in (None, 206, 304) and not response.truncated
            original = (header("WARC-Refers-To-Target-URI", url), header("WARC-Refers-To-Date")) if isRevisit else None
            about = header("WARC-Payload-Digest"), header("WARC-Date"), header("Walker-Page", "")
            answers.append(_Answer(url, place, response.status, isComplete, ids, *about, original))
    for answer in answers:
        answer.request = next((requests[name] for name in answer.ids if name in requests), None)
    return answers


def _resolved(answers: list[_Answer]) -> Iterator[_Answer]:
    """The answers, with each revisit record pointing to its original. That may come later, or be in another file."""
    byURL: defaultdict[str, list[_Answer]] = defaultdict(list)
    for each in answers:
        if each.isComplete and not each.original:
            byURL[each.url].append(each)
    byDigest = {each.digest: each for alike in byURL.values() for each in alike if each.digest}
    for answer in answers:
        if answer.original:
            url, date = answer.original
            alike = [each for each in byURL.get(url.strip("<>"), ()) if answer.digest in (None, each.digest)]
            dated = [each for each in alike if each.date == date]
            original = (dated or alike)[-1] if alike else byDigest.get(answer.digest or "")
            if original and answer.status in (None, 304):
                answer.place, answer.status, answer.isComplete = original.place, original.status, True
            elif original:
                answer.place = answer.place._replace(body=original.place)
            elif answer.status in (None, 304) or answer.status // 100 != 3:  # a redirect needs no body
                continue
        yield answer


def targetsIn(paths: Iterable[str]) -> list[str]:
    targets: list[str] = []
    for path in paths:
        if not (found := [url for warc in warcsIn(path) for url in _targetsIn(warc)]):
            raise UsageError(f"{path} holds no page to start from: give a URL")
        targets += found
    return list(dict.fromkeys(targets))


def _targetsIn(warc: RecordLocation) -> list[str]:
    """
    walker marks its targets. In another tool's archive they are what was asked for with no Referer and no redirect.

    An older walker neither marked them nor sent a Referer, so only its first is known.
    """
    marked, pages, destinations, isWalkers = [], {}, set(), False
    requests: dict[str, bool] = {}
    with recordsIn(warc) as records:
        for record in records:
            header = record.rec_headers.get_header
            url, purpose = header("WARC-Target-URI", ""), header("Walker-Purpose")
            if record.rec_type == "warcinfo":
                isWalkers = b"software: walker/" in record.raw_stream.read(1000)
            elif purpose == "target":
                marked.append(url + header("Walker-Route", ""))
            elif purpose or marked or not urls.isWeb(url) or urls.pathOf(url) == "/robots.txt":
                continue
            elif record.rec_type == "request":
                requests.setdefault(url, _isTyped(*headOf(record)))
            elif record.rec_type in ("response", "revisit") and url not in destinations:
                headers = headOf(record)[1]
                isHTML = media.declaredType(headers.get("content-type", "")) in media.HTML
                pages[url] = isHTML or "location" in headers
                destinations.add(urls.join(url, headers.get("location", "")))
    typed = [url for url, isPage in pages.items() if requests.get(url, isPage)]
    return marked or (list(pages)[:1] if isWalkers else typed or list(pages)[:1])


def _isTyped(line: str, headers: Headers) -> bool:
    return (
        line.startswith("GET ") and "referer" not in headers and headers.get("sec-fetch-dest", "document") == "document"
    )
