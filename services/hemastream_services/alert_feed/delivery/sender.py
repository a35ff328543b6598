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
from hemastream_services.alert_feed.delivery import queue as deliveries
from hemastream_services.alert_feed.delivery import wording
from hemastream_services.alert_feed.delivery.channels import try_sending
from hemastream_services.alert_feed.delivery.channels.base import Channel
from hemastream_services.alert_feed.delivery.queue import Backlog, Waiting

FIRST_RETRY_SECONDS = 1
LONGEST_RETRY_SECONDS = 60
CLAIMED_FOR = timedelta(seconds=60)
RETRIES_EVERY_SECONDS = 0.5
TIDY_EVERY_SECONDS = 3600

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
            deliveries.hasten(connection, self.name, datetime.now(UTC))
        while loop.running():
            with database.read() as connection:
                waiting = deliveries.next_due(connection, self.name, datetime.now(UTC))
                backlog = deliveries.backlog(connection, self.name)
            self._show(backlog, loop)
            if waiting:
                self._attempt(waiting.notification, waiting.attempts + 1)
            else:
                self.wake_signal.wait(RETRIES_EVERY_SECONDS)

    def _show(self, backlog: Backlog, loop: Loop) -> None:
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
            if not deliveries.claim(connection, notification.id, now, now + CLAIMED_FOR):
                return False
            if notification.reason == "escalated" and _is_settled(connection, notification):
                deliveries.close(connection, notification.id, now)
                return False
            for earlier in deliveries.overtaken_by(connection, notification):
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
                deliveries.postpone(transaction.connection, notification.id, attempt, retry_at)
            else:
                deliveries.close(transaction.connection, notification.id, now)
            # Failures 1, 2, 4, 8 and so on: a year's outage adds twenty lines to the history.
            if not failure or attempt.bit_count() == 1:
                transaction.publish(_receipt(notification, attempt, failure, now))
        if failure:
            log.warning("not delivered", channel=self.name, attempt=attempt, error=failure)


def _is_settled(connection: Connection, reminder: Notification) -> bool:
    """The alert is known to be open no longer. In doubt, the reminder goes out."""
    for stored in read_states(connection, STAGE, [reminder.key]).values():
        with suppress(ValueError, KeyError):
            tracked = PatientAlerts.model_validate_json(stored).alerts[reminder.alert_id]
            return tracked.alert.status != "open"
    return False


def backoff(attempt: int) -> timedelta:
    doubled = FIRST_RETRY_SECONDS * 2 ** (attempt - 1)
    return timedelta(seconds=min(doubled, LONGEST_RETRY_SECONDS))


def tidy(outbox: Outbox, channels: Collection[str], loop: Loop) -> None:
    """Closes, on the record, what can no longer be sent, and forgets what is long closed."""
    while loop.running():
        now = datetime.now(UTC)
        with outbox.transaction() as transaction:
            for waiting in deliveries.stranded(transaction.connection, channels):
                _give_up(transaction, waiting, "The channel is no longer configured.", now)
            deliveries.forget_closed(transaction.connection, now)
        loop.sleep(TIDY_EVERY_SECONDS)


def _give_up(
    transaction: Transaction, waiting: Waiting, why: str, now: datetime, *, superseded: bool = False
) -> None:
    deliveries.close(transaction.connection, waiting.notification.id, now)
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
        attempt=attempt,
        failure=failure,
        at=now,
    )
