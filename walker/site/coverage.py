"""What a run saw whole, and what it did not. Every report asks here before it calls itself complete."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from walker._util.jsontext import JSONObject, unpack
from walker._util.lazy import lazy
from walker.document import media
from walker.model.link import ASSET_KINDS
from walker.model.response import CHALLENGED, isChallenge
from walker.store.rows import Values
from walker.store.runs import Run
from walker.store.sqlite.past import GAP_RULES
from walker.store.sqlite.reader import StoredCrawl

NOT_FINISHED = "The latest run is not finished, so this may not be the whole site."

#: The statuses below 500 that mean "not now", and so say nothing of what the page holds.
_NOT_NOW = (408, 425, 429)
_MOST_REASONS = 3
_UNREAD = """WITH cut AS (SELECT id, unread FROM contents WHERE unread != ''
                           UNION ALL SELECT id, unread FROM past_contents WHERE unread != '')
             SELECT url, unread FROM {results} AS results CROSS JOIN cut WHERE run = ? AND cut.id = content"""
_FAILED = f"""SELECT url, purpose, status, error, content_type FROM {{results}}
              WHERE run = ? AND (error NOT NULL OR status >= 500 OR status IN {_NOT_NOW})"""
_REFUSED = "SELECT url, purpose, headers, title FROM {results} WHERE run = ? AND status IN (401, 403, 405)"
_SKIPPED = """FROM skips WHERE run = ? AND {}
              AND NOT EXISTS (SELECT 1 FROM results WHERE results.run = skips.run AND results.url = skips.url)"""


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
        """Map each gap to its reason, which is a clause such as "it answered 503"."""
        return self.failed | self.unread

    @lazy
    def unread(self) -> dict[str, str]:
        """The gaps that are not failures: pages that were read in part, and URLs that could not be asked for."""
        refused = self._skipped("url, kind, rule", "(rule LIKE ? OR rule LIKE ?)", "url", *GAP_RULES)
        unasked = {url: rule for url, kind, rule in refused if mayHoldLinks(kind)}
        return unasked | dict(self._results(_UNREAD))

    @lazy
    def failed(self) -> dict[str, str]:
        """The gaps whose record is a failure."""
        rows = self._results(_FAILED)
        failed = {url: reason for url, *row in rows if (reason := gapFrom(*row))}
        for url, purpose, headers, title in self._results(_REFUSED):
            if mayHoldLinks(purpose) and isChallenge({name.lower() for name, _ in unpack(headers)}, title):
                failed[url] = CHALLENGED
        return failed

    @lazy
    def unvisited(self) -> list[JSONObject]:
        """The groups of suspect URLs that the crawl left, the largest first. They are no gaps."""
        groups = sorted(self._skipped("rule, count(*), min(url)", "reason = 'loop'", "rule"), key=lambda row: -row[1])
        return [{"group": group, "count": count, "example": example} for group, count, example in groups]

    @lazy
    def skipCounts(self) -> dict[str, int]:
        """How many URLs of links and frames were skipped for each reason."""
        return dict(self._skipped("reason, count(*)", "kind IN ('link', 'frame')", "reason"))

    @lazy
    def isLimited(self) -> bool:
        """Whether a limit such as ``--max-depth`` kept the run from a URL."""
        return any(self._skipped("1", "reason = 'limit'", "reason"))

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

    def _results(self, sql: str) -> Iterator[Values]:
        return self._stored.query(sql.format(results=self._stored.tableOf(self._run)), [self._run.id])

    def _skipped(self, columns: str, condition: str, group: str, *parameters: object) -> Iterator[Values]:
        sql = f"SELECT {columns} {_SKIPPED.format(condition)} GROUP BY {group}"
        return self._stored.query(sql, [self._run.id, *parameters])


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
