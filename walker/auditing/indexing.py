"""The rules about which pages a search engine is told to list: canonical URLs, translations and sitemaps."""

from __future__ import annotations

import re

from walker.auditing.content import Found
from walker.auditing.site import AuditedSite
from walker.formats.listing import counted
from walker.model import urls
from walker.policy.loops.addresses import Address
from walker.site.rows import PageRow

# A language, a script and a region. The United Kingdom's code is GB.
_LANGUAGE_TAG = re.compile(r"x-default|[a-z]{2,3}(?:-[a-z]{4})?(?:-(?!uk$)(?:[a-z]{2}|\d{3}))?", re.IGNORECASE)
#: These say that the client may not see a page, and not that it is broken.
_REFUSALS = (401, 403, 429)
_EXCLUSIONS = {"noindex": "says noindex", "canonical": "names another canonical URL"}


def failureOf(row: PageRow | None) -> str | None:
    """What is wrong at the end of a URL's redirects, to follow "which"."""
    if row is None or row.status in _REFUSALS or (row.error or "").startswith("not requested"):
        return None
    if row.location:
        return "redirects without end"
    if row.status and row.status >= 400:
        return f"answers {row.status}"
    return f"gives no answer ({row.error})" if row.error and not row.status else None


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


def canonicalNotIndexable(site: AuditedSite) -> Found:
    for page in (row for row in site.rows if row.canonical and row.isPage and not row.isNoindex):
        named, end = site.answerOf(page.canonical or ""), site.endOf(page.canonical or "")
        if named and end and end.works and named is not page and (reason := _whyNotListed(named)):
            yield page.url, f"its canonical URL is {page.canonical}, which {reason}"


def canonicalConflict(site: AuditedSite) -> Found:
    conflicting = (row for row in site.rows if row.canonicals)
    return ((page.url, f"it has the canonical URLs {' and '.join(page.canonicals[:3])}") for page in conflicting)


def hreflangBroken(site: AuditedSite) -> Found:
    unknown = set()
    for page in site.pages:
        for language, url in page.hreflang.items():
            if not urls.isWeb(url):
                yield page.url, f"its {language} version is {url}, which is not a web address"
            elif (end := site.endOf(url)) is None:
                unknown.add(url)
            elif failure := failureOf(end):
                yield page.url, f"its {language} version is {url}, which {failure}"
    _noteUnknown(site, unknown, "translation")


def hreflangNoReturn(site: AuditedSite) -> Found:
    for page in site.pages:
        others = {end.url: (language, end) for language, url in page.hreflang.items() if (end := site.endOf(url))}
        for language, other in others.values():
            isComparable = other is not page and other.works and other.hasProfile
            isNamed = page.url in other.hreflang.values()  # the quick test, and the usual case
            if (
                isComparable
                and not isNamed
                and not any(site.table.landing(url) is page for url in other.hreflang.values())
            ):
                yield page.url, f"its {language} version, {other.url}, does not name it in return"


def hreflangInvalid(site: AuditedSite) -> Found:
    named = ((page.url, language) for page in site.pages for language in page.hreflang)
    return ((url, f'"{tag}" is not a language code') for url, tag in named if not _LANGUAGE_TAG.fullmatch(tag))


def noindexInSitemap(site: AuditedSite) -> Found:
    return (
        (row.url, "a sitemap lists it, but it says noindex") for row in site.rows if row.in_sitemap and row.isNoindex
    )


def sitemapEntryWrong(site: AuditedSite) -> Found:
    for row in (row for row in site.rows if row.in_sitemap and not row.indexable and not row.isNoindex):
        if reason := failureOf(site.endOf(row.url)) or _whyNotListed(row):
            yield row.url, f"a sitemap lists it, but it {reason}"


def notInSitemap(site: AuditedSite) -> Found:
    pages = site.pages if site.table.listed and site.table.complete else ()
    return ((page.url, "no sitemap lists it") for page in pages if not (page.in_sitemap or Address(page.url).isPaged))


def orphan(site: AuditedSite) -> Found:
    if not site.isWalkedWhole:
        site.notes.append("Orphans were not looked for, since the crawl did not get to every link.")
    elif not any(page.depth == 0 for page in site.rows if page.isPage):
        site.notes.append("Orphans were not looked for, since there is no home page to start from.")
    else:
        for page in (page for page in site.pages if page.depth is None):
            links = "only other orphans link to it" if page.inlinks else "no page links to it"
            yield page.url, f"a sitemap lists it, but {links}" if page.in_sitemap else links


def _whyNotListed(row: PageRow) -> str | None:
    return f"redirects to {row.final}" if row.hops else _EXCLUSIONS.get(row.excluded or "")


def _noteUnknown(site: AuditedSite, unknown: set[str], noun: str) -> None:
    if unknown:
        site.notes.append(f"Not requested: {counted(len(unknown), noun)} outside the crawl, such as {min(unknown)}")
