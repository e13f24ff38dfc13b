"""The page table: reading it from a crawl file, and the links between its rows."""

from __future__ import annotations

import os
import sys
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from walker._util.jsontext import unpack
from walker.document import media
from walker.errors import StoreError, UsageError
from walker.formats.document import counted
from walker.model import urls
from walker.model.headers import Headers
from walker.model.link import ASSET_KINDS, LinkRow
from walker.model.visit import MAX_REDIRECTS
from walker.site.coverage import Coverage
from walker.site.folders import FOLDER_FACT
from walker.site.rows import PageRow, isForReaders, profileFrom
from walker.store.rows import Content, documentFrom
from walker.store.sqlite.reader import StoredCrawl

_SEARCH_ENGINES = ("robots", "googlebot", "bingbot")
_MOST_WORDS_OF_A_STUB = 50
_NO_EDGES = array("I")
_LINKS = "SELECT links FROM results JOIN contents ON contents.id = content WHERE run = ? AND url = ?"
# The + keeps SQLite reading in the order of the file. Text and headers are large, and seldom needed.
_ROWS = """SELECT status, error, detail, location, content_type, size, title, elapsed, robots, links, profile,
                  CASE WHEN profile IS NULL THEN headers END,
                  text, outline, source
           FROM results LEFT JOIN contents ON contents.id = content WHERE +run = ? ORDER BY results.id"""


class PageLink(NamedTuple):
    """A link on `page`, and the status of its `url` if that is in the table."""

    page: str
    url: str
    kind: str
    text: str
    rel: str
    line: int | None
    raw: str
    status: int | None


def readPages(path: str | os.PathLike[str]) -> PageTable:
    """A crawl file's latest run as a table. It blocks, makes no request, and does not keep the file open."""
    with StoredCrawl(path) as stored:
        return PageTable(stored)


class PageTable:
    """A row for each URL that a run requested, in the order of their URLs. It holds four bytes for each link."""

    def __init__(self, stored: StoredCrawl) -> None:
        self.path, self.run = stored.path, stored.run
        #: The address of the folder that was crawled, if it was one.
        self.folder: str | None = stored.facts().get(FOLDER_FACT)
        sql = "SELECT url FROM results WHERE +run = ? ORDER BY id"
        self._rows = [PageRow(url) for (url,) in stored.query(sql, [self.run.id])]
        self._numbers = {row.url: number for number, row in enumerate(self._rows)}
        # The rows that each row leads to. The first so many count as inlinks, and `link` elements name the others.
        self._edges = [_NO_EDGES] * len(self._rows)
        self._counted = [0] * len(self._rows)
        #: A folder's file by each of its other addresses, such as ``/docs/`` for ``/docs/index.html``.
        self._aliases: dict[str, str] = {}
        #: The URLs in the sitemaps, whether or not they have a row.
        self.listed: set[str] = set()
        try:
            self._read(stored)
        except (ValueError, TypeError) as error:
            raise StoreError(f"{stored.path} is damaged: {error}") from None
        self._addRefusedTargets(stored)
        self._resolve()
        self._measureDepths()
        self.rows = sorted((row for row in self._rows if row.url not in self._aliases), key=lambda row: row.url)
        coverage = Coverage(stored)
        #: Why each URL's links were not all read, where they were not.
        self.gaps = coverage.gaps
        #: Whether the run is finished, and every page in it was read whole.
        self.complete = coverage.isComplete
        #: How many pages were stored without their metadata.
        self.outdated = sum(row.isPage and not row.hasProfile for row in self.rows)
        #: Sentences on what the table lacks.
        self.notes = [*coverage.warnings(), *self._outdatedNote()]

    def row(self, url: str) -> PageRow | None:
        url = url if url in self._numbers else url.partition("#")[0]  # a rendered crawl's route is part of its URL
        number = self._numbers.get(self._aliases.get(url, url))
        return None if number is None else self._rows[number]

    def landing(self, url: str) -> PageRow | None:
        """The row at which `url`'s redirects end."""
        row = self.row(url)
        return row and self.row(row.final)

    def find(self, address: str) -> PageRow:
        """The row of a URL as someone types it, which may be a path. Raises `UsageError` if there is none."""
        for base in [self.folder] if self.folder else dict.fromkeys(map(urls.originOf, self.run.targets)):
            for spelling in (address, f"{base.partition(':')[0]}://{address}"):
                if row := self.row(urls.join(base, spelling) or ""):
                    return row
        raise UsageError(f"{urls.withoutUserinfo(address)} is not in the crawl: `walker why` says why not")

    def outlinksOf(self, url: str) -> list[PageLink]:
        """Every reference on a page, its assets too. This and `inlinksOf` read the file again."""
        with StoredCrawl(self.path) as stored:
            return list(self._linksOn(url, stored))

    def inlinksOf(self, url: str, pages: Iterable[str] | None = None) -> list[PageLink]:
        """Every reference to a URL on the other pages or only on `pages`, straight or through redirects."""
        ways = self._waysTo(url)
        with StoredCrawl(self.path) as stored:
            linking = self.referrersOf(url) if pages is None else pages
            return [link for page in linking for link in self._linksOn(page, stored, ways)]

    def referrersOf(self, url: str) -> list[str]:
        """The other pages that refer to a URL, which is known without reading the file."""
        wanted = {self._numbers[each] for each in self._waysTo(url)}
        linking = (row.url for row in self.rows if not wanted.isdisjoint(self._edges[self._numbers[row.url]]))
        return [page for page in linking if page != url]

    def _waysTo(self, url: str) -> set[str]:
        return {each.url for each in self._rows if url in (each.url, each.final)}

    def linksTo(self, addresses: set[str], stored: StoredCrawl, most: int | None = None) -> Iterator[PageLink]:
        """
        The references to some rows, by page, but for those that are exempt from checks.

        With `most`, a row's are taken from that many pages that count.
        """
        wanted = {self._numbers[url]: 0 for url in addresses}
        for row in self.rows if wanted else ():
            number = self._numbers[row.url]
            if found := wanted.keys() & self._edges[number][: self._counted[number] if most else None]:
                links = self._linksOn(row.url, stored, {self._rows[each].url for each in found})
                checked = [link for link in links if (link.raw, link.line) not in row.exempt]
                yield from checked
                for each in {self._numbers[link.url] for link in checked}:
                    wanted[each] += 1
                    if wanted[each] == most:
                        del wanted[each]

    def _linksOn(self, page: str, stored: StoredCrawl, addresses: set[str] | None = None) -> Iterator[PageLink]:
        for (links,) in stored.query(_LINKS, [self.run.id, page]):
            for url, _, kind, raw, text, rel, line in unpack(links):
                if kind != "redirect" and (addresses is None or url in addresses):
                    row = self.row(url)
                    yield PageLink(page, url, kind, text, rel, line, raw, row.status if row else None)

    def _read(self, stored: StoredCrawl) -> None:
        agent = self.run.settings.get("robotsAgent", "walker")
        for number, values in enumerate(stored.query(_ROWS, [self.run.id])):
            row = self._rows[number]
            status, error, detail, location, contentType, row.size, row.title, row.elapsed, *kept = values
            robots, packedLinks, profile, headers, text, outline, source = kept
            row.status, row.error = 200 if status == 304 else status, error and (detail or error)
            row.content_type, row.location = contentType and sys.intern(contentType), location
            links: list[LinkRow] = unpack(packedLinks) if packedLinks and not location else []
            if profile:
                row.hasProfile = True
                row.describe(unpack(profile))
            elif headers:
                self._readHeaders(row, Headers(map(tuple, unpack(headers))), isUnchanged=status == 304)
            if contentType in media.HTML and (text or profile) and not location:
                content = Content(None, "[]", "[]", "[]", "[]", outline, text, source)
                document = documentFrom(row.url, Headers(), contentType, content)
                row.words, row.fingerprint = document.content.words, document.content.digest
                if not profile:
                    row.describe(profileFrom(links, document.lines))
            if robots and robots != "[]":
                tags = unpack(robots)
                row.isNoindex = any(whom in (*_SEARCH_ENGINES, agent) and word != "nofollow" for whom, word in tags)
            if links:
                self._readLinks(number, links)

    def _readHeaders(self, row: PageRow, headers: Headers, *, isUnchanged: bool) -> None:
        """For what has no body to tell its size, and for a folder's second addresses."""
        if not row.size and (length := headers.get("content-length", "")).isdecimal() and len(length) < 19:
            row.size = int(length)
        if isUnchanged:
            row.size = row.size or None
        if self.folder and (own := headers.get("content-location")) in self._numbers:
            self._aliases[row.url] = own

    def _readLinks(self, number: int, links: list[LinkRow]) -> None:
        """This runs for every link of the site, so the usual one takes a single test."""
        row, numberOf = self._rows[number], self._numbers.get
        followed = {link[0] for link in links if link[2] == "link" and not link[5]}
        loaded, named = set[str](), set[str]()
        for url, _, kind, _, text, rel, _ in [link for link in links if link[5] or link[2] != "link"]:
            if rel == "sitemap" and row.content_type not in media.HTML:
                self.listed.update([url] if kind == "link" else ())
            elif kind in ASSET_KINDS:
                loaded.add(url)
            else:
                (followed if isForReaders(kind, text, rel) else named).add(url)
            if rel == "refresh" and url != row.url and (row.words or 0) <= _MOST_WORDS_OF_A_STUB:
                row.location = url
        if loaded and row.url.startswith("https:"):
            row.insecureAssets = sorted(url for url in loaded if url.startswith("http:"))
        followed.discard(row.url)
        row.outlinks = len(followed)
        counting: set[int] = set(map(numberOf, followed | loaded if loaded else followed)) - {None, number}  # type: ignore[assignment]
        self._edges[number], self._counted[number] = array("I", counting), len(counting)
        self._edges[number].extend(each for each in map(numberOf, named) if each is not None and each not in counting)

    def _addRefusedTargets(self, stored: StoredCrawl) -> None:
        """Whoever lists the old addresses of a site wants a row for each."""
        for url in self.run.targets:
            if url not in self._numbers:
                skip, self._numbers[url] = stored.skip(url), len(self._rows)
                self._rows.append(PageRow(url, error=f"not requested: {skip.rule}" if skip else "not requested yet"))
                self._edges.append(_NO_EDGES)
            self._rows[self._numbers[url]].target = self.folder is None

    def _resolve(self) -> None:
        """Work out what depends on other rows."""
        landings: dict[int, int] = {}
        for number, row in enumerate(self._rows):
            row.final, end = row.url, row
            if row.location or row.url in self._aliases:
                end = self._follow(row)
                landings[number] = self._numbers.get(end.url, number)
            row.final_status = end.status
        inlinks: Counter[int] = Counter()
        for number, count in enumerate(self._counted):
            counting: Sequence[int] = self._edges[number][:count]
            if landings and (passed := landings.keys() & counting):
                counting = list({*counting, *map(landings.__getitem__, passed)} - {number})
            inlinks.update(counting)
        listed = {self._aliases.get(url, url) for url in self.listed}
        for number, row in enumerate(self._rows):
            row.inlinks, row.in_sitemap = inlinks[number], row.url in listed
            row.excluded = self._whyExcluded(row)
            row.indexable = row.excluded is None

    def _follow(self, first: PageRow) -> PageRow:
        row = self.row(first.url) or first
        while row.location and not row.error and first.hops <= MAX_REDIRECTS:
            first.hops += 1
            row = self.row(row.location) or PageRow(row.location.partition("#")[0])
        first.final = row.url
        return row

    def _whyExcluded(self, row: PageRow) -> str | None:
        if row.location:
            return "redirect"
        if not row.works:
            return "error"
        if row.isNoindex or (self.folder and row.url == self.folder + "404.html"):
            return "noindex"
        if row.canonical and urls.isWeb(row.canonical) and self.landing(row.canonical) is not row:
            return "canonical"
        return None

    def _measureDepths(self) -> None:
        """A crawl's own depths count a sitemap's entry as a link, and would make every listed page shallow."""
        homes = [self.folder + name for name in ("index.html", "index.htm")] if self.folder else self.run.targets
        queue = deque((self._numbers[url], 0) for url in homes if url in self._numbers)
        if not any(self._edges[number] or self._rows[number].location for number, _ in queue):  # as from a sitemap
            roots = (self._numbers.get(urls.originOf(url) + "/") for url in self.run.targets[:1])
            queue.extend((number, 0) for number in roots if number is not None)
        seen = {number for number, _ in queue}
        while queue:
            number, depth = queue.popleft()
            row = self._rows[number]
            if row.depth is None:
                row.depth = depth
                onward = self._aliases.get(row.url) or (row.location or "").partition("#")[0]
                if onward in self._numbers:
                    queue.appendleft((self._numbers[onward], depth))
                if not seen.issuperset(edges := self._edges[number]):
                    queue.extend((each, depth + 1) for each in edges if each not in seen)
                    seen.update(edges)

    def _outdatedNote(self) -> Iterator[str]:
        if self.outdated:
            yield (
                f"An older walker stored {counted(self.outdated, 'page')} without description, language, translations, "
                f"structured data and images. `walker crawl --store {self.path} --refresh` adds them."
            )
