"""What a stored run's rechecks showed: see `walker.document.noise`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from walker.document.noise import Evidence, SiteNoise
from walker.document.versions import Version, versionOf
from walker.store.sqlite.reader import StoredCrawl


def evidenceOf(stored: StoredCrawl, content: int | None) -> Evidence | None:
    """None if that version of a page was not rechecked."""
    return next(_evidence(stored, "content = ?", content), None)


def noiseIn(stored: StoredCrawl, run: int) -> SiteNoise | None:
    """None if no page was rechecked."""
    noise = None
    for evidence in _evidence(stored, "run = ?", run):
        noise = noise or SiteNoise()
        noise.learn(evidence.shared)
    return noise


def _evidence(stored: StoredCrawl, where: str, number: int | None) -> Iterator[Evidence]:
    for run, url, packed in stored.query(f"SELECT run, url, evidence FROM rechecks WHERE {where}", [number]):
        yield Evidence.unpacked(packed, partial(_read, stored, run, url))


def _read(stored: StoredCrawl, run: int, url: str) -> Version:
    """The run may have been deleted, while a later one still has the same version."""
    result = stored.result(url, next(each for each in stored.runs if each.id >= run))
    return versionOf(result.page) if result and result.page else {}
