"""Messages that go to the broker without a row in the outbox."""

import asyncio
from uuid import uuid4

from hemastream.runtime.kafka import direct
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.broker.topics import create_topics
from hemastream.runtime.process.loops import WakeSignal
from hemastream.runtime.stages.bulk import send_in_batches
from hemastream.runtime.storage.outbox import Envelope
from tests.runtime.toy import Toy, result
from tests.support.waiting import wait_until


def test_what_the_broker_does_not_acknowledge_goes_into_the_outbox(tmp_path, monkeypatch):
    monkeypatch.setattr(direct, "PATIENCE_SECONDS", 0.01)
    outbox = Toy(f"sqlite:///{tmp_path / 'toy.db'}", None).outbox
    queue = direct.DirectQueue(WakeSignal())
    queue.is_open, outbox.send_direct = True, queue.send

    send_in_batches(outbox, [result(1), result(2)], live=10, direct=True)

    assert outbox.backlog() == 2
    assert (queue.is_open, queue.take()) == (False, None)


def test_direct_messages_arrive_and_overtake_nothing_in_the_outbox(kafka, tmp_path):
    settings = KafkaSettings(brokers=kafka.address, prefix=f"{uuid4().hex[:8]}.", partitions=2)
    asyncio.run(create_topics(settings))
    toy = Toy(f"sqlite:///{tmp_path / 'toy.db'}", settings)
    toy.start()
    try:
        for n in range(0, 20, 2):
            toy.outbox.publish(result(n))
            batch = [Envelope.around(result(n + 1))]
            wait_until(lambda batch=batch: toy.outbox.published_direct(batch))
        wait_until(lambda: len(toy.counts()) == 20)
    finally:
        toy.stop()

    assert sorted(toy.counts(), key=toy.counts().get) == [f"P-{n}" for n in range(20)]
