"""The stored crawl as an audit's rules see it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from walker._util.lazy import lazy
from walker.formats.listing import Referrer
from walker.model.link import ASSET_KINDS
from walker.model.page import Page
from walker.policy.machines import FOR_A_SCRIPT
from walker.site.rows import PageRow, isForReaders
from walker.site.table import PageTable
from walker.store.sqlite.reader import StoredCrawl

#: The fact that holds what the canonical URLs and translations outside the crawl answered, as fields of a `PageRow`.
OUTSIDE_FACT = "audit outside"

_MOST_REFERRERS = 3
# As in /docs/index.html for /docs/, and in #/docs?id=setup for a place in the route #/docs.
_SUFFIX = re.compile(r"(?<=/)index\.(?:html?|php)$|(#[^?]*)\?.*")


class AuditedSite:
    """What `IAuditRule.audit` is given."""

    def __init__(self, table: PageTable, stored: StoredCrawl) -> None:
        self.table = table
        self.stored = stored
        #: Every URL that was requested.
        self.rows = table.rows
        self.facts = stored.facts()
        #: What the rules could not look at, in sentences. A rule may add one.
        self.notes: list[str] = []

    @lazy
    def pages(self) -> list[PageRow]:
        """The indexable HTML pages, which are the ones whose content matters."""
        return [row for row in self.rows if row.indexable and row.isPage and not self._isSecondAddress(row)]

    @lazy
    def profiled(self) -> list[PageRow]:
        """Those of `pages` whose metadata is known, which it is not in a store of format 1."""
        return [row for row in self.pages if row.hasProfile]

    @lazy
    def linked(self) -> dict[str, list[Referrer]]:
        """A few of the links that readers meet to each URL that fails, or redirects more than once."""
        wanted = {row.url for row in self.rows if row.hops > 1 or not (self.table.row(row.final) or row).works}
        wanted = {url for url in wanted if not FOR_A_SCRIPT.search(url)}
        linked: defaultdict[str, list[Referrer]] = defaultdict(list)
        for link in self.table.linksTo(wanted, self.stored, _MOST_REFERRERS):
            if link.url in linked and linked[link.url][-1].page == link.page:
                continue
            if link.kind in ASSET_KINDS or isForReaders(link.kind, link.text, link.rel):
                linked[link.url].append(Referrer(link.page, link.line, link.raw, link.text))
        return dict(linked)

    @lazy
    def isWalkedWhole(self) -> bool:
        """Whether the run is finished, and no limit such as ``--max-depth`` kept it from a link."""
        limited = self.stored.query("SELECT 1 FROM skipped WHERE reason = 'limit' LIMIT 1")
        return self.table.run.finished and not list(limited)

    def read(self, url: str) -> Page:
        """A page with its headers, links and text, and with its markup if the store has kept that."""
        result = self.stored.result(url)
        if result is None or result.page is None:
            raise KeyError(url)
        return result.page

    def documents(self) -> Iterator[Page]:
        """Each of `pages` that has its markup. This parses them all again, so it takes about as long as a crawl."""
        return (page for row in self.pages if (page := self.read(row.url)).parsed.hasSource)

    def answerOf(self, url: str) -> PageRow | None:
        """The row of a URL in the crawl, or of one outside it that the audit has requested."""
        if (row := self.table.row(url)) and (row.status or row.error):
            return row
        url = url.partition("#")[0]
        fields = self.facts.get(OUTSIDE_FACT, {}).get(url)
        return fields and PageRow(url, **fields)

    def endOf(self, url: str) -> PageRow | None:
        """`answerOf` the URL at which `url`'s redirects end."""
        row = self.answerOf(url)
        return self.answerOf(row.final) if row and row.final not in ("", row.url) else row

    def _isSecondAddress(self, row: PageRow) -> bool:
        """Whether it is a page that is judged already, under an address that every site of its kind gives it too."""
        first = self.table.row(_SUFFIX.sub(r"\1", row.url)) if "/index." in row.url or "#" in row.url else None
        isAlike = first and first.indexable and (first.title, first.fingerprint) == (row.title, row.fingerprint)
        return bool(isAlike) and first is not row
