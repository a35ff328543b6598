"""Publishing: messages commit with the sender's own writes, or not at all.

They go into the `log` table. The embedded runner's stages read them there, and on Kafka a relay
forwards them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection, bindparam, func, select

from hemastream.errors import InputError
from hemastream.runtime.process import metrics
from hemastream.runtime.storage.database import Database, insert_rows, lock
from hemastream.runtime.storage.tables import log
from hemastream_schemas.base import Message
from hemastream_schemas.codec import encode
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_schemas.topics import TOPIC_OF

_APPEND = log.insert().inline()
_COUNT = select(func.count()).where(log.c.sender == bindparam("sender"))


@dataclass(frozen=True, slots=True)
class Envelope:
    topic: str
    key: str
    value: bytes
    message: Message | None = None
    """What `value` holds, where the sender knows."""

    @classmethod
    def around(cls, message: Message) -> "Envelope":
        topic, value = TOPIC_OF[type(message)], encode(message)
        if len(value) > topic.max_bytes:
            raise InputError(
                f"The result would be a message of {len(value):,} bytes, "
                f"and {topic.name} allows {topic.max_bytes:,}."
            )
        return cls(topic.name, message.key, value, message)


@dataclass(frozen=True)
class Transaction:
    connection: Connection
    envelopes: list[Envelope]

    def publish(self, *messages: Message) -> None:
        self.envelopes.extend(map(Envelope.around, messages))


@dataclass(eq=False)
class Outbox:
    database: Database
    sender: str
    listeners: list[Callable[[Sequence[Envelope]], None]] = field(default_factory=list)
    """Told of what was published, once it is on disk."""
    read_by_cursors: bool = True
    """Then the writers of a topic must take turns. A relay has no cursor, and turns this off."""
    send_direct: Callable[[Sequence[Envelope]], bool] | None = None
    """Set by a relay. True once the broker has the messages, which then need no rows."""

    def publish(self, *messages: Message) -> None:
        """When this returns, the messages survive a crash."""
        with self.transaction(map(Envelope.around, messages)):
            pass

    def published_direct(self, envelopes: Sequence[Envelope]) -> bool:
        """For messages that commit with nothing else. If False, publish them in the usual way."""
        if not self.send_direct or not self.send_direct(envelopes):
            return False
        self._announce(envelopes)
        return True

    @contextmanager
    def transaction(
        self, envelopes: Iterable[Envelope] = (), *, redoable: bool = False
    ) -> Iterator[Transaction]:
        outgoing = list(envelopes)
        with self.database.write(redoable=redoable) as connection:
            yield Transaction(connection, outgoing)
            self._append(connection, outgoing)
        if outgoing:
            self._announce(outgoing)

    def backlog(self) -> int:
        """How many of this sender's messages are still in the log."""
        with self.database.read() as connection:
            return connection.scalar(_COUNT, {"sender": self.sender}) or 0

    def _announce(self, envelopes: Sequence[Envelope]) -> None:
        _count(envelopes)
        for listener in self.listeners:
            listener(envelopes)

    def _append(self, connection: Connection, envelopes: Sequence[Envelope]) -> None:
        if not envelopes:
            return
        # A topic's positions must become visible in order, or a cursor could pass one by.
        if self.read_by_cursors:
            for topic in sorted({envelope.topic for envelope in envelopes}):
                lock(connection, f"topic {topic}")
        rows = [
            {"topic": each.topic, "sender": self.sender, "key": each.key, "value": each.value}
            for each in envelopes
        ]
        insert_rows(connection, _APPEND, rows)


def _count(envelopes: Sequence[Envelope]) -> None:
    for topic, count in Counter(envelope.topic for envelope in envelopes).items():
        metrics.PUBLISHED.labels(topic).inc(count)
    for envelope in envelopes:
        if isinstance(envelope.message, DeadLetter):
            metrics.DEAD_LETTERS.labels(envelope.message.stage).inc()
