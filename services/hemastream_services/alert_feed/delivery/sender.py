"""Sends what is queued. Each channel has its own thread, so a dead one delays no other."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import structlog
from prometheus_client import Gauge
from sqlalchemy import Connection

from hemastream.runtime.process.loops import Loop, WakeSignal
from hemastream.runtime.stages.states import read_states
from hemastream.runtime.storage.outbox import Outbox, Transaction
from hemastream_schemas.alerts import DeliveryAttempted, Notification
from hemastream_schemas.base import content_id
from hemastream_services.alert_feed.alerts.state import STAGE, PatientAlerts
from hemastream_services.alert_feed.delivery import queue, wording
from hemastream_services.alert_feed.delivery.channels import try_sending
from hemastream_services.alert_feed.delivery.channels.base import Channel
from hemastream_services.alert_feed.delivery.queue import Backlog, Queued

FIRST_RETRY_SECONDS = 1
LONGEST_RETRY_SECONDS = 60
CLAIMED_FOR = timedelta(seconds=60)
RETRIES_EVERY_SECONDS = 0.5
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
class Sender:
    name: str
    channel: Channel
    outbox: Outbox
    console_url: str
    wake_signal: WakeSignal = field(default_factory=WakeSignal)
    """Rung for each new notification. Only retries wait for the clock."""

    def run(self, loop: Loop) -> None:
        database = self.outbox.database
        if self.channel.fault:
            log.error("channel unusable", channel=self.name, error=self.channel.fault)
        # After a crash, or a change of settings, there is no reason to wait.
        with database.write() as connection:
            queue.make_due(connection, self.name, datetime.now(UTC))
        while loop.running():
            with database.read() as connection:
                waiting = queue.next_due(connection, self.name, datetime.now(UTC))
                backlog = queue.backlog(connection, self.name)
            self._report_backlog(backlog, loop)
            if waiting:
                self._attempt(waiting.notification, waiting.attempts + 1)
            else:
                self.wake_signal.wait(RETRIES_EVERY_SECONDS)

    def _report_backlog(self, backlog: Backlog, loop: Loop) -> None:
        now = datetime.now(UTC)
        QUEUE_LENGTH.labels(self.name).set(backlog.length)
        OLDEST.labels(self.name).set((now - (backlog.oldest_at or now)).total_seconds())
        failing = "Deliveries are failing." if backlog.is_failing else ""
        loop.problem = self.channel.fault or failing

    def _claim(self, notification: Notification) -> bool:
        """False if there is nothing to send after all."""
        now = datetime.now(UTC)
        with self.outbox.transaction() as transaction:
            connection = transaction.connection
            if not queue.claim(connection, notification.id, now, now + CLAIMED_FOR):
                return False
            if notification.reason == "escalated" and _alert_is_closed(connection, notification):
                queue.close(connection, notification.id, now)
                return False
            for earlier in queue.superseded_by(connection, notification):
                _give_up(transaction, earlier, "A later page took its place.", now, superseded=True)
        return True

    def _attempt(self, notification: Notification, attempt: int) -> None:
        if not self._claim(notification):
            return
        failure = try_sending(self.channel, wording.of_notification(notification, self.console_url))
        now = datetime.now(UTC)
        with self.outbox.transaction() as transaction:
            if failure:
                retry_at = now + backoff(attempt)
                queue.postpone(transaction.connection, notification.id, attempt, retry_at)
            else:
                queue.close(transaction.connection, notification.id, now)
            # Failures 1, 2, 4, 8 and so on: a year's outage adds twenty lines to the history.
            if not failure or attempt.bit_count() == 1:
                transaction.publish(_receipt(notification, attempt, failure, now))
        if failure:
            log.warning("not delivered", channel=self.name, attempt=attempt, error=failure)


def _alert_is_closed(connection: Connection, reminder: Notification) -> bool:
    """In doubt, the reminder goes out."""
    for stored in read_states(connection, STAGE, [reminder.key]).values():
        with suppress(ValueError, KeyError):
            current = PatientAlerts.model_validate_json(stored).alerts[reminder.alert_id]
            return current.alert.status != "open"
    return False


def backoff(attempt: int) -> timedelta:
    doubled = FIRST_RETRY_SECONDS * 2 ** (attempt - 1)
    return timedelta(seconds=min(doubled, LONGEST_RETRY_SECONDS))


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
