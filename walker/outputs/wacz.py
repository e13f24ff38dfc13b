"""WACZ 1.1.1: a ZIP file that holds a WARC with its index and its list of pages. It blocks."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import time
import zipfile
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO
from urllib.parse import unquote, unquote_plus, urlencode

from warcio.archiveiterator import ArchiveIterator
from warcio.recordloader import ArcWarcRecord

from walker._util.files import createDraft, isPrivate, replacing
from walker._util.jsontext import JSON, JSONObject
from walker._version import VERSION
from walker.document import media
from walker.model import urls
from walker.model.result import timestamp

_WARC = "archive/data.warc.gz"
_PAGES_HEADING = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}
_PIECE = 2**20
_LONGEST_QUERY = 4096


def isPacked(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(4) == b"PK\3\4"
    return False


def pack(path: str) -> None:
    """Replace the gzipped WARC at `path` with a WACZ that holds it."""
    with open(path, "rb") as warc, replacing(path, private=isPrivate(path)) as file, zipfile.ZipFile(file, "w") as zip:
        index, pages = _indexOf(warc)
        warc.seek(0)
        resources = [
            _add(zip, _WARC, iter(partial(warc.read, _PIECE), b"")),
            _add(zip, "indexes/index.cdx", (f"{line}\n".encode() for line in sorted(index))),
            _add(zip, "pages/pages.jsonl", (f"{json.dumps(page)}\n".encode() for page in [_PAGES_HEADING, *pages])),
        ]
        about = {"profile": "data-package", "wacz_version": "1.1.1", "software": f"walker/{VERSION}"}
        package = json.dumps({**about, "created": timestamp(time.time()), "resources": resources}, indent=2)
        added = _add(zip, "datapackage.json", [package.encode()])
        zip.writestr("datapackage-digest.json", json.dumps({"path": added["path"], "hash": added["hash"]}))


def unpack(path: str, draft: str) -> None:
    """Copy the WARC in walker's own WACZ to `draft`, for a crawl to add to."""
    with suppress(KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as zip:
        warc = zip.open(_WARC)
        with open(createDraft(draft, path), "wb") as file:
            shutil.copyfileobj(warc, file)


def _add(zip: zipfile.ZipFile, name: str, pieces: Iterable[bytes]) -> JSONObject:
    """Nothing is compressed, since a reader takes single records out by their offsets."""
    digest = hashlib.sha256()
    with zip.open(name, "w", force_zip64=True) as member:
        for piece in pieces:
            member.write(piece)
            digest.update(piece)
    size = zip.getinfo(name).file_size
    return {"name": os.path.basename(name), "path": name, "hash": f"sha256:{digest.hexdigest()}", "bytes": size}


def _indexOf(warc: BinaryIO) -> tuple[list[str], list[JSONObject]]:
    """The lines of a CDXJ index, and the pages. walker writes each request just after its response."""
    entries: list[tuple[str, str, JSONObject]] = []
    pages: list[JSONObject] = []
    for record in (records := ArchiveIterator(warc)):
        header = record.rec_headers.get_header
        url, date, head = header("WARC-Target-URI"), header("WARC-Date"), record.http_headers
        if record.rec_type == "request" and head.protocol != "GET":
            _, moment, entry = entries.pop()
            entry |= {"method": head.protocol, "requestBody": (query := _queryFor(record))}
            asGET = f"{url}{'&' if '?' in url else '?'}__wb_method={head.protocol}&{query}".removesuffix("&")
            entries.append((asGET, moment, entry))
        elif record.rec_type in ("response", "resource"):
            status = head.get_statuscode() if head else "200"
            mediaType = media.declaredType((head or record.rec_headers).get_header("Content-Type") or "")
            entry = {"url": url, "mime": mediaType or "unk", "status": status, "digest": header("WARC-Payload-Digest")}
            entry |= {"offset": str(records.get_record_offset()), "length": str(records.get_record_length())}
            entries.append((url, re.sub(r"\D", "", date)[:14], entry | {"filename": os.path.basename(_WARC)}))
            if status == "200" and mediaType in media.HTML and header("Walker-Purpose") in (None, "target"):
                title = unquote(header("Walker-Title") or "") or url
                pages.append(
                    {"id": str(len(pages)), "url": url + header("Walker-Route", ""), "ts": date, "title": title}
                )
    return [f"{_sortable(url)} {moment} {json.dumps(entry)}" for url, moment, entry in entries], pages


def _sortable(url: str) -> str:
    """The SURT form, in which ``http://www.example.org/A?y&x`` is ``org,example)/a?x&y``."""
    name = urls.hostnameOf(url)
    port = urls.hostOf(url).rpartition("]")[2].partition(":")[2]
    host = ",".join(reversed(re.sub(r"^www\d*\.", "", name).split("."))) + (port and f":{port}")
    path, _, query = urls.pathAndQueryOf(url).lower().replace(" ", "%20").partition("?")
    return f"{host}){path.rstrip('/') or '/'}{query and '?'}{'&'.join(sorted(query.split('&')))}"


def _queryFor(request: ArcWarcRecord) -> str:
    """A request's body as a query, by Webrecorder's Request Body Canonicalization."""
    body, mediaType = request.raw_stream.read(), request.http_headers.get_header("Content-Type") or ""
    query = body and f"__wb_post_data={b64encode(body).decode()}"
    with suppress(ValueError, RecursionError):
        if mediaType.startswith("application/x-www-form-urlencoded"):
            query = unquote_plus(body.decode())
        elif mediaType.startswith(("application/json", "text/plain")):
            query = urlencode(list(_fieldsIn("", json.loads(body), Counter())))
    return re.sub(r"[\r\n]", "", query or "")[:_LONGEST_QUERY]


def _fieldsIn(name: str, value: JSON, counts: Counter[str]) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else ((name, each) for each in value):
            yield from _fieldsIn(key, each, counts)
    elif name:
        counts[name] += 1
        yield (
            f"{name}.{counts[name]}_" if counts[name] > 1 else name,
            value if isinstance(value, str) else json.dumps(value),
        )
