"""Which merges stand, whatever the order in which they arrive. Scores and alerts must agree."""

from collections.abc import Sequence
from datetime import datetime

from hemastream.labs.admissions.scoring import time_of
from hemastream_schemas.merges import Merge
from hemastream_schemas.patients import PatientEvent


def newer_merge(event: PatientEvent, latest: Merge | None) -> Merge | None:
    """The merge that the event states, unless it is a repeat or has been overtaken."""
    assert event.merged_into
    merge = Merge(former=event.patient, survivor=event.merged_into, at=time_of(event))
    return None if latest and _age(merge) <= _age(latest) else merge


def is_ended_by(merge: Merge | None, event: PatientEvent) -> bool:
    return bool(merge and merge.survivor == event.unlinked_from and merge.at <= time_of(event))


def is_oldest_of_a_circle(merge: Merge, via: Sequence[Merge]) -> bool:
    """Merges that lead back to their start cannot all stand, so the oldest gives way."""
    if merge not in via:
        return False
    since_last_here = via[len(via) - 1 - via[::-1].index(merge) :]
    return merge == min(since_last_here, key=_age)


def _age(merge: Merge) -> tuple[datetime, str, str]:
    return merge.at, merge.former.key, merge.survivor.key
