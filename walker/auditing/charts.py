"""The overview of a site in an audit's HTML report."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter

from walker.formats.listing import Chart
from walker.site.rows import PageRow
from walker.site.table import PageTable

_DEEPEST = 8
_TIMES = {0.1: "to 0.1 s", 0.25: "to 0.25 s", 0.5: "to 0.5 s", 1.0: "to 1 s", 2.0: "to 2 s", float("inf"): "over 2 s"}


def chartsOf(table: PageTable) -> list[Chart]:
    pages, bounds = [row for row in table.rows if row.isPage], list(_TIMES)
    statuses = Counter(str(row.status or "no answer") for row in table.rows if not _isWrongGuess(row))
    depths = Counter(_DEEPEST + 1 if page.depth is None else min(page.depth, _DEEPEST) for page in pages)
    names = {_DEEPEST: f"{_DEEPEST} or more", _DEEPEST + 1: "not linked"}
    times = Counter(bounds[bisect_left(bounds, page.elapsed or 0.0)] for page in pages)
    charts = [
        Chart("URLs by status", dict(sorted(statuses.items()))),
        Chart(
            "Pages by links from the start", {names.get(depth, str(depth)): depths[depth] for depth in sorted(depths)}
        ),
        Chart("Pages by response time", {} if table.folder else {name: times[bound] for bound, name in _TIMES.items()}),
    ]
    return [chart for chart in charts if any(chart.bars.values())]


def _isWrongGuess(row: PageRow) -> bool:
    return row.url.endswith("/sitemap.xml") and not (row.works or row.inlinks)
