"""Instances of one service take no lock, keep each key's order, and replace one that dies."""

import asyncio
import multiprocessing
from contextlib import contextmanager
from itertools import count

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from hemastream.runtime.kafka import relay
from hemastream.runtime.kafka.broker.connection import connected
from hemastream.runtime.kafka.consuming.buffer import Buffer
from hemastream.runtime.kafka.consuming.positions import MIGRATIONS, Positions
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.stages.service import AlreadyHandledError, Delivery
from hemastream.runtime.storage.database import Database
from hemastream.runtime.storage.outbox import Envelope, Outbox
from hemastream.runtime.storage.schema import migrate
from hemastream_schemas.topics import LAB_RESULTS
from tests.runtime.toy import Toy, result
from tests.support.waiting import wait_until


@contextmanager
def relaying(settings, outbox):
    forwarder, loop = relay.Relay(settings, outbox), Loop("relay")
    thread = loop.start(lambda loop: asyncio.run(forwarder.run(loop)))
    wait_until(forwarder.catch_up)
    yield forwarder
    loop.stopping.set()
    thread.join()


def publish(outbox, *pairs):
    with outbox.transaction(Envelope(LAB_RESULTS.name, *pair) for pair in pairs):
        pass


def on_broker(settings, count):
    async def read():
        async with connected(AIOKafkaConsumer, settings, auto_offset_reset="earliest") as reader:
            topic = settings.prefix + LAB_RESULTS.name
            reader.assign([TopicPartition(topic, n) for n in range(settings.partitions)])
            return [await reader.getone() for _ in range(count)]

    by_key = {}
    for record in asyncio.run(asyncio.wait_for(read(), 60)):
        by_key.setdefault(record.key.decode(), []).append(record.value)
    return by_key


def test_what_a_dead_instance_left_goes_before_a_later_message_of_its_key(
    kafka_settings, database_url, monkeypatch
):
    monkeypatch.setattr(relay, "ROWS_AT_ONCE", 3)
    toy, large = Toy(database_url, None), b"x" * 900_000
    monkeypatch.setattr(relay, "BYTES_AT_ONCE", len(large))
    dead = Outbox(toy.database, "toy")
    left = [b"1", large, large, b"2", b"3"]
    with relaying(kafka_settings, toy.outbox) as survivor:
        publish(dead, *(("A", value) for value in left), ("B", b"orphan"))
        publish(toy.outbox, ("A", b"later"))
        wait_until(survivor.catch_up)

        assert on_broker(kafka_settings, 7) == {"A": [*left, b"later"], "B": [b"orphan"]}
        wait_until(lambda: not toy.outbox.backlog())


def test_an_instance_cannot_commit_what_its_successor_has_passed(database_url):
    database, partition = Database(database_url), TopicPartition(LAB_RESULTS.name, 0)
    migrate(database, "kafka", MIGRATIONS)
    evicted, successor = (Buffer(10, Positions(database, "group")) for _ in range(2))
    for buffer in (evicted, successor):
        for offset in range(5):
            buffer.add(partition, Delivery(LAB_RESULTS, "key", b"", offset), 1_000)
    with database.write() as connection:
        successor.consume(connection, successor.peek(3, 0))

    with pytest.raises(AlreadyHandledError), database.write() as connection:
        evicted.consume(connection, evicted.peek(2, 0))
    assert [delivery.position for delivery in evicted.peek(10, 0)] == [3, 4]


def serve(database_url, settings):
    Toy(database_url, settings).start().wait()


def kill_an_instance(toy, meanwhile=lambda: None):
    """Its session would outlast the test."""
    toy.kafka = toy.kafka.model_copy(update={"session_seconds": 900})
    process = multiprocessing.get_context("spawn").Process(
        target=serve, args=[toy.database_url, toy.kafka], daemon=True
    )
    process.start()
    migrate(toy.database, "kafka", MIGRATIONS)
    toy.outbox.publish(result(0))
    wait_until(Positions(toy.database, toy.kafka.group_of("collector")).read)
    meanwhile()
    process.kill()
    process.join()


def serves_every_partition(toy):
    results = [result(1, f"{patient:02}") for patient in range(20)]
    toy.outbox.publish(*results)
    return wait_until(lambda: {each.id for each in results} <= toy.counts().keys())


def test_a_restarted_instance_does_not_wait_for_its_old_session(kafka_settings, tmp_path):
    toy = Toy(f"sqlite:///{tmp_path / 'toy.db'}", kafka_settings)
    kill_an_instance(toy)
    toy.start()

    assert serves_every_partition(toy)
    toy.stop()


def test_a_survivor_does_not_wait_for_a_killed_instances_session(kafka_settings, postgres):
    toy, numbers = Toy(postgres.new_database(), kafka_settings), count()

    def share_the_work():
        toy.start()
        wait_until(lambda: toy.outbox.publish(result(1, f"N{next(numbers)}")) or toy.counts())

    kill_an_instance(toy, share_the_work)

    assert serves_every_partition(toy)
    toy.stop()
