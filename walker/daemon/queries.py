"""What the API and the dashboard ask of a crawl file, answered as JSON values. Every function here blocks."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from functools import lru_cache

from walker._util.jsontext import JSONObject
from walker.daemon.cache import stampOf
from walker.fulltext.search import search
from walker.linkcheck import readFindings
from walker.model.stats import Stats
from walker.reports.diff import diff
from walker.reports.sitemap import sitemap
from walker.reports.why import why
from walker.store.sqlite.reader import StoredCrawl

_EXAMPLES = 5
_TIMELINE = """
    SELECT CAST(strftime('%s', fetched_at) + elapsed AS INTEGER),
           CASE WHEN error NOT NULL THEN 'failed' WHEN status = 304 THEN '2xx' ELSE (status / 100) || 'xx' END,
           count(*)
    FROM results WHERE id > ? AND +run = ? GROUP BY 1, 2"""
_TRAPS = """
    SELECT rule, total, url FROM (
        SELECT rule, url, count(*) OVER trap AS total, row_number() OVER trap AS number
        FROM skipped WHERE reason = 'loop' WINDOW trap AS (PARTITION BY rule)
    ) WHERE number <= ? ORDER BY total DESC, rule"""


def findings(store: str) -> JSONObject:
    return _findingsAt(store, stampOf(store))


@lru_cache(4)
def _findingsAt(store: str, stamp: object) -> JSONObject:
    """They take a pass over every link, so they are kept until the file changes."""
    return readFindings(store).asJSON()


def changes(store: str) -> JSONObject:
    return diff(store).asJSON()


def matches(store: str, words: str, limit: int, offset: int, withHighlights: bool) -> JSONObject:
    found = search(store, words, limit=limit, offset=offset)
    answer = found.asJSON()
    if withHighlights:
        for result, match in zip(answer["results"], found.results, strict=True):
            result["pieces"] = list(match.pieces())
    return answer


def tree(store: str) -> JSONObject:
    return sitemap(store).asJSON()


def explanation(store: str, url: str) -> JSONObject:
    return asdict(why(store, url))


def traps(store: str) -> JSONObject:
    found: dict[str, JSONObject] = {}
    with StoredCrawl(store) as stored:
        for rule, count, url in stored.query(_TRAPS, [_EXAMPLES]):
            found.setdefault(rule, {"pattern": rule, "count": count, "examples": []})["examples"].append(url)
    return {"traps": list(found.values())}


def timeline(store: str, run: int, after: int, now: float) -> JSONObject:
    """The answers in each second, by class of status. Give back ``run`` and ``after`` to get only newer ones."""
    with StoredCrawl(store) as stored:
        counts = list(stored.query(_TIMELINE, [after if run == stored.run.id else 0, stored.run.id]))
        (last,) = next(stored.query("SELECT coalesce(max(id), 0) FROM results"))
        return {"run": stored.run.id, "after": last, "now": int(now), "counts": counts}


def storedStats(store: str) -> Stats:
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
