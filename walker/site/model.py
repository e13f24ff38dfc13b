"""`Site`, which answers every question about what a page is to its site."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from walker._util.jsontext import JSON, JSONObject, pack, unpack
from walker._util.lazy import lazy
from walker._util.progress import Progress, counted
from walker.document.blocks import isCurrent
from walker.errors import StoreError, UsageError
from walker.model import urls
from walker.model.link import LinkRow
from walker.model.page import Page
from walker.policy.filters import Scope
from walker.policy.traps import TRAP_FACT
from walker.site.boilerplate import Boilerplate
from walker.site.coverage import Coverage
from walker.site.folders import FOLDER_FACT
from walker.site.rows import KIND, PageRow, Selection
from walker.site.summaries import FOLLOW, LOAD, NAME, ROLES, References, hashOf, idsIn
from walker.site.update import PATIENCE, isNearlyCurrent, update
from walker.store.rows import Values, storable
from walker.store.runs import Run
from walker.store.sqlite.database import transaction
from walker.store.sqlite.reader import StoredCrawl

_EVERY_ROW = Selection()
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_SHOWN = "FROM site_pages WHERE run = ? AND aliasOf IS NULL"
_LAST_RESULT = """SELECT id, url, fetched_at, elapsed, (SELECT digest FROM contents WHERE id = content)
                  FROM results ORDER BY id DESC LIMIT 1"""
_WITHOUT_MARKUP = """SELECT 1 FROM results JOIN contents ON contents.id = content WHERE run = ? AND source IS NULL
                     AND content_type = 'text/html' AND (status = 304 OR status = 200 AND size > 0) LIMIT 1"""


class PageLink(NamedTuple):
    """A link on `page`, and the status of its `url` if that was requested."""

    page: str
    url: str
    kind: str
    text: str
    rel: str
    line: int | None
    raw: str
    status: int | None


class LinkTarget(NamedTuple):
    """The links to one URL, summed up."""

    #: The nearest page that has one, and the depth that this gives the URL.
    parent: str
    depth: int
    kinds: set[str]
    #: Those of the links that are not for assets.
    fragments: set[str]


class Site:
    """
    The site that a crawl file's latest run saw.

    While a refresh is under way or cut off, its documents include those that only the run before has reached.

    The answers are kept in the file. The first question that needs them brings them up to date. Every call blocks.
    `mayLag` is for watching a large crawl that is running: its rows may then lack the last twentieth of the results.
    """

    def __init__(self, stored: StoredCrawl, progress: Progress | None = None, *, mayLag: bool = False) -> None:
        self.stored = stored
        self.run = latest = stored.run
        self.progress = progress
        self._mayLag = mayLag and latest.ending is None
        self._isUpToDate = False
        self._coverage = Coverage(stored)
        alike = [run for run in stored.runs if (run.targets, run.settings) == (latest.targets, latest.settings)]
        isCutOff = latest.ending in (None, "stopped", "aborted")
        self._runs = [*[run for run in alike if run.finished and isCutOff][-1:], latest]

    @lazy
    def stamp(self) -> str:
        """The id of the latest run, the number of its results, and a hash. It changes whenever the crawl does."""
        (results,) = next(self.stored.query("SELECT count(*) FROM results WHERE run = ?", [self.run.id]))
        state = self._runs, list(self.stored.query(_LAST_RESULT)), self.folder
        return f"{self.run.id} {results} {hashOf(repr(state))}"

    @lazy
    def facts(self) -> JSONObject:
        """What the crawl has learnt, less its many observations of traps, which no report needs."""
        return self.stored.facts(without=TRAP_FACT)

    @lazy
    def folder(self) -> str | None:
        """The address of the folder that was crawled, if it was one."""
        return cast("str | None", self.stored.fact(FOLDER_FACT))

    @lazy
    def boilerplate(self) -> Boilerplate:
        return Boilerplate(self.documents(), self.remember)

    def coverage(self, run: Run | None = None) -> Coverage:
        return Coverage(self.stored, run) if run else self._coverage

    def update(self) -> None:
        """Bring the tables up to date now, so that a later report need not."""
        if not (self._isUpToDate or (self._mayLag and isNearlyCurrent(self.stored, self.stamp))):
            update(self.stored, self._runs, self.stamp, self.folder, self.progress)
        self._isUpToDate = True

    @lazy
    def isOwn(self) -> Callable[..., bool]:
        """The test of whether a URL, wanted as a kind of link, is in the crawl's scope. It outlasts the open file."""
        scope, folder = Scope(self.run.settings.get("scope", "host"), lambda key, value: None), self.folder
        for key, value in self.facts.items():
            scope.notifyFact(key, value)
        if folder:
            scope.notifyTarget(folder)
        # Nothing above a folder's address is its own, not even an asset.
        return lambda url, kind="link": urls.isWeb(url) and scope.contains(url, "link" if folder else kind)

    # Rows

    def rows(self, selection: Selection = _EVERY_ROW, offset: int = 0, limit: int | None = None) -> list[PageRow]:
        """The rows of the URLs that the latest run requested."""
        sql = f"SELECT * {_SHOWN} AND {selection.condition} ORDER BY {selection.order} LIMIT ? OFFSET ?"
        bounds = min(2**62, -1 if limit is None else limit), min(2**62, offset)
        return list(map(PageRow.fromValues, self._query(sql, self.run.id, *selection.parameters, *bounds)))

    def requested(self) -> dict[str, PageRow]:
        """By URL, a row for each of the latest run's results, even for a second address in a folder."""
        rows = self._query("SELECT * FROM site_pages WHERE run = ? AND fetchedAt NOT NULL", self.run.id)
        return {values[0]: PageRow.fromValues(values) for values in rows}

    def kinds(self, selection: Selection = _EVERY_ROW) -> Counter[str]:
        """How many of `rows` are ``2xx``, ``3xx`` and so on, and how many ``failed``."""
        sql = f"SELECT {KIND}, count(*) {_SHOWN} AND {selection.condition} GROUP BY 1"
        return Counter(dict(self._query(sql, self.run.id, *selection.parameters)))

    def documents(self) -> list[PageRow]:
        """The HTML, plain text and PDF pages, in order of URL. Raises `StoreError` if there is none."""
        rows = list(map(PageRow.fromValues, self._query("SELECT * FROM site_pages WHERE isDocument ORDER BY url")))
        if not rows:
            raise StoreError(f"{self.stored.path} holds no page{'' if self.run.ending else ' yet'}")
        return rows

    def row(self, url: str) -> PageRow | None:
        for spelling in (url, url.partition("#")[0]):  # a rendered crawl's route is part of its URL
            sql = "SELECT * FROM site_pages WHERE url = (SELECT ifnull(aliasOf, url) FROM site_pages WHERE url = ?)"
            for values in self._query(sql, storable(spelling)):
                return PageRow.fromValues(values)
        return None

    def find(self, address: str) -> PageRow:
        """The row of a URL as someone types it, which may be a path. Raises `UsageError` if there is none."""
        for row in filter(None, map(self.row, self.spellingsOf(address))):
            return row
        raise UsageError(f"{urls.withoutUserinfo(address)} is not in the crawl: `walker why` says why not")

    def spellingsOf(self, address: str) -> Iterator[str]:
        """The URLs that someone may mean by an address or a path, the likeliest first."""
        for base in [self.folder] if self.folder else dict.fromkeys(map(urls.originOf, self.run.targets)):
            for spelling in (address, f"{base.partition(':')[0]}://{address}"):
                url = storable(urls.join(base, spelling) or "")
                yield from (url, url.partition("#")[0])  # a rendered crawl's route is part of its URL

    @lazy
    def aliases(self) -> dict[str, str]:
        """In a folder, each file's own URL by its other addresses."""
        return dict(self._query("SELECT url, aliasOf FROM site_pages WHERE aliasOf NOT NULL")) if self.folder else {}

    @lazy
    def listed(self) -> set[str]:
        """The URLs in the site's sitemaps, whether or not they were requested."""
        return {url for (url,) in self._query("SELECT url FROM site_links WHERE role = 'list'")}

    @lazy
    def outdated(self) -> int:
        """How many HTML pages an older walker stored without their metadata."""
        rows = self._query(f"SELECT * {_SHOWN} AND words NOT NULL AND NOT hasProfile", self.run.id)
        return sum(PageRow.fromValues(values).isPage for values in rows)

    @lazy
    def notes(self) -> list[str]:
        """Sentences on what the rows lack."""
        outdated = (
            f"An older walker stored {self.outdated:,} page{'s' * (self.outdated != 1)} without description, language, "
            f"translations, structured data and images. `walker crawl --store {self.stored.path} --refresh` adds them."
        )
        return self.coverage().warnings() + [outdated] * bool(self.outdated)

    # Pages

    def read(self, url: str) -> Page:
        """A stored page. Raises `KeyError` if the URL gave none."""
        results = (self.stored.result(url, run) for run in reversed(self._runs))
        if (result := next(filter(None, results), None)) is None or result.page is None:
            raise KeyError(url)
        return result.page

    def lacksMarkup(self) -> bool:
        """Whether some HTML page was stored without its source."""
        return any(self.stored.query(_WITHOUT_MARKUP, [self.run.id]))

    def textOf(self, url: str) -> str:
        """A page's text, which is quicker than `read`."""
        text, outline = self._contentOf(url, "text, outline", ("", ""))
        return self.read(url).text if text and not isCurrent(outline) else str(text)

    def anchorsOf(self, url: str, run: Run | None = None) -> frozenset[str]:
        return frozenset(unpack(self._contentOf(url, "anchors", ("[]",), [run or self.run])[0]))

    def referencesOf(self, url: str) -> References:
        return References(*self._contentOf(url, "links, invalid_links, profile", ()))

    def remember(self, name: str, function: Callable[[Page], JSON], pages: Iterable[str] | None = None) -> JSONObject:
        """
        By URL, what `function` gives for each of `pages`, or for each of the latest run's. Empty values are left out.

        They are kept in the file under `name`, so `function` is called only for the pages that have changed.
        """
        among, parameter = ("run = ?", self.run.id) if pages is None else (f"url {_IN_LIST}", pack(list(pages)))
        sql = f"SELECT url, version FROM site_pages WHERE version NOT NULL AND {among}"
        versions: dict[str, int] = dict(self._query(sql, parameter))
        notes = list(self._query("SELECT url, version, value FROM site_notes WHERE name = ?", name))
        values = {url: value for url, version, value in notes if versions.get(url) == version}
        stale = [(name, url) for url, _, _ in notes if url not in values]
        unread = counted([url for url in versions if url not in values], "reading", self.progress)
        new = {url: pack(function(self.read(url))) for url in unread}
        if new or stale:
            with suppress(StoreError), transaction(self.stored.path, PATIENCE) as database:
                database.executemany("DELETE FROM site_notes WHERE name = ? AND url = ?", stale)
                rows = ((name, url, versions[url], value) for url, value in new.items())
                database.executemany("REPLACE INTO site_notes VALUES (?, ?, ?, ?)", rows)
        return {url: value for url, text in sorted((values | new).items()) if (value := unpack(text))}

    # Links

    def targets(self) -> dict[str, LinkTarget]:
        """All that the latest run's pages and their metadata refer to, but for links that are exempt from checks."""
        targets: dict[str, LinkTarget] = {}
        sql = """SELECT url, parent, depth, kind, CASE role WHEN 'load' THEN '' ELSE fragment END FROM site_links
                 WHERE parent NOT NULL AND NOT exempt ORDER BY depth, parent, url"""
        for url, parent, depth, kind, fragment in self._query(sql):
            target = targets.get(url) or targets.setdefault(url, LinkTarget(parent, depth, set(), set()))
            target.kinds.add(kind)
            target.fragments.update([fragment] if fragment else ())
        return targets

    def pagesLinkingTo(self, addresses: Iterable[str]) -> list[str]:
        """The pages that refer to any of the URLs, in any way."""
        return [page for page, _ in self._linking(addresses, ROLES)]

    def referrersOf(self, url: str) -> list[str]:
        """The other pages that link to a URL or load it, straight or through redirects."""
        return [page for page, _ in self._linking(self._waysTo(url), (FOLLOW, LOAD, NAME)) if page != url]

    def inlinksOf(self, url: str, pages: Iterable[str] | None = None) -> list[PageLink]:
        """Every reference to a URL on its `referrersOf`, or only on `pages`."""
        ways, linking = self._waysTo(url), self.referrersOf(url) if pages is None else pages
        return [link for page in linking for link in self.outlinksOf(page, ways)]

    def outlinksOf(self, page: str, addresses: Collection[str] | None = None) -> list[PageLink]:
        """Every reference on a page, its assets too, or only those to `addresses`."""
        return self._described(page, unpack(self._contentOf(page, "links", ("[]",))[0]), addresses)

    def linksTo(self, addresses: Iterable[str], most: int | None = None) -> Iterator[PageLink]:
        """The references to some URLs. With `most`, each URL's are from that many pages that link to it or load it."""
        taken: Counter[str] = Counter()
        for page, found in self._linking(addresses, (FOLLOW, LOAD) if most else ROLES, exempt=False):
            if wanted := {url for url in found if taken[url] != most}:
                taken.update(wanted)
                yield from self._described(page, self.referencesOf(page).rows(), wanted)

    def orphans(self) -> set[str]:
        """The working URLs to which the site's sitemaps lead, and no page does."""
        listed = "SELECT final FROM site_pages WHERE in_sitemap"
        sql = f"SELECT url FROM site_pages WHERE url IN ({listed}) AND NOT inlinks AND status = 200 AND error IS NULL"
        return {url for (url,) in self._query(sql)}

    def graph(self) -> dict[str, tuple[str, ...]]:
        """For each document, the other documents to which its links lead, in order."""
        # One string for each URL, however many links it has.
        documents = {url: url for (url,) in self._query("SELECT url FROM site_pages WHERE isDocument")}
        sql = "SELECT id, final FROM site_links JOIN site_pages USING (url) WHERE role = 'follow'"
        ends = {number: documents[final] for number, final in self._query(sql) if final in documents}
        links = (each for each in self._query("SELECT url, links FROM site_summaries") if each[0] in documents)
        linked = ((url, set(filter(None, map(ends.get, idsIn(ids))))) for url, ids in links)
        return {url: tuple(sorted(others - {url})) for url, others in linked}

    def _linking(
        self, addresses: Iterable[str], roles: Sequence[str], *, exempt: bool = True
    ) -> Iterator[tuple[str, set[str]]]:
        """Each page of the latest run that has such links, in order of URL, with their URLs. No page is read."""
        sql = f"SELECT id, url FROM site_links WHERE url {_IN_LIST} AND role {_IN_LIST} AND exempt <= ?"
        links: dict[int, str] = dict(self._query(sql, pack(list(addresses)), pack(roles), exempt))
        wanted = set(links)
        sql = "SELECT url, links FROM site_pages JOIN site_summaries USING (url) WHERE run = ? ORDER BY url"
        for page, ids in self._query(sql, self.run.id) if links else ():
            if found := wanted.intersection(idsIn(ids)):
                yield page, {links[number] for number in found}

    def _waysTo(self, url: str) -> set[str]:
        return {url, *(each for (each,) in self._query("SELECT url FROM site_pages WHERE final = ?", storable(url)))}

    def _described(self, page: str, links: Iterable[LinkRow], addresses: Collection[str] | None) -> list[PageLink]:
        links = [link for link in links if link[2] != "redirect" and (addresses is None or link[0] in addresses)]
        statuses = {url: row.status for url in {link[0] for link in links} if (row := self.row(url))}
        return [
            PageLink(page, url, kind, text, rel, line, raw, statuses.get(url))
            for url, _, kind, raw, text, rel, line in links
        ]

    def _contentOf(self, url: str, columns: str, default: Values, runs: Sequence[Run] = ()) -> Values:
        for run in reversed(runs or self._runs):
            joined = f"{self.stored.tableOf(run)} LEFT JOIN contents ON contents.id = content"
            sql = f"SELECT content, contents.id, {columns} FROM {joined} WHERE run = ? AND url = ? AND content NOT NULL"
            for row in self.stored.query(sql, [run.id, url]):
                return (
                    row[2:]
                    if row[1]
                    else tuple(getattr(self.stored.content(row[0]), name) for name in columns.split(", "))
                )
        return default

    def _query(self, sql: str, *parameters: object) -> Iterator[Values]:
        self.update()
        return self.stored.query(sql, parameters)
