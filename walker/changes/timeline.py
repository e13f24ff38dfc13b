"""A page's history, and when some words came and went."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from walker._util.jsontext import JSONObject
from walker._util.progress import Progress, counted
from walker.changes.changes import rankOf
from walker.changes.pages import Filter, PageComparer
from walker.changes.runs import runOf
from walker.document.blocks import UNSPACED
from walker.document.edits import Edit
from walker.document.versions import versionOf
from walker.errors import StoreError, UsageError
from walker.model.page import Page
from walker.site.history import LastResult, Past
from walker.store.sqlite.reader import StoredCrawl

_SPACED = re.compile(rf"[^\W{UNSPACED}]")
_QUOTES = str.maketrans("‘’“”", "''\"\"")
_CONTEXT = 60  # characters on each side of the words


@dataclass(frozen=True)
class PageVersion:
    """A page in one run in which it differed."""

    run: int
    time: str
    #: None if there was no response.
    status: int | None
    title: str | None
    #: Its status or error and where it redirects, or that it is no longer linked.
    outcome: str
    #: The lines of text that came and went. A page that is new or gone has all of its lines here, and no `edits`.
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)

    def asJSON(self) -> JSONObject:
        return vars(self) | {"edits": [edit.asJSON() for edit in self.edits]}


@dataclass(frozen=True)
class History:
    """A URL's versions, oldest first."""

    url: str
    versions: list[PageVersion]
    #: What the comparisons could not see, in sentences.
    caveats: list[str]

    def asJSON(self) -> JSONObject:
        return vars(self) | {"versions": [version.asJSON() for version in self.versions]}


class Mention(NamedTuple):
    """A run in which some words came to a page, or went from it."""

    run: int
    time: str
    url: str
    #: ``came`` or ``went``.
    change: str
    #: The words, among those around them.
    context: str


@dataclass(frozen=True)
class Mentions:
    """When and where `text` came and went, oldest first."""

    text: str
    changes: list[Mention]

    def asJSON(self) -> JSONObject:
        return {"text": self.text, "changes": [each._asdict() for each in self.changes]}


def history(path: str | os.PathLike[str], url: str) -> History:
    """
    Each run in which a page differed by more than noise. `url` may be just a path.

    Raises `UsageError` if no run has requested it.
    """
    with StoredCrawl(path) as stored:
        past, pages = Past(stored), PageComparer(stored, stored, Filter())
        url = past.find(url)
        results = past.resultsOf(url)
        # A page that is back from an outage is compared with what it was before that.
        shown = [each for each in results if each.works or each.isGone]
        pairs = list(zip([None, *shown], shown, strict=False))
        found = {now.run.id: _differences(pages, url, was, now) for was, now in reversed(pairs)}
        versions = []
        for was, now in zip([None, *results], results, strict=False):
            differences = found.get(now.run.id) or {}
            if was is None or was.outcome != now.outcome or any(differences.values()):
                outcome = now.outcome + (f" to {now.location}" if now.location else "")
                status = 200 if now.status == 304 else now.status
                versions.append(PageVersion(now.run.id, now.fetchedAt, status, now.title, outcome, **differences))
        return History(url, versions, list(pages.caveats()))


def pageAt(path: str | os.PathLike[str], url: str, run: int | None = None) -> Page:
    """A page as it was in a run, by default the latest. Raises `StoreError` if that run has no such page."""
    with StoredCrawl(path) as stored:
        url, chosen = Past(stored).find(url), runOf(stored, run)
        result = stored.result(url, chosen)
        if result is None:
            raise StoreError(f"run {chosen.id} did not request {url}")
        if result.error or result.page is None:
            raise StoreError(f"{url} failed in run {chosen.id}: {result.error}")
        if result.page.location:
            raise StoreError(f"{url} redirected to {result.page.location} in run {chosen.id}")
        return result.page


def mentions(
    path: str | os.PathLike[str], words: str, url: str | None = None, *, progress: Progress | None = None
) -> Mentions:
    """When some words, in that order and in any case, came to the title or text of each page, or of `url`, and went."""
    phrase = _Phrase(words)
    with StoredCrawl(path) as stored:
        past = Past(stored)
        urls = counted(past.urls() if url is None else [past.find(url)], "reading", progress)
        return Mentions(words, sorted(found for each in urls for found in _mentionsOn(stored, past, each, phrase)))


def _differences(pages: PageComparer, url: str, was: LastResult | None, now: LastResult) -> JSONObject:
    """The last three fields of a `PageVersion`."""

    def linesOf(result: LastResult | None) -> list[str]:
        version = versionOf(pages.readLater(url, result)) if result and result.hasBody else {}
        return [line.text for line in version.get("text", ())]

    found = pages.compare(url, was, url, now) if was and was.works and now.works else None
    edits = sorted(found[1].edits, key=rankOf) if found else []
    if was and was.hasBody and now.hasBody:
        return {"added": found[1].added, "removed": found[1].removed, "edits": edits} if found else {}
    return {"added": linesOf(now), "removed": linesOf(was), "edits": edits}


class _Phrase:
    """Whole words, however they are spaced."""

    def __init__(self, words: str) -> None:
        if not (parts := words.translate(_QUOTES).split()):
            raise UsageError("--text needs some words to look for")
        self._longest = max(re.findall(r"\w*", words.casefold()), key=len)
        start = f"(?<!{_SPACED.pattern})" if _SPACED.match(parts[0]) else ""
        end = f"(?!{_SPACED.pattern})" if _SPACED.match(parts[-1][-1]) else ""
        self._pattern = re.compile(start + r"\s+".join(map(re.escape, parts)) + end, re.IGNORECASE)

    def contextIn(self, text: str) -> str:
        """Empty if they are not there."""
        if self._longest not in text.casefold() or not (match := self._pattern.search(text.translate(_QUOTES))):
            return ""
        lead, trail = text[: match.start()].rpartition("\n")[2], text[match.end() :].partition("\n")[0]
        lead = lead if len(lead) <= _CONTEXT else "…" + lead[-_CONTEXT:]
        trail = trail if len(trail) <= _CONTEXT else trail[:_CONTEXT] + "…"
        return " ".join(f"{lead}{text[match.start() : match.end()]}{trail}".split())


def _mentionsOn(stored: StoredCrawl, past: Past, url: str, phrase: _Phrase) -> Iterator[Mention]:
    results = [each for each in past.resultsOf(url) if each.works or each.isGone]
    quickly = cache(lambda content, title: phrase.contextIn(f"{stored.text(content)}\n{title or ''}"))
    contexts = [""]
    for result in reversed(results):
        context = quickly(result.content, result.title) if result.hasBody else ""
        if result.hasBody and bool(context) != bool(contexts[-1]):
            # The stored text may be an older reader's, and a change of reader is no change to the page.
            page = stored.result(url, result.run)
            context = phrase.contextIn(f"{page.page.text}\n{result.title or ''}") if page and page.page else ""
        contexts.append(context)
    for result, (before, after) in zip(results, pairwise(["", *contexts[:0:-1]]), strict=True):
        if bool(before) != bool(after):
            yield Mention(result.run.id, result.fetchedAt, url, "came" if after else "went", after or before)
