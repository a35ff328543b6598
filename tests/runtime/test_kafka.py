"""What only the Kafka runner has: topics, security, and instances that share the work."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock
from uuid import uuid4

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import CommitFailedError

from hemastream.errors import UnavailableError
from hemastream.runtime.kafka.broker.connection import connected
from hemastream.runtime.kafka.broker.offsets import Offsets
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.broker.topics import TopicsError, check_topics, create_topics
from hemastream.runtime.kafka.consuming.buffer import Buffer
from hemastream.runtime.kafka.consuming.consumer import Consumer
from hemastream.runtime.kafka.consuming.faust_app import FaustConsumer
from hemastream.runtime.kafka.consuming.positions import MIGRATIONS, Positions
from hemastream.runtime.serving.host import HALTED
from hemastream.runtime.storage.database import Database
from hemastream.runtime.storage.schema import migrate
from tests.runtime.toy import ROUTES, Toy, result
from tests.support.command import hemastream
from tests.support.waiting import wait_until


def fresh(brokers, **options):
    return KafkaSettings(brokers=brokers, prefix=f"{uuid4().hex[:8]}.", partitions=2, **options)


def test_the_pinned_faust_builds_an_aiokafka_consumer_and_commits_our_offsets_through_it():
    """Both rest on Faust's private parts. The client is never started, so no broker is needed."""
    partition = TopicPartition("lab.results", 1)

    async def commit(refusal=None):
        faust = FaustConsumer(KafkaSettings(), "group", "client", [partition.topic], 8, AsyncMock())
        thread = faust._app.consumer._thread
        client = thread._consumer = thread._create_consumer(asyncio.get_running_loop())
        client.assign([partition])
        client.commit = AsyncMock(side_effect=refusal)
        thread.call_thread = lambda method, *args: method(*args)
        accepted = await faust.commit({partition: 42})
        await client.stop()
        faust._scratch.cleanup()
        return accepted, client.commit.await_args.args

    assert asyncio.run(commit()) == (True, ({partition: (42, "")},))
    assert not asyncio.run(commit(CommitFailedError("The group has already rebalanced.")))[0]


def test_the_topics_command_creates_and_checks(kafka, monkeypatch):
    monkeypatch.setenv("HEMASTREAM_KAFKA_BROKERS", kafka.address)
    monkeypatch.setenv("HEMASTREAM_KAFKA_PREFIX", "command.")

    assert "Run `hemastream topics`" in hemastream("topics", "--check", check=False).stderr
    assert "command.flow.tubes" in hemastream("topics").stdout
    assert hemastream("topics").stdout == hemastream("topics", "--check").stdout


def test_a_service_refuses_a_topic_that_would_drop_messages(kafka, tmp_path):
    settings = fresh(kafka.address)

    async def create_badly():
        unsafe = {"cleanup.policy": "compact", "max.message.bytes": "1000"}
        async with connected(AIOKafkaAdminClient, settings) as admin:
            await admin.create_topics(
                [NewTopic(f"{settings.prefix}flow.tubes", 1, 1, None, unsafe)]
            )
        await create_topics(settings)

    asyncio.run(create_badly())
    with pytest.raises(TopicsError, match=r"max\.message\.bytes.*compacted"):
        asyncio.run(check_topics(settings))
    assert Toy(f"sqlite:///{tmp_path / 'toy.db'}", settings).start().wait() == HALTED


def test_messages_flow_over_tls_with_scram(kafka, tmp_path):
    secure = {"tls": True, "ca_file": kafka.ca_file, "username": kafka.username}
    settings = fresh(kafka.secure_address, password=kafka.password, **secure)
    asyncio.run(create_topics(settings))
    toy = Toy(f"sqlite:///{tmp_path / 'toy.db'}", settings)
    toy.start()
    toy.outbox.publish(result(1))

    assert wait_until(toy.counts) == {"P-1": 1}
    toy.stop()


@pytest.mark.parametrize("fault", [{"password": "wrong"}, {"ca_file": None}])
def test_a_wrong_password_or_an_unknown_certificate_gets_no_connection(kafka, fault):
    right = {"ca_file": kafka.ca_file, "username": kafka.username, "password": kafka.password}
    with pytest.raises(UnavailableError, match="refused the connection"):
        asyncio.run(check_topics(fresh(kafka.secure_address, tls=True, **right | fault)))


def test_instances_share_the_work_through_a_rebalance(kafka_settings, postgres):
    toy = Toy(postgres.new_database(), kafka_settings)
    first = toy.start()
    sent = []

    def send_a_round():
        number = len(sent) // 20 + 1
        sent.extend(result(number, f"{patient:02}") for patient in range(20))
        toy.outbox.publish(*sent[-20:])
        return toy.counts()

    wait_until(send_a_round)
    toy.start()
    for _ in range(30):
        send_a_round()
    first.stopping.set()
    for _ in range(30):
        send_a_round()

    wait_until(lambda: len(toy.counts()) == len(sent))
    assert toy.counts() == {each.id: int(each.id[3:]) for each in sent}
    toy.stop()


def test_records_that_the_group_consumer_skips_are_read_again(kafka_settings, tmp_path):
    partition = TopicPartition(f"{kafka_settings.prefix}lab.results", 0)
    database = Database(f"sqlite:///{tmp_path / 'toy.db'}")
    migrate(database, "kafka", MIGRATIONS)
    buffer = Buffer(10, Positions(database, "unused"))

    async def deliver_only_the_last():
        async with (
            connected(AIOKafkaProducer, kafka_settings) as producer,
            connected(AIOKafkaAdminClient, kafka_settings) as admin,
            connected(AIOKafkaConsumer, kafka_settings) as reader,
        ):
            for value in (b"0", b"1", b"2"):
                await producer.send_and_wait(partition.topic, value, partition=0)
            consumer = Consumer(kafka_settings, ROUTES[0], buffer, relay=None, losses=None)
            consumer._offsets = Offsets(kafka_settings, admin, reader)
            last = {"offset": 2, "key": None, "timestamp": 1.0, "value": b"2"}
            await consumer._receive([SimpleNamespace(**partition._asdict(), **last)])

    asyncio.run(deliver_only_the_last())
    assert [delivery.value for delivery in buffer.peek(10, 0)] == [b"0", b"1", b"2"]
