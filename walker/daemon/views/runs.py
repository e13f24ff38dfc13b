"""The views of a crawl over time: its runs, and the seconds of the latest."""

from __future__ import annotations

from walker._util.jsontext import JSONObject
from walker.daemon.health import keptRuns, summaryOf
from walker.daemon.views.query import Query, Source
from walker.store.sqlite.reader import StoredCrawl

_TIMELINE = """
    SELECT CAST(strftime('%s', fetched_at) + elapsed AS INTEGER),
           CASE WHEN error NOT NULL THEN 'failed' WHEN status = 304 THEN '2xx' ELSE (status / 100) || 'xx' END,
           count(*)
    FROM results WHERE id > ? AND +run = ? GROUP BY 1, 2"""


def history(source: Source, query: Query) -> JSONObject:
    """Oldest first. A run that has gone on since its summary was made is as the crawl file has it."""
    kept = {each["run"]: each for each in source.cached(keptRuns)}
    latest = kept[max(kept)]
    if latest["ending"] and latest["broken"] is None:  # as in a file that was never checked
        kept[latest["run"]] = summaryOf(source.reports, source.store)
    runs = kept | {
        each["run"]: each for each in source.history if kept.get(each["run"], each)["ended_at"] == each["ended_at"]
    }
    return {"runs": [runs[number] | {"kept": number in kept} for number in sorted(runs)]}


def timeline(source: Source, query: Query) -> JSONObject:
    """The answers in each second, by class of status. Give back ``run`` and ``after`` to get only newer ones."""
    with StoredCrawl(source.store) as stored:
        after = query.count("after") if query.count("run") == stored.run.id else 0
        counts = list(stored.query(_TIMELINE, [after or 0, stored.run.id]))
        (last,) = next(stored.query("SELECT coalesce(max(id), 0) FROM results"))
        return {"run": stored.run.id, "after": last, "now": int(source.now), "counts": counts}
