"""SQLite or PostgreSQL behind one small interface."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import cache
from threading import RLock
from typing import Any
from zlib import crc32

from sqlalchemy import (
    Connection,
    DateTime,
    Dialect,
    Table,
    TypeDecorator,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import OperationalError

from hemastream.errors import UnavailableError
from hemastream.runtime.storage.postgresql_tls import TLS_OPTIONS, tls_context, tls_failure

SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "journal_size_limit = 67108864",
)
TIMEOUT_SECONDS = 30
# A host that loses power must not keep its locks for the two hours of TCP's default keepalive.
POSTGRESQL_PARAMETERS = {
    "lock_timeout": "25s",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
}

Insert = sqlite.Insert | postgresql.Insert
_INSERTS: dict[str, type[Insert]] = {"sqlite": sqlite.Insert, "postgresql": postgresql.Insert}


class Database:
    def __init__(self, url: str) -> None:
        address = make_url(url)
        if address.drivername == "postgresql":
            address = address.set(drivername="postgresql+pg8000")
        self.is_sqlite = address.get_backend_name() == "sqlite"
        parameters: dict[str, object] = {}
        if not self.is_sqlite:
            parameters["startup_params"] = POSTGRESQL_PARAMETERS
            parameters["ssl_context"] = tls_context(address)
        self.engine = create_engine(
            address.difference_update_query(TLS_OPTIONS),
            connect_args={"timeout": TIMEOUT_SECONDS, **parameters},
            hide_parameters=True,
            pool_pre_ping=not self.is_sqlite,
            pool_size=10,
            max_overflow=40,
        )
        # SQLite has one writer. Threads queue here rather than in its sleeping busy handler.
        self._writer: AbstractContextManager[object] = RLock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
        else:
            event.listen(self.engine, "do_connect", _connect_to_postgresql)

    def read(self) -> Connection:
        """For `with`. It never waits for a writer."""
        return self.engine.connect()

    @contextmanager
    def write(self, *, redoable: bool = False) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. Keep it short; do not nest it.

        On SQLite a `redoable` one does not wait for the disk. It survives the death of the process.
        A power cut may undo it, whole, unless a later transaction has been flushed.
        """
        with self._writer, self.engine.begin() as connection:
            if self.is_sqlite:
                _begin_promptly(connection, flush=not redoable)
            yield connection

    @contextmanager
    def turn(self, name: str) -> Iterator[Connection]:
        """Read, while other instances that ask for this name wait. It holds up no writer."""
        with self.read() as connection:
            lock(connection, name)
            yield connection


def lock(connection: Connection, name: str) -> None:
    """Wait for other transactions that hold this name. On SQLite a writer is always alone."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(crc32(name.encode()))))


def insert(connection: Connection, table: Table) -> Insert:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return _INSERTS[connection.dialect.name](table)


def upsert(connection: Connection, table: Table, *, unless_older: str | None = None) -> Insert:
    """An INSERT that replaces the row with the same primary key.

    With `unless_older`, only if the new row is higher in that column.
    """
    return _upsert(connection.dialect.name, table, unless_older)


@cache
def _upsert(dialect: str, table: Table, newer: str | None) -> Insert:
    statement = _INSERTS[dialect](table)
    new = statement.excluded
    return statement.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_={column.name: new[column.name] for column in table.c if not column.primary_key},
        where=new[newer] > table.c[newer] if newer else None,
    )


class UtcDateTime(TypeDecorator[datetime]):
    """Aware datetimes on both databases. In a migration it is a plain `DateTime`."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _begin_promptly(connection: Connection, *, flush: bool) -> None:
    """Ask every millisecond. SQLite's own wait backs off to 100, and lets a busy process win."""
    driver: Any = connection.connection.driver_connection
    give_up_at = time.monotonic() + TIMEOUT_SECONDS
    driver.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
    driver.execute("PRAGMA busy_timeout = 1")
    try:
        while True:
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                return
            except OperationalError as error:
                is_busy = "BUSY" in getattr(error.orig, "sqlite_errorname", "")
                if not is_busy or time.monotonic() > give_up_at:
                    raise
    finally:
        driver.execute(f"PRAGMA busy_timeout = {1000 * TIMEOUT_SECONDS}")


def _connect_to_postgresql(dialect: Dialect, _record: object, args: Any, options: Any) -> Any:
    try:
        return dialect.connect(*args, **options)
    except Exception as error:
        if advice := tls_failure(error):
            raise UnavailableError(advice) from error
        raise


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # `write` begins its own transactions.
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
