"""What the broker knows about consumer groups, asked through clients of our own."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from hemastream.runtime.kafka.broker.connection import connected
from hemastream.runtime.kafka.broker.settings import KafkaSettings


@dataclass(frozen=True)
class Offsets:
    settings: KafkaSettings
    admin: Any
    reader: Any

    async def committed(self, group: str) -> dict[TopicPartition, int]:
        offsets = await self.admin.list_consumer_group_offsets(group)
        return {partition: max(0, each.offset) for partition, each in offsets.items()}

    async def retained(self, topics: Collection[str]) -> dict[TopicPartition, range]:
        """The offsets that the broker holds in each partition of these topics."""
        partitions = [
            TopicPartition(topic["topic"], partition["partition"])
            for topic in await self.admin.describe_topics(list(topics))
            for partition in topic["partitions"]
        ]
        starts = await self.reader.beginning_offsets(partitions)
        ends = await self.reader.end_offsets(partitions)
        return {each: range(starts[each], ends[each]) for each in partitions}

    async def between(self, partition: TopicPartition, start: int, end: int) -> AsyncIterator[Any]:
        """The records from `start` up to one at `end`, which must exist."""
        async with connected(
            AIOKafkaConsumer, self.settings, auto_offset_reset="earliest"
        ) as reader:
            reader.assign([partition])
            reader.seek(partition, start)
            while (record := await reader.getone()).offset < end:
                yield record


@asynccontextmanager
async def open_offsets(settings: KafkaSettings) -> AsyncIterator[Offsets]:
    async with (
        connected(AIOKafkaAdminClient, settings) as admin,
        connected(AIOKafkaConsumer, settings) as reader,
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
