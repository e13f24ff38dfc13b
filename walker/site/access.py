"""
Which pages a site kept from the crawl, and whether that was the site itself.

Most sites keep a few pages behind a sign-in, and a report on the rest is sound. A crawl that saw little but the
sign-in page proves nothing, however clean it looks.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping

from walker._util.lazy import lazy
from walker.interfaces import ISender
from walker.model import urls
from walker.model.link import ASSET_KINDS
from walker.model.urls import parseTarget
from walker.site.model import Site
from walker.site.rows import PageRow

BEHIND_SIGN_IN = "pages behind a sign-in"

#: The facts that hold how the crawl got its session (``login`` or ``cookies``), and the URL of its sign-in page.
_SESSION_FACT, _LOGIN_FACT = "check session", "check login"
#: How many pages may ask for a sign-in before a session is doubted. Only ``--login`` has seen its session work.
_TOLERATED = {"login": 2, "cookies": 0}
_NOT_REFUSALS = (404, 410, 408, 425, 429)  # the page is gone, or is a gap in `Coverage`
_TEMPORARY = (302, 303, 307)
_MOST_SIGN_IN_HEADINGS = 2
_PAGES_AROUND_A_SIGN_IN = 8  # such as for a lost password, and the terms of use
_SIGN_IN = re.compile(r"(?<![a-z])(?:user)?(?:log|sign)[-_ ]?[io]n(?![a-z])", re.IGNORECASE)
_SINGLE_SIGN_ON = re.compile(r"(?<![a-z])(?:o?auth2?|authorize|sso|saml2?|sessions?/new)(?![a-z])", re.IGNORECASE)


def noteSession(sender: ISender) -> None:
    """Record in the crawl that it was meant to be signed in. A store keeps no credentials to tell that by."""
    settings = sender.settings
    if settings.login:
        sender.learn(_SESSION_FACT, "login")
        url = urls.withoutUserinfo(parseTarget(settings.login))
        if "?" not in url and urls.pathOf(url) != "/":  # otherwise other pages share its path
            sender.learn(_LOGIN_FACT, url)
    elif settings.cookies or "cookie" in map(str.lower, settings.headers):
        sender.learn(_SESSION_FACT, "cookies")


class Access:
    """
    What the latest run was not allowed to see. `rows` are the site's, by URL.

    A URL for which `isExcused` is true counts as open, as when the user ignores it or a later request got it.
    """

    def __init__(self, site: Site, rows: Mapping[str, PageRow], isExcused: Callable[[str], bool]) -> None:
        self._site, self._rows, self._isExcused = site, rows, isExcused
        self._run, self._facts = site.stored.run, site.facts
        self._starts = [] if site.folder else self._run.targets
        pages = [row for row in rows.values() if row.purpose not in (*ASSET_KINDS, "sitemap") and not site.folder]
        self._forms = _signInPagesAmong(pages)
        bounced = {row.url for row in pages if row.hops and self._isSentToSignIn(row)}
        #: The URLs that redirect to a sign-in page, or that show one in place of their content.
        self.locked = {url for url in bounced | self._lockedInPlace(pages, bounced) if not isExcused(url)}
        #: The URLs that end in a status such as 401 or 403.
        self.refused = {row.url for row in pages if _isRefusal(row.final_status) and not isExcused(row.url)}
        self._hidden = self.locked | self.refused
        self._read = [row.url for row in pages if row.isPage and row.url not in self.locked]

    @lazy
    def needsSignIn(self) -> bool:
        """Whether the locked and refused pages are the site itself, and not a corner of it."""
        if not self._hidden:
            return False
        # A query often marks a control, and many controls are rightly refused.
        plain = Counter(url in self.refused for url in (*self.refused, *self._read) if "?" not in url)
        return (
            len(self.locked) > _TOLERATED.get(self._facts.get(_SESSION_FACT, ""), len(self.locked))
            or 2 * len(self._hidden.intersection(self._starts)) >= len(self._starts)
            or 2 * len(self._hidden & self._linkedFromStart) > len(self._linkedFromStart)
            or plain[True] > plain[False]
        )

    @lazy
    def obstacle(self) -> str | None:
        """A sentence on what kept the crawl out of the site, if anything did."""
        if self.needsSignIn:
            example = min(self._hidden, key=lambda url: (url not in self._starts, url))
            met = "a sign-in page" if example in self.locked else f"status {self._rows[example].final_status}"
            remedy = "The session may have expired" if _SESSION_FACT in self._facts else "Give walker a sign-in"
            return f"The site kept walker out: {example} led to {met}. {remedy}; --ignore leaves out a private part."
        if _SESSION_FACT in self._facts and self._isStuckAtStart:
            return "The start page led to no other page of the site. The session may have expired."
        skipped, agent = self._site.coverage().skipCounts, self._run.settings.get("robotsAgent", "walker")
        if "nofollow" in skipped and all(self._site.read(url).forbids("nofollow", agent) for url in self._read):
            return "Every page says nofollow. If the site is yours, --ignore-robots crawls it anyway."
        if "robots" in skipped and len(self._read) <= len(self._starts):
            skips = filter(None, map(self._site.stored.skip, self._linkedFromStart))
            if any(skip.reason == "robots" for skip in skips):
                return "robots.txt allows only the start page. If the site is yours, --ignore-robots crawls it anyway."
        return None

    def hasSeen(self, url: str) -> bool:
        """Whether the run knows what is at `url` now: it got the whole answer, or saw that nothing links there."""
        if row := self._rows.get(url):
            return url not in self._hidden and row.final not in self._gaps and not self._isExcused(url)
        folders = [self._site.folder] if self._site.folder else [urls.join(each, ".") or each for each in self._starts]
        return url.startswith(tuple(folders)) and self._sawEveryPage and not self._site.stored.skip(url)

    @lazy
    def _gaps(self) -> Mapping[str, str]:
        return self._site.coverage().gaps

    @lazy
    def _isStuckAtStart(self) -> bool:
        """Whether the start pages have no link at all, as with a notice or a script's redirect, or all lead back."""
        homes = {self._rows[url].final for url in self._starts if url in self._rows}
        ends = {self._rows[url].final if url in self._rows else url for url in self._linkedFromStart}
        links = (link for home in homes for link in self._site.outlinksOf(home) if link.kind == "link")
        return homes.issuperset(self._read) and (ends <= homes if ends else bool(homes) and not any(links))

    @lazy
    def _sawEveryPage(self) -> bool:
        settings = self._run.settings
        if self._hidden or self._gaps or self._isStuckAtStart or settings.get("include") or settings.get("exclude"):
            return False
        # With a session that has run out, a public start page only lacks its links to the members' pages.
        if self._facts.get(_SESSION_FACT) == "cookies" and self._forms:
            return False
        skips = (skip for skip in self._site.stored.skips() if skip.kind not in ASSET_KINDS and urls.isWeb(skip.url))
        return settings.get("followLinks", True) and all(skip.reason in ("scope", "action") for skip in skips)

    @lazy
    def _linkedFromStart(self) -> set[str]:
        """The site's other pages to which the start pages link, apart from the sign-in page."""
        homes = {self._rows[url].final for url in self._starts if url in self._rows}
        links = (link for home in homes for link in self._site.outlinksOf(home) if link.kind in ("link", "frame"))
        linked = {link.url for link in links if self._site.isOwn(link.url) and not _namesSignIn(link.url)}
        return {url for url in linked.difference(homes, self._starts) if not self._isExcused(url)}

    def _isSentToSignIn(self, row: PageRow) -> bool:
        if _namesSignIn(row.url) or not urls.isWeb(row.final):
            return False  # such as /signin for /login
        if row.final in self._forms or row.final.partition("?")[0] == self._facts.get(_LOGIN_FACT):
            return True
        # The form may be on another site, or be made by a script.
        isNamedSo = _SIGN_IN.search(row.final) or _SINGLE_SIGN_ON.search(row.final)
        return bool(isNamedSo) and (row.status in _TEMPORARY or row.final not in self._rows)

    def _lockedInPlace(self, pages: list[PageRow], bounced: set[str]) -> set[str]:
        """One sign-in page is just that, unless the crawl got stuck at it. Several stand in for other pages."""
        isStuck = _SESSION_FACT in self._facts or sum(row.isPage for row in pages) <= _PAGES_AROUND_A_SIGN_IN
        headings, ends = Counter(self._forms.values()), {self._rows[url].final for url in bounced}
        return {
            url
            for url, heading in self._forms.items()
            if not _namesSignIn(url)
            and ((isStuck and url in self._starts) or (headings[heading] > 1 and url not in ends))
        }


def _signInPagesAmong(pages: list[PageRow]) -> dict[str, str]:
    """Map each to its heading. A form that is on pages with many different headings is a box beside their content."""
    headings = {row.url: row.h1 or row.title or "" for row in pages if row.isSignIn and row.works}
    isBox = len(set(headings.values())) > _MOST_SIGN_IN_HEADINGS
    return {url: heading for url, heading in headings.items() if not isBox or _SIGN_IN.search(heading)}


def _namesSignIn(url: str) -> bool:
    return _SIGN_IN.search(urls.pathAndQueryOf(url)) is not None


def _isRefusal(status: int | None) -> bool:
    return status in range(400, 500) and status not in _NOT_REFUSALS
