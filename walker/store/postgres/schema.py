"""Making and upgrading the schema ``walker``, and reading one of an earlier format. It blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from walker.errors import StoreError
from walker.store.migrations import scriptsIn

if TYPE_CHECKING:
    from psycopg import Connection
    from psycopg.rows import TupleRow

_MIGRATIONS = "postgres/migrations"
_OLDEST_SERVER = 13
_ROWS_AT_ONCE = 200
_ROUTINES = "SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace = 'walker'::regnamespace"
# A worker that is only suspended must not go on with the new functions. It finds its id gone, and exits.
_DISMISS_WORKERS = """
    SELECT walker.release(w) FROM walker.workers AS w WHERE state = 'working';
    UPDATE walker.workers SET id = gen_random_uuid(), state = 'lost' WHERE state != 'left'"""


def versionOf(connection: Connection, name: str) -> int:
    """The format of the database `name`, or 0 if it has no tables. Raises if that is from a newer walker."""
    if not connection.execute("SELECT FROM pg_tables WHERE schemaname = 'walker' AND tablename = 'format'").rowcount:
        return 0
    version: int = connection.execute("SELECT coalesce(max(version), 0) FROM walker.format").fetchall()[0][0]
    if version > (latest := len(scriptsIn(_MIGRATIONS))):
        raise StoreError(f"{name} has tables of format {version}, and this reads {latest}: upgrade")
    return version


def upgrade(connection: Connection, name: str) -> None:
    """Bring the schema to the current format, in a transaction in which no other worker can join."""
    version = versionOf(connection, name)
    if not (pending := scriptsIn(_MIGRATIONS)[version:]):
        return
    if version:
        _lockOutWorkers(connection, name)
        connection.execute(f"DROP ROUTINE {', '.join(routine for (routine,) in connection.execute(_ROUTINES))}")
    else:
        _createSchema(connection, name)
    for script in (*pending, *scriptsIn("postgres/functions"), _DISMISS_WORKERS, "DELETE FROM walker.format"):
        connection.execute(script)
    connection.execute("INSERT INTO walker.format VALUES (%s)", [version + len(pending)])


def batchesOf(
    connection: Connection, table: str, columns: Sequence[str], crawl: int, order: str = "crawl"
) -> Iterator[list[TupleRow]]:
    """
    A crawl's rows in a table. In an earlier format, a missing table is empty and a missing column is null.

    A reader cannot upgrade, since its role may be read-only and older workers may be running.
    """
    sql = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%s)"
    if present := {column for (column,) in connection.execute(sql, [f"walker.{table}"])}:
        selected = ", ".join(column if column in present else "NULL" for column in columns)
        with connection.transaction(), connection.cursor("batches", binary=True) as cursor:
            cursor.execute(f"SELECT {selected} FROM walker.{table} WHERE crawl = %s ORDER BY {order}", [crawl])
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                yield rows


def _lockOutWorkers(connection: Connection, name: str) -> None:
    connection.execute("LOCK walker.workers IN EXCLUSIVE MODE")
    sql = "SELECT name FROM walker.workers WHERE state = 'working' AND seen_at + lease_time >= walker.now()"
    if working := connection.execute(sql).fetchone():
        raise StoreError(
            f"cannot upgrade {name} while an older walker is working on it ({working[0]}): stop every worker, "
            "or wait for --lease-time if one was killed"
        )


def _createSchema(connection: Connection, name: str) -> None:
    version, encoding = connection.info.server_version // 10_000, connection.info.parameter_status("server_encoding")
    if version < _OLDEST_SERVER:
        raise StoreError(f"{name} is PostgreSQL {version}, and walker needs {_OLDEST_SERVER} or later")
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise StoreError(f"{name} has the encoding {encoding}, which cannot hold every page: use UTF8")
    # IF NOT EXISTS would need the right to make a schema even where the owner has made it.
    if not connection.execute("SELECT FROM pg_namespace WHERE nspname = 'walker'").rowcount:
        connection.execute("CREATE SCHEMA walker")
