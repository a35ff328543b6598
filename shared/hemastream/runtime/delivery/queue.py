"""A durable queue: a row for each thing to send, open until its channel has taken it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Select,
    Table,
    Update,
    bindparam,
    exists,
    func,
    null,
    select,
)

CLAIMED_FOR = timedelta(seconds=60)
"""No attempt may take longer, or another instance would make the next one meanwhile."""


class Backlog(NamedTuple):
    length: int
    oldest_at: datetime | None
    is_failing: bool


@dataclass(frozen=True)
class Queue:
    table: Table
    """It has `id`, `channel`, `revision`, `queued_at`, `attempts`, `due_at` and `closed_at`."""
    subject: str
    """The column that says what a row is a revision of."""
    contents: tuple[str, ...]
    """The columns that are emptied when a row is closed."""

    @property
    def is_open(self) -> ColumnElement[bool]:
        return self.table.c.due_at.is_not(None)

    @property
    def is_in_turn(self) -> ColumnElement[bool]:
        """No earlier revision of the same subject is waiting for the channel."""
        row, other = self.table.c, self.table.alias().c
        return ~exists().where(
            other[self.subject] == row[self.subject],
            other.channel == row.channel,
            other.revision < row.revision,
            other.due_at.is_not(None),
        )

    def is_due(
        self, channel: str | BindParameter[str], now: datetime | BindParameter[datetime]
    ) -> ColumnElement[bool]:
        return (self.table.c.channel == channel) & (self.table.c.due_at <= now)

    def claim(self, connection: Connection, row_id: str, now: datetime) -> bool:
        """False if another instance got there first."""
        values = {"row_id": row_id, "now": now, "due_at": now + CLAIMED_FOR}
        return connection.execute(self._claim, values).rowcount == 1

    def postpone(self, connection: Connection, row_id: str, attempts: int, until: datetime) -> None:
        failed = self.table.update().where(self.table.c.id == row_id, self.is_open)
        connection.execute(failed.values(attempts=attempts, due_at=until))

    def close(self, connection: Connection, now: datetime, *which: ColumnElement[bool]) -> None:
        connection.execute(self._close.where(*which), {"closed_at": now})

    def make_due(self, connection: Connection, channel: str, now: datetime) -> None:
        row = self.table.c
        postponed = self.table.update().where(row.channel == channel, row.due_at > now)
        connection.execute(postponed.values(due_at=now))

    def backlog(self, connection: Connection, channel: str) -> Backlog:
        length, oldest_at, attempts = connection.execute(self._totals, {"channel": channel}).one()
        return Backlog(length, oldest_at, bool(attempts))

    # Building a statement takes longer than running it, and these lie on the way to a page.
    @cached_property
    def _claim(self) -> Update:
        row = self.table.c
        return self.table.update().where(
            row.id == bindparam("row_id"), row.due_at <= bindparam("now")
        )

    @cached_property
    def _close(self) -> Update:
        emptied = dict.fromkeys(("due_at", *self.contents), null())
        return self.table.update().where(self.is_open).values(emptied)

    @cached_property
    def _totals(self) -> Select[int, datetime, int]:
        row = self.table.c
        totals = select(func.count(), func.min(row.queued_at), func.max(row.attempts))
        return totals.where(row.channel == bindparam("channel"), self.is_open)
