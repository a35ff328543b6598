"""Fills a stage's buffer from Kafka, and commits offsets for what is safely done.

An offset is committed only when every message before it has been handled, with none skipped,
and the messages that came of them are on the broker. What the database shows as handled is not
handled again, and what the broker deleted unread is reported.
"""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

from aiokafka import TopicPartition

from hemastream.errors import UnavailableError
from hemastream.runtime.kafka.broker.connection import (
    TIMEOUT_SECONDS,
    answering_addresses,
    any_broker_answers,
)
from hemastream.runtime.kafka.broker.offsets import beyond, open_offsets
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.consuming.buffer import Buffer
from hemastream.runtime.kafka.consuming.faust_app import FaustConsumer
from hemastream.runtime.kafka.consuming.losses import Losses
from hemastream.runtime.kafka.consuming.membership import Membership
from hemastream.runtime.kafka.consuming.positions import Position
from hemastream.runtime.kafka.relay import Relay
from hemastream.runtime.process.loops import HaltError, Loop
from hemastream.runtime.stages.service import Delivery, Route

COMMIT_EVERY_SECONDS = 0.5
LAG_EVERY_SECONDS = 3.0
STALLED_AFTER_SECONDS = 30.0


class Consumer:
    def __init__(
        self, settings: KafkaSettings, route: Route, buffer: Buffer, relay: Relay, losses: Losses
    ) -> None:
        self._settings, self._buffer, self._relay = settings, buffer, relay
        self._losses, self._positions = losses, buffer.positions
        self._group = self._positions.group
        self._handled: dict[TopicPartition, Position] = {}
        self._loss_lock = asyncio.Lock()
        self._topics = {settings.prefix + topic.name: topic for topic in route.consumes}
        self._gather_seconds = route.gather_seconds
        self._next: dict[TopicPartition, int] = {}
        self._to_commit: dict[TopicPartition, int] = {}
        self._expected_since: dict[TopicPartition, float] = {}

    async def run(self, loop: Loop) -> None:
        self._loss_lock = asyncio.Lock()  # Each run has an event loop of its own.
        # Without the database it could only keep partitions from an instance that has it.
        self._handled = await asyncio.to_thread(self._positions.read)
        membership = Membership(self._positions.database, self._group)
        async with open_offsets(self._settings) as self._offsets:
            brokers = ",".join(await answering_addresses(self._settings))
            faust = FaustConsumer(
                self._settings.model_copy(update={"brokers": brokers}),
                self._group,
                membership.client_id,
                self._topics,
                self._buffer.capacity,
                self._receive,
            )
            watching = asyncio.create_task(membership.watch(self._offsets.admin))
            try:
                await asyncio.wait_for(faust.start(), 3 * TIMEOUT_SECONDS)
                with self._relay.kept_running():
                    await self._keep_committing(loop, faust)
            finally:
                await self._leave_group(loop, faust)
                watching.cancel()

    async def _leave_group(self, loop: Loop, faust: FaustConsumer) -> None:
        """A consumer that lingered would hold partitions and read nothing.

        Faust stops only once its last commit is answered, so time without a broker does not count.
        """
        stopping, patience = asyncio.create_task(faust.stop()), 2 * TIMEOUT_SECONDS
        while patience and not (await asyncio.wait([stopping], timeout=1))[0]:
            loop.fail("It has stopped reading, and is waiting to leave its Kafka group.")
            patience -= await any_broker_answers(self._offsets.admin)
        if not stopping.done() or stopping.exception():
            raise HaltError("The Kafka consumer would not stop. Start the service again.")

    async def _keep_committing(self, loop: Loop, faust: FaustConsumer) -> None:
        self._expected_since.clear()
        lag_due = time.monotonic()
        while loop.running():
            await asyncio.sleep(COMMIT_EVERY_SECONDS)
            faust.raise_if_failed()
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await self._commit(faust)
                if time.monotonic() >= lag_due:
                    await self._compare_with_broker(faust)
                    loop.problem = await asyncio.to_thread(self._losses.problem, loop.problem)
                    lag_due = time.monotonic() + LAG_EVERY_SECONDS
        await asyncio.wait_for(self._commit(faust), TIMEOUT_SECONDS)

    async def _receive(self, records: Sequence[Any]) -> None:
        for record in records:
            partition = TopicPartition(record.topic, record.partition)
            if record.offset != self._next.get(partition):
                self._handled = await asyncio.to_thread(self._positions.read)
                await self._read_gap(partition, record.offset)
            await self._accept(partition, record)
        if 0 < len(records) < self._buffer.capacity // 2:
            await asyncio.sleep(self._gather_seconds)

    async def _read_gap(self, partition: TopicPartition, end: int) -> None:
        """Faust drops what it has fetched when a rebalance starts, so any gap is read again."""
        if end <= self._next.get(partition, 0):
            return
        committed = (await self._offsets.committed(self._group)).get(partition, 0)
        if end > (start := max(committed, self._next.get(partition, 0))):
            oldest = (await self._offsets.retained([partition.topic]))[partition].start
            await self._record_deleted(partition, committed, min(oldest, end))
            if oldest < end:
                async for record in self._offsets.between(partition, max(start, oldest), end):
                    await self._accept(partition, record)

    async def _accept(self, partition: TopicPartition, record: Any) -> None:
        while len(self._buffer) >= 2 * self._buffer.capacity:
            await asyncio.sleep(0.005)
        # Faust gives seconds, and aiokafka milliseconds.
        stamp = record.timestamp
        timestamp_ms = round(stamp * 1000) if isinstance(stamp, float) else stamp
        if self._handled.get(partition, Position()).covers(record.offset, timestamp_ms):
            self._buffer.pass_over(partition, record.offset + 1)
        else:
            key = (record.key or b"").decode(errors="replace")
            topic = self._topics[partition.topic]
            delivery = Delivery(topic, key, record.value or b"", record.offset)
            self._buffer.add(partition, delivery, timestamp_ms)
        self._next[partition] = record.offset + 1
        self._expected_since.pop(partition, None)

    async def _record_deleted(self, partition: TopicPartition, committed: int, oldest: int) -> None:
        async with self._loss_lock:
            if oldest <= (reached := max(committed, self._next.get(partition, 0))):
                return
            stored = (await asyncio.to_thread(self._positions.read)).get(partition, Position())
            if missed := range(max(reached, stored.next_offset), oldest):
                await asyncio.to_thread(self._losses.deleted, partition, missed)
            self._buffer.pass_over(partition, oldest)

    async def _commit(self, faust: FaustConsumer) -> None:
        assigned, done = faust.assignment(), self._to_commit | self._buffer.take_done()
        self._to_commit = {each: offset for each, offset in done.items() if each in assigned}
        if not self._to_commit:
            return
        forwarded = await asyncio.to_thread(self._relay.catch_up)
        if forwarded and await faust.commit(self._to_commit):
            self._to_commit = {}

    async def _compare_with_broker(self, faust: FaustConsumer) -> None:
        # In this order, so that work done meanwhile looks like neither kind of loss.
        stored = await asyncio.to_thread(self._positions.read)
        retained = await self._offsets.retained(self._topics)
        committed = await self._offsets.committed(self._group)
        for each in faust.assignment() & retained.keys():
            held, done = retained[each], committed.get(each, 0)
            if each not in stored and done:
                await asyncio.to_thread(self._positions.adopt, each, done)
            elif (reached := stored.get(each, Position()).next_offset) > held.stop:
                await asyncio.to_thread(self._losses.rewound, each, reached, held.stop)
            await self._record_deleted(each, done, held.start)
        self._measure_lag(faust, beyond(committed, retained))

    def _measure_lag(self, faust: FaustConsumer, uncommitted: dict[TopicPartition, range]) -> None:
        """Also notices a partition that is stuck, even beside busy ones."""
        self._buffer.group_lag = sum(map(len, uncommitted.values()))
        now, has_room = time.monotonic(), len(self._buffer) < self._buffer.capacity
        self._expected_since = {
            each: self._expected_since.get(each, now)
            for each in faust.assignment()
            if has_room and uncommitted.get(each) and not self._is_fetched(each, uncommitted[each])
        }
        if any(now - since > STALLED_AFTER_SECONDS for since in self._expected_since.values()):
            raise UnavailableError("Messages are waiting but none arrive. Rejoining the group.")

    def _is_fetched(self, partition: TopicPartition, uncommitted: range) -> bool:
        return self._next.get(partition, 0) >= uncommitted.stop
