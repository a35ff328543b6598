"""A broker that forgets: messages past their retention, a group's offsets, a whole topic."""

import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete

from hemastream.runtime.kafka.broker.connection import connected
from hemastream.runtime.kafka.broker.topics import SEGMENT_MS, _configs, create_topics
from hemastream.runtime.kafka.consuming.positions import MIGRATIONS, Position, Positions
from hemastream.runtime.storage.schema import migrate
from hemastream.runtime.storage.tables import states
from tests.runtime.toy import Toy, result
from tests.support.waiting import wait_until


def as_admin(settings, action):
    async def act():
        async with connected(AIOKafkaAdminClient, settings) as admin:
            return await action(admin)

    return asyncio.run(act())


def problems(host):
    return [beat.problem for beat in host.heartbeats() if "lost" in beat.problem]


def test_a_new_record_at_an_old_offset_is_not_taken_for_handled():
    reached = Position(next_offset=500, newest_ms=1_000)
    assert reached.covers(3, 1_000)
    assert not reached.covers(3, 1_001)
    assert not reached.covers(500, 900)


def test_a_forgetful_broker_brings_nothing_back_and_its_losses_are_told(kafka_settings, postgres):
    toy = Toy(postgres.new_database(), kafka_settings)
    positions = Positions(toy.database, f"{kafka_settings.prefix}hemastream-counter")
    toy.start()
    toy.outbox.publish(result(1), result(2))
    wait_until(lambda: len(toy.counts()) == 2)
    toy.stop()
    ((partition, reached),) = positions.read().items()
    assert reached.next_offset == 2

    async def forget_the_offsets():
        options = {"group_id": positions.group, "enable_auto_commit": False}
        async with connected(AIOKafkaConsumer, kafka_settings, **options) as consumer:
            consumer.assign([partition])
            await consumer.commit({partition: 0})

    with toy.database.write() as connection:
        connection.execute(states.delete())
    toy.collected.clear()
    asyncio.run(forget_the_offsets())
    host = toy.start()
    toy.outbox.publish(result(3))
    assert wait_until(toy.counts) == {"P-3": 1}
    assert not problems(host)
    toy.stop()

    async def send_and_expire(admin):
        async with connected(AIOKafkaProducer, kafka_settings) as producer:
            for _ in range(20):
                await producer.send_and_wait(partition.topic, b"?", partition=partition.partition)
        await admin.delete_records({partition: RecordsToDelete(before_offset=23)})

    as_admin(kafka_settings, send_and_expire)
    host = toy.start()
    toy.outbox.publish(result(4))
    wait_until(lambda: "P-4" in toy.counts() and toy.letters() and problems(host))
    (letter,) = toy.letters()
    assert "deleted 20 messages" in letter.reason
    toy.stop()
    assert positions.last_loss() == letter.failed_at


def test_an_existing_topic_gains_short_segments_and_keeps_its_settings(kafka_settings):
    settings = kafka_settings.model_copy(update={"prefix": f"old.{kafka_settings.prefix}"})
    old, new = f"{settings.prefix}lab.results", f"{settings.prefix}lab.scores"
    own = {"retention.ms": "123456789"}
    as_admin(settings, lambda admin: admin.create_topics([NewTopic(old, 1, 1, None, own)]))
    asyncio.run(create_topics(settings))

    def configs():
        return as_admin(settings, lambda admin: _configs(admin, [old, new], only_own=True))

    wait_until(lambda: configs()[old] == own | {"segment.ms": str(SEGMENT_MS)})
    assert configs()[new]["segment.ms"] == str(SEGMENT_MS)


def test_a_topic_made_anew_is_read_from_its_start_and_reported(kafka_settings, tmp_path):
    toy = Toy(f"sqlite:///{tmp_path / 'toy.db'}", kafka_settings)
    migrate(toy.database, "kafka", MIGRATIONS)
    positions = Positions(toy.database, f"{kafka_settings.prefix}hemastream-counter")
    for number in range(kafka_settings.partitions):
        positions.adopt(TopicPartition(f"{kafka_settings.prefix}lab.results", number), 500)
    toy.start()
    toy.outbox.publish(result(1))

    wait_until(lambda: toy.counts() and toy.letters())
    assert toy.counts() == {"P-1": 1}
    assert "made anew" in toy.letters()[0].reason
    toy.stop()
