import tracemalloc
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import pytest

from hemastream.errors import InputError
from hemastream_schemas.codec import encode
from hemastream_schemas.topics import FLOW_TUBES
from hemastream_services.cytometer_export.messages import tube_messages
from hemastream_services.cytometer_export.settings import ExportSettings
from tests.fcs.files import dataset, some_events


def messages(content, name="P101.fcs"):
    return tube_messages(ExportSettings(), Path(name), content, datetime.now(UTC))


def test_two_million_events_travel_in_small_messages_and_one_copy():
    events = some_events(2_000_000, 4)
    content = dataset(events)
    received, digests = sha256(), []
    tracemalloc.start()
    stream = messages(content)
    acquired = next(stream)
    for chunk in stream:
        assert len(encode(chunk)) < FLOW_TUBES.max_bytes
        assert (chunk.tube_id, chunk.key) == (acquired.id, acquired.key)
        received.update(chunk.payload)
        digests.append(sha256(chunk.payload).hexdigest())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert received.digest() == sha256(events.data).digest()
    assert tuple(digests) == acquired.chunks
    assert peak < 1.25 * len(content)


def test_ids_follow_the_case_and_its_events_alone():
    def ids(*arguments):
        return {message.id for message in messages(*arguments)}

    assert ids(dataset()) == ids(dataset(keywords={"$OP": "night shift"}) + b"trailer")
    assert not ids(dataset()) & ids(dataset(), "P102.fcs")
    assert not ids(dataset()) & ids(dataset(some_events(seed=1)))


def test_nothing_of_a_partial_file_is_sent():
    with pytest.raises(InputError):
        next(messages(dataset()[:-100] + bytes(100)))
