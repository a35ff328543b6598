"""SQLite or PostgreSQL behind one small interface."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import cache, lru_cache
from threading import RLock
from typing import Any
from zlib import crc32

from sqlalchemy import (
    JSON,
    URL,
    BigInteger,
    Column,
    Connection,
    CursorResult,
    DateTime,
    Dialect,
    Engine,
    FunctionElement,
    Table,
    TypeDecorator,
    bindparam,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy import Insert as AnyInsert
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import OperationalError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from hemastream.errors import InputError

SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "journal_size_limit = 67108864",
)
TIMEOUT_SECONDS = 30
ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    "pool_size": 10,
    "max_overflow": 40,
    "pool_use_lifo": True,
}

Insert = sqlite.Insert | postgresql.Insert
INSERTS: dict[str, type[Insert]] = {"sqlite": sqlite.Insert, "postgresql": postgresql.Insert}
# Less than the `lock_timeout` of those who wait for it.
_BEGIN_BRIEF = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '20s'"
_LOCK = select(func.pg_advisory_xact_lock(bindparam("name", type_=BigInteger)))


class Database:
    def __init__(self, url: str) -> None:
        address = make_url(url)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(address) if self.is_sqlite else _postgresql_engine(address)
        # SQLite has one writer. Threads queue here rather than in its sleeping busy handler.
        self._writer: AbstractContextManager[object] = RLock() if self.is_sqlite else nullcontext()

    def read(self) -> Connection:
        """For `with`. It never waits for a writer, and each statement sees the latest commits."""
        return self.engine.connect()

    @contextmanager
    def write(self, *, redoable: bool = False, lengthy: bool = False) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. Keep it short; do not nest it.

        On SQLite a `redoable` one does not wait for the disk. It survives the death of the process.
        A power cut may undo it, whole, unless a later transaction has been flushed.

        PostgreSQL ends one whose client falls silent, so that its locks are freed. A `lengthy` one
        may pause for as long as it needs, as when it deletes files.
        """
        with self._writer, self.engine.begin() as connection:
            if self.is_sqlite:
                _begin_promptly(connection, flush=not redoable)
            else:
                connection.exec_driver_sql("BEGIN" if lengthy else _BEGIN_BRIEF)
            yield connection

    @contextmanager
    def turn(self, name: str) -> Iterator[Connection]:
        """Read, while other instances that ask for this name wait. It holds up no writer."""
        with self.read() if self.is_sqlite else self.write() as connection:
            lock(connection, name)
            yield connection


def lock(connection: Connection, name: str) -> None:
    """Wait for other transactions that hold this name. On SQLite a writer is always alone."""
    if connection.dialect.name == "postgresql":
        connection.execute(_LOCK, {"name": crc32(name.encode())})


def insert(connection: Connection, table: Table) -> Insert:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return INSERTS[connection.dialect.name](table)


def upsert(connection: Connection, table: Table, *, unless_older: str | None = None) -> Insert:
    """An INSERT that replaces the row with the same primary key.

    With `unless_older`, only if the new row is higher in that column.
    """
    return _upsert(connection.dialect.name, table, unless_older)


@cache
def _upsert(dialect: str, table: Table, newer: str | None) -> Insert:
    statement = INSERTS[dialect](table)
    new = statement.excluded
    return statement.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_={column.name: new[column.name] for column in table.c if not column.primary_key},
        where=new[newer] > table.c[newer] if newer else None,
    )


def insert_new(connection: Connection, table: Table) -> Insert:
    """An INSERT that passes over a row whose primary key is taken."""
    return _insert_new(connection.dialect.name, table)


@cache
def _insert_new(dialect: str, table: Table) -> Insert:
    return INSERTS[dialect](table).on_conflict_do_nothing()


def insert_rows(
    connection: Connection, statement: AnyInsert, rows: Sequence[Mapping[str, Any]]
) -> CursorResult[Any]:
    """Insert one or more rows, in order. On PostgreSQL they travel as an array for each column.

    Pass the same statement object each time. An upsert's rows must differ in their keys.
    """
    statement = _counting(statement)
    if len(rows) == 1 or connection.dialect.name != "postgresql":
        return connection.execute(statement, rows)
    arrays = {f"all_{name}": [row[name] for row in rows] for name in rows[0]}
    return connection.execute(_from_arrays(statement, tuple(rows[0])), arrays)


@lru_cache(256)
def _counting(statement: AnyInsert) -> AnyInsert:
    return statement.execution_options(preserve_rowcount=True)


@lru_cache(256)
def _from_arrays(statement: AnyInsert, names: tuple[str, ...]) -> AnyInsert:
    columns = statement.table.c
    arrays = (
        bindparam(f"all_{name}", type_=postgresql.ARRAY(columns[name].type, dimensions=1))
        for name in names
    )
    return statement.from_select(names, select(*map(func.unnest, arrays)))


class Among(FunctionElement[bool]):
    """`column IN (a list)`, for a statement that runs often: its text is the same for any list."""

    inherit_cache = True

    def __init__(self, column: Column[Any], parameter: str) -> None:
        a_list = postgresql.ARRAY(column.type, dimensions=1).with_variant(JSON(), "sqlite")
        super().__init__(column, bindparam(parameter, type_=a_list))


@compiles(Among)
def _among(among: Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in among.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    return f"{column} = ANY({values})"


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


def _postgresql_engine(address: URL) -> Engine:
    try:
        from hemastream.runtime.storage.postgresql import postgresql_engine
    except ImportError as error:
        raise InputError(
            'PostgreSQL needs its driver. Install Hemastream with the "postgresql" extra.'
        ) from error
    return postgresql_engine(address, **ENGINE_OPTIONS)


def _sqlite_engine(address: URL) -> Engine:
    engine = create_engine(address, connect_args={"timeout": TIMEOUT_SECONDS}, **ENGINE_OPTIONS)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # `write` begins its own transactions.
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
