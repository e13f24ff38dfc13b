"""How a URL was reached and what came of it, or why it was not requested."""

from __future__ import annotations

import os
from dataclasses import dataclass

from walker.errors import UsageError
from walker.model import urls
from walker.model.result import Result
from walker.model.urls import parseTarget, redacted, splitsPassword
from walker.store.sqlite.checks import readReply
from walker.store.sqlite.reader import StoredCrawl


@dataclass(frozen=True)
class Step:
    """One link on the way to a URL."""

    url: str
    #: What happened, in words.
    outcome: str
    #: The kind, line and text of the link that led here from the step before.
    kind: str | None = None
    line: int | None = None
    text: str = ""


@dataclass(frozen=True)
class Explanation:
    """The way to a URL, and its result or the reason it was skipped."""

    url: str
    #: ``crawled``, ``checked``, ``failed``, ``skipped``, ``queued`` or ``unknown``.
    state: str
    #: From a target to the URL itself.
    path: list[Step]


def why(path: str | os.PathLike[str], url: str) -> Explanation:
    """Explain `url` from a crawl file's latest run."""
    if url.encode(errors="replace").decode() != url:
        raise UsageError(f"{redacted(url)!r} is not UTF-8: write its other bytes as %E9")
    if splitsPassword(url):
        parseTarget(url)  # which refuses it
    with StoredCrawl(path) as stored:
        spellings = _spellingsOf(url, stored.run.targets)
        asked = next((each for each in spellings if _lookUp(stored, each)[0] != "unknown"), spellings[0])
        steps: dict[str, Step] = {}
        current: str | None = asked
        while current is not None and current not in steps:
            state, outcome, kind, parent = _lookUp(stored, current)
            if state == "unknown" and steps:
                outcome = "where the site names its sitemaps" if current.endswith("/robots.txt") else "not finished"
            steps[current] = Step(current, outcome, kind, *_linkTo(stored, current, parent))
            current = parent
        return Explanation(asked, _lookUp(stored, asked)[0], list(reversed(steps.values())))


def _spellingsOf(url: str, targets: list[str]) -> list[str]:
    """A URL may be given without its scheme, or as a path on one of the targets' sites."""
    asIs = urls.withoutUserinfo(urls.normalize(url) or url)
    if url.startswith("/"):
        return [*(urls.normalize(origin + url) or url for origin in dict.fromkeys(map(urls.originOf, targets))), asIs]
    return [asIs, *(urls.normalize(scheme + url) or url for scheme in ("https://", "http://"))]


def _lookUp(stored: StoredCrawl, url: str) -> tuple[str, str, str | None, str | None]:
    """The URL's state, its outcome in words, its kind and its parent."""
    if result := stored.result(url, content=False):
        return ("failed" if result.error else "crawled", _outcomeOf(result), result.visit.kind, result.visit.parent)
    if visit := stored.queued(url):
        ending = f"the run ended first ({stored.run.ending})" if stored.run.ending else "the run has not reached it"
        return "queued", f"still queued: {ending}", visit.kind, visit.parent
    skip = stored.skip(url)
    if reply := readReply(stored, url):
        state = "failed" if reply.get("error") or reply["status"] >= 400 else "checked"
        outcome = _inWords(*map(reply.get, ("status", "error", "detail", "location")))
        return (
            state,
            f"{outcome} (requested by the link check, and not crawled)",
            skip and skip.kind,
            skip and skip.parent,
        )
    if skip:
        return "skipped", f"skipped for {skip.reason}: {skip.rule}", skip.kind, skip.parent
    unlinked = f"no page crawled{'' if stored.run.finished else ' so far'} links to it"
    for run in reversed(stored.runs[:-1]):
        if result := stored.result(url, run, content=False):
            way = f"from {result.visit.parent}" if result.visit.parent else "as a target"
            return "unknown", f"not in this run: {unlinked}. The run of {run.startedAt} reached it {way}", None, None
    return "unknown", f"never seen: {unlinked}", None, None


def _outcomeOf(result: Result) -> str:
    page, error = result.page, result.error
    if page is None or (error and error.error):
        return f"failed, {error and error.error}: {error}"
    title = f", {page.title!r}" if page.title and not page.location else ""
    return _inWords(page.status, None, None, page.location) + title


def _inWords(status: int | None, error: str | None, detail: str | None, location: str | None) -> str:
    if error:
        return f"failed, {error}: {detail}"
    return f"{status}, redirects to {location}" if location else "304, not changed" if status == 304 else str(status)


def _linkTo(stored: StoredCrawl, url: str, parent: str | None) -> tuple[int | None, str]:
    source = stored.result(parent) if parent else None
    links = [*source.page.links, *source.page.links.invalid] if source and source.page else []
    return next(((link.line, link.text) for link in links if link.url == url), (None, ""))
