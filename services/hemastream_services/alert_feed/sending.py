"""Sends what is queued. Each channel has its own thread, so a dead one delays no other."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import structlog

from hemastream.runtime.doorbell import Doorbell
from hemastream.runtime.logs import describe_safely
from hemastream.runtime.loops import Loop
from hemastream.runtime.outbox import Outbox
from hemastream_schemas.alerts import DeliveryAttempted, Notification
from hemastream_schemas.base import content_id
from hemastream_services.alert_feed import deliveries
from hemastream_services.alert_feed.channels import Channel, DeliveryError

FIRST_RETRY_SECONDS = 1
LONGEST_RETRY_SECONDS = 60
CLAIMED_FOR = timedelta(seconds=60)
RETRIES_EVERY_SECONDS = 0.5
TIDY_EVERY_SECONDS = 3600

log = structlog.get_logger()


@dataclass(frozen=True)
class Sender:
    name: str
    channel: Channel
    outbox: Outbox
    doorbell: Doorbell = field(default_factory=Doorbell)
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
                failing = deliveries.is_failing(connection, self.name)
            loop.problem = self.channel.fault or ("Deliveries are failing." if failing else "")
            if waiting:
                self._attempt(waiting.notification, waiting.attempts + 1)
            else:
                self.doorbell.wait(RETRIES_EVERY_SECONDS)

    def _attempt(self, notification: Notification, attempt: int) -> None:
        now = datetime.now(UTC)
        with self.outbox.database.write() as connection:
            if not deliveries.claim(connection, notification.id, now, now + CLAIMED_FOR):
                return
        failure = self._send(notification)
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

    def _send(self, notification: Notification) -> str | None:
        """Returns why it failed."""
        try:
            self.channel.send(notification)
        except DeliveryError as error:
            return str(error)
        except Exception as error:  # One notification must not hold up the channel's others.
            return f"Unexpected {describe_safely(error)}."
        return None


def backoff(attempt: int) -> timedelta:
    doubled = FIRST_RETRY_SECONDS * 2 ** (attempt - 1)
    return timedelta(seconds=min(doubled, LONGEST_RETRY_SECONDS))


def tidy(outbox: Outbox, channels: Collection[str], loop: Loop) -> None:
    """Closes, on the record, what can no longer be sent, and forgets what is long closed."""
    while loop.running():
        now = datetime.now(UTC)
        with outbox.transaction() as transaction:
            for notification, attempts in deliveries.stranded(transaction.connection, channels):
                deliveries.close(transaction.connection, notification.id, now)
                failure = "The channel is no longer configured."
                transaction.publish(_receipt(notification, attempts + 1, failure, now))
            deliveries.forget_closed(transaction.connection, now)
        loop.sleep(TIDY_EVERY_SECONDS)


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
