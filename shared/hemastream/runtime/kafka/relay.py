"""Forwards a service's outbox to Kafka. A row goes only once the broker has it.

Instances of a service share an outbox, and take no lock. Each forwards the keys that it has just
published, and with them any older row of the same topic and key, whoever wrote it. So a key's
messages first reach the broker in order, and at worst one is repeated. A sweep takes the rows that
nobody has forwarded, such as those of a command or a dead instance.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from threading import Condition
from typing import Any

from aiokafka import AIOKafkaProducer
from sqlalchemy import ColumnElement, Row, Select, bindparam, case, func, select

from hemastream.runtime.kafka.broker.connection import TIMEOUT_SECONDS, connected
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.broker.topics import RECORD_OVERHEAD_BYTES
from hemastream.runtime.kafka.direct import DirectQueue
from hemastream.runtime.process.loops import Loop, WakeSignal
from hemastream.runtime.storage.database import Among
from hemastream.runtime.storage.outbox import Envelope, Outbox
from hemastream.runtime.storage.tables import log
from hemastream_schemas.topics import TOPICS

ROWS_AT_ONCE = 1000
BYTES_AT_ONCE = 8_000_000
BYTES_FOR_A_PARTITION = 500_000
"""In one request. aiokafka's 16 kB would make a round trip for every few results."""
ROWS_WORTH_DELETING = 100
CATCH_UP_SECONDS = 5.0
SWEEP_EVERY_SECONDS = 0.5

_OWN = log.c.sender == bindparam("sender")
_SIZE = func.length(log.c.value)


def _oldest(*which: ColumnElement[bool]) -> Select[Any]:
    """A large value is left out, so that the answer is small whatever is waiting."""
    small_value = case((_SIZE <= BYTES_AT_ONCE // ROWS_AT_ONCE, log.c.value))
    rows = select(log.c.position, log.c.topic, log.c.key, _SIZE.label("size"))
    rows = rows.add_columns(small_value.label("value")).where(_OWN, *which)
    return rows.order_by(log.c.position).limit(ROWS_AT_ONCE)


_OF_KEYS = _oldest(Among(log.c.topic, "topics"), Among(log.c.key, "keys"))
_UP_TO = _oldest(log.c.position <= bindparam("newest"))
_NEWEST = select(func.max(log.c.position)).where(_OWN)
_AT_POSITIONS = Among(log.c.position, "positions")
_VALUES = select(log.c.position, log.c.value).where(_AT_POSITIONS)
_DELETE = log.delete().where(_AT_POSITIONS)


class Relay:
    def __init__(self, settings: KafkaSettings, outbox: Outbox, gather_seconds: float = 0) -> None:
        self._settings, self._outbox, self._gather_seconds = settings, outbox, gather_seconds
        self._sent: set[int] = set()
        """Rows that the broker has, and that are yet to be deleted."""
        self._fresh: set[tuple[str, str]] | None = None
        """The topics and keys published since the last round. None stands for all of them."""
        self._commits = 1  # What was in the outbox at the start counts as one.
        self._commits_forwarded = 0
        self._progress = Condition()
        self._needed_by: set[object] = set()
        self._wake_signal = WakeSignal()
        self._direct = DirectQueue(self._wake_signal)
        outbox.read_by_cursors = False
        outbox.send_direct = self._direct.send
        outbox.listeners.append(self._note)

    async def run(self, loop: Loop) -> None:
        """It calls the database directly, and so must have an event loop to itself."""
        largest = max(topic.max_bytes for topic in TOPICS.values()) + RECORD_OVERHEAD_BYTES
        options = {
            "enable_idempotence": True,
            "max_request_size": largest,
            "max_batch_size": BYTES_FOR_A_PARTITION,
        }
        self._fresh = None
        self._sent.clear()  # A database that has failed over may give those positions to new rows.
        async with connected(AIOKafkaProducer, self._settings, **options) as self._producer:
            left_over, sweep_due = 0, 0.0
            while loop.running() or self._needed_by:
                next_round = time.monotonic() + (self._gather_seconds if self._fresh else 0)
                # Taken first and sent second, so that it overtakes nothing published before it.
                direct = self._direct.take()
                await self._forward_fresh(loop)
                if direct:
                    await self._produce((e.topic, e.key, e.value) for e in direct.envelopes)
                    direct.acknowledged.set()
                self._direct.is_open = True
                if time.monotonic() >= sweep_due:
                    left_over = await self._sweep(loop, left_over)
                    sweep_due = time.monotonic() + SWEEP_EVERY_SECONDS
                await asyncio.sleep(next_round - time.monotonic())
                await self._wake_signal.wait_async(sweep_due - time.monotonic())
            await self._forward_fresh(loop)
            self._delete_sent()

    @contextmanager
    def kept_running(self) -> Iterator[None]:
        """Outlast a shutdown, so that a consumer can commit its last offsets."""
        self._needed_by.add(token := object())
        try:
            yield
        finally:
            self._needed_by.remove(token)
            self._wake_signal.notify()

    def catch_up(self) -> bool:
        """Wait a little. True once all that this instance has published is on the broker."""
        with self._progress:
            goal = self._commits
            return self._progress.wait_for(
                lambda: self._commits_forwarded >= goal, CATCH_UP_SECONDS
            )

    def _note(self, envelopes: Sequence[Envelope]) -> None:
        with self._progress:
            self._commits += 1
            if self._fresh is not None:
                self._fresh.update((each.topic, each.key) for each in envelopes)
                if len(self._fresh) > 2 * ROWS_AT_ONCE:  # It has fallen behind.
                    self._fresh = None
        self._wake_signal.notify()

    async def _forward_fresh(self, loop: Loop) -> None:
        with self._progress:
            fresh, self._fresh, commits = self._fresh, set(), self._commits
        if fresh is None:
            await self._forward(loop, _UP_TO, newest=self._newest())
        elif fresh:
            topics, keys = (list(set(each)) for each in zip(*fresh, strict=True))
            await self._forward(loop, _OF_KEYS, topics=topics, keys=keys)
        with self._progress:
            self._commits_forwarded = commits
            self._progress.notify_all()

    async def _sweep(self, loop: Loop, left_over: int) -> int:
        """Forward what was already there at the last sweep. Returns the newest row now."""
        self._delete_sent()
        if left_over:
            await self._forward(loop, _UP_TO, newest=left_over)
            self._delete_sent()
        return self._newest()

    async def _forward(self, loop: Loop, query: Select[Any], **which: object) -> None:
        while True:
            with self._outbox.database.read() as connection:
                found = connection.execute(query, {"sender": self._outbox.sender, **which}).all()
            unsent = [row for row in found if row.position not in self._sent]
            totals = accumulate(row.size for row in unsent)
            fitting = sum(total <= BYTES_AT_ONCE for total in totals)
            await self._send(unsent[:fitting])
            more = fitting < len(unsent) or len(found) == ROWS_AT_ONCE
            if more or len(self._sent) >= ROWS_WORTH_DELETING:
                self._delete_sent()
            loop.lag = self._outbox.backlog() if more else 0
            if not more:
                return
            loop.running()  # A sign of life. A shutdown waits only so long for this thread.

    async def _send(self, rows: Sequence[Row[Any]]) -> None:
        values = {row.position: row.value for row in rows if row.value is not None}
        if large := [row.position for row in rows if row.value is None]:
            with self._outbox.database.read() as connection:
                values.update(connection.execute(_VALUES, {"positions": large}).all())
        await self._produce(
            (row.topic, row.key, values[row.position])
            for row in rows
            if row.position in values  # Or it has just been forwarded, or erased.
        )
        self._sent.update(values)

    async def _produce(self, messages: Iterable[tuple[str, str, bytes]]) -> None:
        prefix = self._settings.prefix
        async with asyncio.timeout(TIMEOUT_SECONDS):
            receipts = [
                await self._producer.send(prefix + topic, value, key.encode())
                for topic, key, value in messages
            ]
            await asyncio.gather(*receipts)

    def _delete_sent(self) -> None:
        if self._sent:
            with self._outbox.database.write(redoable=True) as connection:
                connection.execute(_DELETE, {"positions": list(self._sent)})
            self._sent.clear()

    def _newest(self) -> int:
        with self._outbox.database.read() as connection:
            return connection.scalar(_NEWEST, {"sender": self._outbox.sender}) or 0
