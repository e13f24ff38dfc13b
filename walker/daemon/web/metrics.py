"""``/metrics``. The figures are taken from the crawls at each scrape, so a deleted crawl leaves nothing behind."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from walker._util.jsontext import JSONObject
from walker.daemon.state import JobState

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_FIGURES = (
    (CounterMetricFamily, "downloaded", "downloaded", "URLs that answered 2xx or 3xx in this run"),
    (CounterMetricFamily, "failed", "failed", "URLs that failed in this run"),
    (CounterMetricFamily, "retries", "retries", "Requests that were made again"),
    (CounterMetricFamily, "body_bytes", "size", "Bytes of bodies, after inflating"),
    (CounterMetricFamily, "plugin_errors", "plugin_errors", "Exceptions that plugins raised"),
    (GaugeMetricFamily, "queued", "queued", "URLs that wait for their turn"),
    (GaugeMetricFamily, "in_flight", "in_flight", "URLs that are being fetched"),
)
_BREAKDOWNS = (
    ("responses", "outcomes", "outcome", "Results by status or error"),
    ("skipped", "skipped", "reason", "URLs that were refused"),
)
_TIMES = (("run_ended", "ended_at", "When the last run ended"), ("next_run", "next_run_at", "When the next run starts"))


def exposition(crawls: Sequence[JSONObject]) -> bytes:
    """`crawls` are as the API describes them."""
    registry = CollectorRegistry()
    registry.register(_Crawls(crawls))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _Crawls(Collector):
    def __init__(self, crawls: Sequence[JSONObject]) -> None:
        self._crawls = crawls

    def collect(self) -> Iterator[Metric]:
        states = GaugeMetricFamily("walker_crawls", "Crawls by state", labels=["state"])
        for state in JobState:
            states.add_metric([state], sum(crawl["state"] == state for crawl in self._crawls))
        yield states
        for kind, name, key, meaning in _FIGURES:
            figure = kind(f"walker_{name}", meaning, labels=["crawl"])
            for crawl in self._crawls:
                figure.add_metric([crawl["id"]], crawl["stats"][key])
            yield figure
        for name, key, label, meaning in _BREAKDOWNS:
            breakdown = CounterMetricFamily(f"walker_{name}", meaning, labels=["crawl", label])
            for crawl in self._crawls:
                for part, count in crawl["stats"][key].items():
                    breakdown.add_metric([crawl["id"], part], count)
            yield breakdown
        for name, key, meaning in _TIMES:
            times = GaugeMetricFamily(f"walker_{name}_timestamp_seconds", meaning, labels=["crawl"])
            for crawl in self._crawls:
                if crawl[key]:
                    times.add_metric([crawl["id"]], datetime.fromisoformat(crawl[key]).timestamp())
            yield times
