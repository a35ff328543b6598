"""Forwards a service's outbox to Kafka. A row goes only once the broker has it."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

from aiokafka import AIOKafkaProducer
from sqlalchemy import Connection, Row, func, select

from hemastream.runtime.kafka.broker.connection import TIMEOUT_SECONDS, connected
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.broker.topics import RECORD_OVERHEAD_BYTES
from hemastream.runtime.process.loops import Loop, WakeSignal
from hemastream.runtime.storage.outbox import Outbox
from hemastream.runtime.storage.tables import log
from hemastream_schemas.topics import TOPICS

ROWS_AT_ONCE = 1000
BYTES_AT_ONCE = 8_000_000
CATCH_UP_SECONDS = 5.0
# Commands publish from other processes, and cannot send the wake signal.
POLL_EVERY_SECONDS = 0.5


class Relay:
    def __init__(self, settings: KafkaSettings, outbox: Outbox) -> None:
        self._settings, self._outbox = settings, outbox
        self._own = log.c.sender == outbox.sender
        waiting = select(log.c.position).where(self._own).order_by(log.c.position)
        self._sizes = waiting.add_columns(func.length(log.c.value)).limit(ROWS_AT_ONCE)
        self._rows = waiting.add_columns(log.c.topic, log.c.key, log.c.value)
        self._needed_by: set[object] = set()
        self._wake_signal = WakeSignal()
        outbox.listeners.append(lambda _: self._wake_signal.notify())

    async def run(self, loop: Loop) -> None:
        """It calls the database directly, and so must have an event loop to itself."""
        largest = max(topic.max_bytes for topic in TOPICS.values()) + RECORD_OVERHEAD_BYTES
        options = {"enable_idempotence": True, "max_request_size": largest}
        async with connected(AIOKafkaProducer, self._settings, **options) as producer:
            while loop.running() or self._needed_by:
                more = await self._forward_some(producer)
                loop.lag = self._outbox.backlog() if more else 0
                if not more:
                    await asyncio.to_thread(self._wake_signal.wait, POLL_EVERY_SECONDS)
            await self._forward_some(producer)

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
        """Wait a little. True once everything that is in the outbox now has been forwarded."""
        give_up_at = time.monotonic() + CATCH_UP_SECONDS
        with self._outbox.database.read() as connection:
            newest = connection.scalar(select(func.max(log.c.position)).where(self._own)) or 0
            while connection.scalar(self._sizes.where(log.c.position <= newest).limit(1)):
                if time.monotonic() > give_up_at:
                    return False
                time.sleep(0.02)
        return True

    async def _forward_some(self, producer: Any) -> bool:
        """True if more rows may be waiting."""
        database = self._outbox.database
        # Instances of a service share an outbox, and take turns so that its order is kept.
        with database.turn(f"relay {self._outbox.sender}") as connection:
            rows, more = self._oldest(connection)
            if not rows:
                return False
            async with asyncio.timeout(TIMEOUT_SECONDS):
                receipts = [
                    await producer.send(self._settings.prefix + topic, value, key.encode())
                    for _, topic, key, value in rows
                ]
                await asyncio.gather(*receipts)
            with database.write() as writer:
                writer.execute(log.delete().where(log.c.position.in_([row[0] for row in rows])))
        return more

    def _oldest(self, connection: Connection) -> tuple[Sequence[Row[int, str, str, bytes]], bool]:
        sizes = connection.execute(self._sizes).all()
        if not sizes:
            return [], False
        totals = accumulate(size for _, size in sizes)
        fitting = sum(total <= BYTES_AT_ONCE for total in totals)
        more = fitting < len(sizes) or fitting == ROWS_AT_ONCE
        return connection.execute(self._rows.limit(fitting)).all(), more
