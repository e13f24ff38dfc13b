"""
The index of a crawl file: where it is kept, and how it follows the crawl.

It is a folder of its own, since a running crawl holds the crawl file's write lock. A process holds the folder's lock
while it opens or updates the tables, and then reads them as they were. ``state.json`` is written last, so an index
without it was cut off between two commits, and is made again.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from walker._util.files import isPrivate, makePrivate, writeFile
from walker._util.jsontext import JSONObject, pack, unpack
from walker._util.processes import mapInProcesses
from walker._util.progress import countedUpTo
from walker.errors import StoreError
from walker.fulltext.entries import EntryMaker, Facts
from walker.fulltext.passages import PageText
from walker.fulltext.tables import Condition, Table, TableError
from walker.site.model import Site
from walker.site.summaries import hashOf
from walker.site.update import VERSION as SITE_VERSION
from walker.store.sqlite.reader import StoredCrawl

#: Raise the number whenever the same crawl would give another index.
_VERSION = f"6 {SITE_VERSION}"
_TABLES = ("pages", "passages", "names")


@contextmanager
def openIndex(site: Site) -> Iterator[Index]:
    """The index of a site, which is first made or brought up to date."""
    with ExitStack() as cleanUp:
        reasons = []
        for folder in _placesFor(site.stored.path, cleanUp):
            try:
                index = Index(site, folder)
                break
            except (OSError, TableError) as error:
                reasons.append(getattr(error, "strerror", None) or error)
        else:
            raise StoreError(f"cannot index {site.stored.path}: {reasons[0]}")
        try:
            yield index
        except TableError:
            (folder / "state.json").unlink(missing_ok=True)
            raise StoreError(f"the index of {site.stored.path} was damaged: ask again to make a new one") from None


def updateIndex(path: str) -> None:
    """Bring a crawl file's index up to date now, so that a later search need not."""
    with StoredCrawl(path) as stored, openIndex(Site(stored)):
        pass


def _placesFor(path: str, cleanUp: ExitStack) -> Iterator[Path]:
    """Beside the crawl file, or else in the user's cache, or else in a temporary folder."""
    beside = Path(os.path.realpath(path) + "-index")
    with suppress(OSError), beside.open("rb") as file:
        if file.read(72).endswith(b"wlki"):  # an older index, which was an SQLite file with this application id
            beside.unlink()
    yield beside
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "walker")
    with suppress(OSError):
        cache.mkdir(0o700, parents=True, exist_ok=True)
    yield cache / f"{hashOf(str(beside)) % 2**64:016x}-index"
    yield Path(cleanUp.enter_context(tempfile.TemporaryDirectory()))


class Index:
    """The index of `site` in `folder`. A page's id in it is the hash of its URL."""

    def __init__(self, site: Site, folder: Path) -> None:
        self.site = site
        self.folder = folder
        self._isPrivate = isPrivate(site.stored.path)
        self.stamp = f"{site.stamp} {os.stat(site.stored.path).st_ino}"
        folder.mkdir(0o700 if self._isPrivate else 0o777, exist_ok=True)
        with self.locked("tables"):
            try:
                state = self._open()
            except (FileNotFoundError, ValueError, TableError):
                state = self._create()
            if state.get("stamp") != self.stamp:
                state = self._update()
        #: Why the crawl may not be the whole site. Empty if it is.
        self.warnings: list[str] = state["warnings"]

    def find(self, condition: Condition) -> list[Facts]:
        """Every page that meets a condition, in order of URL."""
        return sorted(Facts(*self.pages.dataOf(hit)) for hit in self.pages.best(condition, len(self.pages)))

    def textOf(self, facts: Facts) -> PageText:
        return PageText(self.site.read(facts.url), facts.boilerplate)

    def digests(self) -> dict[int, int]:
        """By the id of each page, a number that changes when its passages do."""
        return {hashOf(url): digest for url, (_, digest) in self._read("pages.json").items()}

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Wait for as long as another process has the lock. What is written under it is as private as the crawl."""
        lock = FileLock(self.folder / f"{name}.lock", mode=0o600 if self._isPrivate else 0o666)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2, poll_interval=0.002)
            except Timeout:
                if self.site.progress:
                    self.site.progress("waiting for another process to index", 0, 0)
        try:
            yield
        finally:
            lock.release()
            if self._isPrivate:  # whoever may not read the crawl may not read its words either
                makePrivate(self.folder, *self.folder.rglob("*"))

    def _read(self, name: str) -> JSONObject:
        return dict(unpack((self.folder / name).read_text("utf-8")))

    def _open(self) -> JSONObject:
        state = self._read("state.json")
        if state.get("version") != _VERSION:
            raise TableError("it is of another version")
        self.pages, self.passages, self.names = (Table(self.folder / f"{name}.table") for name in _TABLES)
        return state

    def _create(self) -> JSONObject:
        for name in _TABLES:
            shutil.rmtree(table := self.folder / f"{name}.table", ignore_errors=True)
            table.mkdir()
        writeFile(self.folder / "pages.json", "{}")
        writeFile(self.folder / "state.json", pack({"version": _VERSION}))
        return self._open()

    def _update(self) -> JSONObject:
        tables = self.pages, self.passages, self.names
        try:
            known = self._follow(self._read("pages.json"))
            # Finding the warnings reads every record, which is too slow for each query.
            state = {"version": _VERSION, "stamp": self.stamp, "warnings": self.site.coverage().warnings()}
            (self.folder / "state.json").unlink()
            for table in tables:
                table.commit()
        finally:
            for table in tables:
                table.stopWriting()
        writeFile(self.folder / "pages.json", pack(known))
        writeFile(self.folder / "state.json", pack(state))
        return state

    def _follow(self, old: JSONObject) -> JSONObject:
        """Index the pages that changed. `old` and the result map a URL to its page's stamp and its entry's digest."""
        site, tables = self.site, (self.pages, self.passages, self.names)
        rows = site.documents()
        if not any(row.fingerprint for row in rows):
            raise StoreError(f"{site.stored.path} holds no text: its pages have none, or the crawl did not keep it")
        stamps = {row.url: site.boilerplate.stampOf(row) for row in rows if not (row.isNoindex or row.copyOf)}
        for url in old.keys() - stamps.keys():
            for table in tables:
                table.replace(hashOf(url), ())
        known = {url: old[url] for url, stamp in stamps.items() if url in old and old[url][0] == stamp}
        stale = [url for url in stamps if url not in known]
        entries = mapInProcesses(EntryMaker(site.boilerplate), ((url, site.read(url)) for url in stale), len(stale))
        for url, (digest, *parts) in countedUpTo(len(stale), entries, "indexing", site.progress):
            known[url] = stamps[url], digest
            if url not in old or old[url][1] != digest:  # or else only its markup or its boilerplate changed
                for table, part in zip(tables, parts, strict=True):
                    table.replace(hashOf(url), part)
        return known
