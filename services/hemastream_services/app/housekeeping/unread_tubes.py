"""Erases tubes that still wait in the log, where only their messages say whose they are."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, exists, select

from hemastream.runtime.stages.bulk import HELD
from hemastream.runtime.storage.tables import log, states
from hemastream_schemas.codec import decode
from hemastream_schemas.topics import FLOW_TUBES
from hemastream_schemas.tubes import EventChunk, TubeAcquired
from hemastream_services.common.removal import Erasure


def erase_unread_tubes(request: Erasure, erased_keys: Collection[str]) -> None:
    """A tube that names nobody goes with its case, unless another patient has that case id too."""
    connection, waiting = request.connection, dict(_waiting(request.connection))
    tubes = [message for message in waiting.values() if isinstance(message, TubeAcquired)]
    theirs = {tube.key for tube in tubes if tube.patient == request.whom}
    shared = {tube.key for tube in tubes if tube.patient not in (None, request.whom)}
    shared |= {key for key in theirs if _has_state(connection, states.c.key == key)}
    whole_cases = {*erased_keys, *(theirs - shared)}
    going = {t.id: t for t in tubes if t.key in whole_cases or t.patient == request.whom}
    for position, message in waiting.items():
        if (message.id if isinstance(message, TubeAcquired) else message.tube_id) in going:
            connection.execute(log.delete().where(log.c.position == position))
    for tube in going.values():
        erased = request.case_ids if tube.key in whole_cases else request.shared_case_ids
        erased.add(tube.case_id)

    # The same events may have been exported again, for the right patient.
    chunks = {digest for tube in going.values() for digest in tube.chunks}
    chunks -= {digest for tube in tubes if tube.id not in going for digest in tube.chunks}
    chunks -= request.in_use(chunks)
    request.event_store.delete(
        digest for digest in chunks if not _has_state(connection, states.c.value.contains(digest))
    )


def _waiting(connection: Connection) -> Iterator[tuple[int, TubeAcquired | EventChunk]]:
    """By position in the log, and without the events themselves."""
    topics = log.c.topic.in_([FLOW_TUBES.name, HELD + FLOW_TUBES.name])
    query = select(log.c.position, log.c.value).where(topics).execution_options(yield_per=20)
    for position, value in connection.execute(query):
        with suppress(ValidationError):  # It will become a dead letter.
            message = decode(FLOW_TUBES, value.partition(b"\n")[0])
            if isinstance(message, TubeAcquired | EventChunk):
                yield position, message


def _has_state(connection: Connection, which: ColumnElement[bool]) -> bool:
    return bool(connection.scalar(select(exists().where(which))))
