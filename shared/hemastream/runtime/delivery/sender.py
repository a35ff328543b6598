"""Sends what is queued. Each channel has its own thread, so a dead one delays no other."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Generic, Protocol, TypeVar

import structlog
from prometheus_client import Gauge
from sqlalchemy import Connection

from hemastream.runtime.delivery.queue import Backlog, Queue
from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.process.loops import Loop, WakeSignal
from hemastream.runtime.storage.outbox import Outbox, Transaction

FIRST_RETRY_SECONDS = 1
LONGEST_RETRY_SECONDS = 60
RETRIES_EVERY_SECONDS = 0.5
REPORT_EVERY_SECONDS = 0.5

log = structlog.get_logger()


class DeliveryError(Exception):
    """The attempt failed, and will be made again. The text is safe to log and to store."""


class RefusedError(DeliveryError):
    """Another attempt would fare no better."""

    def __init__(self, summary: str, answer: str = "") -> None:
        super().__init__(summary)
        self.answer = answer
        """In the channel's own words, which may name the patient and so are never logged."""


class Waiting(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def attempts(self) -> int: ...


W = TypeVar("W", bound=Waiting)


@dataclass(frozen=True)
class Sender(ABC, Generic[W]):
    queue: ClassVar[Queue]
    length_gauge: ClassVar[Gauge]
    oldest_gauge: ClassVar[Gauge]

    name: str
    outbox: Outbox
    wake_signal: WakeSignal = field(default_factory=WakeSignal, kw_only=True)
    """Rung for each new row. Only retries wait for the clock."""

    @abstractmethod
    def next_due(self, connection: Connection, now: datetime) -> W | None: ...

    @abstractmethod
    def send(self, waiting: W) -> None:
        """Returns once the channel has taken it. It runs outside any transaction."""

    @abstractmethod
    def record(
        self, transaction: Transaction, waiting: W, failure: DeliveryError | None, now: datetime
    ) -> None:
        """Publishes how the attempt ended, before the row is closed or postponed."""

    def claim(self, transaction: Transaction, waiting: W, now: datetime) -> bool:
        """False if there is nothing to send after all."""
        return self.queue.claim(transaction.connection, waiting.id, now)

    def problem(self, backlog: Backlog) -> str:
        return "Deliveries are failing." if backlog.is_failing else ""

    def run(self, loop: Loop) -> None:
        database = self.outbox.database
        # After a crash, or a change of settings, there is no reason to wait.
        with database.write() as connection:
            self.queue.make_due(connection, self.name, datetime.now(UTC))
        report_due = 0.0
        while loop.running():
            now = datetime.now(UTC)
            with database.read() as connection:
                waiting = self.next_due(connection, now)
            # Counting the queue before every attempt would delay each, the more so in a long one.
            if not waiting or time.monotonic() >= report_due:
                self._report(loop, now)
                report_due = time.monotonic() + REPORT_EVERY_SECONDS
            if waiting:
                self._attempt(waiting)
            else:
                self.wake_signal.wait(RETRIES_EVERY_SECONDS)

    def _report(self, loop: Loop, now: datetime) -> None:
        with self.outbox.database.read() as connection:
            backlog = self.queue.backlog(connection, self.name)
        waited = max(now - (backlog.oldest_at or now), timedelta())
        self.length_gauge.labels(self.name).set(backlog.length)
        self.oldest_gauge.labels(self.name).set(waited.total_seconds())
        loop.problem = self.problem(backlog)

    def _attempt(self, waiting: W) -> None:
        # If a power cut undoes a claim, the row is due again, as it would be after any restart.
        with self.outbox.transaction(redoable=True) as transaction:
            if not self.claim(transaction, waiting, datetime.now(UTC)):
                return
        failure = failure_of(lambda: self.send(waiting))
        attempt, now = waiting.attempts + 1, datetime.now(UTC)
        is_settled = failure is None or isinstance(failure, RefusedError)
        with self.outbox.transaction() as transaction:
            # Failures 1, 2, 4, 8 and so on: a year's outage adds twenty lines to the history.
            if is_settled or attempt.bit_count() == 1:
                self.record(transaction, waiting, failure, now)
            connection = transaction.connection
            if is_settled:
                self.queue.close(connection, now, self.queue.table.c.id == waiting.id)
            else:
                self.queue.postpone(connection, waiting.id, attempt, now + backoff(attempt))
        if failure:
            log.warning("not delivered", channel=self.name, attempt=attempt, error=str(failure))


def failure_of(send: Callable[[], None]) -> DeliveryError | None:
    try:
        send()
    except DeliveryError as error:
        return error
    except Exception as error:  # One row must not hold up the others.
        return DeliveryError(f"Unexpected {describe_safely(error)}.")
    return None


def backoff(attempt: int) -> timedelta:
    doubled = FIRST_RETRY_SECONDS * 2 ** (attempt - 1)
    return timedelta(seconds=min(doubled, LONGEST_RETRY_SECONDS))


def wake(senders: Iterable[Sender[W]]) -> None:
    for sender in senders:
        sender.wake_signal.notify()
