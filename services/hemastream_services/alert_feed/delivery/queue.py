"""The durable queue of notifications: a row for each, open until its channel has taken it."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import (
    Column,
    Connection,
    Executable,
    Integer,
    MetaData,
    Table,
    Text,
    bindparam,
    select,
)

from hemastream.runtime.delivery.queue import Queue
from hemastream.runtime.storage.database import UtcDateTime, insert_new
from hemastream_schemas.alerts import Notification

MIGRATIONS = Path(__file__).parents[1] / "migrations"
KEPT_FOR = timedelta(days=7)
"""A closed row holds nothing about the patient. It is kept so that a repeat is not sent again."""

# Priorities, as they are stored. Lower is sooner. Reminders never run out, so they come last.
APL_PAGE, URGENT_PAGE, NOTICE, URGENT_REMINDER, REMINDER = range(5)

deliveries = Table(
    "deliveries",
    MetaData(),
    Column("id", Text, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("alert_id", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("reason", Text, nullable=False),
    Column("priority", Integer),
    Column("queued_at", UtcDateTime),
    Column("attempts", Integer, nullable=False),
    Column("due_at", UtcDateTime),
    Column("closed_at", UtcDateTime),
    Column("patient", Text),
    Column("notification", Text),
)
PAGES = Queue(deliveries, subject="alert_id", contents=("patient", "notification"))
_row = deliveries.c
_QUEUED = select(_row.notification, _row.attempts).where(PAGES.is_open)
# A channel hears of one alert in order: a retraction must not be followed by what it retracts.
_IN_TURN = (_row.priority <= URGENT_PAGE) | PAGES.is_in_turn
_NEXT_DUE = (
    _QUEUED.where(PAGES.is_due(bindparam("channel"), bindparam("now")), _IN_TURN)
    .order_by(_row.priority, _row.attempts, _row.queued_at, _row.revision)
    .limit(1)
)
_EARLIER = (
    PAGES.is_open,
    _row.alert_id == bindparam("alert_id"),
    _row.channel == bindparam("channel"),
    _row.revision < bindparam("revision"),
)
_SUPERSEDED = _QUEUED.where(*_EARLIER)
_EARLIER_REMINDERS = select(_row.id, _row.queued_at).where(*_EARLIER, _row.reason == "escalated")


class Queued(NamedTuple):
    notification: Notification
    attempts: int

    @property
    def id(self) -> str:
        return self.notification.id


def enqueue(connection: Connection, notifications: Sequence[Notification]) -> None:
    now = datetime.now(UTC)
    for each in notifications:
        reminders = connection.execute(_EARLIER_REMINDERS, _place_of(each)).all()
        # A reminder keeps the place of the one it replaces, or a slow channel might never reach it.
        places = [row.queued_at for row in reminders if each.reason == "escalated"]
        since = min(filter(None, places), default=None)
        for reminder in reminders:
            close(connection, reminder.id, now)
        row = each.model_dump(include={"id", "channel", "alert_id", "revision", "reason"}) | {
            "priority": _priority(each),
            "attempts": 0,
            "queued_at": since or now,
            "due_at": now,
            "patient": each.key,
            "notification": each.model_dump_json(),
        }
        connection.execute(insert_new(connection, deliveries), row)


def next_due(connection: Connection, channel: str, now: datetime) -> Queued | None:
    """By priority, and within one those that have failed least. A page waits for nothing."""
    return next(iter(_read(connection, _NEXT_DUE, channel=channel, now=now)), None)


def superseded_by(connection: Connection, notification: Notification) -> list[Queued]:
    """Earlier notices of the same alert, which would mislead if they came after this one."""
    return _read(connection, _SUPERSEDED, **_place_of(notification))


def close(connection: Connection, notification_id: str, now: datetime) -> None:
    PAGES.close(connection, now, _row.id == notification_id)


def without_channel(connection: Connection, channels: Collection[str]) -> list[Queued]:
    """What waits for a channel that is no longer configured."""
    return _read(connection, _QUEUED.where(_row.channel.not_in(channels)))


def delete_old(connection: Connection, now: datetime) -> None:
    connection.execute(deliveries.delete().where(_row.closed_at < now - KEPT_FOR))


def _priority(notification: Notification) -> int:
    if notification.reason == "escalated":
        return URGENT_REMINDER if notification.urgent else REMINDER
    if notification.reason == "raised" and notification.urgent:
        return APL_PAGE if notification.action == "apl_alert" else URGENT_PAGE
    return NOTICE


def _place_of(latest: Notification) -> dict[str, object]:
    """For the statements that look for what is `_EARLIER`."""
    return latest.model_dump(include={"alert_id", "channel", "revision"})


def _read(connection: Connection, query: Executable, **values: object) -> list[Queued]:
    rows = connection.execute(query, values)
    return [Queued(Notification.model_validate_json(text), attempts) for text, attempts in rows]
