"""Reads the topics as another system would, to see that no revision overtook an earlier one."""

import asyncio
from collections import defaultdict

from hemastream.runtime.kafka.broker.offsets import open_offsets
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream_schemas.codec import decode
from hemastream_schemas.topics import FLOW_REPORTS, LAB_ALERTS, LAB_SCORES


def check_order_on_topics(site):
    """A message may come again later, but a revision has one id and first comes in its turn."""
    for topic in (LAB_SCORES, LAB_ALERTS, FLOW_REPORTS):
        records = asyncio.run(_records(site, topic))
        messages = {each.id: each for each in (decode(topic, record.value) for record in records)}
        revisions = defaultdict(list)
        for message in messages.values():
            revisions[message.key].append(message.revision)
        print(f"{topic.name}: {len(messages)} messages and {len(records) - len(messages)} repeats")
        assert revisions
        assert [each for each in revisions.values() if each != sorted(set(each))] == [], topic.name


async def _records(site, topic):
    records = []
    async with open_offsets(KafkaSettings(brokers=site.kafka.address)) as offsets:
        held = await offsets.retained([site.prefix + topic.name])
        offsets.reader.assign(list(held))
        await offsets.reader.seek_to_beginning()
        while len(records) < sum(map(len, held.values())):
            records.append(await offsets.reader.getone())
    return records
