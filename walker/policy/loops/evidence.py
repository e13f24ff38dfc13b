"""Whether one page is a view of other content, and on what evidence."""

from __future__ import annotations

from collections.abc import Callable

from walker.model.page import Page
from walker.policy.loops.novelty import Novelty
from walker.policy.loops.shapes import Placement

SAME, CONTAINED = "the same content as other pages", "content that other pages have"
NOINDEX, NOFOLLOW, CANONICAL = "noindex", "linked with rel=nofollow", "rel=canonical names another page"
REDIRECT, ERROR = "redirects", "errors"

_FEW_PHRASES = 4  # a heading such as "Reply to this comment"


def declarationOn(page: Page, *, siteIsIndexed: bool, isFetched: Callable[[str], bool]) -> str | None:
    """What a page says against itself. On a staging site every page says it, and then it means nothing."""
    canonical = (page.meta["canonical"] or "").partition("#")[0] if page.isHTML else ""
    if canonical and canonical != page.url and canonical.count("/") + canonical.count("?") > 3 and isFetched(canonical):
        return CANONICAL
    return NOINDEX if siteIsIndexed and page.forbids("noindex", "robots") else None


def evidenceAgainst(placement: Placement, novelty: Novelty, declared: str | None, *, isPaged: bool) -> str | None:
    """None if the page has content of its own."""
    if novelty.isCopy:
        return declared or SAME
    # An old revision has text of its own, but it is about a page that the crawl has, and the site disowns it.
    isAboutAnother = placement.identifiers > 1 or not placement.isNew
    if declared in (NOINDEX, CANONICAL) and isAboutAnother and not isPaged:
        return declared
    if declared and novelty.ownPhrases * 2 < novelty.phrases and not novelty.hasTable:
        return declared
    if placement.isNew:  # an article is content even if a list has quoted all of it
        return None
    hasText = novelty.ownPhrases >= _FEW_PHRASES or 0 < novelty.phrases <= novelty.ownPhrases * 2
    return None if hasText or novelty.hasTable else declared or CONTAINED
