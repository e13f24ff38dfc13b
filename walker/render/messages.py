"""The browser's requests as visits, and pages as its answers. No I/O."""

from __future__ import annotations

from base64 import b64decode

from walker.model import urls
from walker.model.headers import asHeaderValue
from walker.model.page import Page
from walker.model.visit import Request, Visit
from walker.render.chromium import Message

#: Stands in for every image. One that failed would have scripts replace it or wait for it.
BLANK_IMAGE = Page(
    "about:blank",
    headers={"Content-Type": "image/gif", "Access-Control-Allow-Origin": "*"},
    body=b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"),
)

# "Other" is what a worker's script comes as. Fonts, media, beacons, event streams and the rest are left out.
_KINDS = {
    **dict.fromkeys(["XHR", "Fetch", "Preflight"], "data"),
    "Document": "frame",
    "Script": "script",
    "Other": "script",
    "Stylesheet": "stylesheet",
}
# Data is often asked for by POST. The other methods exist only to change things.
_METHODS = ("GET", "HEAD", "OPTIONS", "POST")
_NOT_SENT = (
    *("accept-encoding", "accept-language", "connection", "content-length", "cookie", "host"),
    *("upgrade-insecure-requests", "user-agent"),
)
_NOT_PASSED_ON = (
    *("clear-site-data", "content-disposition", "content-encoding", "content-length", "location", "refresh"),
    *("set-cookie", "transfer-encoding"),
)
# Chromium itself then refuses forms, pop-ups, dialogs and downloads, in the page and in its frames.
_SANDBOX = "sandbox allow-scripts allow-same-origin"


def visitFor(paused: Message, pageURL: str) -> Visit | None:
    """The request in a ``Fetch.requestPaused`` event, unless rendering can do without it."""
    request, kind = paused["request"], _KINDS.get(paused["resourceType"])
    url = urls.normalize(request["url"])
    headers = {name.lower(): value for name, value in request["headers"].items()}
    if kind is None or url is None or not urls.isWeb(url) or request["method"] not in _METHODS:
        return None
    isIcon = kind == "script" and headers.get("accept", "").startswith("image/")
    if isIcon or "sec-purpose" in headers or (kind == "frame" and _siteOf(url) != _siteOf(pageURL)):
        return None
    sent = tuple(
        (name, asHeaderValue(value))
        for name, value in headers.items()
        if name not in _NOT_SENT and not name.startswith("sec-ch-")
    )
    body = b"".join(b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
    # Whether to try again is for the page's script to decide.
    asked = Request(request["method"], sent, body, keepBody=True, retry=False, render=False)
    return Visit(url, parent=pageURL, kind=kind, request=asked)


def answerFrom(page: Page, *, isDocument: bool, allowsForms: bool = False) -> Message:
    """The parameters of ``Fetch.fulfillRequest``."""
    fields = [field for field in page.headers.fields if field[0].lower() not in _NOT_PASSED_ON]
    if page.location:
        fields.append(("Location", page.location))
    if isDocument:
        fields.append(("Content-Security-Policy", _SANDBOX + " allow-forms" * allowsForms))
    if isDocument and page.isHTML:  # so that the browser reads it as the rest of walker does
        fields = [field for field in fields if field[0].lower() != "content-type"]
        fields.append(("Content-Type", f"{page.contentType}; charset={page.encoding}"))
    return {
        "responseCode": page.status,
        "responsePhrase": "OK" if page.status == 200 else "Status",
        "binaryResponseHeaders": "\0".join(f"{name}: {value}" for name, value in fields).encode("latin-1", "replace"),
        "body": page.body,
    }


def _siteOf(url: str) -> str:
    hostname = urls.hostnameOf(url)
    return urls.registrableDomain(hostname) or hostname
