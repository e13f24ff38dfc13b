"""What a crawl file's pages refer to, and what is known of each target."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from walker._util.jsontext import pack, unpack
from walker.document.profile import METADATA, NO_ALT
from walker.errors import ConnectionRefused, HostDown, StoreError, classOf
from walker.linkcheck import storage
from walker.linkcheck.answers import Answer
from walker.linkcheck.references import References
from walker.linkcheck.suspicion import Suspicion, suspicionOf
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Links, Refusal
from walker.policy.scope import Scope
from walker.site.coverage import Coverage, gapFrom, mayHoldLinks
from walker.site.folders import FOLDER_FACT
from walker.store.runs import IS_PAGE
from walker.store.sqlite.reader import StoredCrawl

NOT_REACHED = Refusal("the check ended before their turn", "limit")

#: The gap at a page that has only been asked for its status, as when it was first seen as an asset.
NOT_READ = "only its status was asked for"

_MOST_LABELS = 4
_MOST_REFRESHES = 5
_CONTENTS = "FROM results JOIN contents ON contents.id = content WHERE run = ?"


@dataclass(slots=True)
class Inlinks:
    """The links to one URL, summed up."""

    #: One of the pages that do so, and the least depth that any of them gives it.
    parent: str | None
    depth: int
    kinds: tuple[str, ...] = ()
    fragments: set[str] = field(default_factory=set)
    #: The text and the rel of a few of the links, for the filters, if the crawl did not request it.
    labels: tuple[tuple[str, str], ...] = ()

    @property
    def isForReaders(self) -> bool:
        return not ASSET_KINDS.issuperset(self.kinds)


class RedirectChain(NamedTuple):
    """Where a link leads: the redirects on the way, the last URL, and its answer if it has one."""

    hops: list[Answer]
    url: str
    answer: Answer | None
    #: One that a redirect has put in place of the link's own.
    fragment: str | None = None

    @property
    def isLoop(self) -> bool:
        return self.answer is not None and self.answer.error == "redirect-loop"


class LinkGraph:
    """
    A stored crawl's links by their targets, with what each target answered.

    It holds a little for each URL and nothing for each link, which `links` reads again when it is needed.

    With `afresh`, what earlier checks of the file have added to the crawl is forgotten.
    """

    def __init__(self, stored: StoredCrawl, *, afresh: bool = False) -> None:
        self.run = stored.run
        self.facts = stored.facts()
        #: The crawl's own gaps. `gapAt` also knows what the follow-up has done.
        self.gaps = Coverage(stored).gaps
        self._scope = Scope(self.run.settings.get("scope", "host"), lambda key, value: None)
        for key, value in self.facts.items():
            self._scope.notifyFact(key, value)
        if FOLDER_FACT in self.facts:
            self._scope.notifyTarget(self.facts[FOLDER_FACT])
        self.crawled: dict[str, Answer] = {}
        self.followedUp: dict[str, Answer] = {}
        #: What the crawl refused for good, and what the follow-up did.
        self.skipped = dict(self._skipsIn(stored))
        self.refused = storage.readRefusals(stored)
        self.inlinks = {url: Inlinks(None, 0, ("target",)) for url in self.run.targets}
        self.suspicions: dict[tuple[str, str], Suspicion] = {}
        self.invalid: set[str] = set()
        self._depths: dict[str, int] = {}
        self._sitemaps: list[tuple[str, References]] = []
        self._refusingHosts: set[str] = set()
        #: Whether any page has a flaw in its markup, or an empty link.
        self.hasFlaws = False
        self._readAnswers(stored)
        self._originsCrawled = {urls.originOf(url) for url, answer in self.crawled.items() if answer.status}
        for page, links in self.links(stored):
            self._noteLinks(page, links)
        for answer in storage.readAnswers(stored, onlyWithCrawl=afresh):
            self.add(replace(answer, isLastTry=False) if afresh else answer)

    def isOwn(self, url: str, kind: str = "link") -> bool:
        """Whether it is part of the site. Above a folder's address nothing is, not even an asset."""
        return urls.isWeb(url) and self._scope.contains(url, "link" if FOLDER_FACT in self.facts else kind)

    def answer(self, url: str) -> Answer | None:
        return self.crawled.get(url) if url in self.refused else self.followedUp.get(url) or self.crawled.get(url)

    def refusal(self, url: str) -> Refusal | None:
        return self.skipped.get(url, self.refused.get(url))

    def isSettled(self, url: str) -> bool:
        return self.answer(url) is not None or self.refusal(url) is not None

    def gapAt(self, url: str, kind: str) -> str | None:
        """Why the links of a URL that is wanted as `kind` are not all known, if it is the site's and may have any."""
        answer, crawled = self.answer(url), self.crawled.get(url)
        if answer and answer.isChallenge and self.isOwn(url, kind) and mayHoldLinks(kind):
            return "a challenge for browsers was sent in its place"
        if answer is None or answer is crawled or (crawled and not crawled.hasFailed):
            return self.gaps.get(url)
        if answer.location or not self.isOwn(url, kind):
            return None
        contentType = "text/html" if answer.isHTML else "application/octet-stream" if answer.status else None
        if answer.error or answer.hasFailed:
            return gapFrom(kind, answer.status, answer.error, contentType)
        if answer.storedLinks:
            return answer.unread
        return NOT_READ if answer.status in range(200, 300) and mayHoldLinks(kind, contentType) else None

    def isOutage(self, answer: Answer) -> bool:
        """Whether a URL that the crawl left to the follow-up failed only because the site was out of reach."""
        isOutOfReach = answer.error in ("connect", "dns") and answer.url not in self.crawled
        return isOutOfReach and urls.originOf(answer.url) in self._originsCrawled

    def isMarkup(self, url: str) -> bool:
        answer = self.chainOf(url).answer
        return answer is not None and answer.isPage and answer.isMarkup

    def withCause(self, answer: Answer) -> Answer:
        """A URL that was not requested, since its host refused the connections before it, shares their cause."""
        isRefused = classOf(answer.cause) is HostDown and urls.hostOf(answer.url) in self._refusingHosts
        return replace(answer, cause=ConnectionRefused.__name__) if isRefused else answer

    def quietHosts(self, now: float) -> dict[str, float]:
        """The time until which each host that has asked for a pause is still to be left alone."""
        answers = (each for each in (*self.crawled.values(), *self.followedUp.values()) if each.quietUntil > now)
        latestLast = sorted(answers, key=lambda answer: answer.quietUntil)
        return {urls.hostOf(answer.url): answer.quietUntil for answer in latestLast}

    def add(self, answer: Answer) -> None:
        self.followedUp[answer.url] = answer
        self._noteRefusal(answer)
        self._noteLinks(answer.url, answer.links)
        if answer.refresh:
            self.inlinks.setdefault(answer.refresh.partition("#")[0], Inlinks(answer.url, 0, ("link",)))

    def chainOf(self, url: str) -> RedirectChain:
        hops: dict[str, Answer] = {}
        fragment = None
        while (answer := self.answer(url)) and (location := answer.location) and not answer.error:
            if url in hops:
                answer = replace(answer, error="redirect-loop")
                break
            hops[url] = answer
            url, hashMark, named = location.partition("#")
            fragment = named if hashMark else fragment
        return RedirectChain(list(hops.values()), url, answer, fragment)

    def chainsOf(self, url: str) -> list[RedirectChain]:
        """`chainOf`, and then that of each page's refresh, which is how a static host redirects."""
        chains = [self.chainOf(url)]
        while len(chains) <= _MOST_REFRESHES and (answer := chains[-1].answer) and answer.refresh:
            onward, hashMark, fragment = answer.refresh.partition("#")
            if onward == answer.url:
                break
            chain = self.chainOf(onward)
            chains.append(chain._replace(fragment=fragment) if hashMark and chain.fragment is None else chain)
        return chains

    def links(self, stored: StoredCrawl) -> Iterator[tuple[str, References]]:
        """Each of the site's documents, with its links."""
        sql = f"SELECT url, links, invalid_links, profile {_CONTENTS} AND {IS_PAGE}"
        for url, *kept in stored.query(sql, [self.run.id]):
            try:
                links = References(*kept)
            except (ValueError, TypeError) as error:
                raise StoreError(f"{stored.path} is damaged: {error}") from None
            yield url, links
        yield from self._sitemaps
        yield from ((url, answer.links) for url, answer in self.followedUp.items())

    def _noteRefusal(self, answer: Answer) -> None:
        if classOf(answer.cause) is ConnectionRefused:
            self._refusingHosts.add(urls.hostOf(answer.url))

    def _noteLinks(self, page: str, links: References) -> None:
        self.hasFlaws |= any(kind != NO_ALT for kind, _, _ in links.flaws)
        depth = 1 + (self._depths[page] if page in self._depths else self.inlinks.get(page, Inlinks(None, 0)).depth)
        for url, fragment, kind, raw, text, rel, _ in links.rows():
            inlinks = self.inlinks.get(url) or self.inlinks.setdefault(url, Inlinks(page, depth))
            if kind not in inlinks.kinds:
                inlinks.kinds += (kind,)
            if url not in self.crawled and len(inlinks.labels) < _MOST_LABELS and (text, rel) not in inlinks.labels:
                inlinks.labels += ((text, rel),)
            if depth < inlinks.depth:
                inlinks.depth = depth
            # A script or a stylesheet has no use for an anchor, and an image's is not in HTML.
            if fragment and kind not in ASSET_KINDS:
                inlinks.fragments.add(sys.intern(fragment))
            if rel == "refresh" and (answer := self.answer(page)):
                answer.refresh = refreshAmong(links)
            if not raw or raw.isspace():
                self.hasFlaws |= not namesItsPage(text, self.answer(page))
            elif suspicion := suspicionOf(raw, url, "link" if rel == METADATA else kind, page):
                self.suspicions[page, raw] = suspicion._replace(url=url)
        self.invalid.update(link.raw for link in links.invalid)

    def _readAnswers(self, stored: StoredCrawl) -> None:
        digests = dict(stored.query(f"SELECT url, digest {_CONTENTS}", [self.run.id]))
        sql = f"SELECT url, profile {_CONTENTS} AND url LIKE '%?%' AND profile NOT NULL"
        headings = {url: " ".join(unpack(profile).get("h1", ())) for url, profile in stored.query(sql, [self.run.id])}
        for result in stored.results(content=False):
            visit = result.visit
            answer = self.crawled[visit.url] = Answer.of(visit.url, result.page, result.error, result.startedAt)
            answer.digest, answer.heading = digests.get(visit.url), headings.get(visit.url)
            self._noteRefusal(answer)
            if result.page and FOLDER_FACT in self.facts:  # a file's second address leads to its own
                answer.refresh = result.page.headers.get("content-location")
            answer.isRead = answer.digest is not None
            self._depths[visit.url] = visit.depth
            # robots.txt has no record to hold its links. /sitemap.xml may be a mere guess, and so no link.
            isNamed = visit.kind == "sitemap" and urls.pathOf(visit.url) != "/sitemap.xml"
            if isNamed and visit.parent and visit.parent.endswith("/robots.txt"):
                link = Link(visit.url, kind="sitemap", raw=visit.url)
                self._sitemaps.append((visit.parent, References(pack([link.asRow()]))))

    def _skipsIn(self, stored: StoredCrawl) -> Iterator[tuple[str, Refusal]]:
        wasWithAssets = self.run.settings.get("assets")
        for skip in stored.skips():
            if skip.reason != "scope" and (wasWithAssets or skip.kind not in ASSET_KINDS):
                yield skip.url, Refusal(skip.rule, skip.reason)
        yield from ((url, NOT_REACHED) for (url,) in stored.query("SELECT url FROM frontier WHERE state < 2"))


def refreshAmong(links: Links) -> str | None:
    """The address, with its fragment, to which a page's refresh leads."""
    refreshes = (links[index] for index, rel in enumerate(links.rels) if rel == "refresh")
    return next((f"{link.url}#{link.fragment}" if link.fragment else link.url for link in refreshes), None)


def namesItsPage(text: str, page: Answer | None) -> bool:
    """The last step of a breadcrumb trail is often a link with an empty address, and is named as its page is."""
    return bool(text and page and text in (page.title or ""))
