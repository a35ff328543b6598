"""Turns one file into a tube's description and the chunks of its events."""

from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from hemastream.flow.cases.identity import IdentityRules, identify
from hemastream.flow.fcs import read_tube_file
from hemastream.runtime.storage.event_store import EventStore
from hemastream_schemas.base import content_id
from hemastream_schemas.tubes import EventChunk, TubeAcquired

CHUNK_BYTES = 768 * 1024
"""Leaves room for the envelope below a stock broker's limit of 1 MiB."""


def tube_messages(
    rules: IdentityRules,
    path: Path,
    content: bytes,
    now: datetime,
    store: EventStore | None = None,
) -> Iterator[TubeAcquired | EventChunk]:
    """Nothing is yielded unless the whole file is sound. Chunks are copied one at a time.

    With the `store` that tile-qc uses, the events go straight there and not through the log.
    """
    file = read_tube_file(content)
    identity = identify(file.keywords, path, rules)
    events = file.tube.events.astype("<f4", copy=False)
    rows = CHUNK_BYTES // events[0].nbytes
    chunks = [events[start : start + rows] for start in range(0, len(events), rows)]
    views = [chunk.data.cast("B") for chunk in chunks]
    digests = store.put_all(views) if store else tuple(sha256(each).hexdigest() for each in views)
    tube_id = content_id(identity.case_id, identity.patient, file.tube.description, digests)
    yield TubeAcquired(
        id=tube_id,
        case_id=identity.case_id,
        patient=identity.patient,
        description=file.tube.description,
        chunks=digests,
        received_at=now,
    )
    for position, chunk in enumerate(chunks):
        yield EventChunk(
            id=content_id(tube_id, position),
            case_id=identity.case_id,
            tube_id=tube_id,
            payload=b"" if store else chunk.tobytes(),
            stored=digests[position] if store else None,
        )
