"""A crawl's counters, as the API shows them."""

from __future__ import annotations

from collections import Counter

from walker._util.jsontext import JSONObject
from walker.model.stats import Stats
from walker.store.sqlite.reader import StoredCrawl


def storedStats(store: str) -> Stats:
    """Those of the latest run in a crawl file. It blocks."""
    stats = Stats()
    with StoredCrawl(store) as stored:
        for status, error, count, size in stored.query(
            "SELECT status, error, count(*), total(size) FROM records GROUP BY 1, 2"
        ):
            stats.outcomes[error or status] += count
            stats.size += int(size)
            if error or status >= 400:
                stats.failed += count
            else:
                stats.downloaded += count
        for reason, count in stored.query("SELECT reason, count(*) FROM skipped GROUP BY 1"):
            stats.skippedBy[reason] = Counter({"any rule": count})
        (stats.queued,) = next(stored.query("SELECT count(*) FROM frontier WHERE state < 2"))
    return stats


def statsAsJSON(stats: Stats, earlier: Stats | None = None) -> JSONObject:
    earlier = earlier or Stats()
    return {
        "downloaded": earlier.downloaded + stats.downloaded,
        "failed": earlier.failed + stats.failed,
        "queued": stats.queued,
        "in_flight": stats.inFlight,
        "retries": stats.retries,
        "size": earlier.size + stats.size,
        "plugin_errors": stats.pluginErrors,
        "outcomes": {str(outcome): count for outcome, count in (earlier.outcomes + stats.outcomes).items()},
        "skipped": dict(earlier.skipped + stats.skipped),
    }
