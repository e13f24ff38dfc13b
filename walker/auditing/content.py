"""The built-in rules about what a page holds, and how it is served."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from datetime import UTC, datetime

from walker.auditing.model import AuditedSite, Found, rule
from walker.formats.listing import counted, shortened
from walker.model import urls
from walker.policy.health import CERTIFICATE_FACT
from walker.site.rows import PageRow

_DAY = 86400
_LONGEST_QUOTE = 80
_KEEPS_HTTPS = re.compile(r'max-age\s*=\s*"?0*[1-9]', re.IGNORECASE)


@rule(
    "title-missing",
    "error",
    "Search results, tabs and bookmarks have nothing to call the page.",
    "Add a title element that says what the page is.",
)
def titleMissing(site: AuditedSite) -> Found:
    return ((page.url, "it has no title") for page in site.pages if not page.title)


@rule(
    "structured-data-invalid",
    "error",
    "Search engines drop the whole script, and the rich result with it.",
    "Write the script with a JSON encoder. Look for a last comma or a bare quote.",
)
def structuredDataInvalid(site: AuditedSite) -> Found:
    invalid = (page for page in site.pages if page.jsonLDErrors)
    return ((page.url, f"its JSON-LD is not JSON: {'; '.join(page.jsonLDErrors[:3])}") for page in invalid)


@rule("mixed-content", "error", "Browsers block or upgrade what an https page loads over http.", "Load it over https.")
def mixedContent(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.insecureAssets and row.isPage):
        first, *others = page.insecureAssets
        yield page.url, f"it loads {first}{f' and {len(others):,} more' if others else ''} over http"


@rule(
    "certificate-expiring",
    "warning",
    "Browsers refuse the whole site once its certificate has expired.",
    "Renew the certificate, and find out why it was not renewed by itself.",
    28 * _DAY,
    "seconds",
)
def certificateExpiring(site: AuditedSite, least: float) -> Found:
    """Count from the day of the crawl, because the certificate may have been renewed after that."""
    crawled = datetime.fromisoformat(site.table.run.startedAt).timestamp()
    for key, expires in sorted(each for each in site.facts.items() if each[0].startswith(CERTIFICATE_FACT)):
        if expires - crawled < least:
            day, left = datetime.fromtimestamp(expires, UTC).date(), counted(round((expires - crawled) / _DAY), "day")
            yield key.removeprefix(CERTIFICATE_FACT) + "/", f"its certificate expires on {day}, {left} after the crawl"


@rule(
    "content-duplicate",
    "warning",
    "Search engines list one of the copies, and it may not be the one you want.",
    "Redirect the copies, or give them a canonical link to the original.",
)
def contentDuplicate(site: AuditedSite) -> Found:
    return _duplicates(site, lambda page: page.fingerprint, lambda page: "its main content")


@rule(
    "title-duplicate",
    "warning",
    "Readers cannot tell the pages apart in search results or tabs.",
    "Give each page a title of its own.",
)
def titleDuplicate(site: AuditedSite) -> Found:
    return _duplicates(site, lambda page: page.title, lambda page: f"the title {_quoted(page.title)}")


@rule(
    "h1-missing",
    "warning",
    "People who use a screen reader find a page's content by its main heading.",
    "Mark the page's main heading as h1.",
)
def h1Missing(site: AuditedSite) -> Found:
    return ((page.url, "it has no h1 with text") for page in site.pages if not page.h1 and page.words is not None)


@rule(
    "lang-missing",
    "warning",
    "Screen readers and translators have to guess the language.",
    'Add it to the html element, as in lang="en".',
)
def langMissing(site: AuditedSite) -> Found:
    return ((page.url, "its html element has no lang") for page in site.profiled if not page.lang)


@rule(
    "image-no-alt",
    "warning",
    "Screen readers read out the file's name instead.",
    'Describe the image in alt, or write alt="" if it is only decoration.',
)
def imageNoAlt(site: AuditedSite) -> Found:
    for page in (page for page in site.pages if page.imagesWithoutAlt):
        (source, line), *others = page.imagesWithoutAlt
        more = f", nor {'has' if len(others) == 1 else 'have'} {len(others):,} more" if others else ""
        yield page.url, f"the image {_quoted(source)} on line {line} has no alt{more}"


@rule(
    "page-heavy",
    "warning",
    "The page is slow to load and to draw, above all on a phone.",
    "Split the page, or move its inline data and images into files.",
    2_000_000,
    "bytes",
)
def pageHeavy(site: AuditedSite, most: float) -> Found:
    return (
        (page.url, f"its HTML is {page.size / 1e6:.2f} MB") for page in site.pages if page.size and page.size > most
    )


@rule(
    "page-slow",
    "warning",
    "Readers leave a page that keeps them waiting.",
    "Cache the page, or find what it waits for. If all are slow, crawl with a lower --per-host and compare.",
    2,
    "seconds",
)
def pageSlow(site: AuditedSite, most: float) -> Found:
    isRendered = any(site.table.run.settings.get(name) for name in ("render", "renderIfNeeded"))
    if isRendered:
        site.notes.append("Slow pages were not looked for, since a rendered page's time includes the browser's.")
    pages = () if isRendered or site.table.folder else (row for row in site.rows if row.isPage)
    return ((page.url, f"it took {page.elapsed:.1f} s") for page in pages if page.elapsed and page.elapsed > most)


@rule(
    "description-duplicate",
    "notice",
    "The pages look alike in search results.",
    "Give each page a description of its own, or none.",
)
def descriptionDuplicate(site: AuditedSite) -> Found:
    return _duplicates(site, lambda page: page.description, lambda page: f"the description {_quoted(page.description)}")


@rule(
    "description-missing",
    "notice",
    "Search engines and sharing sites choose the page's summary themselves.",
    "Add a meta description of a sentence or two.",
)
def descriptionMissing(site: AuditedSite) -> Found:
    return ((page.url, "it has no description") for page in site.profiled if not page.description)


@rule(
    "viewport-missing",
    "notice",
    "Phones show the page at the width of a desktop.",
    'Add <meta name="viewport" content="width=device-width, initial-scale=1">.',
)
def viewportMissing(site: AuditedSite) -> Found:
    return ((page.url, "it has no viewport") for page in site.profiled if not page.hasViewport)


@rule("title-long", "notice", "Search results cut a long title short.", "Put what matters first, or shorten it.", 70)
def titleLong(site: AuditedSite, most: float) -> Found:
    lengths = ((page.url, len(page.title or "")) for page in site.pages)
    return ((url, f"its title has {length} characters") for url, length in lengths if length > most)


@rule(
    "description-long",
    "notice",
    "Search results cut a long description short.",
    "Put what matters first, or shorten it.",
    200,
)
def descriptionLong(site: AuditedSite, most: float) -> Found:
    lengths = ((page.url, len(page.description or "")) for page in site.pages)
    return ((url, f"its description has {length} characters") for url, length in lengths if length > most)


@rule(
    "image-heavy",
    "notice",
    "A large image delays its page.",
    "Scale it to the size at which it is shown, or compress it more.",
    1_000_000,
    "bytes",
)
def imageHeavy(site: AuditedSite, most: float) -> Found:
    images = (row for row in site.rows if row.works and (row.content_type or "").startswith("image/"))
    return ((row.url, f"it is {row.size / 1e6:.2f} MB") for row in images if row.size and row.size > most)


@rule(
    "hsts-missing",
    "notice",
    "A reader who types the bare address is first sent over http.",
    "Have the server send the header on every https answer.",
)
def hstsMissing(site: AuditedSite) -> Found:
    """The header holds for a whole host, so one page of each is looked at."""
    pages = () if site.table.folder else reversed(site.pages)
    for url in {urls.originOf(page.url): page.url for page in pages if page.url.startswith("https:")}.values():
        if not _KEEPS_HTTPS.search(site.read(url).headers.get("strict-transport-security", "")):
            yield url, "it has no Strict-Transport-Security header with a max-age above 0"


def _duplicates(site: AuditedSite, key: Callable[[PageRow], Hashable], name: Callable[[PageRow], str]) -> Found:
    """Find the pages that share a `key`. Two translations, such as for Britain and for Ireland, rightly may."""
    byKey: defaultdict[Hashable, list[PageRow]] = defaultdict(list)
    for page in filter(key, site.pages):
        byKey[key(page)].append(page)
    for alike in (alike for alike in byKey.values() if len(alike) > 1):
        for page in alike:
            translations = {row.url for _, url in site.translationsOf(page) if (row := site.table.landing(url))}
            if other := next((each for each in alike if each is not page and each.url not in translations), None):
                more = f" and {counted(len(alike) - 2, 'other page')}" if len(alike) > 2 else ""
                yield page.url, f"it shares {name(page)} with {other.url}{more}"


def _quoted(text: str | None) -> str:
    return f'"{shortened(text or "", _LONGEST_QUOTE)}"'
