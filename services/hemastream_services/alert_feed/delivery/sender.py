"""Sends queued notifications, and publishes a receipt for their alert."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog
from prometheus_client import Gauge
from sqlalchemy import Connection

from hemastream.runtime.delivery.queue import Backlog
from hemastream.runtime.delivery.sender import DeliveryError, Sender
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.stages.states import read_states
from hemastream.runtime.storage.outbox import Outbox, Transaction
from hemastream_schemas.alerts import DeliveryAttempted, Notification
from hemastream_schemas.base import content_id
from hemastream_services.alert_feed.alerts.state import STAGE, PatientAlerts
from hemastream_services.alert_feed.delivery import queue, wording
from hemastream_services.alert_feed.delivery.channels.base import Channel
from hemastream_services.alert_feed.delivery.queue import Queued

CLEAN_UP_EVERY_SECONDS = 3600
WITHOUT_CHANNELS_SECONDS = 5

QUEUE_LENGTH = Gauge(
    "hemastream_delivery_queue_length",
    "Notifications that a channel has not yet taken.",
    ["channel"],
    multiprocess_mode="mostrecent",
)
OLDEST = Gauge(
    "hemastream_delivery_oldest_seconds",
    "How long the oldest of a channel's notifications has waited.",
    ["channel"],
    multiprocess_mode="mostrecent",
)

log = structlog.get_logger()


@dataclass(frozen=True)
class PageSender(Sender[Queued]):
    queue = queue.PAGES
    length_gauge, oldest_gauge = QUEUE_LENGTH, OLDEST

    channel: Channel
    console_url: str

    def run(self, loop: Loop) -> None:
        if self.channel.fault:
            log.error("channel unusable", channel=self.name, error=self.channel.fault)
        super().run(loop)

    def problem(self, backlog: Backlog) -> str:
        return self.channel.fault or super().problem(backlog)

    def next_due(self, connection: Connection, now: datetime) -> Queued | None:
        return queue.next_due(connection, self.name, now)

    def claim(self, transaction: Transaction, waiting: Queued, now: datetime) -> bool:
        connection, notification = transaction.connection, waiting.notification
        if not super().claim(transaction, waiting, now):
            return False
        if notification.reason == "escalated" and _alert_is_closed(connection, notification):
            queue.close(connection, notification.id, now)
            return False
        for earlier in queue.superseded_by(connection, notification):
            _give_up(transaction, earlier, "A later page took its place.", now, superseded=True)
        return True

    def send(self, waiting: Queued) -> None:
        self.channel.send(wording.of_notification(waiting.notification, self.console_url))

    def record(
        self,
        transaction: Transaction,
        waiting: Queued,
        failure: DeliveryError | None,
        now: datetime,
    ) -> None:
        why = str(failure) if failure else None
        transaction.publish(_receipt(waiting.notification, waiting.attempts + 1, why, now))


def _alert_is_closed(connection: Connection, reminder: Notification) -> bool:
    """In doubt, the reminder goes out."""
    for stored in read_states(connection, STAGE, [reminder.key]).values():
        with suppress(ValueError, KeyError):
            current = PatientAlerts.model_validate_json(stored).alerts[reminder.alert_id]
            return current.alert.status != "open"
    return False


def clean_up(outbox: Outbox, channels: Collection[str], loop: Loop) -> None:
    """Closes what can no longer be sent, with a receipt, and deletes old closed rows."""
    while loop.running():
        now = datetime.now(UTC)
        with outbox.transaction() as transaction:
            for waiting in queue.without_channel(transaction.connection, channels):
                _give_up(
                    transaction, waiting, "The channel is no longer configured, or silent.", now
                )
            queue.delete_old(transaction.connection, now)
        # What is queued while nothing can send must not wait for the day of going live.
        loop.sleep(CLEAN_UP_EVERY_SECONDS if channels else WITHOUT_CHANNELS_SECONDS)


def _give_up(
    transaction: Transaction, waiting: Queued, why: str, now: datetime, *, superseded: bool = False
) -> None:
    queue.close(transaction.connection, waiting.notification.id, now)
    receipt = _receipt(waiting.notification, waiting.attempts + 1, why, now)
    transaction.publish(receipt.model_copy(update={"superseded": superseded}))


def _receipt(
    notification: Notification, attempt: int, failure: str | None, now: datetime
) -> DeliveryAttempted:
    return DeliveryAttempted(
        id=content_id("attempt", notification.id, attempt, failure),
        alert_id=notification.alert_id,
        patient=notification.patient,
        channel=notification.channel,
        reason=notification.reason,
        revision=notification.revision,
        attempt=attempt,
        failure=failure,
        at=now,
    )
