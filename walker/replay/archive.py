"""Finding and reading the answers in WARC files. It blocks."""

from __future__ import annotations

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from warcio.archiveiterator import ArchiveIterator
from warcio.bufferedreaders import ChunkedDataReader
from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecord

from walker.errors import UsageError
from walker.model import urls
from walker.model.headers import Headers

_PIECE = 2**16
_LONGEST_LINE = 2**18
_MOST_HEADERS = 10_000


class RequestKey(NamedTuple):
    """What identifies a request."""

    url: str
    method: str = "GET"
    bodyDigest: bytes = b""


class RecordLocation(NamedTuple):
    """Where a record is in an archive."""

    path: str
    offset: int
    #: Where the body is, if this is a revisit record, which has only a head.
    body: RecordLocation | None = None


class ArchivedResponse(NamedTuple):
    """An archived response, or with no `status` an archived failure."""

    status: int | None
    statusLine: str | None
    headers: Headers
    #: Not chunked, but still compressed.
    pieces: Iterator[bytes]
    #: The value of WARC-Truncated.
    truncated: str | None
    #: The kind and the detail of the `DownloadError` that walker met.
    error: tuple[str, str] | None


def keyOf(url: str, method: str = "GET", body: bytes = b"") -> RequestKey:
    return RequestKey(urls.normalize(url) or url, method, hashlib.sha256(body).digest() if body else b"")


def indexOf(paths: Iterable[str]) -> dict[RequestKey, RecordLocation]:
    """Of several answers to a request, the last counts. A whole one is never displaced by a failure or a 304."""
    index: dict[RequestKey, RecordLocation] = {}
    payloads: dict[str, RecordLocation] = {}
    for path in paths:
        answers, requests = _scan(path, payloads)
        for names, url, place, isWhole in answers:
            key = next((requests[name] for name in names if name in requests), None) or keyOf(url)
            if isWhole or key not in index:
                index[key] = place
    return index


def firstURLIn(path: str) -> str:
    """Where the archived crawl began."""
    with _recordsIn(path, 0) as records:
        for record in records:
            url = _urlOf(record)
            isPage = record.rec_type == "response" and not record.rec_headers.get_header("Walker-Purpose")
            if isPage and urls.isWeb(url) and urls.pathOf(url) != "/robots.txt":
                return url
    raise UsageError(f"{path} holds no response")


@contextmanager
def answerAt(place: RecordLocation) -> Iterator[ArchivedResponse]:
    with _recordsIn(place.path, place.offset) as records:
        answer = _answerIn(next(records))
        if place.body is None:
            yield answer
            return
    with answerAt(place.body) as original:
        coding = [field for field in original.headers.fields if field[0].lower() == "content-encoding"]
        own = [field for field in answer.headers.fields if field[0].lower() != "content-encoding"]
        yield answer._replace(headers=Headers([*own, *coding]), pieces=original.pieces, truncated=original.truncated)


def _scan(
    path: str, payloads: dict[str, RecordLocation]
) -> tuple[list[tuple[list[str], str, RecordLocation, bool]], dict[str, RequestKey]]:
    """A file's answers, and its requests other than GET. Either record of a pair may name the other."""
    answers = []
    requests: dict[str, RequestKey] = {}
    with _recordsIn(path, 0) as records:
        for record in records:
            header, url = record.rec_headers.get_header, _urlOf(record)
            names = [name for name in (header("WARC-Record-ID"), header("WARC-Concurrent-To")) if name]
            if not urls.isWeb(url):
                continue
            if record.rec_type == "request":
                if (method := _headOf(record)[0].partition(" ")[0]) != "GET":
                    requests |= dict.fromkeys(names, keyOf(url, method, record.raw_stream.read()))
                continue
            answer, digest = _answerIn(record), header("WARC-Payload-Digest")
            isRevisit = record.rec_type == "revisit"
            if not (answer.status or answer.error) or (isRevisit and digest not in payloads):
                continue
            size = sum(map(len, iter(lambda: record.raw_stream.read(_PIECE), b"")))  # noqa: B023
            if getattr(record.raw_stream, "limit", 0):  # the file ends in the middle of this record
                break
            place = RecordLocation(path, records.get_record_offset(), payloads[digest] if isRevisit else None)
            if digest and size and not isRevisit:
                payloads[digest] = place
            answers.append((names, url, place, answer.status not in (None, 304) and not answer.truncated))
    return answers, requests


@contextmanager
def _recordsIn(path: str, offset: int) -> Iterator[ArchiveIterator]:
    try:
        with open(path, "rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise UsageError(f"{path} is empty")
            file.seek(offset)
            # Heads are read here, since warcio would decode their bytes as UTF-8.
            yield ArchiveIterator(file, no_record_parse=True)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ArchiveLoadFailed, zlib.error) as error:
        if "non-chunked gzip" in str(error):
            raise UsageError(f"{path} was gzipped as a whole: gunzip it, and replay that") from None
        raise UsageError(f"{path} is not a WARC file, or is damaged") from None


def _urlOf(record: ArcWarcRecord) -> str:
    return str(record.rec_headers.get_header("WARC-Target-URI") or "")


def _answerIn(record: ArcWarcRecord) -> ArchivedResponse:
    header, stream = record.rec_headers.get_header, record.raw_stream
    status, line, headers = None, None, Headers()
    error = (header("Walker-Error"), header("Walker-Detail") or "") if header("Walker-Error") else None
    if record.rec_type in ("response", "revisit"):
        line, headers = _headOf(record)
        code = line.partition(" ")[2].lstrip()[:3]
        status = int(code) if code.isascii() and code.isdigit() else None
        if "chunked" in headers.get("transfer-encoding", "").lower():
            stream = ChunkedDataReader(stream)
    elif record.rec_type == "resource":
        status, headers = 200, Headers({"Content-Type": header("Content-Type") or ""})
    elif record.rec_type == "metadata" and (note := stream.read(_PIECE)).startswith(b"error: "):
        fields = dict(each.partition(": ")[::2] for each in note.decode(errors="replace").splitlines())
        error = fields["error"], fields.get("detail", "")
    return ArchivedResponse(
        status, line, headers, iter(lambda: stream.read(_PIECE), b""), header("WARC-Truncated"), error
    )


def _headOf(record: ArcWarcRecord) -> tuple[str, Headers]:
    """The first line of an HTTP message, and its headers."""
    first = record.raw_stream.readline(_LONGEST_LINE).decode("latin-1").strip()
    fields: list[tuple[str, str]] = []
    while (line := record.raw_stream.readline(_LONGEST_LINE).decode("latin-1")).strip("\r\n"):
        name, colon, value = line.rstrip("\r\n").partition(":")
        if line[0] in " \t" and fields:
            fields[-1] = (fields[-1][0], f"{fields[-1][1]} {line.strip()}"[:_LONGEST_LINE])
        elif colon and len(fields) < _MOST_HEADERS:
            fields.append((name.strip(), value.strip(" \t")))
    return first, Headers(fields)
