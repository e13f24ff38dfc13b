"""The views of the URLs that a crawl chose not to request."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from walker._util.jsontext import JSONObject
from walker.daemon.web.query import Download, Query, ViewedCrawl, about, tableOf
from walker.model import urls
from walker.model.link import Skip
from walker.site.coverage import Coverage
from walker.store.sqlite.reader import StoredCrawl

#: The option that lets a URL through, for each reason that is walker's own judgement.
_ALLOWED_BY = {"loop": "allow-loop", "variant": "allow-loop", "action": "allow-action"}
_EXAMPLES = 5
_MOST_GROUPS = 20
_SAMPLE = 500
_TOKEN = re.compile(r"(?<==)(?=[a-zA-Z]*\d)\w{8,}(?=\\&|$)")


def traps(crawl: ViewedCrawl, query: Query) -> JSONObject:
    groups = _byRule([each for each in crawl.cached(_readSkips) if each.reason == "loop"])
    return {
        "traps": [{"pattern": rule, "count": len(some), "examples": some[:_EXAMPLES]} for (_, rule), some in groups]
    }


def skipped(crawl: ViewedCrawl, query: Query) -> JSONObject | Download:
    """``kind`` is a reason, and ``page`` the page that first linked to a URL."""
    every = crawl.cached(_readSkips)
    matching = [each for each in every if query.isOn(each.parent or "") and query.matches(each.url, each.rule)]
    chosen = [
        each for each in matching if query.kind in ("", each.reason) and query.text("rule", "") in ("", each.rule)
    ]
    shown, columns = query.cut(chosen), ("url", "reason", "rule", "parent", "kind")
    answer: JSONObject = {"skipped": [{name: getattr(each, name) for name in columns} for each in shown]}
    if format := query.format(("csv", "json")):
        return tableOf(format, answer, columns, (each.values() for each in answer["skipped"]))
    if not query.wantsAbout:
        return answer
    for each in answer["skipped"]:
        # An action's token differs at each sign-in.
        each["allow"] = _allowance(
            crawl, each["reason"], each["url"], f"^{_TOKEN.sub('[^&]*', re.escape(each['url']))}$"
        )
    groups = [
        {"reason": reason, "rule": rule, "count": len(some)}
        | {"allow": None if reason == "action" else _allowance(crawl, reason, some[0], _patternFor(some))}
        for (reason, rule), some in _byRule([each for each in chosen if each.reason in _ALLOWED_BY])[:_MOST_GROUPS]
    ]
    with StoredCrawl(crawl.store) as stored:
        coverage = Coverage(stored)
        isComplete, notes = coverage.isComplete, coverage.warnings()
    return answer | {
        "groups": groups,
        "about": about(len(chosen), isComplete, notes, (each.reason for each in matching)),
    }


def _readSkips(store: str) -> list[Skip]:
    """walker's own judgements first. What a check has since requested was not skipped after all."""
    with StoredCrawl(store) as stored:
        checked = {url for (url,) in stored.query("SELECT url FROM check_answers WHERE run = ?", [stored.run.id])}
        skips = (each for each in stored.skips() if each.reason in _ALLOWED_BY or each.url not in checked)
        return sorted(skips, key=lambda each: (each.reason not in _ALLOWED_BY, each.reason))


def _byRule(skips: Sequence[Skip]) -> list[tuple[tuple[str, str], list[str]]]:
    """The URLs by reason and rule, the most first."""
    groups = defaultdict(list)
    for each in skips:
        groups[each.reason, each.rule].append(each.url)
    return sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))


def _allowance(crawl: ViewedCrawl, reason: str, url: str, pattern: str | None) -> JSONObject | None:
    if (option := _ALLOWED_BY.get(reason)) is None or pattern is None:
        return None
    isGiven = any(re.search(each, url) for each in crawl.options.get(option, ()))
    return {"option": option, "pattern": pattern, "given": isGiven}


def _patternFor(some: list[str]) -> str | None:
    """A pattern for URLs like these, by what they share: a folder, a last segment and parameters. None if nothing."""
    paths, origin = [url.partition("?")[0] for url in some], urls.originOf(some[0])
    start = os.path.commonprefix(paths)  # noqa: RUF071
    if not start.startswith(origin + "/"):
        return None
    folder = re.sub(r"\d.*", "", start.removeprefix(origin))
    (last, *others) = {re.sub(r".*(?=/.)", "", path.removeprefix(origin)) for path in paths}
    queries = (url.partition("?")[2] for url in some[:: len(some) // _SAMPLE + 1])
    names = set.intersection(*({each.partition("=")[0] for each in query.split("&") if each} for query in queries))
    tests = [f"[?&]{re.escape(name)}(?:[=&]|$)" for name in sorted(names)]
    if folder == "/" and not (tests or others):
        tests = [f"{re.escape(last)}(?:[?]|$)"]
    return (
        f"^{re.escape(origin)}" + "".join(f"(?=.*{each})" for each in tests) + re.escape(folder)
        if tests or folder != "/"
        else None
    )
