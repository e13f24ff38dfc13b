"""The rules about what an indexable page says of itself. Each function yields URLs, with what is wrong there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeAlias

from walker.auditing.site import AuditedSite
from walker.formats.listing import counted, shortened
from walker.site.rows import PageRow

Found: TypeAlias = Iterator[tuple[str, str]]

_LONGEST_QUOTE = 80
_MOST_COMPARED = 500


def titleMissing(site: AuditedSite) -> Found:
    return ((page.url, "it has no title") for page in site.pages if not page.title)


def descriptionMissing(site: AuditedSite) -> Found:
    return ((page.url, "it has no description") for page in site.profiled if not page.description)


def h1Missing(site: AuditedSite) -> Found:
    return ((page.url, "it has no h1 with text") for page in site.pages if not page.h1 and _isKnown(page))


def langMissing(site: AuditedSite) -> Found:
    return ((page.url, "its html element has no lang") for page in site.profiled if not page.lang)


def viewportMissing(site: AuditedSite) -> Found:
    return ((page.url, "it has no viewport") for page in site.profiled if not page.hasViewport)


def titleLong(site: AuditedSite, most: float) -> Found:
    lengths = ((page.url, len(page.title or "")) for page in site.pages)
    return ((url, f"its title has {length} characters") for url, length in lengths if length > most)


def descriptionLong(site: AuditedSite, most: float) -> Found:
    lengths = ((page.url, len(page.description or "")) for page in site.pages)
    return ((url, f"its description has {length} characters") for url, length in lengths if length > most)


def titleDuplicate(site: AuditedSite) -> Found:
    return _duplicates(site, site.pages, lambda page: page.title, lambda page: f"the title {_quoted(page.title)}")


def descriptionDuplicate(site: AuditedSite) -> Found:
    def name(page: PageRow) -> str:
        return f"the description {_quoted(page.description)}"

    return _duplicates(site, site.pages, lambda page: page.description, name)


def contentDuplicate(site: AuditedSite) -> Found:
    """Finding a page's main content means parsing it, so on a large site only pages that are alike are compared."""

    def digestOf(page: PageRow) -> str | None:
        content = site.read(page.url).content
        return content.digest if content.words else None

    pages = site.pages
    if len(pages) > _MOST_COMPARED:
        # A heading that very many pages have is a logo.
        byHeading = (each for each in _setsOf(pages, lambda page: page.h1) if len(each) <= _MOST_COMPARED)
        sets = [*_setsOf(pages, lambda page: page.fingerprint), *_setsOf(pages, _headingAndTitle), *byHeading]
        alike = {page.url for each in sets for page in each}
        pages = [page for page in pages if page.url in alike]
    return _duplicates(site, pages, digestOf, lambda page: "its main content")


def imageNoAlt(site: AuditedSite) -> Found:
    for page in (page for page in site.pages if page.imagesWithoutAlt):
        (source, line), *others = page.imagesWithoutAlt
        more = f", nor {'has' if len(others) == 1 else 'have'} {len(others):,} more" if others else ""
        yield page.url, f"the image {_quoted(source)} on line {line} has no alt{more}"


def structuredDataInvalid(site: AuditedSite) -> Found:
    invalid = (page for page in site.pages if page.jsonLDErrors)
    return ((page.url, f"its JSON-LD is not JSON: {'; '.join(page.jsonLDErrors[:3])}") for page in invalid)


def _duplicates(
    site: AuditedSite, pages: list[PageRow], key: Callable[[PageRow], Hashable], name: Callable[[PageRow], str]
) -> Found:
    """Two translations, such as for Britain and for Ireland, may rightly say the same."""
    for alike in _setsOf(pages, key):
        for page in alike:
            translations = {row.url for url in page.hreflang.values() if (row := site.table.landing(url))}
            if other := next((each for each in alike if each is not page and each.url not in translations), None):
                more = f" and {counted(len(alike) - 2, 'other page')}" if len(alike) > 2 else ""
                yield page.url, f"it shares {name(page)} with {other.url}{more}"


def _setsOf(pages: Iterable[PageRow], key: Callable[[PageRow], Hashable]) -> Iterable[list[PageRow]]:
    """The sets of two or more pages that have one key, unless that is empty."""
    firsts: dict[Hashable, PageRow] = {}
    sets: defaultdict[Hashable, list[PageRow]] = defaultdict(list)
    for page in pages:
        if (value := key(page)) and (first := firsts.setdefault(value, page)) is not page:
            sets[value] += [page] if sets[value] else [first, page]
    return sets.values()


def _headingAndTitle(page: PageRow) -> Hashable:
    """For copies whose longest line is a teaser beside the content. Where a logo is the h1, the titles differ."""
    return page.h1 and (page.h1, page.title)


def _isKnown(page: PageRow) -> bool:
    return page.hasProfile or page.words is not None


def _quoted(text: str | None) -> str:
    return f'"{shortened(text or "", _LONGEST_QUOTE)}"'
