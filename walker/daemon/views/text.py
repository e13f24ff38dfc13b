"""The view of a search."""

from __future__ import annotations

from walker._util.jsontext import JSONObject
from walker.daemon.views.pages import tableOf
from walker.daemon.views.query import Download, Query, Source, about
from walker.fulltext.search import COLUMNS, search

_MOST_MATCHES = 1000
_NEAR = "No page has all the words as they were typed. These are the nearest."


def matches(source: Source, query: Query) -> JSONObject | Download:
    limit = min(10 if query.limit is None else query.limit, _MOST_MATCHES)
    # One more tells whether there are more.
    found = search(source.store, query.text("q"), limit + (query.wantsAbout and limit > 0), offset=query.offset)
    answer: JSONObject = {"results": found.asJSON()["results"][:limit]}
    if format := query.format(("csv", "json")):
        return tableOf(format, answer, COLUMNS, (each.values() for each in answer["results"]))
    if query.count("highlight"):
        for result, match in zip(answer["results"], found.results, strict=False):
            result["pieces"] = match.pieces()
    if query.wantsAbout:
        notes = [*([_NEAR] if found.isLoose else []), *found.warnings]
        answer["about"] = about(len(answer["results"]), found.isComplete, notes) | {"more": len(found) > limit}
    return answer
