"""What an audit rule is, and the stored crawl as a rule sees it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from zope.interface import implementer

from walker._util.lazy import lazy
from walker.formats.listing import Referrer
from walker.interfaces import IAuditRule
from walker.model import urls
from walker.model.link import ASSET_KINDS
from walker.model.page import Page
from walker.policy.machines import FOR_A_SCRIPT
from walker.policy.robots import ROBOTS_FACT, RobotsRules
from walker.site.access import Access
from walker.site.model import Site
from walker.site.rows import PageRow, isForReaders
from walker.site.table import PageTable
from walker.store.sqlite.reader import StoredCrawl

Found: TypeAlias = Iterator[tuple[str, str]]

SEVERITIES = ("error", "warning", "notice")
#: The fact that holds what the canonical URLs and translations outside the crawl answered, as fields of a `PageRow`.
OUTSIDE_FACT = "audit outside"

_MOST_REFERRERS = 3
#: These statuses say that the client may not see a page, not that it is broken.
_REFUSALS = (401, 403, 429)


@implementer(IAuditRule)
@dataclass(frozen=True)
class Rule:
    """A built-in rule. `find` is given the site, and the `threshold` too if the rule has one."""

    name: str
    severity: str
    why: str
    remedy: str
    find: Callable[..., Iterable[tuple[str, str]]]
    threshold: float | None = None
    #: ``bytes``, ``seconds`` or ``count``.
    unit: str = "count"

    def audit(self, site: AuditedSite) -> Iterable[tuple[str, str]]:
        return self.find(site) if self.threshold is None else self.find(site, self.threshold)


def rule(
    name: str, severity: str, why: str, remedy: str, threshold: float | None = None, unit: str = "count"
) -> Callable[[Callable[..., Found]], Rule]:
    """Make a `Rule` of a function that yields each URL that breaks it, with what is wrong there."""
    return lambda find: Rule(name, severity, why, remedy, find, threshold, unit)


@implementer(IAuditRule)
class PageRule:
    """The base of a rule that looks at one page at a time. Set the four attributes, and define `auditPage`."""

    name: str
    severity = "warning"
    why: str
    remedy: str

    def audit(self, site: AuditedSite) -> Iterator[tuple[str, str]]:
        return ((page.url, detail) for page in site.documents() for detail in self.auditPage(page) or ())

    def auditPage(self, page: Page) -> Iterable[str] | None:
        """A sentence for each thing that is wrong with an indexable HTML page."""
        raise NotImplementedError("a PageRule must define auditPage(page)")


class AuditedSite:
    """The `Site` that `IAuditRule.audit` is given, with its rows in memory and the selections that rules share."""

    def __init__(self, stored: StoredCrawl, isIgnored: Callable[[str], bool] = lambda url: False) -> None:
        site, table = Site(stored), PageTable(stored)
        self.model, self.stored, self.table = site, stored, table
        self.access = Access(site, {row.url: row for row in table.rows}, isIgnored)
        self.coverage = site.coverage()
        #: Whether the run is finished, and no limit such as ``--max-depth`` kept it from a link.
        self.isWalkedWhole = table.run.finished and not self.coverage.isLimited
        #: Every URL that was requested, except views of other pages and those that only showed a sign-in page.
        self.rows = [row for row in table.rows if not row.isView and row.url not in self.access.locked]
        self.facts = site.facts
        #: What the rules could not look at, in sentences. A rule may add one.
        self.notes: list[str] = []

    @lazy
    def pages(self) -> list[PageRow]:
        """The indexable HTML pages, which are the ones whose content matters."""
        return [row for row in self.rows if row.indexable and row.isPage]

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
        views = {row.url for row in self.table.rows if row.isView}
        for link in self.model.linksTo(wanted, _MOST_REFERRERS + len(views)):
            if link.page in views or len(linked.get(link.url, ())) == _MOST_REFERRERS:
                continue
            isNewPage = link.url not in linked or linked[link.url][-1].page != link.page
            if isNewPage and (link.kind in ASSET_KINDS or isForReaders(link.kind, link.text, link.rel)):
                linked[link.url].append(Referrer(link.page, link.line, link.raw, link.text))
        return dict(linked)

    def translationsOf(self, page: PageRow) -> list[tuple[str, str]]:
        """Each language and URL that the page's markup, its headers or a sitemap gives for it."""
        return list(dict.fromkeys([*page.hreflang.items(), *self._translationsInSitemaps.get(page.url, ())]))

    @lazy
    def _translationsInSitemaps(self) -> Mapping[str, list[tuple[str, str]]]:
        found: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for sitemap in (row.url for row in self.rows if row.purpose in ("sitemap", "target") and not row.isPage):
            entry = ""
            for url, _, _, _, language, rel, _ in self.model.referencesOf(sitemap).rows():
                if rel == "sitemap" and language:
                    found[entry].append((language, url))
                else:
                    entry = row.url if (row := self.table.row(url)) else url
        return found

    @lazy
    def robots(self) -> dict[str, RobotsRules]:
        """By origin, what robots.txt tells Googlebot, which may not be what it tells walker."""
        files = (
            (key.removeprefix(ROBOTS_FACT), text) for key, text in self.facts.items() if key.startswith(ROBOTS_FACT)
        )
        return {origin: RobotsRules(text.encode(errors="replace"), "googlebot") for origin, text in files}

    def banOn(self, url: str) -> str | None:
        """The line of robots.txt that keeps search engines from `url`. An older store knows only what walker met."""
        if rules := urls.isWeb(url) and self.robots.get(urls.originOf(url)):
            return rules.refusal(url)
        skip = None if self.table.row(url) else self.stored.skip(url)
        return skip.rule if skip and skip.reason == "robots" and "is down" not in skip.rule else None

    def read(self, url: str) -> Page:
        """A page with its headers, links and text, and with its markup if the store has kept that."""
        return self.model.read(url)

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
        """The row of the URL at which `url`'s redirects end, in the crawl or outside it."""
        row = self.answerOf(url)
        return self.answerOf(row.final) if row and row.final not in ("", row.url) else row


def failureOf(row: PageRow | None) -> str | None:
    """Say how a URL fails, as in "answers 404". `row` is the one at which its redirects end."""
    if row is None or row.status in _REFUSALS or (row.error or "").startswith("not requested"):
        return None
    if row.location:
        return "redirects without end"
    if row.status and row.status >= 400:
        return f"answers {row.status}"
    return f"gives no answer ({row.error})" if row.error and not row.status else None
