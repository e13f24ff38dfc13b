"""The health of a site after each run, and what a crawl's state alone does not say. The functions that read block."""

from __future__ import annotations

from dataclasses import dataclass

from walker._util.jsontext import JSONObject
from walker.linkcheck import NOT_REQUESTED, Report, concludeRun, readFindings
from walker.model.stats import Stats
from walker.site.coverage import Coverage
from walker.site.history import countsOf, retryableIn, statsOf
from walker.store.runs import Run
from walker.store.sqlite.checks import readFaultHistory
from walker.store.sqlite.reader import StoredCrawl

_LIMITS = {
    "max-pages": "It reached its page limit, so it has not seen the whole site. Raise the limit, and it goes on.",
    "max-time": "It reached its time limit, so it has not seen the whole site. Resume it to go on.",
    "idle": "No result came within its idle timeout, so it has not seen the whole site. Resume it to go on.",
}
_SIGN_IN = "The site asked for a password, so the crawl saw only what is public. Give it a sign-in, and crawl again."
_PARTIAL = "Some pages could not be read, so it may not have seen the whole site. The Pages view names them."
_OUTDATED = "Its options have changed since this run. They apply from the next one."


@dataclass
class Review:
    """What is known when a run has ended."""

    #: Its entry in the history.
    summary: JSONObject
    #: The links that have begun to fail since the run before, and those that were seen to be mended.
    broken: set[str]
    fixed: set[str]
    #: What is wrong with each that fails now.
    reasons: dict[str, str]


def condition(label: str, text: str) -> JSONObject:
    return {"label": label, "text": text}


def conditionOf(ending: str | None, latest: JSONObject | None, *, isOutdated: bool = False) -> JSONObject | None:
    """Why a crawl that is not running may not tell the truth about its site."""
    if isOutdated:
        return condition("options changed", _OUTDATED)
    if latest and latest["needs_sign_in"] and latest["ending"] == ending:
        return condition("needs a sign-in", _SIGN_IN)
    if ending in _LIMITS:
        return condition("at its limit", _LIMITS[ending])
    if ending == "exhausted" and latest and latest.get("unread"):
        return condition("partial", _PARTIAL + (" Resume it to try them again." if latest.get("retryable") else ""))
    return None


def review(store: str, error: str | None) -> Review:
    """Sum up the run that has just ended, and keep its faults in the crawl file."""
    report, failing = concludeRun(store)
    with StoredCrawl(store) as stored:
        faults = readFaultHistory(stored)
        before = faults.get(runBefore(faults, stored.run.id) or 0, set())
    reasons = {each.target: each.detail or f"status {each.status}" for each in report.failures}
    return Review(summaryOf(store, report) | {"error": error}, failing - before, before - failing, reasons)


def summaryOf(store: str, report: Report | None = None) -> JSONObject:
    """The latest run's entry in the history."""
    report = report or readFindings(store)
    with StoredCrawl(store) as stored:
        coverage = Coverage(stored)
        return _entryOf(stored, stored.run, readFaultHistory(stored)) | {
            "broken": len(report.failures),
            "warnings": len(report.findings) - len(report.failures),
            "complete": report.complete and coverage.isComplete,
            "needs_sign_in": report.needsSignIn,
            "unread": len(coverage.gaps),
            "retryable": retryableIn(stored),
            "checked": report.checked,
            "unrequested": report.unchecked.get(NOT_REQUESTED, 0),
        }


def keptRuns(store: str) -> list[JSONObject]:
    """An entry for each run in the file, with what can be told without a pass over its links."""
    with StoredCrawl(store) as stored:
        faults = readFaultHistory(stored)
        return [_entryOf(stored, run, faults) for run in stored.runs]


def runBefore(faults: dict[int, set[str]], run: int) -> int | None:
    """The last run before `run` whose faults are known."""
    return max((each for each in faults if each < run), default=None)


def _entryOf(stored: StoredCrawl, run: Run, faults: dict[int, set[str]]) -> JSONObject:
    pages, failed = countsOf(stored, run)
    earlier = runBefore(faults, run.id)
    now, before = faults.get(run.id), faults.get(earlier or 0)
    return {
        "run": run.id,
        "started_at": run.startedAt,
        "ended_at": run.endedAt,
        "ending": run.ending,
        "error": None,
        "pages": pages,
        "failed": failed,
        "broken": None if now is None else len(now),
        "new": None if now is None or before is None else len(now - before),
        "fixed": None if now is None or before is None else len(before - now),
        "compared_with": earlier,
        "warnings": None,
        "complete": run.finished,
        "needs_sign_in": False,
        **dict.fromkeys(("unread", "retryable", "checked", "unrequested")),
    }


def storedStats(store: str) -> Stats:
    """The counters of the latest run in a crawl file."""
    with StoredCrawl(store) as stored:
        return statsOf(stored)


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
