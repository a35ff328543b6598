"""How many messages are on their way to some stages, for the pacing of bulk work."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager

from aiokafka import TopicPartition

from hemastream.runtime.kafka.broker.connection import TIMEOUT_SECONDS
from hemastream.runtime.kafka.broker.offsets import Offsets, beyond, open_offsets
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.consuming.consumer import COMMIT_EVERY_SECONDS
from hemastream.runtime.kafka.consuming.positions import Position, Positions
from hemastream.runtime.stages.service import Route
from hemastream.runtime.storage.outbox import Outbox


@contextmanager
def counting_backlog(
    settings: KafkaSettings, outbox: Outbox, routes: Sequence[Route]
) -> Iterator[Callable[[], int]]:
    """Gives a function that counts what is in the outbox or before these stages."""
    with asyncio.Runner() as runner:
        clients = AsyncExitStack()
        backlog = _Backlog(runner.run(clients.enter_async_context(open_offsets(settings))), outbox)
        try:
            yield lambda: runner.run(asyncio.wait_for(backlog.count(routes), TIMEOUT_SECONDS))
        finally:
            runner.run(clients.aclose())


class _Backlog:
    def __init__(self, offsets: Offsets, outbox: Outbox) -> None:
        self._offsets, self._outbox = offsets, outbox
        self._uncommitted: dict[str, dict[TopicPartition, range]] = {}
        self._refresh_due = 0.0

    async def count(self, routes: Sequence[Route]) -> int:
        """A stage that shares this database shows its progress there, sooner than on the broker."""
        if time.monotonic() >= self._refresh_due:
            await self._ask_for_commits(routes)
        # Upstream first, so that a message that moves on meanwhile is not missed.
        total = self._outbox.backlog()
        partitions = {each for group in self._uncommitted.values() for each in group}
        ends = await self._offsets.reader.end_offsets(list(partitions))
        for group, uncommitted in self._uncommitted.items():
            stored = Positions(self._outbox.database, group).read()
            for partition, offsets in uncommitted.items():
                reached = max(offsets.start, stored.get(partition, Position()).next_offset)
                total += max(0, ends[partition] - reached)
        return total

    async def _ask_for_commits(self, routes: Sequence[Route]) -> None:
        settings = self._offsets.settings
        for route in routes:
            group = settings.group_of(route.stage)
            topics = [settings.prefix + topic.name for topic in route.consumes]
            committed = await self._offsets.committed(group)
            self._uncommitted[group] = beyond(committed, await self._offsets.retained(topics))
        self._refresh_due = time.monotonic() + COMMIT_EVERY_SECONDS
