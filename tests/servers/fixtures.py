"""Real servers, started once for a test session. A test that stops one starts it again."""

import os

import pytest

from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres
from tests.servers.s3 import S3


@pytest.fixture(scope="session")
def real_servers():
    if os.environ.get("HEMASTREAM_TEST_SERVERS") != "1" and not os.environ.get("CI"):
        pytest.skip("needs real servers: run `make test-kafka`")


@pytest.fixture(scope="session")
def kafka(real_servers):
    with Kafka() as server:
        yield server


@pytest.fixture(scope="session")
def postgres(real_servers):
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3(real_servers):
    with S3() as server:
        yield server
