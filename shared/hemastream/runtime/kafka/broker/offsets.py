"""What the broker knows about consumer groups, asked through clients of our own."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError, for_code
from aiokafka.protocol.commit import OffsetFetchRequest

from hemastream.runtime.kafka.broker.connection import (
    QUESTION_SECONDS,
    TIMEOUT_SECONDS,
    any_broker_answers,
    connected,
)
from hemastream.runtime.kafka.broker.settings import KafkaSettings

RETRY_SECONDS = 0.25

T = TypeVar("T")


@dataclass(frozen=True)
class Offsets:
    settings: KafkaSettings
    admin: Any
    reader: Any

    async def committed(self, group: str) -> dict[TopicPartition, int]:
        return await self._from_any_broker(lambda: self._committed(group))

    async def retained(self, topics: Collection[str]) -> dict[TopicPartition, range]:
        """The offsets that the broker holds in each partition of these topics."""
        return await self._from_any_broker(lambda: self._retained(topics))

    async def between(self, partition: TopicPartition, start: int, end: int) -> AsyncIterator[Any]:
        """The records from `start` up to one at `end`, which must exist."""
        async with connected(
            AIOKafkaConsumer, self.settings, auto_offset_reset="earliest"
        ) as reader:
            reader.assign([partition])
            reader.seek(partition, start)
            while (record := await reader.getone()).offset < end:
                yield record

    async def _from_any_broker(self, ask: Callable[[], Awaitable[T]]) -> T:
        """While some broker answers, wait for the cluster to replace one that has died."""
        give_up_at = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                return await ask()
            except KafkaError:
                if time.monotonic() > give_up_at or not await any_broker_answers(self.admin):
                    raise
            await asyncio.sleep(RETRY_SECONDS)

    async def _committed(self, group: str) -> dict[TopicPartition, int]:
        # aiokafka's own method takes a new coordinator's "not yet" to mean "no offsets".
        coordinator = await self.admin.find_coordinator(group)
        answer = await self.admin._send_request(OffsetFetchRequest(group, None), coordinator)
        if answer.error_code:
            raise for_code(answer.error_code)
        return {
            TopicPartition(topic, partition): max(0, offset)
            for topic, partitions in answer.topics
            for partition, offset, *_ in partitions
        }

    async def _retained(self, topics: Collection[str]) -> dict[TopicPartition, range]:
        partitions = [
            TopicPartition(topic["topic"], partition["partition"])
            for topic in await self.admin.describe_topics(list(topics))
            for partition in topic["partitions"]
        ]
        starts = await self.reader.beginning_offsets(partitions)
        ends = await self.reader.end_offsets(partitions)
        return {each: range(starts[each], ends[each]) for each in partitions}


@asynccontextmanager
async def open_offsets(settings: KafkaSettings) -> AsyncIterator[Offsets]:
    async with (
        connected(AIOKafkaAdminClient, settings, QUESTION_SECONDS) as admin,
        connected(AIOKafkaConsumer, settings, QUESTION_SECONDS) as reader,
    ):
        yield Offsets(settings, admin, reader)


def beyond(
    committed: dict[TopicPartition, int], retained: dict[TopicPartition, range]
) -> dict[TopicPartition, range]:
    """The offsets that a group has yet to commit, whichever instance has their partitions."""
    return {
        each: range(max(held.start, committed.get(each, 0)), held.stop)
        for each, held in retained.items()
    }
