"""Connects a service to Kafka."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError

from hemastream.runtime.kafka.broker.connection import (
    QUESTION_SECONDS,
    any_broker_answers,
    connected,
)
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.broker.topics import TopicsError, check_topics
from hemastream.runtime.kafka.consuming.buffer import Buffer
from hemastream.runtime.kafka.consuming.consumer import Consumer
from hemastream.runtime.kafka.consuming.losses import Losses
from hemastream.runtime.kafka.consuming.positions import MIGRATIONS, Positions
from hemastream.runtime.kafka.relay import Relay
from hemastream.runtime.process.loops import HaltError, Loop
from hemastream.runtime.serving.host import Host
from hemastream.runtime.stages.service import Route, Service
from hemastream.runtime.storage.outbox import Outbox
from hemastream.runtime.storage.schema import migrate

WATCH_EVERY_SECONDS = 3.0


@dataclass(frozen=True)
class KafkaRunner:
    """Starts at once, even with no broker: what the service takes in waits in its outbox."""

    settings: KafkaSettings
    routes: Sequence[Route]

    def start(self, host: Host, service: Service, outbox: Outbox) -> None:
        migrate(outbox.database, "kafka", MIGRATIONS)
        sources = (r for r in self.routes if r.service == outbox.sender and not r.consumes)
        relay = Relay(self.settings, outbox, max((r.gather_seconds for r in sources), default=0))

        def inbox_of(route: Route) -> Buffer:
            positions = Positions(outbox.database, self.settings.group_of(route.stage))
            buffer = Buffer(max(8, service.stages[route.stage].batch_size), positions)
            losses = Losses(route.stage, outbox, positions)
            consumer = Consumer(self.settings, route, buffer, relay, losses)
            host.start(route.service, f"{route.stage}-consumer", partial(self._work, consumer.run))
            return buffer

        def relay_outbox(loop: Loop) -> None:
            loop.lag = outbox.backlog()
            self._work(relay.run, loop)

        host.start(outbox.sender, f"{outbox.sender}-outbox", relay_outbox)
        if not any(route.consumes for route in self.routes if route.service == outbox.sender):
            host.start(outbox.sender, f"{outbox.sender}-brokers", partial(self._work, self._watch))
        host.start_service(service, outbox, self.routes, inbox_of)

    async def _watch(self, loop: Loop) -> None:
        """With no consumer, a service would otherwise look well until it had something to send."""
        async with connected(AIOKafkaAdminClient, self.settings, QUESTION_SECONDS) as admin:
            while loop.running():
                if not await any_broker_answers(admin):
                    raise KafkaConnectionError
                loop.sleep(WATCH_EVERY_SECONDS)

    def _work(self, task: Callable[[Loop], Coroutine[None, None, None]], loop: Loop) -> None:
        try:
            asyncio.run(check_topics(self.settings))
        except TopicsError as error:
            raise HaltError(str(error)) from error
        asyncio.run(task(loop))
