"""Connections to PostgreSQL, through psycopg. Only an installation that uses it imports this."""

import time
from pathlib import Path
from typing import Any

import psycopg
from psycopg.errors import _WaitTimeout
from psycopg.pq import TransactionStatus
from psycopg.types.array import ListBinaryDumper
from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.exc import DisconnectionError

from hemastream.errors import UnavailableError
from hemastream.runtime.storage.postgresql_tls import tls_failure, tls_options

TIMEOUT_SECONDS = 30
TRUSTED_FOR_SECONDS = 1.0
"""A connection that was used more recently than this is not pinged before it is used again."""
SERVER_SETTINGS = {
    "lock_timeout": "25s",
    # A host that loses power must not keep its locks for the two hours of TCP's default keepalive.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    # A plan that was made while a queue was empty would be ruinous for a backlog.
    "plan_cache_mode": "force_custom_plan",
}
# Where the server has it. The default, pglz, is several times slower.
_COMPRESS_WITH_LZ4 = """
    SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)
"""


class _Connection(psycopg.Connection[Any]):
    used_at = 0.0

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """psycopg would wait for ever on a server that has frozen."""
        try:
            answer = super().wait(gen, interval, timeout or TIMEOUT_SECONDS)
        except _WaitTimeout as error:
            if timeout:
                raise
            self.close()
            raise psycopg.OperationalError("The database did not answer in time.") from error
        self.used_at = time.monotonic()
        return answer

    def cursor(self, name: str = "", **options: Any) -> Any:
        """A named cursor streams a long result. Outside a transaction it must be held open."""
        if name:
            options["withhold"] = self.pgconn.transaction_status == TransactionStatus.IDLE
        return super().cursor(name, **options)

    def check(self) -> None:
        """Raises if the connection is lost. Only a host that has vanished needs a ping."""
        # A server that ends says why, and then closes the socket. Neither read waits.
        self.pgconn.consume_input()
        self.pgconn.consume_input()
        if time.monotonic() - self.used_at > TRUSTED_FOR_SECONDS:
            self.execute("")


def postgresql_engine(address: URL, **options: Any) -> Engine:
    """Its connections commit each statement at once, until they are told to BEGIN."""
    engine = create_engine(address.set(drivername="postgresql+psycopg"), **options)
    place = _place(address)
    host = place.get("host") or ",".join(address.normalized_query["host"])
    settings = [f"-c {name}={value}" for name, value in SERVER_SETTINGS.items()]
    parameters = {
        **place,
        **tls_options(address, host),
        "options": " ".join([*settings, *address.normalized_query.get("options", ())]),
        "client_encoding": "utf8",
        "connect_timeout": TIMEOUT_SECONDS,
    }

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, _arguments: object, given: Any) -> _Connection:
        given.pop("unix_sock", None)
        try:
            connection = _Connection.connect(**given | parameters, autocommit=True)
        except psycopg.OperationalError as error:
            if advice := tls_failure(str(error)):
                raise UnavailableError(advice) from error
            raise
        connection.execute(_COMPRESS_WITH_LZ4)
        connection.adapters.register_dumper(list, ListBinaryDumper)  # Text would need escaping.
        return connection

    event.listen(engine, "checkout", _replace_if_lost)
    return engine


def _place(address: URL) -> dict[str, str]:
    """The host is never left to libpq's defaults, since whether TLS is needed depends on it."""
    if socket := address.query.get("unix_sock"):  # As release 0.1.0's driver took it.
        path = Path(str(socket))
        return {"host": str(path.parent), "port": path.suffix.lstrip(".")}
    return {} if "host" in address.query else {"host": address.host or "localhost"}


def _replace_if_lost(connection: _Connection, *_: object) -> None:
    try:
        connection.check()
    except psycopg.Error as error:
        raise DisconnectionError from error
