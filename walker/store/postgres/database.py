"""A connection to PostgreSQL. It blocks, and none of its errors holds the password."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from walker.errors import StoreError, UsageError
from walker.model import urls
from walker.store.postgres.outages import Outage
from walker.store.postgres.schema import upgrade

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise UsageError("PostgreSQL needs psycopg: pip install 'txwalker[postgres]'") from None

_LOCK = 0x776C6B72  # "wlkr"
# The address may override these. A peer that vanishes without a word is noticed in about 15 s.
_DEFAULTS = {
    "application_name": "walker",
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 5,
    "tcp_user_timeout": 15_000,
}
_SESSION = """
    SET default_transaction_isolation = 'read committed'; SET statement_timeout = 0; SET lock_timeout = 0;
    SET idle_in_transaction_session_timeout = 0; SET jit = off"""
_NOT_READY = re.compile("the database system is")
_PREAMBLE = re.compile(r".*failed: +(FATAL: +)?")


class Database:
    """A PostgreSQL database. `name` is its address without the password. A wrong `url` raises `UsageError`."""

    def __init__(self, url: str) -> None:
        self._parameters = _parse(url)
        user, host, port, name = (self._parameters.get(each, "") for each in ("user", "host", "port", "dbname"))
        self.name = f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{name}"
        self._connection: psycopg.Connection | None = None
        self._setup = ""
        self._hasWorked = False

    @contextmanager
    def connected(self, setup: str = "") -> Iterator[psycopg.Connection]:
        """The connection, made anew if there is none, and given `setup` once. Each statement commits by itself."""
        try:
            if self._connection is None:
                self._connection, self._setup, self._hasWorked = self._connect(), "", True
                self._connection.execute(_SESSION)
            if setup and setup != self._setup:
                self._connection.execute(setup)
                self._setup = setup
            yield self._connection
        except psycopg.Error as error:
            if self._connection and not self._connection.closed and not (error.sqlstate or "").startswith("40"):
                raise StoreError(f"cannot use {self.name}: {_reasonOf(error)}") from None
            self.close()
            raise Outage(f"lost the connection to {self.name}: {_reasonOf(error)}") from None

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    @contextmanager
    def exclusively(self) -> Iterator[psycopg.Connection]:
        """A transaction that workers take one at a time, with the schema made or upgraded if need be."""
        with self.connected() as connection, connection.transaction():
            # The server ends the session of a worker that is suspended here, or it would keep the others out.
            connection.execute("SET LOCAL idle_in_transaction_session_timeout = '5s'")
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            upgrade(connection, self.name)
            yield connection

    def _connect(self) -> psycopg.Connection:
        parameters: dict[str, Any] = {**_DEFAULTS, **self._parameters, "client_encoding": "utf8"}
        try:
            return psycopg.connect(autocommit=True, **parameters)
        except (psycopg.Error, UnicodeError) as error:
            reason = _reasonOf(error)
            # An address that has never worked is more likely wrong than down.
            kind = Outage if self._hasWorked or _NOT_READY.match(reason) else StoreError
            raise kind(f"cannot connect to {self.name}: {reason}") from None


def _parse(url: str) -> dict[str, str]:
    """libpq's own complaints quote the address, and a password with a bare @ or / ends up in its other parts."""
    if not url.startswith(urls.POSTGRESQL):
        raise UsageError("the address of a database starts with postgresql://")
    try:
        parameters = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, ValueError):
        pass
    else:
        isClear = "@" not in parameters.get("host", "") + parameters.get("dbname", "")
        if isClear and "?" not in parameters.get("user", "") and re.fullmatch("[0-9,]*", parameters.get("port", "")):
            return parameters
    raise UsageError(
        "the database's address must be postgresql://USER:PASSWORD@HOST:PORT/NAME, with any @ / % or space in "
        "the password percent-encoded"
    )


def _reasonOf(error: Exception) -> str:
    return _PREAMBLE.sub("", str(error).strip().partition("\n")[0]) or type(error).__name__
