"""Opening and upgrading a crawl file. Any other file is refused and left untouched."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from walker.errors import StoreError, UsageError
from walker.model import urls
from walker.store.migrations import scriptsIn
from walker.store.sqlite.damage import damageIn

APPLICATION_ID = 0x776C6B72  # "wlkr"

_MIGRATIONS = "sqlite/migrations"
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
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise StoreError(f"{path} is damaged: {error}") from None
    except OSError as error:
        raise StoreError(f"cannot {doing} {path}: {error.strerror}") from None


def openToRead(path: str) -> sqlite3.Connection:
    """A connection that sees the file as it is now, in the current format, and cannot change it."""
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
        database.execute("BEGIN")
        version = _versionOf(database, path)
        if not version:
            raise StoreError(f"{path} is empty: fill it with `walker crawl --store {path} URL`")
        if version < len(scriptsIn(_MIGRATIONS)):
            _showAsUpgraded(database, version)
        database.execute("PRAGMA query_only = ON")
    return database


def openToWrite(path: str) -> sqlite3.Connection:
    """A connection to the file, which is first made or upgraded if need be. The caller holds its `WriterLock`."""
    with explained(path, "open"), _closedOnError(_connect(path, "mode=rwc")) as database:
        version = _versionOf(database, path)
        if not version:
            database.execute(f"PRAGMA page_size = {_PAGE_SIZE}")
        elif damage := damageIn(database):
            raise StoreError(f"{path} is damaged: {damage}")
        if pending := scriptsIn(_MIGRATIONS)[version:]:
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version + len(pending)};"
            database.executescript("\n".join(["BEGIN IMMEDIATE;", marks, *pending, "COMMIT;"]))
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


def _versionOf(database: sqlite3.Connection, path: str) -> int:
    """The file's format, or 0 if it is blank. Raises unless this walker can use it."""
    application = database.execute("PRAGMA application_id").fetchone()[0]
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    # SQLite takes a file of one byte for an empty database.
    if not (application or version or _schemaOf(database)) and os.path.getsize(path) != 1:
        return 0
    if application != APPLICATION_ID or version < 1:
        raise StoreError(f"{path} is not a crawl file")
    if version > (latest := len(scriptsIn(_MIGRATIONS))):
        raise StoreError(f"{path} is from a newer walker (format {version}, and this reads {latest}): upgrade")
    return version


def _showAsUpgraded(database: sqlite3.Connection, version: int) -> None:
    """Hide the old tables and views behind temporary ones of the current shape, which only this connection sees."""
    scripts = scriptsIn(_MIGRATIONS)
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript("\n".join(scripts[:version]))
        old = _schemaOf(model)
        model.executescript("\n".join(scripts[version:]))
        for name, sql in _schemaOf(model).items():
            present, wanted = _defaultsOf(database, name), _defaultsOf(model, name)
            if sql.startswith("CREATE VIEW") or not (present or name in old):
                database.execute(sql.replace("CREATE", "CREATE TEMP", 1))
            elif added := [f"{value} AS {column}" for column, value in wanted.items() if column not in present]:
                database.execute(f"CREATE TEMP VIEW {name} AS SELECT *, {', '.join(added)} FROM main.{name}")


def _schemaOf(database: sqlite3.Connection) -> dict[str, str]:
    return dict(database.execute("SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view')"))


def _defaultsOf(database: sqlite3.Connection, table: str) -> dict[str, str]:
    """Each column's default, as SQL."""
    return dict(database.execute("SELECT name, ifnull(dflt_value, 'NULL') FROM pragma_table_info(?, 'main')", [table]))
