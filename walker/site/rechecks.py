"""What a stored run's rechecks showed: see `walker.document.noise`."""

from __future__ import annotations

from functools import partial

from walker.document.noise import Evidence, SiteNoise
from walker.document.versions import Version, versionOf
from walker.store.runs import Run
from walker.store.sqlite.reader import StoredCrawl

_ALL = "SELECT url, rechecks FROM results JOIN contents ON contents.id = content WHERE run = ? AND rechecks NOT NULL"


def evidenceAt(stored: StoredCrawl, run: Run, url: str) -> Evidence | None:
    """None if the page was not rechecked."""
    rows = stored.query(f"{_ALL} AND url = ?", [run.id, url])
    return next((Evidence.unpacked(packed, partial(_read, stored, run, url)) for _, packed in rows), None)


def noiseIn(stored: StoredCrawl, run: Run) -> SiteNoise | None:
    """None if no page was rechecked."""
    noise = None
    for url, packed in stored.query(_ALL, [run.id]):
        noise = noise or SiteNoise()
        noise.learn(Evidence.unpacked(packed, partial(_read, stored, run, url)).shared)
    return noise


def _read(stored: StoredCrawl, run: Run, url: str) -> Version:
    result = stored.result(url, run)
    return versionOf(result.page) if result and result.page else {}
