"""The durable queue of notifications: a row for each, open until its channel has taken it."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Integer,
    MetaData,
    Table,
    Text,
    exists,
    select,
)

from hemastream.runtime.database import UtcDateTime, insert
from hemastream_schemas.alerts import Notification

MIGRATIONS = Path(__file__).with_name("migrations")
REMEMBERED_FOR = timedelta(days=7)
"""A closed row holds nothing about the patient. It stays this long to absorb repeats."""

deliveries = Table(
    "deliveries",
    MetaData(),
    Column("id", Text, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("alert_id", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("reason", Text, nullable=False),
    Column("urgent", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", UtcDateTime),
    Column("closed_at", UtcDateTime),
    Column("patient", Text),
    Column("notification", Text),
)
_row, _other = deliveries.c, deliveries.alias().c
_OPEN = _row.due_at.is_not(None)
# A channel hears of one alert in order: a retraction must not be followed by what it retracts.
_AHEAD = (
    _other.alert_id == _row.alert_id,
    _other.channel == _row.channel,
    _other.revision < _row.revision,
    _other.due_at.is_not(None),
)


class Waiting(NamedTuple):
    notification: Notification
    attempts: int


def enqueue(connection: Connection, notifications: Sequence[Notification]) -> None:
    now = datetime.now(UTC)
    rows = [
        each.model_dump(include={"id", "channel", "alert_id", "revision", "reason", "urgent"})
        | {
            "attempts": 0,
            "due_at": now,
            "patient": each.key,
            "notification": each.model_dump_json(),
        }
        for each in notifications
    ]
    connection.execute(insert(connection, deliveries).on_conflict_do_nothing(), rows)
    for each in notifications:
        if each.reason == "escalated":
            _close(connection, now, *_stale_reminders(each))


def next_due(connection: Connection, channel: str, now: datetime) -> Waiting | None:
    """The urgent go first, and among them those that have failed least."""
    row = connection.execute(
        select(_row.notification, _row.attempts)
        .where(_row.channel == channel, _row.due_at <= now, ~exists().where(*_AHEAD))
        .order_by(_row.urgent.desc(), _row.attempts, _row.due_at)
        .limit(1)
    ).first()
    return row and Waiting(Notification.model_validate_json(row.notification), row.attempts)


def claim(connection: Connection, notification_id: str, now: datetime, until: datetime) -> bool:
    """False if another instance got there first."""
    unclaimed = deliveries.update().where(_row.id == notification_id, _row.due_at <= now)
    return connection.execute(unclaimed.values(due_at=until)).rowcount == 1


def postpone(connection: Connection, notification_id: str, attempts: int, until: datetime) -> None:
    failed = deliveries.update().where(_row.id == notification_id, _OPEN)
    connection.execute(failed.values(attempts=attempts, due_at=until))


def close(connection: Connection, notification_id: str, now: datetime) -> None:
    _close(connection, now, _row.id == notification_id)


def hasten(connection: Connection, channel: str, now: datetime) -> None:
    postponed = deliveries.update().where(_row.channel == channel, _row.due_at > now)
    connection.execute(postponed.values(due_at=now))


def is_failing(connection: Connection, channel: str) -> bool:
    failed = exists().where(_row.channel == channel, _OPEN, _row.attempts > 0)
    return bool(connection.scalar(select(failed)))


def stranded(connection: Connection, channels: Collection[str]) -> list[Waiting]:
    """What waits for a channel that is no longer configured."""
    rows = connection.execute(
        select(_row.notification, _row.attempts).where(_OPEN, _row.channel.not_in(channels))
    )
    return [Waiting(Notification.model_validate_json(text), attempts) for text, attempts in rows]


def forget_closed(connection: Connection, now: datetime) -> None:
    connection.execute(deliveries.delete().where(_row.closed_at < now - REMEMBERED_FOR))


def _stale_reminders(latest: Notification) -> tuple[ColumnElement[bool], ...]:
    """Reminders stuck behind a failure. The latest says it all, so the queue does not grow."""
    return (
        _row.alert_id == latest.alert_id,
        _row.channel == latest.channel,
        _row.revision < latest.revision,
        _row.reason == "escalated",
        exists().where(*_AHEAD, _other.attempts > 0),
    )


def _close(connection: Connection, now: datetime, *conditions: ColumnElement[bool]) -> None:
    rows = deliveries.update().where(_OPEN, *conditions)
    connection.execute(rows.values(due_at=None, closed_at=now, patient=None, notification=None))
