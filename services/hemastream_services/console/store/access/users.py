"""Who may use the console, and the secrets that prove it. Only hashes are stored."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import sha256
from typing import Literal, get_args

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, func, select

from hemastream.errors import InputError
from hemastream.runtime.storage.database import Database, insert
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.tables import credentials, users

Role = Literal["reader", "reviewer", "admin"]
CredentialKind = Literal["session", "token", "link"]

ROLES: tuple[Role, ...] = get_args(Role)
MIN_PASSWORD_CHARS, MAX_PASSWORD_CHARS = 12, 1_000
LINK_LIFETIME = timedelta(hours=1)

_hasher = PasswordHasher()


@dataclass(frozen=True)
class User:
    name: str
    role: Role

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def canonical_name(name: str) -> str:
    """Phones capitalise the first letter and add a space."""
    return name.strip().lower()


def hash_password(password: str) -> str:
    if not MIN_PASSWORD_CHARS <= len(password) <= MAX_PASSWORD_CHARS:
        raise InputError(
            f"A password needs {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS:,} characters."
        )
    return _hasher.hash(password)


def add_user(
    connection: Connection, name: str, role: Role, password_hash: str | None, by: str
) -> User:
    name = canonical_name(name)
    if not re.fullmatch(r"\w[\w.@' -]{0,63}", name):
        raise InputError("A name has up to 64 letters, digits, spaces and . @ ' _ -")
    statement = insert(connection, users).on_conflict_do_nothing().returning(users.c.name)
    if not connection.scalar(statement.values(name=name, role=role, password_hash=password_hash)):
        raise InputError(f"There is already a user called {name}.")
    audit.record(connection, by, f"add {role}", name)
    return User(name, role)


def find_user(connection: Connection, name: str) -> User:
    query = select(users.c.name, users.c.role).where(users.c.name == canonical_name(name))
    if row := connection.execute(query).first():
        return User(*row)
    raise InputError(f"There is no user called {name}. See `hemastream users list`.")


def list_users(connection: Connection) -> list[tuple[User, int]]:
    """Each with the number of their API tokens."""
    tokens = select(func.count()).where(
        credentials.c.owner == users.c.name,
        credentials.c.kind == "token",
        credentials.c.expires_at > datetime.now(UTC),
    )
    query = select(users.c.name, users.c.role, tokens.scalar_subquery()).order_by(users.c.name)
    return [(User(name, role), count) for name, role, count in connection.execute(query)]


def set_role(connection: Connection, user: User, role: Role, by: str) -> None:
    connection.execute(users.update().where(users.c.name == user.name).values(role=role))
    audit.record(connection, by, f"make {role}", user.name)


def set_password(connection: Connection, user: User, password_hash: str, by: str) -> int:
    """Ends whatever the old one may have given away. Returns the number of API tokens ended."""
    connection.execute(
        users.update().where(users.c.name == user.name).values(password_hash=password_hash)
    )
    theirs = credentials.delete().where(credentials.c.owner == user.name)
    ended = list(connection.scalars(theirs.returning(credentials.c.kind)))
    audit.record(connection, by, "set password", user.name)
    return ended.count("token")


def remove_user(connection: Connection, user: User, by: str) -> None:
    connection.execute(users.delete().where(users.c.name == user.name))
    audit.record(connection, by, "remove user", user.name)


def check_password(database: Database, name: str, password: str) -> User | None:
    """It takes as long for a name that does not exist."""
    with database.read() as connection:
        row = connection.execute(select(users).where(users.c.name == canonical_name(name))).first()
    try:
        _hasher.verify((row and row.password_hash) or _hash_of_nothing(), password)
    except VerificationError:
        return None
    return User(row.name, row.role) if row else None


def issue(connection: Connection, user: User, kind: CredentialKind, lifetime: timedelta) -> str:
    """Returns the secret, which cannot be recovered afterwards."""
    secret, now = secrets.token_hex(20), datetime.now(UTC)
    connection.execute(credentials.delete().where(credentials.c.expires_at < now))
    row = {"kind": kind, "owner": user.name, "expires_at": now + lifetime}
    connection.execute(credentials.insert().values(digest=_digest(secret), **row))
    return secret


def holder_of(connection: Connection, kind: CredentialKind, secret: str) -> User | None:
    query = (
        select(users.c.name, users.c.role)
        .join(credentials)
        .where(credentials.c.digest == _digest(secret), credentials.c.kind == kind)
        .where(credentials.c.expires_at > datetime.now(UTC))
    )
    row = connection.execute(query).first()
    return User(*row) if row else None


def withdraw(connection: Connection, secret: str) -> bool:
    """True for only one of those who try."""
    gone = connection.execute(credentials.delete().where(credentials.c.digest == _digest(secret)))
    return gone.rowcount == 1


def revoke_all(connection: Connection, user: User, by: str) -> int:
    audit.record(connection, by, "revoke credentials", user.name)
    return connection.execute(credentials.delete().where(credentials.c.owner == user.name)).rowcount


def login_link(database: Database, console_url: str, name: str, role: Role) -> str:
    """A link that logs in once. A user who does not exist is made, with no password."""
    with database.write() as connection:
        try:
            user = find_user(connection, name)
        except InputError:
            user = add_user(connection, name, role, None, by="hemastream")
        return f"{console_url}/login?link={issue(connection, user, 'link', LINK_LIFETIME)}"


def _digest(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


@cache
def _hash_of_nothing() -> str:
    return _hasher.hash(secrets.token_hex())
