"""Creates the topics, and checks that the ones on the broker are safe to use."""

import asyncio
from dataclasses import dataclass
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from hemastream.errors import InputError, UnavailableError
from hemastream.runtime.kafka.broker.connection import TIMEOUT_SECONDS, connected
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream_schemas.topics import TOPICS, Topic

RECORD_OVERHEAD_BYTES = 4096
MILLISECONDS_PER_DAY = 86_400_000
SEGMENT_MS = MILLISECONDS_PER_DAY // 4
"""Kafka deletes whole segments, so a message can outlive its retention by this long."""
_SET_FOR_THE_TOPIC = 1
"""Kafka's number for that source of a setting."""


class TopicsError(InputError):
    """Topics are missing, or set up so that they would lose messages."""


@dataclass(frozen=True)
class TopicOnBroker:
    name: str
    partitions: int
    replicas: int


async def create_topics(settings: KafkaSettings) -> None:
    """Those that exist keep their settings, and gain `segment.ms` if they have none."""
    async with connected(AIOKafkaAdminClient, settings) as admin:
        replicas = settings.replicas or min(3, len((await admin.describe_cluster())["brokers"]))
        wanted = [_new_topic(topic, settings, replicas) for topic in TOPICS.values()]
        existing = []
        for name, code, *detail in (await admin.create_topics(wanted)).topic_errors:
            if code == TopicAlreadyExistsError.errno:
                existing.append(name)
            elif code:
                raise TopicsError(f"Kafka refused to create {name}: {for_code(code)(*detail)}")
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not {topic.name for topic in wanted} <= set(await admin.list_topics()):
                await asyncio.sleep(0.1)
        if existing:
            await _shorten_segments(admin, existing)


async def check_topics(settings: KafkaSettings) -> list[TopicOnBroker]:
    expected = {settings.prefix + topic.name: topic for topic in TOPICS.values()}
    async with connected(AIOKafkaAdminClient, settings) as admin:
        # Asking for a topic by name would make the broker create it, with its own defaults.
        described = {each["topic"]: each["partitions"] for each in await admin.describe_topics()}
        if not described and not (await admin.describe_cluster())["brokers"]:
            raise UnavailableError("Kafka is still starting.")
        if missing := sorted(expected.keys() - described.keys()):
            raise TopicsError(f"Kafka lacks {', '.join(missing)}. Run `hemastream topics`.")
        configs = await _configs(admin, list(expected))
    faults = [fault for name, topic in expected.items() for fault in _faults(name, topic, configs)]
    if faults:
        raise TopicsError(" ".join(faults))
    return [
        TopicOnBroker(name, len(described[name]), len(described[name][0]["replicas"]))
        for name in expected
    ]


def _new_topic(topic: Topic, settings: KafkaSettings, replicas: int) -> Any:
    configs = {
        "cleanup.policy": "delete",
        "max.message.bytes": str(topic.max_bytes + RECORD_OVERHEAD_BYTES),
        "min.insync.replicas": str(min(2, replicas)),
        "unclean.leader.election.enable": "false",  # Such a leader lacks confirmed messages.
        "retention.bytes": "-1",  # A broker's limit on size would delete unread messages early.
        "segment.ms": str(SEGMENT_MS),
        "retention.ms": str(int(settings.retention_days * MILLISECONDS_PER_DAY)),
    }
    return NewTopic(settings.prefix + topic.name, settings.partitions, replicas, None, configs)


async def _shorten_segments(admin: Any, names: list[str]) -> None:
    # This request replaces all of a topic's own settings, so they are sent with it.
    changes = [
        ConfigResource(ConfigResourceType.TOPIC, name, own | {"segment.ms": str(SEGMENT_MS)})
        for name, own in (await _configs(admin, names, only_own=True)).items()
        if "segment.ms" not in own
    ]
    for response in await admin.alter_configs(changes) if changes else ():
        for code, _, _, name in response.resources:
            if code:
                raise TopicsError(
                    f"Kafka refused to change {name} ({for_code(code).__name__}). "
                    f"Have its segment.ms set to {SEGMENT_MS}."
                )


async def _configs(
    admin: Any, names: list[str], *, only_own: bool = False
) -> dict[str, dict[str, str]]:
    wanted = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    configs = {}
    for response in await admin.describe_configs(wanted):
        for code, _, _, name, entries in response.resources:
            if code:
                raise for_code(code)
            configs[name] = {
                key: value
                for key, value, _, source, *_ in entries
                if source == _SET_FOR_THE_TOPIC or not only_own
            }
    return configs


def _faults(name: str, topic: Topic, configs: dict[str, dict[str, str]]) -> list[str]:
    faults = []
    needed = topic.max_bytes + RECORD_OVERHEAD_BYTES
    if int(configs[name]["max.message.bytes"]) < needed:
        faults.append(f"{name} needs max.message.bytes of at least {needed}.")
    if "compact" in configs[name]["cleanup.policy"]:
        faults.append(f"{name} is compacted, which would drop messages: set cleanup.policy=delete.")
    return faults
