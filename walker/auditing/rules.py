"""
The built-in rules, the gravest first.

Each has its name, its severity, why it matters, how to mend it, and a function that yields each URL that breaks it with
what is wrong there.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from datetime import UTC, datetime
from typing import TypeAlias

from walker.auditing.model import AuditedSite, Rule, failureOf
from walker.formats.listing import counted, shortened
from walker.model import urls
from walker.policy.health import CERTIFICATE_FACT
from walker.policy.traps.addresses import isPaged
from walker.site.rows import PageRow

Found: TypeAlias = Iterator[tuple[str, str]]

RULES: list[Rule] = []

_DAY = 86400
_LONGEST_QUOTE = 80
# A language, a script and a region. The United Kingdom's code is GB.
_LANGUAGE_TAG = re.compile(r"x-default|[a-z]{2,3}(?:-[a-z]{4})?(?:-(?!uk$)(?:[a-z]{2}|\d{3}))?", re.IGNORECASE)
_EXCLUSIONS = {"noindex": "says noindex", "canonical": "names another canonical URL"}


def _rule(
    name: str, severity: str, why: str, remedy: str, threshold: float | None = None, unit: str = "count"
) -> Callable[[Callable[..., Found]], None]:
    return lambda find: RULES.append(Rule(name, severity, why, remedy, find, threshold, unit))


@_rule(
    "link-broken",
    "error",
    "Readers who follow the link get an error.",
    "Correct the link, or redirect the address. `walker check` finds broken images and external links too.",
)
def linkBroken(site: AuditedSite) -> Found:
    """A redirect's destination is not reported a second time, unless a page links to it too."""
    for row in site.rows:
        if not row.works and (row.target or row.url in site.linked) and (failure := failureOf(site.endOf(row.url))):
            isRedirected = row.hops and "without end" not in failure
            yield row.url, f"it redirects to {row.final}, which {failure}" if isRedirected else f"it {failure}"


@_rule(
    "canonical-broken",
    "error",
    "Search engines are told to list a page that does not work, and may then list neither.",
    "Make the canonical URL the page's own public address.",
)
def canonicalBroken(site: AuditedSite) -> Found:
    unknown = set()
    for page in (row for row in site.rows if row.canonical and row.isPage):
        assert page.canonical
        if not urls.isWeb(page.canonical):
            yield page.url, f"its canonical URL is {page.canonical}, which is not a web address"
        elif (end := site.endOf(page.canonical)) is None:
            unknown.add(page.canonical)
        elif failure := failureOf(end):
            yield page.url, f"its canonical URL is {page.canonical}, which {failure}"
    _noteUnknown(site, unknown, "canonical URL")


@_rule(
    "canonical-conflict",
    "error",
    "Search engines ignore canonical URLs that disagree.",
    "Keep one canonical link. A theme and a plugin may each be adding one.",
)
def canonicalConflict(site: AuditedSite) -> Found:
    conflicting = (row for row in site.rows if row.canonicals)
    return ((page.url, f"it has the canonical URLs {' and '.join(page.canonicals[:3])}") for page in conflicting)


@_rule(
    "hreflang-broken",
    "error",
    "Readers of that language are sent to a page that does not work.",
    "Correct the hreflang link, or remove it.",
)
def hreflangBroken(site: AuditedSite) -> Found:
    unknown = set()
    for page in site.pages:
        for language, url in site.translationsOf(page).items():
            if not urls.isWeb(url):
                yield page.url, f"its {language} version is {url}, which is not a web address"
            elif (end := site.endOf(url)) is None:
                unknown.add(url)
            elif failure := failureOf(end):
                yield page.url, f"its {language} version is {url}, which {failure}"
    _noteUnknown(site, unknown, "translation")


@_rule(
    "noindex-in-sitemap",
    "error",
    "The sitemap asks search engines to list a page that forbids it, so one of the two is wrong.",
    "Remove the noindex, or take the page out of the sitemap.",
)
def noindexInSitemap(site: AuditedSite) -> Found:
    return (
        (row.url, "a sitemap lists it, but it says noindex") for row in site.rows if row.in_sitemap and row.isNoindex
    )


@_rule(
    "title-missing",
    "error",
    "Search results, tabs and bookmarks have nothing to call the page.",
    "Add a title element that says what the page is.",
)
def titleMissing(site: AuditedSite) -> Found:
    return ((page.url, "it has no title") for page in site.pages if not page.title)


@_rule(
    "structured-data-invalid",
    "error",
    "Search engines drop the whole script, and the rich result with it.",
    "Write the script with a JSON encoder. Look for a last comma or a bare quote.",
)
def structuredDataInvalid(site: AuditedSite) -> Found:
    invalid = (page for page in site.pages if page.jsonLDErrors)
    return ((page.url, f"its JSON-LD is not JSON: {'; '.join(page.jsonLDErrors[:3])}") for page in invalid)


@_rule("mixed-content", "error", "Browsers block or upgrade what an https page loads over http.", "Load it over https.")
def mixedContent(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.insecureAssets and row.isPage):
        first, *others = page.insecureAssets
        yield page.url, f"it loads {first}{f' and {len(others):,} more' if others else ''} over http"


@_rule(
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


@_rule(
    "content-duplicate",
    "warning",
    "Search engines list one of the copies, and it may not be the one you want.",
    "Redirect the copies, or give them a canonical link to the original.",
)
def contentDuplicate(site: AuditedSite) -> Found:
    return _duplicates(site, lambda page: page.fingerprint, lambda page: "its main content")


@_rule(
    "title-duplicate",
    "warning",
    "Readers cannot tell the pages apart in search results or tabs.",
    "Give each page a title of its own.",
)
def titleDuplicate(site: AuditedSite) -> Found:
    return _duplicates(site, lambda page: page.title, lambda page: f"the title {_quoted(page.title)}")


@_rule("orphan", "warning", "Readers cannot get to the page from the home page.", "Link to it, or remove it.")
def orphan(site: AuditedSite) -> Found:
    if not site.isWalkedWhole or not site.table.run.settings.get("followLinks", True):
        site.notes.append("Orphans were not looked for, since the crawl did not get to every link.")
    elif not any(page.depth == 0 for page in site.rows if page.isPage):
        site.notes.append("Orphans were not looked for, since there is no home page to start from.")
    else:
        for page in (page for page in site.pages if page.depth is None):
            links = "only other orphans link to it" if page.inlinks else "no page links to it"
            yield page.url, f"a sitemap lists it, but {links}" if page.in_sitemap else links


@_rule(
    "redirect-chain",
    "warning",
    "Each redirect costs the reader a round trip.",
    "Link to the final address, and make the first redirect go straight there.",
)
def redirectChain(site: AuditedSite) -> Found:
    for row in (row for row in site.rows if row.hops > 1 and (row.target or row.url in site.linked)):
        if not ((end := site.table.row(row.final)) and end.location):
            yield row.url, f"it takes {row.hops} redirects to reach {row.final}"


@_rule(
    "canonical-not-indexable",
    "warning",
    "Search engines are told to list a page that cannot be listed.",
    "Name the address at which the original really is.",
)
def canonicalNotIndexable(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.canonical and row.isPage and not row.isNoindex):
        named, end = site.answerOf(page.canonical or ""), site.endOf(page.canonical or "")
        if named and end and end.works and named is not page and (reason := _whyNotListed(named)):
            yield page.url, f"its canonical URL is {page.canonical}, which {reason}"


@_rule(
    "sitemap-entry-wrong",
    "warning",
    "Search engines trust a sitemap less if it lists what they cannot index.",
    "List only the final, canonical addresses of pages that work.",
)
def sitemapEntryWrong(site: AuditedSite) -> Found:
    for row in (row for row in site.rows if row.in_sitemap and not row.indexable and not row.isNoindex):
        if reason := failureOf(site.endOf(row.url)) or _whyNotListed(row):
            yield row.url, f"a sitemap lists it, but it {reason}"
    for url in (url for url in site.table.listed if not site.table.row(url)):
        if (skip := site.stored.skip(url)) and skip.reason == "robots" and "is down" not in skip.rule:
            yield url, f"a sitemap lists it, but robots.txt forbids it ({skip.rule})"


@_rule(
    "hreflang-no-return",
    "warning",
    "Search engines ignore a translation that does not name the page in return.",
    "Give every version the same set of hreflang links.",
)
def hreflangNoReturn(site: AuditedSite) -> Found:
    for page in site.pages:
        others = {
            end.url: (language, end) for language, url in site.translationsOf(page).items() if (end := site.endOf(url))
        }
        for language, other in others.values():
            named = site.translationsOf(other).values()
            isMissing = other is not page and other.works and other.hasProfile and page.url not in named
            if isMissing and not any(site.table.landing(url) is page for url in named):
                yield page.url, f"its {language} version, {other.url}, does not name it in return"


@_rule(
    "hreflang-invalid",
    "warning",
    "Search engines ignore a code that they do not know.",
    "Use a code such as de or en-GB, or x-default.",
)
def hreflangInvalid(site: AuditedSite) -> Found:
    named = ((page.url, language) for page in site.pages for language in site.translationsOf(page))
    return ((url, f'"{tag}" is not a language code') for url, tag in named if not _LANGUAGE_TAG.fullmatch(tag))


@_rule(
    "h1-missing",
    "warning",
    "People who use a screen reader find a page's content by its main heading.",
    "Mark the page's main heading as h1.",
)
def h1Missing(site: AuditedSite) -> Found:
    return ((page.url, "it has no h1 with text") for page in site.pages if not page.h1 and page.words is not None)


@_rule(
    "lang-missing",
    "warning",
    "Screen readers and translators have to guess the language.",
    'Add it to the html element, as in lang="en".',
)
def langMissing(site: AuditedSite) -> Found:
    return ((page.url, "its html element has no lang") for page in site.profiled if not page.lang)


@_rule(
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


@_rule(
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


@_rule(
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


@_rule(
    "description-duplicate",
    "notice",
    "The pages look alike in search results.",
    "Give each page a description of its own, or none.",
)
def descriptionDuplicate(site: AuditedSite) -> Found:
    return _duplicates(site, lambda page: page.description, lambda page: f"the description {_quoted(page.description)}")


@_rule(
    "description-missing",
    "notice",
    "Search engines and sharing sites choose the page's summary themselves.",
    "Add a meta description of a sentence or two.",
)
def descriptionMissing(site: AuditedSite) -> Found:
    return ((page.url, "it has no description") for page in site.profiled if not page.description)


@_rule(
    "page-deep",
    "notice",
    "Few readers, and few crawlers, go that far.",
    "Link to it from a page nearer the home page.",
    4,
)
def pageDeep(site: AuditedSite, most: float) -> Found:
    """The later pages of a list are deep by design."""
    deep = (page for page in site.pages if page.depth and page.depth > most and not isPaged(page.url))
    return ((page.url, f"it is {page.depth} links from the start") for page in deep)


@_rule(
    "not-in-sitemap",
    "notice",
    "Search engines are slower to find a page that the sitemap leaves out.",
    "List it, or mark it noindex if it is not meant to be found.",
)
def notInSitemap(site: AuditedSite) -> Found:
    unread = [url for url in site.table.gaps if (row := site.table.row(url)) is None or row.purpose == "sitemap"]
    if site.table.listed and (unread or not site.table.run.finished):
        site.notes.append("Pages that no sitemap lists were not looked for, since not every sitemap was read.")
    elif site.table.listed:
        for page in (page for page in site.pages if not (page.in_sitemap or isPaged(page.url))):
            yield page.url, "no sitemap lists it"


@_rule(
    "viewport-missing",
    "notice",
    "Phones show the page at the width of a desktop.",
    'Add <meta name="viewport" content="width=device-width, initial-scale=1">.',
)
def viewportMissing(site: AuditedSite) -> Found:
    return ((page.url, "it has no viewport") for page in site.profiled if not page.hasViewport)


@_rule("title-long", "notice", "Search results cut a long title short.", "Put what matters first, or shorten it.", 70)
def titleLong(site: AuditedSite, most: float) -> Found:
    lengths = ((page.url, len(page.title or "")) for page in site.pages)
    return ((url, f"its title has {length} characters") for url, length in lengths if length > most)


@_rule(
    "description-long",
    "notice",
    "Search results cut a long description short.",
    "Put what matters first, or shorten it.",
    200,
)
def descriptionLong(site: AuditedSite, most: float) -> Found:
    lengths = ((page.url, len(page.description or "")) for page in site.pages)
    return ((url, f"its description has {length} characters") for url, length in lengths if length > most)


@_rule(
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


@_rule(
    "hsts-missing",
    "notice",
    "A reader who types the bare address is first sent over http.",
    "Have the server send the header on every https answer.",
)
def hstsMissing(site: AuditedSite) -> Found:
    """The header holds for a whole host, so one page of each is looked at."""
    pages = () if site.table.folder else reversed(site.pages)
    for url in {urls.originOf(page.url): page.url for page in pages if page.url.startswith("https:")}.values():
        if "strict-transport-security" not in site.read(url).headers:
            yield url, "it has no Strict-Transport-Security header"


def _duplicates(site: AuditedSite, key: Callable[[PageRow], Hashable], name: Callable[[PageRow], str]) -> Found:
    """Find the pages that share a `key`. Two translations, such as for Britain and for Ireland, rightly may."""
    byKey: defaultdict[Hashable, list[PageRow]] = defaultdict(list)
    for page in filter(key, site.pages):
        byKey[key(page)].append(page)
    for alike in (alike for alike in byKey.values() if len(alike) > 1):
        for page in alike:
            translations = {row.url for url in site.translationsOf(page).values() if (row := site.table.landing(url))}
            if other := next((each for each in alike if each is not page and each.url not in translations), None):
                more = f" and {counted(len(alike) - 2, 'other page')}" if len(alike) > 2 else ""
                yield page.url, f"it shares {name(page)} with {other.url}{more}"


def _quoted(text: str | None) -> str:
    return f'"{shortened(text or "", _LONGEST_QUOTE)}"'


def _whyNotListed(row: PageRow) -> str | None:
    return f"redirects to {row.final}" if row.hops else _EXCLUSIONS.get(row.excluded or "")


def _noteUnknown(site: AuditedSite, unknown: set[str], noun: str) -> None:
    if unknown:
        site.notes.append(f"Not requested: {counted(len(unknown), noun)} outside the crawl, such as {min(unknown)}")
