"""
The index file: where it is kept, and when it is rebuilt.

It is a file of its own, since a running crawl holds the crawl file's write lock. It changes in one transaction,
so a process that is killed leaves the old one, and a second process waits for the first and then finds it fresh.
"""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.resources import files

from walker._util.progress import Progress
from walker.errors import StoreError
from walker.fulltext.index.documents import DamagedDocument
from walker.fulltext.index.survey import digestOf
from walker.fulltext.index.tables import Index
from walker.site.model import Site
from walker.store.sqlite.database import explained
from walker.store.sqlite.reader import StoredCrawl

_APPLICATION_ID = 0x776C6B69  # "wlki"
#: Raise it whenever the same crawl would give another index.
_VERSION = 4


class UnusableIndex(StoreError):
    """The index was damaged, or from another version. It has been removed, so asking again will work."""


@contextmanager
def openIndex(path: str | os.PathLike[str], progress: Progress | None = None) -> Iterator[Index]:
    """The index of a crawl file, which is first made or brought up to date."""
    with StoredCrawl(path) as stored, ExitStack() as cleanUp:
        site = Site(stored, progress)
        with explained(stored.path):
            stamp = digestOf((site.stamp, os.stat(stored.path).st_ino))
        reasons = []
        for place in _placesFor(stored.path):
            try:
                try:
                    index = cleanUp.enter_context(_openAt(place, site, stamp, progress))
                except UnusableIndex:
                    index = cleanUp.enter_context(_openAt(place, site, stamp, progress))
                break
            except (OSError, sqlite3.Error) as error:
                reasons.append(getattr(error, "strerror", None) or error)
        else:
            raise StoreError(f"cannot index {stored.path}: {reasons[0]}")
        try:
            yield index
        except sqlite3.Error as error:
            if _isDamage(error):
                raise
            raise StoreError(f"cannot read the index of {stored.path}: {error}") from None


def _placesFor(path: str) -> Iterator[str]:
    """Beside the crawl file, or else in the user's cache, or else in a file that SQLite removes again."""
    path = os.path.realpath(path)
    yield path + "-index"
    cache = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "walker")
    with suppress(OSError):
        os.makedirs(cache, 0o700, exist_ok=True)
    yield os.path.join(cache, digestOf(path).hex() + "-index")
    yield ""


@contextmanager
def _openAt(place: str, site: Site, stamp: bytes, progress: Progress | None) -> Iterator[Index]:
    if place and not os.path.exists(place):
        # Whoever may not read the crawl may not read its words either.
        os.close(os.open(place, os.O_CREAT | os.O_WRONLY, os.stat(site.stored.path).st_mode & 0o666 | 0o600))
    try:
        with closing(sqlite3.connect(place, isolation_level=None, timeout=0.2, check_same_thread=False)) as database:
            yield _fresh(database, site, stamp, progress)
    except (sqlite3.Error, DamagedDocument, UnusableIndex) as error:
        if not _isDamage(error):
            raise
        with suppress(FileNotFoundError):
            os.unlink(place)
        raise UnusableIndex(f"the index of {site.stored.path} was damaged: ask again to make a new one") from None


def _isDamage(error: Exception) -> bool:
    return not isinstance(error, sqlite3.Error) or getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT")


def _fresh(database: sqlite3.Connection, site: Site, stamp: bytes, progress: Progress | None) -> Index:
    """Leaves a transaction open, so that the index stays as it is while it is asked."""
    while not ((index := _begin(database, "DEFERRED", site, progress)) and index.stamp == stamp):
        database.execute("ROLLBACK")
        index = _begin(database, "EXCLUSIVE", site, progress) or _create(database, site)
        if index.stamp != stamp:
            database.execute("PRAGMA cache_size = -32000")
            index.update(stamp, progress)
        database.execute("COMMIT")
    return index


def _begin(database: sqlite3.Connection, how: str, site: Site, progress: Progress | None) -> Index | None:
    """Waits for as long as another process is indexing. None if the file is blank."""
    while True:
        try:
            database.execute(f"BEGIN {how}")
            tables = database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
            break
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
            database.rollback()
            if progress:
                progress("waiting for another process to index", 0, 0)
    if not tables:
        return None
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise sqlite3.DatabaseError("another file has the name of its index")
    if database.execute("PRAGMA user_version").fetchone()[0] != _VERSION:
        raise UnusableIndex
    return Index(database, site)


def _create(database: sqlite3.Connection, site: Site) -> Index:
    # One statement at a time, since executescript would commit.
    schema = files("walker.fulltext.index").joinpath("schema.sql").read_text().split(";\n")
    for statement in (f"PRAGMA application_id = {_APPLICATION_ID}", f"PRAGMA user_version = {_VERSION}", *schema):
        database.execute(statement)
    return Index(database, site)
