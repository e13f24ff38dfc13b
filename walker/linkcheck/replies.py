"""What each URL answered, to the crawl or to the requests that a check adds, and the verdict on that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from http import HTTPStatus
from typing import NamedTuple

from walker._util.jsontext import JSONObject, pack
from walker.document import media
from walker.errors import (
    AddressNotPublic,
    ConnectionRefused,
    DownloadError,
    HandshakeCut,
    HostDown,
    HostPaused,
    ProxyError,
    StoreError,
    classOf,
)
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Refusal
from walker.model.page import Page
from walker.model.response import CHALLENGED, REDIRECTS, isChallenge
from walker.model.result import timestamp
from walker.policy.health import retryAfter
from walker.policy.traps.ledger import MARKED
from walker.site.coverage import gapFrom, mayHoldLinks
from walker.site.model import LinkTarget, Site
from walker.site.rows import PageRow
from walker.site.summaries import References
from walker.store.sqlite import checks

MISSING = (404, 410)

_BY_ERROR = {"dns": "broken", "tls": "broken", "connect": "unreachable", "redirect-loop": "broken"}
_BY_CAUSE = {
    ConnectionRefused: "broken",
    ProxyError: "unreachable",
    HandshakeCut: "unreachable",
    AddressNotPublic: "blocked",
    HostPaused: "blocked",
}
NOT_REACHED = Refusal("the check ended before their turn", "limit")
#: The gap at a page whose body was not read, as when it was first seen as an asset.
NOT_READ = "only its status was asked for"

_MOST_REFRESHES = 5


@dataclass(slots=True)
class Reply:
    """The part of a response, or of a failure to get one, that a verdict needs. The fields' names are stored."""

    url: str
    #: When it was requested.
    at: str
    status: int | None = None
    error: str | None = None
    detail: str | None = None
    location: str | None = None
    isHTML: bool = False
    title: str | None = None
    digest: str | None = None
    isChallenge: bool = False
    #: The time before which the host has asked to be left alone.
    quietUntil: float = 0.0
    #: Whether the body was read. If the crawl read it, `Site` has its anchors, text and links.
    isRead: bool = False
    anchors: Sequence[str] = ()
    #: The main content.
    text: str | None = None
    #: The links, the invalid links and the profile, as a store keeps them.
    storedLinks: Sequence[str] = ()
    isLastTry: bool = False
    #: As `DownloadError.cause`.
    cause: str | None = None
    #: Whether the body is HTML, as well as being called so.
    isMarkup: bool = False
    #: Where the page sends its reader with a refresh.
    refresh: str | None = None
    #: Its first h1, if that is known.
    heading: str | None = None
    #: Why `storedLinks` are not all of its links.
    unread: str | None = None

    @classmethod
    def of(cls, url: str, page: Page | None, error: DownloadError | None, now: float) -> Reply:
        """Make a reply from a response's status, headers and title."""
        reply = cls(url, timestamp(now))
        if page:
            # A page that has not changed since the run before is reported just as it was then.
            reply.status = 200 if page.status == 304 else page.status
            reply.location, reply.title = page.location, page.title
            reply.isHTML = page.contentType in media.HTML
            isMarkup = page.title is not None or media.sniffType(page.body) in media.HTML
            reply.isMarkup = reply.isHTML and isMarkup
            reply.isChallenge = isChallenge(page.headers, page.title)
        if error:
            reply.error, reply.detail = error.error, error.detail
            reply.cause = error.cause
            reply.quietUntil = now + wait if (wait := retryAfter(error.page, now)) else 0.0
        return reply

    def asJSON(self) -> JSONObject:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}

    @property
    def hasFailed(self) -> bool:
        return self.error not in (None, "too-large") or (self.status or 0) >= 400

    @property
    def isPage(self) -> bool:
        """Whether it is HTML that arrived, or would have if its body had been asked for."""
        return self.isHTML and self.error is None and self.status in range(200, 300) and not self.isChallenge


def verdictOn(reply: Reply) -> tuple[str, str] | None:
    """The verdict on a chain's last reply, and its detail. Only what is surely the link's fault is broken."""
    status, error, detail = reply.status or 0, reply.error, reply.detail or reply.error or ""
    if error == "redirect-loop":
        # Which hop closes a loop depends on where the crawl came in, so none is named.
        return "broken", "the redirects never end"
    if reply.isChallenge:
        return "blocked", "a challenge for browsers was sent in place of the page"
    if status in MISSING or 500 <= status < 600:
        return "broken", inWords(status)
    if status >= 400:
        return "blocked", inWords(status)
    if error and error != "too-large":
        return _BY_CAUSE.get(classOf(reply.cause)) or _BY_ERROR.get(error, "unreachable"), detail
    if status in REDIRECTS and not reply.location:
        return "broken", f"{inWords(status)}, with no valid address to go to"
    if status >= 300 and not reply.location:
        return "blocked", inWords(status)
    return None


def inWords(status: int) -> str:
    try:
        return f"{status} {HTTPStatus(status).phrase}"
    except ValueError:
        return f"status {status}"


class RedirectChain(NamedTuple):
    """Where a link leads: the redirects on the way, the last URL, and its reply if it has one."""

    hops: list[Reply]
    url: str
    reply: Reply | None
    #: The fragment that a redirect has put in place of the link's own.
    fragment: str | None = None

    @property
    def isLoop(self) -> bool:
        return self.reply is not None and self.reply.error == "redirect-loop"


class CheckedSite:
    """
    Every URL that a site refers to, with its reply or the reason why it has none. It does not keep the file open.

    With `afresh`, it leaves out the replies that earlier checks of the file have added to the crawl.
    """

    def __init__(self, site: Site, *, afresh: bool = False) -> None:
        stored = site.stored
        self.run, self.folder, self.isOwn = stored.run, site.folder, site.isOwn
        self.rows = site.requested()
        self.targets = site.targets()
        self.crawled = {url: _replyOf(row, site) for url, row in self.rows.items()}
        self.followedUp: dict[str, Reply] = {}
        #: The references of documents that `Site` does not have: robots.txt, and those that the follow-up read.
        self.documents = dict(_sitemapsInRobots(self.rows))
        #: The URLs that the crawl refused for good, and those that the follow-up refused.
        self.skipped = dict.fromkeys(stored.queuedURLs(), NOT_REACHED)
        self.refused = checks.readRefusals(stored)
        #: The pages that may be checked but not crawled, since the site marks them nofollow or for programs.
        self.unfollowed: set[str] = set()
        #: The gaps as the crawl left them. `gapAt` also knows what the follow-up has done.
        self.crawlGaps = site.coverage().gaps
        self._originsCrawled = {urls.originOf(url) for url, row in self.rows.items() if row.status}
        self._refusingHosts = {urls.hostOf(url) for url, reply in self.crawled.items() if _wasRefused(reply)}

        for skip in stored.skips():
            if skip.reason in ("nofollow", "variant") or (skip.reason == "loop" and skip.rule.endswith(MARKED)):
                self.unfollowed.add(skip.url)
            elif skip.reason != "scope" and (self.run.settings.get("assets") or skip.kind not in ASSET_KINDS):
                self.skipped[skip.url] = Refusal(skip.rule, skip.reason)
        for url in self.run.targets:
            self._addTarget(url, "target", "", "")
        for robots, references in self.documents.items():
            self._addReferences(robots, references)
        try:
            for kept in checks.readReplies(stored, onlyWithCrawl=afresh):
                self.add(Reply(**kept | {"isLastTry": False} if afresh else kept))
        except (ValueError, TypeError) as error:
            raise StoreError(f"{stored.path} is damaged: {error}") from None

    def add(self, reply: Reply) -> None:
        """Take in a follow-up's reply, and what it refers to."""
        self.followedUp[reply.url] = reply
        if _wasRefused(reply):
            self._refusingHosts.add(urls.hostOf(reply.url))
        if reply.storedLinks:
            self.documents[reply.url] = References(*reply.storedLinks)
            self._addReferences(reply.url, self.documents[reply.url])
        if reply.refresh:
            self._addTarget(reply.refresh.partition("#")[0], "link", "", reply.url)
        if reply.url in self.unfollowed and (onward := reply.location or reply.refresh):
            self.unfollowed.add(onward.partition("#")[0])

    def reply(self, url: str) -> Reply | None:
        return self.crawled.get(url) if url in self.refused else self.followedUp.get(url) or self.crawled.get(url)

    def refusal(self, url: str) -> Refusal | None:
        return self.skipped.get(url, self.refused.get(url))

    def isSettled(self, url: str) -> bool:
        return self.reply(url) is not None or self.refusal(url) is not None

    def isView(self, url: str) -> bool:
        return url in self.rows and self.rows[url].isView

    def chainOf(self, url: str) -> RedirectChain:
        hops: dict[str, Reply] = {}
        fragment = None
        while (reply := self.reply(url)) and (location := reply.location) and not reply.error:
            if url in hops:
                reply = replace(reply, error="redirect-loop")
                break
            hops[url] = reply
            url, hashMark, named = location.partition("#")
            fragment = named if hashMark else fragment
        return RedirectChain(list(hops.values()), url, reply, fragment)

    def chainsOf(self, url: str) -> list[RedirectChain]:
        """`chainOf`, and then the chain of each page's meta refresh, which is how a static host redirects."""
        chains = [self.chainOf(url)]
        while len(chains) <= _MOST_REFRESHES and (reply := chains[-1].reply) and reply.refresh:
            onward, hashMark, fragment = reply.refresh.partition("#")
            if onward == reply.url:
                break
            chain = self.chainOf(onward)
            chains.append(chain._replace(fragment=fragment) if hashMark and chain.fragment is None else chain)
        return chains

    def mayCrawl(self, url: str, kind: str) -> bool:
        """Whether the check covers the links in `url`, when that is referred to as `kind`."""
        isFollowed = url not in self.unfollowed and self.run.settings.get("followLinks", True)
        return self.isOwn(url, kind) and (isFollowed or kind in ASSET_KINDS or url in self.crawled)

    def gapAt(self, url: str, kind: str) -> str | None:
        """Why the links in `url` are not all known, if the check covers them and it may have any."""
        reply, crawled = self.reply(url), self.crawled.get(url)
        if reply and reply.isChallenge and self.mayCrawl(url, kind) and mayHoldLinks(kind):
            return CHALLENGED
        if reply is None or reply is crawled or (crawled and not crawled.hasFailed):
            return self.crawlGaps.get(url)
        if reply.location or not self.mayCrawl(url, kind):
            return None
        contentType = "text/html" if reply.isHTML else "application/octet-stream" if reply.status else None
        if reply.error or reply.hasFailed:
            return gapFrom(kind, reply.status, reply.error, contentType)
        if reply.storedLinks:
            return reply.unread
        return NOT_READ if reply.status in range(200, 300) and mayHoldLinks(kind, contentType) else None

    def gaps(self) -> dict[str, str]:
        """Map each URL that answered, but whose links are not all known, to the reason."""
        wanted = {(self.chainOf(url).url, kind) for url, target in self.targets.items() for kind in target.kinds}
        wanted.update((url, "link") for url in self.crawlGaps)
        return {url: why for url, kind in sorted(wanted) if self.reply(url) and (why := self.gapAt(url, kind))}

    def isOutage(self, reply: Reply) -> bool:
        """Whether a URL that the crawl left to the follow-up failed only because the site was out of reach."""
        isOutOfReach = reply.error in ("connect", "dns") and reply.url not in self.crawled
        return isOutOfReach and urls.originOf(reply.url) in self._originsCrawled

    def withCause(self, reply: Reply) -> Reply:
        """Give a URL that was not requested, because its host refused earlier connections, the cause that they had."""
        isRefused = classOf(reply.cause) is HostDown and urls.hostOf(reply.url) in self._refusingHosts
        return replace(reply, cause=ConnectionRefused.__name__) if isRefused else reply

    def quietHosts(self, now: float) -> dict[str, float]:
        """Map each host that has asked for a pause to the time at which the pause ends."""
        replies = (each for each in (*self.crawled.values(), *self.followedUp.values()) if each.quietUntil > now)
        return {urls.hostOf(each.url): each.quietUntil for each in sorted(replies, key=lambda each: each.quietUntil)}

    def _addReferences(self, page: str, references: References) -> None:
        for link in references:
            self._addTarget(link.url, link.kind, "" if link.kind in ASSET_KINDS else link.fragment, page)

    def _addTarget(self, url: str, kind: str, fragment: str, page: str) -> None:
        depth = self.targets[page].depth + 1 if page in self.targets else 0
        target = self.targets.setdefault(url, LinkTarget(page, depth, set(), set()))
        target.kinds.add(kind)
        target.fragments.update([fragment] if fragment else ())
        if depth < target.depth:
            self.targets[url] = target._replace(depth=depth)


def mainTextOf(site: Site, url: str) -> str:
    """A crawled page's main content, or nothing if the crawl did not keep it."""
    result = site.stored.result(url)
    return result.page.content.text if result and result.page and result.page.parsed.hasSource else ""


def _replyOf(row: PageRow, site: Site) -> Reply:
    """A row has all that is needed of a page that simply arrived. For the rest, the result is read."""
    if row.fetchedAt and row.status == 200 and row.isPage and row.title and not row.isChallenge:
        reply = Reply(row.url, row.fetchedAt, 200, isHTML=True, isMarkup=True, title=row.title)
    else:
        result = site.stored.result(row.url, content=False)
        assert result
        reply = Reply.of(row.url, result.page, result.error, result.startedAt)
    reply.digest, reply.isRead, reply.refresh, reply.heading = row.digest, bool(row.digest), row.refresh, row.h1 or ""
    return reply


def _wasRefused(reply: Reply) -> bool:
    return classOf(reply.cause) is ConnectionRefused


def _sitemapsInRobots(rows: dict[str, PageRow]) -> Iterator[tuple[str, References]]:
    """robots.txt has no row to hold its links. /sitemap.xml is left out, since it may have been a guess."""
    named: dict[str, list[Link]] = {}
    for url, row in rows.items():
        parent = row.parent or ""
        if row.purpose == "sitemap" and parent.endswith("/robots.txt") and urls.pathOf(url) != "/sitemap.xml":
            named.setdefault(parent, []).append(Link(url, kind="sitemap", raw=url))
    return ((robots, References(pack([link.asRow() for link in links]))) for robots, links in named.items())
