"""Crawling from a WARC, with no network."""

from walker.replay.collector import WARCCollector

__all__ = ["WARCCollector"]
