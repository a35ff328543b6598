"""Old or bulky work waits beside the stream, and joins it only as fast as it is consumed.

So whatever arrives live has only a short queue before it. Held messages are rows of the `log`
table under a sender and a topic that no stage or relay reads.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from operator import attrgetter

from sqlalchemy import ColumnElement, func, select

from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.database import insert_rows, lock
from hemastream.runtime.storage.outbox import Envelope, Outbox, Transaction
from hemastream.runtime.storage.tables import log
from hemastream_schemas.base import Message
from hemastream_schemas.dead_letters import DeadLetter

LIVE_MESSAGES = 2000
"""How many messages of one live file go straight on. The rest are bulk."""
BYTES_PER_COMMIT = 1_000_000
MESSAGES_PER_COMMIT = 500
IDLE_SECONDS = 0.5
BUSY_SECONDS = 0.05
COUNT_EVERY_SECONDS = 2.0
HELD = "held:"

Counting = AbstractContextManager[Callable[[], int]]
"""Opens a function that says how many messages the stages downstream have yet to handle."""

_HOLD = log.insert().inline()


def send_in_batches(
    outbox: Outbox, messages: Iterable[Message], live: int, *, direct: bool = False
) -> int:
    """Publish the first `live` messages and hold the rest, in transactions that stay short.

    With `direct`, live ones go straight to a broker that answers. Returns the number of messages.
    """
    count = 0
    for batch in _batches(messages):
        room = max(0, live - count)
        if not (direct and len(batch) <= room and outbox.published_direct(batch)):
            with outbox.transaction(batch[:room]) as transaction:
                _hold(transaction, outbox.sender, batch[room:])
        count += len(batch)
    return count


def _batches(messages: Iterable[Message]) -> Iterator[list[Envelope]]:
    batch: list[Envelope] = []
    size = 0
    for message in messages:
        batch.append(Envelope.around(message))
        size += len(batch[-1].value)
        if size >= BYTES_PER_COMMIT or len(batch) >= MESSAGES_PER_COMMIT:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _hold(transaction: Transaction, sender: str, envelopes: Iterable[Envelope]) -> None:
    """As durable as publishing. Dead letters are for a person, and do not wait."""
    rows = []
    for each in envelopes:
        if isinstance(each.message, DeadLetter):
            transaction.envelopes.append(each)
        else:
            place = {"topic": HELD + each.topic, "sender": HELD + sender}
            rows.append({**place, "key": each.key, "value": each.value})
    if rows:
        insert_rows(transaction.connection, _HOLD, rows)


def held(outbox: Outbox) -> int:
    with outbox.database.read() as connection:
        return connection.scalar(select(func.count()).where(_held_by(outbox))) or 0


def release(outbox: Outbox, at_most: int) -> int:
    """Publish the oldest held messages. Returns how many there were."""
    oldest = select(log.c.position).where(_held_by(outbox)).order_by(log.c.position).limit(at_most)
    with outbox.database.read() as connection:
        if connection.scalar(oldest.limit(1)) is None:  # Then the write lock is left to others.
            return 0
    take = log.delete().where(log.c.position.in_(oldest)).returning(log)
    with outbox.transaction() as transaction:
        lock(transaction.connection, HELD + outbox.sender)
        rows = sorted(transaction.connection.execute(take), key=attrgetter("position"))
        transaction.envelopes.extend(
            Envelope(row.topic.removeprefix(HELD), row.key, row.value) for row in rows
        )
    return len(rows)


@dataclass
class Room:
    """What a pacer's window has to spare, for bulk that waits in its folder and is never held."""

    wanted: bool = False
    messages: int = 0


@dataclass(frozen=True)
class Pacer:
    outbox: Outbox
    counting: Callable[[], Counting]
    window: int
    """Held messages are released while fewer than this are waiting."""
    spare: Room = field(default_factory=Room)

    def run(self, loop: Loop) -> None:
        while loop.running():
            loop.lag = held(self.outbox)
            if loop.lag or self.spare.wanted:
                with self.counting() as waiting:
                    self._release_all(loop, waiting)
            else:
                loop.sleep(IDLE_SECONDS)

    def _release_all(self, loop: Loop, waiting: Callable[[], int]) -> None:
        count_due = 0.0
        while loop.running():
            room = self.window - waiting()
            if room > 0:
                room -= release(self.outbox, room)
            self.spare.messages = room if self.spare.wanted else 0
            if room > 0 and not self.spare.wanted:
                return
            if time.monotonic() >= count_due:  # Counting an archive takes a while.
                loop.lag = held(self.outbox)
                count_due = time.monotonic() + COUNT_EVERY_SECONDS
            loop.sleep(BUSY_SECONDS)


def _held_by(outbox: Outbox) -> ColumnElement[bool]:
    return log.c.sender == HELD + outbox.sender
