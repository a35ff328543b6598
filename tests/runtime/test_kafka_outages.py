"""What the chaos test meets only by chance: a server that is lost at an awkward moment."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CoordinatorLoadInProgressError
from aiokafka.protocol.commit import OffsetFetchRequest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from hemastream.runtime.kafka.broker.connection import answering_addresses, connected
from hemastream.runtime.kafka.broker.offsets import open_offsets
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.consuming.buffer import Buffer
from hemastream.runtime.kafka.consuming.consumer import Consumer
from hemastream.runtime.kafka.consuming.positions import Positions
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.database import Database
from tests.runtime.toy import ROUTES
from tests.servers.proxy import Proxy


@pytest.mark.parametrize(("lengthy", "limit"), [(False, "20s"), (True, "0")])
def test_postgresql_ends_the_transaction_of_a_silent_client(postgres, lengthy, limit):
    with Database(postgres.new_database()).write(lengthy=lengthy) as connection:
        assert connection.scalar(text("SHOW idle_in_transaction_session_timeout")) == limit


def test_an_instance_without_the_database_does_not_go_near_its_group(postgres):
    with closing(Proxy(postgres.port)) as database, closing(Proxy(postgres.port)) as broker:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{database.port}/")
        buffer = Buffer(10, Positions(Database(url), "unused"))
        settings = KafkaSettings(brokers=broker.address)
        database.drop()
        broker.drop()  # Had it tried the broker first, that would be the error.
        with pytest.raises(OperationalError):
            asyncio.run(Consumer(settings, ROUTES[0], buffer, None, None).run(Loop("consumer")))


def test_a_new_client_starts_from_a_broker_that_answers(kafka):
    with closing(Proxy(kafka.port)) as silent, closing(Proxy(kafka.port)) as dead:
        silent.hold()
        dead.drop()
        settings = KafkaSettings(brokers=f"{silent.address},{dead.address},{kafka.address}")
        assert asyncio.run(answering_addresses(settings)) == [kafka.address]


def test_a_coordinator_that_is_not_ready_is_not_taken_to_have_no_offsets(kafka_settings):
    partition = TopicPartition(f"{kafka_settings.prefix}lab.results", 0)
    group = kafka_settings.group_of("counter")

    async def ask_while_it_loads():
        options = {"group_id": group, "enable_auto_commit": False}
        async with connected(AIOKafkaConsumer, kafka_settings, **options) as member:
            member.assign([partition])
            await member.commit({partition: 7})
        async with open_offsets(kafka_settings) as offsets:
            send, refusals = offsets.admin._send_request, [CoordinatorLoadInProgressError.errno]

            async def send_and_refuse_once(request, node=None):
                if isinstance(request, OffsetFetchRequest) and refusals:
                    return SimpleNamespace(topics=[], error_code=refusals.pop())
                return await send(request, node)

            offsets.admin._send_request = send_and_refuse_once
            return await offsets.committed(group), refusals

    assert asyncio.run(ask_while_it_loads()) == ({partition: 7}, [])
