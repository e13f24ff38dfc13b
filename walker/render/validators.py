"""
The entity tag of a rendered page, with which a refresh can skip the browser.

The server's tag covers only the shell. walker's own lists what the page was made from: a digest of its HTML, and each
request for a script, a style or data with a digest of the response. A store keeps it and sends it back like any other
tag. The renderer then repeats those requests, and answers 304 if nothing differs.
"""

from __future__ import annotations

import hashlib
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from contextlib import suppress

from walker._util.jsontext import pack, unpack
from walker._version import VERSION
from walker.errors import DownloadError, RequestRefused
from walker.model import urls
from walker.model.headers import Headers
from walker.model.page import Page
from walker.model.visit import Request, Visit
from walker.render.network import Network

_PREFIX = 'W/"walker-'
_LONGEST = 2**17
_CHECKED = ("script", "stylesheet", "frame", "data")
#: Any other header may hold a token.
_PLAIN_HEADERS = ("accept", "content-type", "origin", "referer", "x-requested-with")


def tagFor(sent: Page, options: object, requests: Sequence[tuple[Visit, Page | None]], isSignedIn: bool) -> str | None:
    """None if the page's requests cannot be kept or repeated. `options` are whatever else decides what it shows."""
    rows = {}
    for visit, page in requests:
        request = visit.request
        isBeacon = request.method != "GET" and not (page and page.body)
        if visit.kind not in _CHECKED or isBeacon:
            continue
        if not _mayBeRepeated(visit) or (isSignedIn and any(name not in _PLAIN_HEADERS for name, _ in request.headers)):
            return None
        row = [visit.url, visit.kind, request.method, request.headers, request.body.decode("latin-1"), _digestOf(page)]
        rows[pack(row)] = row
    packed = pack([_digestOf(sent, options), list(rows.values())]).encode()
    return f'{_PREFIX}{urlsafe_b64encode(zlib.compress(packed)).decode()}"' if len(packed) <= _LONGEST else None


def withTag(headers: Headers, tag: str) -> Headers:
    return Headers([*(each for each in headers.fields if each[0].lower() != "etag"), ("ETag", tag)])


async def matchingTag(visit: Visit, sent: Page, options: object, network: Network) -> str | None:
    """The tag that `visit` was sent with, if the page would come out as it did then."""
    tag = Headers(visit.request.headers).get("if-none-match", "")
    digest, requests = _read(tag, visit)
    if digest != _digestOf(sent, options):
        return None
    # In order, so that no request is sent that the page would no longer make.
    for request, digest in requests:
        page = None
        with suppress(DownloadError, RequestRefused):
            page = await network.request(request) if _mayBeRepeated(request) else None
        if _digestOf(page) != digest:
            return None
    return tag


def _read(tag: str, page: Visit) -> tuple[str | None, list[tuple[Visit, str]]]:
    """A server's own tag may be anything, and then gives no digest."""
    try:
        packed = urlsafe_b64decode(tag.removeprefix(_PREFIX).removesuffix('"'))
        digest, rows = unpack(zlib.decompressobj().decompress(packed, _LONGEST).decode())
        requests = []
        for url, kind, method, headers, body, answer in rows:
            request = Request(method, list(headers), body.encode("latin-1"), keepBody=True, retry=False, render=False)
            requests.append((Visit(urls.normalize(url) or "", parent=page.url, kind=kind, request=request), answer))
    except (ValueError, TypeError, AttributeError, zlib.error):
        return None, []
    return digest, requests


def _mayBeRepeated(visit: Visit) -> bool:
    """Only a browser can tell whether another origin would take a POST from the page."""
    if not (urls.isWeb(visit.url) and visit.kind in _CHECKED):
        return False
    isOwn = urls.originOf(visit.url) == urls.originOf(visit.parent or "")
    return visit.request.method in (("GET", "HEAD", "OPTIONS", "POST") if isOwn else ("GET", "HEAD", "OPTIONS"))


def _digestOf(page: Page | None, *more: object) -> str:
    answer = page and (page.status, page.location, page.digest)
    return hashlib.sha256(repr((VERSION, answer, more)).encode()).hexdigest()[:20]
