"""
The built-in rules, the gravest first.

Each has its name, its severity, why it matters, how to mend it, and a function that yields each URL that breaks it with
what is wrong there.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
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
_LANGUAGE_TAG = re.compile(r"([a-z]{2})(?:-([a-z]{4}))?(?:-([a-z]{2}))?", re.IGNORECASE)
_KEEPS_HTTPS = re.compile(r'max-age\s*=\s*"?0*[1-9]', re.IGNORECASE)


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
    named = ((row.url, "its canonical URL", row.canonical) for row in site.rows if row.canonical and row.works)
    return _brokenAmong(site, named, "canonical URL")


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
    named = ((page.url, f"its {tag} version", url) for page in site.pages for tag, url in site.translationsOf(page))
    return _brokenAmong(site, named, "translation")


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
    for page in (row for row in site.rows if row.works and not row.isNoindex):
        if (
            page.canonical
            and site.answerOf(page.canonical) is not page
            and (why := _whyNotListed(site, page.canonical))
        ):
            yield page.url, f"its canonical URL is {page.canonical}, which {why}"


@_rule(
    "link-outside-head",
    "warning",
    "Search engines ignore a canonical or hreflang link that is not in the head.",
    "Move it there. An element such as div or img ends the head early.",
)
def linkOutsideHead(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.linksInBody and not row.isNoindex):
        yield page.url, "its {} link on line {} is in the body".format(*page.linksInBody[0])


@_rule(
    "start-not-indexable",
    "warning",
    "Search engines may not list the site's start page. That setting is often left over from a staging site.",
    "Remove the noindex, or the line in robots.txt.",
)
def startNotIndexable(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.depth == 0 and row.isPage):
        if page.isNoindex or site.banOn(page.url):
            yield page.url, f"it {_whyNotListed(site, page.url)}"


@_rule(
    "robots-blocked",
    "warning",
    "Search engines cannot see a noindex, or draw a page with its scripts and styles, unless they may request them.",
    "Allow the URL in robots.txt.",
)
def robotsBlocked(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.isNoindex and row.depth != 0):
        if ban := site.banOn(page.url):
            yield page.url, f"it says noindex, but is forbidden by {ban}"
    for url, target in site.model.targets().items() if any(rules.size for rules in site.robots.values()) else ():
        kinds = target.kinds & {"script", "stylesheet"}
        if kinds and site.model.isOwn(url, "script") and (ban := site.banOn(url)):
            yield url, f"{target.parent} loads this {min(kinds)}, but it is forbidden by {ban}"


@_rule(
    "sitemap-broken",
    "warning",
    "Search engines cannot read the sitemap, and are slower to find its pages.",
    "Mend the sitemap, or the line in robots.txt or in the index that names it.",
)
def sitemapBroken(site: AuditedSite) -> Found:
    """walker guesses /sitemap.xml where robots.txt names none, and a site need not have that."""
    for row in (row for row in site.rows if row.purpose == "sitemap"):
        rules = site.robots.get(urls.originOf(row.url))
        isGuess = urls.pathOf(row.url) == "/sitemap.xml" and not (rules and rules.sitemaps)
        parent = site.table.row(row.parent or "")
        if not (isGuess or (parent and parent.location)) and (failure := failureOf(site.endOf(row.url))):
            yield row.url, f"it {failure}"


@_rule(
    "sitemap-entry-wrong",
    "warning",
    "Search engines trust a sitemap less if it lists what they cannot index.",
    "List only the final, canonical addresses of pages that work.",
)
def sitemapEntryWrong(site: AuditedSite) -> Found:
    for url in site.table.listed:
        row = site.table.row(url)
        if row and (row.isNoindex or row.url in site.access.locked):
            continue
        if reason := failureOf(site.endOf(url)) or _whyNotListed(site, url):
            yield row.url if row else url, f"a sitemap lists it, but it {reason}"


@_rule(
    "hreflang-no-return",
    "warning",
    "Search engines ignore a translation that does not name the page in return.",
    "Give every version the same set of hreflang links.",
)
def hreflangNoReturn(site: AuditedSite) -> Found:
    for page in site.pages:
        for language, url in site.translationsOf(page):
            other = site.endOf(url)
            if other is page:
                continue
            if ban := site.banOn(url):
                yield page.url, f"its {language} version, {url}, is forbidden by {ban}"
                continue
            # A page outside the crawl may answer a sitemap in a sitemap of its own, which was not read.
            isKnown = other and other.works and other.hasProfile and (other.run or language in page.hreflang)
            if other and isKnown and not _names(site, other, page):
                yield page.url, f"its {language} version, {other.url}, does not name it in return"


@_rule(
    "hreflang-conflict",
    "warning",
    "Search engines cannot tell which page is meant for a language.",
    "Give the markup, the headers and the sitemap the same links, or keep only one of them.",
)
def hreflangConflict(site: AuditedSite) -> Found:
    for page in site.pages:
        firsts: dict[str, str] = {}
        for language, url in site.translationsOf(page):
            if (first := firsts.setdefault(language.lower(), url)) != url:
                yield page.url, f"its {language} version is given as both {first} and {url}"


@_rule(
    "hreflang-invalid",
    "warning",
    "Search engines ignore a code that they do not know.",
    "Use a code such as de or en-GB, or x-default.",
)
def hreflangInvalid(site: AuditedSite) -> Found:
    named = ((page.url, language) for page in site.pages for language, _ in site.translationsOf(page))
    return ((url, f'Google does not support the code "{tag}"') for url, tag in named if not _isLanguageTag(tag))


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
    "hreflang-no-self",
    "notice",
    "Google asks that each version of a page list itself as well as the others.",
    "Add an hreflang link to the page's own address.",
)
def hreflangNoSelf(site: AuditedSite) -> Found:
    translated = (page for page in site.pages if site.translationsOf(page))
    return ((page.url, "its hreflang links leave it out") for page in translated if not _names(site, page, page))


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


def _names(site: AuditedSite, page: PageRow, other: PageRow) -> bool:
    """Whether `other` is among a page's translations, perhaps by the public address that its canonical link gives."""
    named = (url for _, url in site.translationsOf(page))
    return any(url in (other.url, other.canonical) or site.table.landing(url) is other for url in named)


def _quoted(text: str | None) -> str:
    return f'"{shortened(text or "", _LONGEST_QUOTE)}"'


def _brokenAmong(site: AuditedSite, named: Iterable[tuple[str, str, str]], noun: str) -> Found:
    """Each of `named` is a page, what it calls a URL, and that URL."""
    unknown = set()
    for page, role, url in named:
        if not urls.isWeb(url):
            yield page, f"{role} is {url}, which is not a web address"
        elif (end := site.endOf(url)) is None:
            unknown.add(url)
        elif failure := failureOf(end):
            yield page, f"{role} is {url}, which {failure}"
    if unknown:
        site.notes.append(f"Not requested: {counted(len(unknown), noun)} outside the crawl, such as {min(unknown)}")


def _whyNotListed(site: AuditedSite, url: str) -> str | None:
    """Why a search engine would not list `url` as it stands, other than for a failure."""
    if ban := site.banOn(url):
        return f"is forbidden by {ban}"
    if (row := site.answerOf(url)) is None or failureOf(site.endOf(url)):
        return None
    if row.hops:
        return f"redirects to {row.final}"
    if row.isNoindex or row.excluded == "noindex":
        return "says noindex"
    other = site.endOf(row.canonical) if row.canonical else None
    return "names another canonical URL" if other and other.works and other.url != row.url else None


@lru_cache(1000)
def _isLanguageTag(tag: str) -> bool:
    """Google takes ISO 639-1, then perhaps ISO 15924 and ISO 3166-1. So en-UK, es-419 and jp are all wrong."""
    import pycountry

    if not (parts := _LANGUAGE_TAG.fullmatch(tag)):
        return tag.lower() == "x-default"
    language, script, region = parts.groups()
    return bool(
        pycountry.languages.get(alpha_2=language)
        and (not script or pycountry.scripts.get(alpha_4=script))
        and (not region or pycountry.countries.get(alpha_2=region))
    )
