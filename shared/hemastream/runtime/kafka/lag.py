"""How far some stages are behind, for a service that is not one of them."""

import asyncio
from collections.abc import Sequence

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient

from hemastream.runtime.kafka.connection import TIMEOUT_SECONDS, connected
from hemastream.runtime.kafka.offsets import GroupOffsets
from hemastream.runtime.kafka.settings import KafkaSettings
from hemastream.runtime.stages.service import Route
from hemastream.runtime.storage.outbox import Outbox


def uncommitted(settings: KafkaSettings, outbox: Outbox, routes: Sequence[Route]) -> int:
    """What is in the outbox or before these stages. List them upstream first."""
    backlog = outbox.backlog()
    return backlog + asyncio.run(asyncio.wait_for(_on_broker(settings, routes), TIMEOUT_SECONDS))


async def _on_broker(settings: KafkaSettings, routes: Sequence[Route]) -> int:
    total = 0
    async with (
        connected(AIOKafkaAdminClient, settings) as admin,
        connected(AIOKafkaConsumer, settings) as reader,
    ):
        for route in routes:
            group = f"{settings.prefix}hemastream-{route.stage}"
            topics = [settings.prefix + topic.name for topic in route.consumes]
            ranges = await GroupOffsets(settings, group, admin, reader).uncommitted(topics)
            total += sum(map(len, ranges.values()))
    return total
