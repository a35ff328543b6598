"""The only module that knows Faust. It provides the group, its rebalances and the fetching.

Faust's own acks are off. They are given even when an agent fails, and they count a gap left by a
rebalance as done, so offsets are committed explicitly instead. Records are taken a whole fetch at a
time, since passing each through a stream to an agent costs more than scoring it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any

import faust
from aiokafka import TopicPartition
from faust.tables import TableManager
from faust.types import TP

from hemastream.runtime.kafka.broker.connection import TIMEOUT_SECONDS, tls_context
from hemastream.runtime.kafka.broker.settings import KafkaSettings


class _NoTables(TableManager):  # type: ignore[misc]
    async def on_start(self) -> None:
        """Faust's own first waits a second, in case a table is declared late."""
        await self._update_channels()
        await self.recovery.start()


class FaustConsumer:
    def __init__(
        self,
        settings: KafkaSettings,
        group: str,
        client_id: str,
        topics: Collection[str],
        batch_size: int,
        receive: Callable[[list[Any]], Awaitable[None]],
    ) -> None:
        self._receive = receive
        self._failure: BaseException | None = None
        self._scratch = TemporaryDirectory()  # Faust makes a folder even with no tables.
        self._app: Any = faust.App(
            group,
            broker=[f"kafka://{address}" for address in settings.addresses],
            broker_client_id=client_id,
            broker_credentials=_credentials(settings),
            broker_session_timeout=settings.session_seconds,
            broker_heartbeat_interval=min(1, settings.session_seconds / 3),
            broker_request_timeout=max(TIMEOUT_SECONDS, settings.session_seconds) + 5,
            broker_rebalance_timeout=TIMEOUT_SECONDS,
            broker_max_poll_records=batch_size,
            consumer_auto_offset_reset="earliest",
            key_serializer="raw",
            value_serializer="raw",
            TableManager=_NoTables,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            datadir=self._scratch.name,
            web_enabled=False,
            env_prefix="HEMASTREAM_FAUST_",  # Or variables such as BROKER_URL would win.
            loop=asyncio.get_running_loop(),
        )
        self._subscription = self._app.topic(*topics, acks=False)
        self._app.topics.add(self._subscription)
        self._app.consumer._drain_messages = self._fetch

    async def start(self) -> None:
        with self._scratch:
            await self._app.start()

    async def stop(self) -> None:
        thread = self._app.consumer._thread
        close_client = thread.on_thread_stop

        async def close_client_and_go_on() -> None:
            # With no broker, aiokafka lets the cancellation of one of its own tasks escape.
            # Faust's thread would die of it unannounced, and be waited for for a minute.
            with suppress(asyncio.CancelledError):
                await close_client()

        thread.on_thread_stop = close_client_and_go_on
        await self._app.stop()

    def raise_if_failed(self) -> None:
        if failure := self._failure or self._app.crash_reason:
            raise ConnectionError("The consumer failed.") from failure

    def assignment(self) -> set[TopicPartition]:
        if self._app.rebalancing:
            return set()
        return {TopicPartition(*partition) for partition in self._app.consumer.assignment()}

    async def commit(self, offsets: Mapping[TopicPartition, int]) -> bool:
        accepted = await self._app.consumer._commit({TP(*tp): at for tp, at in offsets.items()})
        return bool(accepted)

    async def _fetch(self, fetcher: Any) -> None:
        consumer = self._app.consumer
        try:
            while not (fetcher.should_stop or consumer.should_stop):
                await self._receive([record async for _, record in consumer.getmany(timeout=1.0)])
                await asyncio.sleep(0)
        except Exception as error:
            self._failure = error
            raise


def _credentials(settings: KafkaSettings) -> Any:
    context = tls_context(settings)
    if settings.password:
        # Faust encrypts SASL only if the credentials themselves hold the context.
        return faust.SASLCredentials(
            username=settings.username,
            password=settings.password.get_secret_value(),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None
