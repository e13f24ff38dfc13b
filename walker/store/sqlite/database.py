"""Opening and upgrading a crawl file. Any other file is refused and left untouched."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from walker._util.zstd import ZstdError
from walker.errors import StoreError, UsageError
from walker.model import urls
from walker.store.migrations import scriptsIn
from walker.store.sqlite.damage import damageIn
from walker.store.sqlite.lock import WriterLock

APPLICATION_ID = 0x776C6B72  # "wlkr"

_MIGRATIONS = "sqlite/migrations"
_PAGE_SIZE = 16384
_WAL_PAGES = 2000
#: How many seconds a writer waits for another.
_PATIENCE = 30.0

# Format 1 kept no cause, so an error's is told from its message.
_CAUSE = """CASE WHEN {0} GLOB '*the proxy*' THEN 'ProxyError'
                 WHEN {0} GLOB '*--public-only*' THEN 'AddressNotPublic'
                 WHEN {0} GLOB '*asked for a pause*' THEN 'HostPaused'
                 WHEN {0} GLOB 'not requested*' THEN 'HostDown'
                 WHEN {0} GLOB '*connection was refused*' THEN 'ConnectionRefused'
                 WHEN {0} GLOB '*hung up during the TLS handshake*' THEN 'HandshakeCut' END"""
_DETAIL = "json_extract(answer, '$.detail')"
_BACKFILL = (
    f"UPDATE results SET cause = ifnull({_CAUSE.format('detail')}, '') WHERE cause IS NULL AND error NOT NULL",
    f"""UPDATE check_answers SET answer = json_set(answer, '$.cause', {_CAUSE.format(_DETAIL)})
        WHERE json_extract(answer, '$.error') NOT NULL AND json_extract(answer, '$.cause') IS NULL""",
    # It gave a page whose links were cut short a skip of its own.
    """UPDATE contents SET unread = rule FROM skips JOIN results USING (run, url) WHERE contents.id = content
       AND unread IS NULL AND reason = 'limit' AND skips.parent = url AND rule NOT LIKE '-%'""",
    "UPDATE contents SET unread = '' WHERE unread IS NULL",
)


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
    except (json.JSONDecodeError, UnicodeDecodeError, ZstdError) as error:
        raise StoreError(f"{path} is damaged: {error}") from None
    except OSError as error:
        raise StoreError(f"cannot {doing} {path}: {error.strerror}") from None


def openToRead(path: str) -> sqlite3.Connection:
    """
    A connection that sees the file as it is now, and cannot change it.

    A file of an older format is upgraded first. If it is read-only or in use, a temporary copy is upgraded instead.
    """
    if path.startswith(urls.POSTGRESQL):
        raise UsageError("this reads a crawl file: make one with `walker snapshot POSTGRESQL-URL FILE`")
    if os.path.isdir(path):
        raise StoreError(f"{path} is a folder, not a crawl file")
    if urls.isWeb(path):
        example = f"walker crawl {urls.withoutUserinfo(path)} --store site.db"
        raise UsageError(f"this reads a crawl file, not a site: make one with `{example}`")
    if not os.path.exists(path):
        raise StoreError(f"there is no crawl file {path}: make one with `walker crawl --store {path} URL`")
    # Only a connection that could write tidies away the -wal and -shm files when it closes.
    mode = "mode=rw" if _isWritable(path) else "mode=ro" if os.path.exists(path + "-wal") else "immutable=1"
    with explained(path), _closedOnError(_connect(path, mode)) as database:
        version = _versionOf(database, path)
        if not version:
            raise StoreError(f"{path} is empty: fill it with `walker crawl --store {path} URL`")
        if version < len(scriptsIn(_MIGRATIONS)) and not _upgradeInPlace(path):
            database = _upgradedCopy(database)
        database.create_function("casefold", 1, lambda text: text and text.casefold())
        database.create_function("readable", 1, lambda url: url and urls.readable(url))
        database.execute("PRAGMA query_only = ON")
        database.execute("BEGIN")
    return database


def openToWrite(path: str) -> sqlite3.Connection:
    """A connection to the file, which is first made or upgraded if need be. A crawl holds its `WriterLock`."""
    with explained(path, "open"), _closedOnError(_connect(path, "mode=rwc")) as database:
        version = _versionOf(database, path)
        if not version:
            database.execute(f"PRAGMA page_size = {_PAGE_SIZE}")
        elif damage := damageIn(database):
            raise StoreError(f"{path} is damaged: {damage}")
        _upgrade(database, version)
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute(f"PRAGMA wal_autocheckpoint = {_WAL_PAGES}")
        database.execute("PRAGMA cache_size = -16000")
    return database


@contextmanager
def transaction(path: str, patience: float = _PATIENCE) -> Iterator[sqlite3.Connection]:
    """A write that takes no `WriterLock`. Keep it short, since a crawl may be waiting to write."""
    if not _isWritable(path):
        raise StoreError(f"cannot write {path}: it is read-only")
    with explained(path, "write"), closing(_connect(path, "mode=rw", patience)) as database:
        database.executescript("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE")
        if _versionOf(database, path) != len(scriptsIn(_MIGRATIONS)):
            raise StoreError(f"cannot write {path}: an older walker is using it")
        yield database
        database.execute("COMMIT")


def backfill(database: sqlite3.Connection) -> None:
    """Fill in the columns that an older walker left null, after an upgrade or a snapshot."""
    for statement in _BACKFILL:
        database.execute(statement)


def _upgrade(database: sqlite3.Connection, version: int) -> None:
    if pending := scriptsIn(_MIGRATIONS)[version:]:
        marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version + len(pending)};"
        try:
            database.executescript("\n".join(["BEGIN IMMEDIATE;", marks, *pending]))
            backfill(database)
            database.execute("COMMIT")
        except sqlite3.OperationalError:
            database.rollback()
            if database.execute("PRAGMA user_version").fetchone()[0] == version:  # or else another process was first
                raise


def _upgradeInPlace(path: str) -> bool:
    """The lock is only tried, since holding it would turn away a crawl that starts meanwhile."""
    if not _isWritable(path):
        return False
    try:
        if os.path.exists(os.path.realpath(path) + "-lock"):
            WriterLock(path).release()
        openToWrite(path).close()
    except (StoreError, OSError):
        return False
    return True


def _upgradedCopy(original: sqlite3.Connection) -> sqlite3.Connection:
    """SQLite keeps the copy where no other user can read it, and removes it on closing. `original` is closed."""
    with closing(original), _closedOnError(sqlite3.connect("", isolation_level=None, check_same_thread=False)) as copy:
        original.backup(copy)
        _upgrade(copy, copy.execute("PRAGMA user_version").fetchone()[0])
    return copy


def _isWritable(path: str) -> bool:
    return os.access(path, os.W_OK) and os.access(os.path.dirname(os.path.realpath(path)), os.W_OK)


def _connect(path: str, mode: str, patience: float = _PATIENCE) -> sqlite3.Connection:
    address = f"{Path(path).absolute().as_uri()}?{mode}"
    return sqlite3.connect(address, uri=True, isolation_level=None, timeout=patience, check_same_thread=False)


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
    hasTables = database.execute("SELECT 1 FROM sqlite_master").fetchall()
    # SQLite takes a file of one byte for an empty database.
    if not (application or version or hasTables) and os.path.getsize(path) != 1:
        return 0
    if application != APPLICATION_ID or version < 1:
        raise StoreError(f"{path} is not a crawl file")
    if version > (latest := len(scriptsIn(_MIGRATIONS))):
        raise StoreError(f"{path} is from a newer walker (format {version}, and this reads {latest}): upgrade")
    return version
