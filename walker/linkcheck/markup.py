"""The faults that show in a page's markup alone: invalid and mistyped links, empty addresses and missing maps."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from walker.document.profile import EMPTY, METADATA, NO_MAP
from walker.model import urls
from walker.model.link import ASSET_KINDS
from walker.site.summaries import References

# Most links are plain paths, which need only this one test.
_PLAIN_PATH = re.compile(r"(?![wW]{3}\.)[\w./#%-]*+")
_CLIMB = re.compile(r"(?:\.?/)?(?:\.\.(?:/|$))+")
_EMAIL = re.compile(r"[\w.+-]+@(?:[\w-]+\.)+(?P<ending>[a-zA-Z]{2,})(?:\?.*)?")
_FILE_ENDINGS = re.compile(r"[sx]?html?|php|aspx?|png|jpe?g|gif|svg|webp|avif|pdf|txt|md|js|css|json|xml|zip|t?gz")
_BARE_HOST = re.compile(r"www\.[\w-]+(?:\.[\w-]+)*\.(?P<ending>[a-z]{2,})(?:[/?#].*)?", re.IGNORECASE)
_BAD_SEPARATOR = re.compile(
    r"(?:https?://(?=https?:?//))?(?P<scheme>https?)(?:[;.]?//|::+/*|:/{3,}|:/?(?!/)|(?<=//http)://|(?<=//https)://)"
    r"(?P<rest>[^/].*)",
    re.IGNORECASE,
)
_MAILBOX = r"""(?:[^<>@,;]*<)?(?:"[^"]*"|[^\s<>@,;:"/]+)@(?:\[[^]]+]|[\w-]+(?:\.[\w-]+)*)>?"""
_RECIPIENTS = re.compile(rf"\s*{_MAILBOX}(?:\s*[,;]\s*{_MAILBOX})*[\s,;]*")
# Digits with the separators that people write, or a number spelt in capitals; then an extension or parameters.
_TELEPHONE = re.compile(r"(?://)?\s*(?=[^;]*\d)\(?\+?[\dA-Z*#pw\s().,/\u2010-\u2015-]+(?:(?:x|ext\.?)\s*\d+)?(?:;.*)?")
_LOOPBACK = re.compile(r"(?:.*\.)?localhost\.?|127\.[\d.]+|0\.0\.0\.0|::1?")
_LOADED = ASSET_KINDS | {"frame"}
_OFTEN_MISTYPED = ("http", "https", "mailto")
_REAL_BUT_SIMILAR = ("ftp", "ftps", "sftp", "tftp", "shttp", "smtp", "smtps", "rtsp", "rtsps", "git+http", "git+https")


class Suspicion(NamedTuple):
    """A sign that a link is not what its author meant."""

    complaint: str
    suggestion: str | None = None
    #: Whether the link cannot work at all.
    isCertain: bool = False


class MarkupFault(NamedTuple):
    """A finding with one referrer, as plain values that a store can keep."""

    verdict: str
    url: str
    fragment: str | None
    detail: str
    suggestion: str | None
    line: int | None
    raw: str = ""
    text: str = ""


def faultsIn(page: str, title: str | None, references: References) -> Iterator[MarkupFault]:
    for link in references.invalid:
        complaint, suggestion, _ = _inSpelling(link.raw, "link") or Suspicion("")
        detail = f"it is not a valid URL; {complaint}".removesuffix("; ")
        yield MarkupFault("broken", link.raw, None, detail, suggestion, link.line, link.raw, link.text)
    for kind, markup, line in references.flaws:
        if kind == EMPTY:
            yield MarkupFault("suspicious", "", None, f"{markup} loads nothing", None, line)
        elif kind == NO_MAP:
            name = markup.rpartition("#")[2]
            detail = f"the page has no map #{name}" if "#" in markup else f"usemap needs a # before {name}"
            yield MarkupFault("dead-anchor", page, name, detail, None, line, markup)
    for url, _, kind, raw, text, rel, number in references.rows():
        if not raw or raw.isspace():
            # The last step of a breadcrumb trail is often an empty link that repeats the page's title.
            if kind == "link" and not (text and text in (title or "")):
                yield MarkupFault("suspicious", "", None, '<a href=""> only reloads its page', None, number, "", text)
        elif found := suspicionOf(raw, url, "link" if rel == METADATA else kind, page):
            verdict = "broken" if found.isCertain else "suspicious"
            yield MarkupFault(verdict, url, None, found.complaint, found.suggestion, number, raw, text)


def suspicionOf(raw: str, url: str, kind: str, page: str) -> Suspicion | None:
    """`raw` is the reference as written on `page`, and `url` is what it resolves to."""
    if kind in _LOADED and url.startswith("http:") and page.startswith("https:"):
        return Suspicion("an https page loads this over http", url.replace("http:", "https:", 1))
    if _PLAIN_PATH.fullmatch(raw) and "//" not in raw:
        return _inClimb(raw, url, page) if ".." in raw else None
    raw = raw.strip()
    return _inSpelling(raw, kind) or _inClimb(raw, url, page) or _inHost(url, page)


@lru_cache(4096)
def _inSpelling(raw: str, kind: str) -> Suspicion | None:
    if kind == "link" and _isNoFile(_EMAIL.fullmatch(raw)):
        return Suspicion("an e-mail address needs mailto:", f"mailto:{raw}")
    if _isNoFile(_BARE_HOST.fullmatch(raw)):
        return Suspicion("without a scheme, a host is taken for a path", f"https://{raw}")
    if mistyped := _BAD_SEPARATOR.fullmatch(raw):
        return Suspicion("the scheme is mistyped", f"{mistyped['scheme'].lower()}://{mistyped['rest']}")
    if re.match(r"file:|[a-z]:[\\/]", raw, re.IGNORECASE):
        return Suspicion("it names a file on its author's machine")
    scheme, _, rest = raw.partition(":")
    if (scheme := scheme.lower()) in ("mailto", "tel"):
        return _inMailto(rest) if scheme == "mailto" else _inTel(rest)
    if re.fullmatch(r"[a-z+]+", scheme) and rest:
        isReal = scheme in _OFTEN_MISTYPED or scheme in _REAL_BUT_SIMILAR
        if not isReal and (meant := get_close_matches(scheme, _OFTEN_MISTYPED, 1, 0.7)):
            return Suspicion("the scheme is mistyped", f"{meant[0]}:{rest}")
        if scheme not in ("http", "https"):
            return None
    path = re.split("[?#]", raw)[0]
    if "\\" in path:
        return Suspicion("a backslash stands for a slash", path.replace("\\", "/") + raw[len(path) :])
    return None


def _inMailto(rest: str) -> Suspicion | None:
    """A link that shares a page has no recipient, but has a subject or a body."""
    recipients, _, fields = rest.partition("?")
    if len(recipients) > 1000 or (_RECIPIENTS.fullmatch(unquote(recipients)) if recipients.strip() else fields):
        return None
    mended = re.sub(r"^(?:/+|mailto:)+", "", recipients)
    suggestion = f"mailto:{mended}" if _RECIPIENTS.fullmatch(unquote(mended)) else None
    return Suspicion("it is not a valid e-mail address", suggestion, isCertain=True)


def _inTel(rest: str) -> Suspicion | None:
    isValid = _TELEPHONE.fullmatch(unquote(rest[:200]))
    return None if isValid else Suspicion("it is not a valid telephone number", isCertain=True)


def _inClimb(raw: str, url: str, page: str) -> Suspicion | None:
    climb = _CLIMB.match(raw)
    if climb is None or climb[0].count("..") <= (0 if raw[0] == "/" else page.partition("?")[0].count("/") - 3):
        return None
    # Under a base element the page's own address says nothing.
    isFromPage = urls.join(page, raw.partition("#")[0]) == url
    return Suspicion("../ climbs above the root", urls.pathAndQueryOf(url)) if isFromPage else None


def _inHost(url: str, page: str) -> Suspicion | None:
    if not (urls.isWeb(url) and _LOOPBACK.fullmatch(host := urls.hostnameOf(url))):
        return None
    home = urls.hostnameOf(page)
    # A site that is itself served locally may have neighbours there.
    isLocal = host == home or ("localhost" not in host and _LOOPBACK.fullmatch(home))
    return None if isLocal else Suspicion("it leads to the reader's own machine")


def _isNoFile(found: re.Match[str] | None) -> bool:
    return found is not None and not _FILE_ENDINGS.fullmatch(found["ending"].lower())
