"""Migrations, run on the release's stores."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from benchmarks.support.postgresql import query
from tests.compatibility.support import HOME, unpack
from tests.store.postgres.support import worker
from tests.support.processes import ROOT, waitFor, walker
from walker import StoredCrawl, readPages
from walker.daemon.state import FORMAT_VERSION, StateFolder
from walker.errors import StoreError
from walker.site import update
from walker.store.migrations import scriptsIn
from walker.store.postgres import schema
from walker.store.sqlite.database import openToRead, openToWrite
from walker.store.sqlite.lock import WriterLock

WITH_ONE_MORE_MIGRATION = """
import sys
from walker.store import migrations
scriptsIn, script = migrations.scriptsIn, sys.argv.pop()
migrations.scriptsIn = lambda folder: scriptsIn(folder) + (script,) * folder.endswith("migrations")
from walker.cli.main import main
main()
"""
FUNCTIONS = "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'walker'::regnamespace ORDER BY 1"
COLUMNS = """SELECT table_name, column_name, data_type, column_default FROM information_schema.columns
             WHERE table_schema = 'walker' ORDER BY table_name, ordinal_position"""


@contextmanager
def killedInMigration(store, script):
    command = [sys.executable, "-c", WITH_ONE_MORE_MIGRATION, "crawl", HOME, "--store", store, script]
    with subprocess.Popen(command) as process:
        try:
            yield
            assert process.poll() is None
        finally:
            process.kill()


def contentsOf(database, names):
    """Each table's columns and rows."""
    with closing(database):
        cursors = {name: database.execute(f"SELECT * FROM {name} ORDER BY 1, 2") for name in names}
        return {name: (cursor.description, cursor.fetchall()) for name, cursor in cursors.items()}


def namesIn(database):
    with closing(database):
        return [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]


def versionOf(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_migrationsAreNumberedWithoutAGapOrARepeat(store):
    numbers = sorted(int(file.name[:3]) for file in ROOT.glob(f"walker/store/{store}/migrations/*.sql"))
    assert numbers == list(range(1, len(scriptsIn(f"{store}/migrations")) + 1))


@pytest.mark.parametrize("name", ["finished", "killed", "checked"])
def test_anOldFileThatIsInUseIsReadFromAnUpgradedCopy(name):
    unpack(name)
    names = namesIn(openToWrite("new.db"))
    lock = WriterLock("crawl.db")
    seen = contentsOf(openToRead("crawl.db"), names)
    lock.release()
    assert versionOf("crawl.db") == 1
    assert contentsOf(openToRead("crawl.db"), names) == seen
    assert versionOf("crawl.db") == versionOf("new.db") > 1


def test_aReaderIsNotDisturbedByAnUpgrade():
    unpack("finished")
    with closing(sqlite3.connect("crawl.db", isolation_level=None)) as older:
        older.execute("BEGIN")
        before = older.execute("SELECT * FROM runs").fetchall()
        StoredCrawl("crawl.db").close()
        assert (older.execute("SELECT * FROM runs").fetchall(), versionOf("crawl.db") > 1) == (before, True)


def test_readersAndAWriterMayAllUpgradeAFileAtOnce():
    unpack("finished")
    with ThreadPoolExecutor(4) as threads:
        for database in threads.map(lambda open: open("crawl.db"), [openToRead, openToWrite] * 2):
            with closing(database):
                assert database.execute("SELECT * FROM site_state").fetchall() == []


def test_whatAnOlderWalkerStoredIsReadAgainOnce(monkeypatch):
    unpack("finished")
    rows = readPages("crawl.db").rows
    with closing(sqlite3.connect("crawl.db")) as database, database:
        database.execute("DELETE FROM site_state")
    monkeypatch.delattr(update, "reread")
    assert readPages("crawl.db").rows == rows


def test_anOldFileThatHasLostATableIsNotReadAsEmpty():
    unpack("finished")
    with closing(sqlite3.connect("crawl.db")) as database:
        database.execute("DROP TABLE facts")
    with pytest.raises(StoreError, match="is damaged"), StoredCrawl("crawl.db") as stored:
        stored.facts()


@pytest.mark.parametrize(
    ("detail", "cause"),
    [
        ("the connection was refused", "ConnectionRefused"),
        ("cannot reach the proxy: the connection was refused", "ProxyError"),
        ("not requested: the connection was refused", "HostDown"),
        ("not requested: the host asked for a pause", "HostPaused"),
        ("no route to the host", None),
    ],
)
def test_anOldErrorGetsItsCauseFromItsMessage(detail, cause):
    unpack("finished")
    with closing(sqlite3.connect("crawl.db")) as database, database:
        database.execute("UPDATE results SET status = NULL, error = 'connect', detail = ?", [detail])
    with StoredCrawl("crawl.db") as stored:
        assert stored.result(HOME).error.cause == cause


@pytest.mark.slow
def test_aKillWhileAFileIsUpgradedLosesNothing(site):
    unpack("finished")
    names = namesIn(sqlite3.connect("crawl.db"))
    before, log = contentsOf(sqlite3.connect("crawl.db"), names), Path("crawl.db-wal")
    # It writes more than the cache holds, and then never ends.
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n;"
    with killedInMigration("crawl.db", f"DELETE FROM results; UPDATE contents SET text = randomblob(1e6); {endless}"):
        waitFor(lambda: log.exists() and log.stat().st_size > 2**22)
    assert (versionOf("crawl.db"), contentsOf(sqlite3.connect("crawl.db"), names)) == (1, before)
    assert walker("crawl", "--store", "crawl.db").returncode == 0
    assert versionOf("crawl.db") > 1


def everythingIn(url):
    tables = [name for (name,) in query(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'walker'")]
    rows = {table: query(url, f"SELECT t::text FROM walker.{table} AS t ORDER BY 1") for table in tables}
    return rows, query(url, FUNCTIONS)


@pytest.mark.slow
def test_aKillWhileADatabaseIsUpgradedLosesNothing(url, site):
    before = everythingIn(url)
    with killedInMigration(url, "DELETE FROM walker.results; SELECT pg_sleep(2)"):
        waitFor(lambda: query(url, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    assert everythingIn(url) == before
    assert walker("crawl", "--store", url).returncode == 0


def test_anUpgradedDatabaseIsLikeANewOne(url, server):
    def shapeOf(url):
        with worker(url, [HOME]):
            return [query(url, sql) for sql in (COLUMNS, FUNCTIONS, "SELECT * FROM walker.format")]

    assert shapeOf(url) == shapeOf(server.newDatabase())


def test_aDatabaseIsNotUpgradedUnderAWorker(url, site):
    query(url, "UPDATE walker.workers SET seen_at = walker.now()")
    before = everythingIn(url)
    refused = walker("crawl", "--store", url, "--crawl", "finished")
    assert refused.returncode == 3
    assert "while an older walker is working on it (machine:2)" in refused.stderr
    assert everythingIn(url) == before


def test_aWorkerThatWakesAfterAnUpgradeChangesNothing(server, monkeypatch):
    url = server.newDatabase()
    with pytest.raises(StoreError, match="upgraded while this worker was away"), worker(url) as old:
        old.put("1")
        assert old.take() == ["1"]
        query(url, "UPDATE walker.workers SET seen_at = seen_at - lease_time")
        monkeypatch.setattr(schema, "scriptsIn", lambda folder: (*scriptsIn(folder), "SELECT"))
        with worker(url) as new:
            assert new.take() == ["1"]
            old.done("1")
            old.take()
    assert query(url, "SELECT url FROM walker.results") == []


def test_aStateFolderIsMarkedWithItsFormat():
    unpack("daemon")
    with closing(StateFolder("walker-state")) as folder:
        folder.open()
        assert sorted(record.id for record in folder.records()) == ["kept", "paused"]
    assert Path("walker-state/version").read_text() == f"{FORMAT_VERSION}\n"


@pytest.mark.parametrize(("text", "words"), [("99\n", "from a newer walker"), ("", "is damaged"), ("v1", "is damaged")])
def test_aStateFolderOfAnotherFormatIsRefusedUntouched(text, words):
    Path("state").mkdir()
    Path("state/version").write_text(text)
    with pytest.raises(StoreError, match=words):
        StateFolder("state").open()
    assert {file.name: file.read_text() for file in Path("state").iterdir()} == {"version": text}
