"""Signs that a check was kept out of the site, so that finding no fault proves nothing."""

from __future__ import annotations

from walker.linkcheck.graph import LinkGraph
from walker.model import urls
from walker.model.targets import parseTarget
from walker.store.sqlite.reader import StoredCrawl

#: The fact that holds the address of the sign-in page.
LOGIN_FACT = "check login"

_MOST_ALIASES = 2  # such as /signin for /login


def isAllNofollow(graph: LinkGraph, stored: StoredCrawl) -> bool:
    """As a staging site often is. Not one of its links has then been checked."""
    if not any(refusal.reason == "nofollow" for refusal in graph.skipped.values()):
        return False
    pages = (result.page for result in stored.results() if result.page and not result.error)
    return all(
        any(word in ("nofollow", "none") for _, word in page.robotsTags)
        for page in pages
        if page.isHTML and not page.location and not any(link.rel == "refresh" for link in page.links)
    )


def signInPageOf(login: str | None) -> str | None:
    """None for a form that shares its path with other pages, as a home page's or ``/index.php?do=login`` does."""
    url = login and urls.withoutUserinfo(parseTarget(login))
    return url if url and "?" not in url and urls.pathOf(url) != "/" else None


def sentToSignIn(graph: LinkGraph) -> int:
    """How many URLs redirect to the sign-in page, if that looks like a session that failed or ran out."""
    login = graph.facts.get(LOGIN_FACT)
    if not login:
        return 0
    others = (url for url in graph.inlinks if url.partition("?")[0] != login)
    sent = {url for url in others if graph.chainOf(url).url.partition("?")[0] == login}
    return len(sent) if len(sent) > _MOST_ALIASES or sent.intersection(graph.run.targets) else 0
