"""Limits the guessing of passwords, across every instance of the console."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, and_, func, select

from hemastream.runtime.storage.database import lock
from hemastream_schemas.base import content_id
from hemastream_services.console.store.access.users import canonical_name
from hemastream_services.console.store.tables import login_attempts

WINDOW = timedelta(minutes=10)
# The first is low and the second high, so that one stranger cannot lock a doctor out.
FOR_ACCOUNT_AT_ADDRESS, FOR_ACCOUNT, FOR_ADDRESS = 5, 50, 100


def may_try(connection: Connection, name: str, address: str) -> bool:
    """Counts the attempt beforehand, so that parallel guesses gain nothing."""
    now, account = datetime.now(UTC), _account(name)
    lock(connection, "console logins")
    connection.execute(login_attempts.delete().where(login_attempts.c.at < now - WINDOW))
    who, where = login_attempts.c.account == account, login_attempts.c.address == address
    limits = ((and_(who, where), FOR_ACCOUNT_AT_ADDRESS), (who, FOR_ACCOUNT), (where, FOR_ADDRESS))
    for condition, limit in limits:
        if connection.execute(select(func.count()).where(condition)).scalar_one() >= limit:
            return False
    connection.execute(login_attempts.insert().values(account=account, address=address, at=now))
    return True


def forget(connection: Connection, name: str, address: str) -> None:
    theirs = (login_attempts.c.account == _account(name), login_attempts.c.address == address)
    connection.execute(login_attempts.delete().where(*theirs))


def unlock(connection: Connection, name: str) -> None:
    """Forgets the failures for this name at every address."""
    connection.execute(login_attempts.delete().where(login_attempts.c.account == _account(name)))


def _account(name: str) -> str:
    """Not kept as typed, because people type passwords into the wrong field."""
    return content_id("account", canonical_name(name))[:12]
