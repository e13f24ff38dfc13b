"""What a stored crawl saw whole. Every report asks here before it calls itself complete."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from walker._util.lazy import lazy
from walker.document import media
from walker.model.link import ASSET_KINDS, Refusal
from walker.store.runs import Run
from walker.store.sqlite.reader import StoredCrawl

NOT_FINISHED = "The latest run is not finished, so this may not be the whole site."
#: The skip reasons for URLs of which a crawl has taken only a sample, in words.
SAMPLED = {
    "loop": "in what looks like a crawler trap",
    "variant": "other views of content that was seen, and links for programs",
}

#: The statuses below 500 that mean "not now", and so say nothing of what the page holds.
_NOT_NOW = (408, 425, 429)
_MOST_REASONS = 3
_UNREAD = """SELECT url, (SELECT unread FROM contents WHERE id = content) FROM results
             WHERE run = ? AND content IN (SELECT id FROM contents WHERE unread != '')"""
_FAILED = f"""SELECT url, purpose, status, error, content_type FROM results
              WHERE run = ? AND (error NOT NULL OR status >= 500 OR status IN {_NOT_NOW})"""
# Before contents had `unread`, a page whose links were cut short was given a skip of its own.
_REFUSED = """SELECT url, kind, reason, rule FROM skips WHERE run = ?
              AND (rule LIKE ? OR rule LIKE ? OR reason = 'limit' AND url = parent AND rule NOT LIKE '-%')"""


class Coverage:
    """
    The gaps in one run: the URLs that may lead to others, and whose links were not all read.

    A URL that the settings or robots.txt rule out is no gap, and neither is one that answers that it is not there.
    """

    def __init__(self, stored: StoredCrawl, run: Run | None = None) -> None:
        self._stored = stored
        self._run = run or stored.run

    @property
    def isComplete(self) -> bool:
        return self._run.finished and not self.gaps

    @lazy
    def gaps(self) -> dict[str, str]:
        """Each with its reason, which fits after "since"."""
        return self.failed | self.unread

    @lazy
    def unread(self) -> dict[str, str]:
        """The gaps that a record does not show as a failure: what answered, and what could not be asked."""
        return dict(self._refused()) | dict(self._stored.query(_UNREAD, [self._run.id]))

    @lazy
    def failed(self) -> dict[str, str]:
        """The gaps whose record is a failure."""
        rows = self._stored.query(_FAILED, [self._run.id])
        return {url: reason for url, *row in rows if (reason := gapFrom(*row))}

    def warnings(self) -> list[str]:
        """What a report should say of itself. Nothing, if the run is complete."""
        counts = Counter(self.gaps.values()).most_common(_MOST_REASONS)
        examples = {reason: url for url, reason in sorted(self.gaps.items(), reverse=True)}
        lines = [] if self._run.finished else [NOT_FINISHED]
        if self.gaps:
            lines.append("Some pages were not read whole, so this may not be the whole site:")
        for reason, count in counts:
            lines.append(f"  {examples[reason]}{f' and {count - 1:,} more' if count > 1 else ''}: {reason}")
        if others := len(self.gaps) - sum(count for _, count in counts):
            lines.append(f"  and {others:,} more")
        return lines

    def _refused(self) -> Iterator[tuple[str, str]]:
        patterns = [Refusal.forFaultIn("%").rule, "robots.txt is down%"]
        for url, kind, reason, rule in self._stored.query(_REFUSED, [self._run.id, *patterns]):
            if reason == "limit" or (mayHoldLinks(kind) and self._stored.result(url, self._run, content=False) is None):
                yield url, rule


def mayHoldLinks(purpose: str, contentType: str | None = None) -> bool:
    """Whether a URL that is wanted for `purpose` could lead to others."""
    if purpose in ("target", "sitemap", "stylesheet"):
        return purpose != "target" or contentType is None or media.isText(contentType) or "gzip" in contentType
    return purpose not in ASSET_KINDS and (contentType is None or contentType in media.HTML)


def gapFrom(purpose: str, status: int | None, error: str | None, contentType: str | None) -> str | None:
    """Why a failure leaves links unseen, if it may."""
    if status and status >= 400:
        return f"it answered {status}" if (status >= 500 or status in _NOT_NOW) and mayHoldLinks(purpose) else None
    if error in (None, "redirect-loop") or not mayHoldLinks(purpose, contentType):
        return None
    return "it is over --max-size" if error == "too-large" else f"the download failed ({error})"


def sampledNote(count: int, words: str) -> str:
    return f"Only sampled: {count:,} more URL{'' if count == 1 else 's'} not requested ({words})."
