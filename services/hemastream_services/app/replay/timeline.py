"""When each of a patient's results and events would have been received."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult, Observation

Incoming = LabResult | PatientEvent


def time_of(observation: Observation) -> datetime | None:
    """The time of sending comes last, since it may be that of the export."""
    issued, collected = observation.issued_at, observation.collected_at
    return (
        max(issued, collected)
        if issued and collected
        else issued or collected or observation.sent_at
    )


def in_time_order(messages: Sequence[Incoming], otherwise: datetime) -> list[Incoming]:
    """What has no time follows the message before it, and takes `otherwise` if none has a time."""
    parts = [part for message in messages for part in _split_by_time(message)]
    now = next((time for time, _, _ in parts if time), otherwise)
    timed = []
    for time, message, changes in parts:
        now = time or now
        timed.append(message.model_copy(update=changes | {"received_at": now}))
    return sorted(timed, key=lambda message: (message.received_at, _sent_at(message)))


def _split_by_time(
    message: Incoming,
) -> Iterator[tuple[datetime | None, Incoming, dict[str, object]]]:
    """A table or a bundle may hold a whole stay in one result."""
    if isinstance(message, PatientEvent):
        yield message.at, message, {}
        return
    by_time = defaultdict(list)
    for observation in message.observations:
        by_time[time_of(observation)].append(observation)
    for number, (time, observations) in enumerate(by_time.items() or [(None, [])]):
        yield time, message, {"id": f"{message.id}-{number}", "observations": tuple(observations)}


def _sent_at(message: Incoming) -> datetime:
    """Orders the versions of a result that state no time of issue."""
    observations = message.observations if isinstance(message, LabResult) else ()
    return next((each.sent_at for each in observations if each.sent_at), message.received_at)
