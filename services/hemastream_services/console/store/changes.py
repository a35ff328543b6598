"""A numbered list of what changed, from which any console instance can resume a stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, func, select

from hemastream.runtime.storage.database import lock
from hemastream_services.console.store.tables import changes

ChangeKind = Literal["alert", "report", "dead_letter"]


@dataclass(frozen=True)
class Change:
    position: int
    kind: ChangeKind
    subject: str
    """An alert id, a case key or a dead letter's id."""


def record_changes(connection: Connection, kind: ChangeKind, subjects: Sequence[str]) -> None:
    if subjects:
        # Positions must become visible in order, or a reader could pass one by.
        lock(connection, "console changes")
        rows = [{"kind": kind, "subject": subject} for subject in subjects]
        connection.execute(changes.insert().returning(changes.c.position), rows)


def latest_position(connection: Connection) -> int:
    return connection.scalar(select(func.max(changes.c.position))) or 0


def changes_after(connection: Connection, position: int, limit: int) -> list[Change]:
    query = select(changes).where(changes.c.position > position).order_by(changes.c.position)
    return [Change(*row) for row in connection.execute(query.limit(limit))]
