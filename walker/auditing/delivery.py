"""The rules about how pages are reached and served."""

from __future__ import annotations

from datetime import UTC, datetime

from walker.auditing.content import Found
from walker.auditing.indexing import failureOf
from walker.auditing.site import AuditedSite
from walker.formats.listing import counted
from walker.model import urls
from walker.policy.health import CERTIFICATE_FACT
from walker.policy.loops.addresses import Address

_DAY = 86400


def linkBroken(site: AuditedSite) -> Found:
    """A redirect's own destination is reached only through it, and is not reported again."""
    for row in site.rows:
        if not row.works and (row.target or row.url in site.linked) and (failure := failureOf(site.endOf(row.url))):
            isRedirected = row.hops and "without end" not in failure
            yield row.url, f"it redirects to {row.final}, which {failure}" if isRedirected else f"it {failure}"


def redirectChain(site: AuditedSite) -> Found:
    for row in (row for row in site.rows if row.hops > 1 and (row.target or row.url in site.linked)):
        if not ((end := site.table.row(row.final)) and end.location):
            yield row.url, f"it takes {row.hops} redirects to reach {row.final}"


def mixedContent(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.insecureAssets and row.isPage):
        first, *others = page.insecureAssets
        yield page.url, f"it loads {first}{f' and {len(others):,} more' if others else ''} over http"


def pageHeavy(site: AuditedSite, most: float) -> Found:
    return (
        (page.url, f"its HTML is {page.size / 1e6:.2f} MB") for page in site.pages if page.size and page.size > most
    )


def imageHeavy(site: AuditedSite, most: float) -> Found:
    images = (row for row in site.rows if row.works and (row.content_type or "").startswith("image/"))
    return ((row.url, f"it is {row.size / 1e6:.2f} MB") for row in images if row.size and row.size > most)


def pageSlow(site: AuditedSite, most: float) -> Found:
    isRendered = any(site.table.run.settings.get(name) for name in ("render", "renderIfNeeded"))
    if isRendered:
        site.notes.append("Slow pages were not looked for, since a rendered page's time includes the browser's.")
    pages = () if isRendered or site.table.folder else (row for row in site.rows if row.isPage)
    return ((page.url, f"it took {page.elapsed:.1f} s") for page in pages if page.elapsed and page.elapsed > most)


def pageDeep(site: AuditedSite, most: float) -> Found:
    """The later pages of a list are deep by design."""
    deep = (page for page in site.pages if page.depth and page.depth > most and not Address(page.url).isPaged)
    return ((page.url, f"it is {page.depth} links from the start") for page in deep)


def certificateExpiring(site: AuditedSite, least: float) -> Found:
    """It goes by the day of the crawl, since the certificate may have been renewed since."""
    crawled = datetime.fromisoformat(site.table.run.startedAt).timestamp()
    for key, expires in sorted(each for each in site.facts.items() if each[0].startswith(CERTIFICATE_FACT)):
        if expires - crawled < least:
            day, left = datetime.fromtimestamp(expires, UTC).date(), counted(round((expires - crawled) / _DAY), "day")
            yield key.removeprefix(CERTIFICATE_FACT) + "/", f"its certificate expires on {day}, {left} after the crawl"


def hstsMissing(site: AuditedSite) -> Found:
    """The header holds for a whole host, so one page of each is looked at."""
    pages = () if site.table.folder else reversed(site.pages)
    for url in {urls.originOf(page.url): page.url for page in pages if page.url.startswith("https:")}.values():
        if "strict-transport-security" not in site.read(url).headers:
            yield url, "it has no Strict-Transport-Security header"
