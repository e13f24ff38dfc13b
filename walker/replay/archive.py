"""Reading the records of WARC and WACZ files. It blocks."""

from __future__ import annotations

import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO, NamedTuple

from warcio.archiveiterator import ArchiveIterator
from warcio.bufferedreaders import ChunkedDataReader
from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecord

from walker.errors import UsageError
from walker.model.headers import Headers

_PIECE = 2**16
_LONGEST_LINE = 2**18
_MOST_HEADERS = 10_000
#: Where in a ZIP member's header the lengths of its name and its extra field are. Those and its data follow.
_TO_LENGTHS = 26


class RecordLocation(NamedTuple):
    """Where a record is in an archive."""

    path: str
    offset: int = 0
    #: The name of the WARC, if `path` is a WACZ.
    member: str | None = None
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


def warcsIn(path: str) -> list[RecordLocation]:
    """The start of each WARC in a file, which is a WARC or a WACZ."""
    with _opened(path) as file:
        if file.read(2) != b"PK":
            return [RecordLocation(path)]
        names = [name for name in zipfile.ZipFile(file).namelist() if name.endswith((".warc", ".warc.gz"))]
    if not names:
        raise UsageError(f"{path} is a ZIP file with no WARC in it")
    return [RecordLocation(path, member=name) for name in sorted(names)]


@contextmanager
def answerAt(place: RecordLocation) -> Iterator[ArchivedResponse]:
    with recordsIn(place) as records:
        answer = answerIn(next(records))
        if place.body is None:
            yield answer
            return
    with answerAt(place.body) as original:
        coding = [field for field in original.headers.fields if field[0].lower() == "content-encoding"]
        own = [field for field in answer.headers.fields if field[0].lower() != "content-encoding"]
        yield answer._replace(headers=Headers([*own, *coding]), pieces=original.pieces, truncated=original.truncated)


@contextmanager
def recordsIn(start: RecordLocation) -> Iterator[ArchiveIterator]:
    with _opened(start.path) as file:
        warc = file if start.member is None else _memberOf(file, start.member, start.offset)
        if start.member is None:
            file.seek(start.offset)
        # Heads are read here, since warcio would decode their bytes as UTF-8.
        yield ArchiveIterator(warc, no_record_parse=True)


def isWhole(record: ArcWarcRecord) -> bool:
    """Read the rest of a record. False if the file ends in the middle of it."""
    while record.raw_stream.read(_PIECE):
        pass
    return not getattr(record.raw_stream, "limit", 0)


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise UsageError(f"{path} is empty")
            yield file
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ArchiveLoadFailed, zlib.error, zipfile.BadZipFile) as error:
        if "non-chunked gzip" in str(error):
            raise UsageError(f"{path} was gzipped as a whole: gunzip it, and replay that") from None
        raise UsageError(f"{path} is not a WARC or WACZ file, or is damaged") from None


def _memberOf(file: BinaryIO, name: str, offset: int) -> IO[bytes]:
    """zipfile seeks by reading all that comes before, so a record that is not compressed again is read directly."""
    zip = zipfile.ZipFile(file)
    member = zip.open(name)
    if offset and zip.getinfo(name).compress_type == zipfile.ZIP_STORED:
        file.seek(zip.getinfo(name).header_offset + _TO_LENGTHS)
        file.seek(sum(struct.unpack("<HH", file.read(4))) + offset, os.SEEK_CUR)
        return file
    member.seek(offset)
    return member


def answerIn(record: ArcWarcRecord) -> ArchivedResponse:
    header, stream = record.rec_headers.get_header, record.raw_stream
    status, line, headers = None, None, Headers()
    error = (header("Walker-Error"), header("Walker-Detail") or "") if header("Walker-Error") else None
    if record.rec_type in ("response", "revisit"):
        line, headers = headOf(record)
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


def headOf(record: ArcWarcRecord) -> tuple[str, Headers]:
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
