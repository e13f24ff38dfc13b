"""The rules about how pages are found and listed: links, canonical URLs, hreflang, sitemaps and robots.txt."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from walker.auditing.model import AuditedSite, Found, failureOf, rule
from walker.formats.listing import counted
from walker.model import urls
from walker.policy.traps.addresses import isPaged
from walker.site.rows import PageRow

_LANGUAGE_TAG = re.compile(r"([a-z]{2})(?:-([a-z]{4}))?(?:-([a-z]{2}))?", re.IGNORECASE)


@rule(
    "link-broken",
    "error",
    "Readers who follow the link get an error.",
    "Correct the link, or redirect the address. A link check finds broken images and external links too.",
)
def linkBroken(site: AuditedSite) -> Found:
    """A redirect's destination is not reported a second time, unless a page links to it too."""
    for row in site.rows:
        if not row.works and (row.target or row.url in site.linked) and (failure := failureOf(site.endOf(row.url))):
            isRedirected = row.hops and "without end" not in failure
            yield row.url, f"it redirects to {row.final}, which {failure}" if isRedirected else f"it {failure}"


@rule(
    "canonical-broken",
    "error",
    "Search engines are told to list a page that does not work, and may then list neither.",
    "Make the canonical URL the page's own public address.",
)
def canonicalBroken(site: AuditedSite) -> Found:
    named = ((row.url, "its canonical URL", row.canonical) for row in site.rows if row.canonical and row.works)
    return _brokenAmong(site, named, "canonical URL")


@rule(
    "canonical-conflict",
    "error",
    "Search engines ignore canonical URLs that disagree.",
    "Keep one canonical link. A theme and a plugin may each be adding one.",
)
def canonicalConflict(site: AuditedSite) -> Found:
    conflicting = (row for row in site.rows if row.canonicals)
    return ((page.url, f"it has the canonical URLs {' and '.join(page.canonicals[:3])}") for page in conflicting)


@rule(
    "hreflang-broken",
    "error",
    "Readers of that language are sent to a page that does not work.",
    "Correct the hreflang link, or remove it.",
)
def hreflangBroken(site: AuditedSite) -> Found:
    named = ((page.url, f"its {tag} version", url) for page in site.pages for tag, url in site.translationsOf(page))
    return _brokenAmong(site, named, "translation")


@rule(
    "noindex-in-sitemap",
    "error",
    "The sitemap asks search engines to list a page that forbids it, so one of the two is wrong.",
    "Remove the noindex, or take the page out of the sitemap.",
)
def noindexInSitemap(site: AuditedSite) -> Found:
    return (
        (row.url, "a sitemap lists it, but it says noindex") for row in site.rows if row.in_sitemap and row.isNoindex
    )


@rule("orphan", "warning", "Readers cannot get to the page from the home page.", "Link to it, or remove it.")
def orphan(site: AuditedSite) -> Found:
    if not site.isWalkedWhole or not site.table.run.settings.get("followLinks", True):
        site.notes.append("Orphans were not looked for, since the crawl did not get to every link.")
    elif not any(page.depth == 0 for page in site.rows if page.isPage):
        site.notes.append("Orphans were not looked for, since there is no home page to start from.")
    else:
        for page in (page for page in site.pages if page.depth is None):
            links = "only other orphans link to it" if page.inlinks else "no page links to it"
            yield page.url, f"a sitemap lists it, but {links}" if page.in_sitemap else links


@rule(
    "redirect-chain",
    "warning",
    "Each redirect costs the reader a round trip.",
    "Link to the final address, and make the first redirect go straight there.",
)
def redirectChain(site: AuditedSite) -> Found:
    for row in (row for row in site.rows if row.hops > 1 and (row.target or row.url in site.linked)):
        if not ((end := site.table.row(row.final)) and end.location):
            yield row.url, f"it takes {row.hops} redirects to reach {row.final}"


@rule(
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


@rule(
    "link-outside-head",
    "warning",
    "Search engines ignore a canonical or hreflang link that is not in the head.",
    "Move it there. An element such as div or img ends the head early.",
)
def linkOutsideHead(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.linksInBody and not row.isNoindex):
        yield page.url, "its {} link on line {} is in the body".format(*page.linksInBody[0])


@rule(
    "start-not-indexable",
    "warning",
    "Search engines may not list the site's start page. That setting is often left over from a staging site.",
    "Remove the noindex, or the line in robots.txt.",
)
def startNotIndexable(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.depth == 0 and row.isPage):
        if page.isNoindex or site.banOn(page.url):
            yield page.url, f"it {_whyNotListed(site, page.url)}"


@rule(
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


@rule(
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


@rule(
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


@rule(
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


@rule(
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


@rule(
    "hreflang-invalid",
    "warning",
    "Search engines ignore a code that they do not know.",
    "Use a code such as de or en-GB, or x-default.",
)
def hreflangInvalid(site: AuditedSite) -> Found:
    named = ((page.url, language) for page in site.pages for language, _ in site.translationsOf(page))
    return ((url, f'Google does not support the code "{tag}"') for url, tag in named if not _isLanguageTag(tag))


@rule(
    "hreflang-no-self",
    "notice",
    "Google asks that each version of a page list itself as well as the others.",
    "Add an hreflang link to the page's own address.",
)
def hreflangNoSelf(site: AuditedSite) -> Found:
    translated = (page for page in site.pages if site.translationsOf(page))
    return ((page.url, "its hreflang links leave it out") for page in translated if not _names(site, page, page))


@rule(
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


@rule(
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


def _names(site: AuditedSite, page: PageRow, other: PageRow) -> bool:
    """Whether `other` is among a page's translations, perhaps by the public address that its canonical link gives."""
    named = (url for _, url in site.translationsOf(page))
    return any(url in (other.url, other.canonical) or site.table.landing(url) is other for url in named)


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
