"""Opening a crawl file, and refusing untouched whatever is not one."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from walker.errors import StoreError, UsageError
from walker.model import urls

APPLICATION_ID = 0x776C6B72  # "wlkr"
FORMAT_VERSION = 1

_PAGE_SIZE = 16384
_WAL_PAGES = 2000


@contextmanager
def explained(path: str, doing: str = "read") -> Iterator[None]:
    """Turns SQLite's and the system's errors into a `StoreError` that names the file."""
    try:
        yield
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_NOTADB":
            raise StoreError(f"{path} is not a crawl file") from None
        if name.startswith("SQLITE_CORRUPT") or str(error).startswith(("no such", "Could not decode")):
            raise StoreError(f"{path} is damaged: {error}") from None
        raise StoreError(f"cannot {doing} {path}: {error}") from None
    except OSError as error:
        raise StoreError(f"cannot {doing} {path}: {error.strerror}") from None


def openToRead(path: str) -> sqlite3.Connection:
    if path.startswith(urls.POSTGRESQL):
        raise UsageError("this reads a crawl file: make one with `walker snapshot POSTGRESQL-URL FILE`")
    if os.path.isdir(path):
        raise StoreError(f"{path} is a folder, not a crawl file")
    if not os.path.exists(path):
        raise StoreError(f"there is no crawl file {path}: make one with `walker crawl --store {path} URL`")
    # Only a connection that could write tidies away the -wal and -shm files when it closes.
    isWritable = os.access(path, os.W_OK) and os.access(os.path.dirname(os.path.abspath(path)), os.W_OK)
    mode = "mode=rw" if isWritable else "mode=ro" if os.path.exists(path + "-wal") else "immutable=1"
    with explained(path), _closedOnError(_connect(path, mode)) as database:
        database.execute("PRAGMA query_only = ON")
        if _isBlank(database, path):
            raise StoreError(f"{path} is empty: fill it with `walker crawl --store {path} URL`")
    return database


def openToWrite(path: str) -> sqlite3.Connection:
    """Makes the file if there is none. The caller holds its `WriterLock`."""
    with explained(path, "open"), _closedOnError(_connect(path, "mode=rwc")) as database:
        if _isBlank(database, path):
            database.execute(f"PRAGMA page_size = {_PAGE_SIZE}")
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
            schema = files("walker.store.sqlite").joinpath("schema.sql").read_text()
            database.executescript(f"BEGIN; {marks} {schema} COMMIT;")
        elif (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise StoreError(f"{path} is damaged: {verdict.splitlines()[-1]}")
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute(f"PRAGMA wal_autocheckpoint = {_WAL_PAGES}")
        database.execute("PRAGMA cache_size = -16000")
    return database


def _connect(path: str, mode: str) -> sqlite3.Connection:
    address = f"{Path(path).absolute().as_uri()}?{mode}"
    return sqlite3.connect(address, uri=True, isolation_level=None, timeout=30, check_same_thread=False)


@contextmanager
def _closedOnError(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    try:
        yield database
    except BaseException:
        database.close()
        raise


def _isBlank(database: sqlite3.Connection, path: str) -> bool:
    """Raises unless the file is blank, or a crawl file that this walker understands."""
    application = database.execute("PRAGMA application_id").fetchone()[0]
    version = database.execute("PRAGMA user_version").fetchone()[0]
    tables = database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
    # SQLite takes a file of one byte for an empty database.
    if not (application or version or tables) and os.path.getsize(path) != 1:
        return True
    if application != APPLICATION_ID:
        raise StoreError(f"{path} is not a crawl file")
    if version > FORMAT_VERSION:
        raise StoreError(f"{path} is from a newer walker (format {version}, and this reads {FORMAT_VERSION}): upgrade")
    return False
