import asyncio
from uuid import uuid4

import pytest

from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.broker.topics import create_topics
from tests.runtime.toy import Toy


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'toy.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def kafka_settings(kafka):
    settings = KafkaSettings(
        brokers=kafka.address, prefix=f"{uuid4().hex[:8]}.", partitions=2, session_seconds=6
    )
    asyncio.run(create_topics(settings))
    return settings


@pytest.fixture(params=["embedded", "kafka"])
def toy(request, database_url):
    on_kafka = request.param == "kafka"
    toy = Toy(database_url, request.getfixturevalue("kafka_settings") if on_kafka else None)
    yield toy
    toy.stop()
