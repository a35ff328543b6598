"""Joins the records of one patient.

Each record has its own history, perhaps on another machine, so what one hands to another travels
as a `Forwarded` message.
"""

from collections.abc import Sequence
from datetime import datetime

from hemastream.labs.admissions.assessing import Model
from hemastream.labs.admissions.history import History, Published
from hemastream.labs.admissions.merge_order import is_ended_by, is_oldest_of_a_circle, newer_merge
from hemastream.labs.admissions.scoring import (
    ADMISSION_GAP_DAYS,
    Scored,
    add_event,
    add_result,
    assess_admissions,
    rescore,
    upgraded,
)
from hemastream.labs.admissions.whereabouts import Sighting, with_departures, with_sightings
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.merges import Forwarded, Merge
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult
from hemastream_schemas.scores import AdmissionScored

Incoming = LabResult | PatientEvent | Forwarded
Handled = tuple[History, Sequence[AdmissionScored | Forwarded]]


def add_message(
    history: History, message: Incoming, model: Model, gap_days: float = ADMISSION_GAP_DAYS
) -> Handled:
    """The record's new history and what it sends. If nothing changed, `history` itself."""
    if isinstance(message, PatientEvent) and message.merged_into not in (None, message.patient):
        return _hand_over(history, message, model, gap_days)
    if isinstance(message, PatientEvent) and message.unlinked_from:
        return _unlinked(history, message), []
    via, content = (
        (message.via, message.content) if isinstance(message, Forwarded) else ((), message)
    )
    if history.is_merged and history.merge:
        if not is_oldest_of_a_circle(history.merge, via):
            return history, [_forwarded(content, (*via, history.merge), message.received_at)]
        history = history.model_copy(update={"is_merged": False})
    if via:
        history = _with_former(history, message.patient, [merge.former for merge in via])
    if isinstance(content, str):
        former = History.model_validate_json(content)
        history, scores = _take_over(history, former, message, model, gap_days)
        origin = {"merged_from": via[0].former if former.published else None}
        return history, [each.model_copy(update=origin) for each in scores]
    inherited = content.patient != message.patient
    if inherited:
        content = content.model_copy(update={"patient": message.patient})
    if isinstance(content, LabResult):
        return add_result(history, content, model, gap_days, inherited=inherited)
    return add_event(history, content, model, gap_days, inherited=inherited)


def _hand_over(history: History, event: PatientEvent, model: Model, gap_days: float) -> Handled:
    if (merge := newer_merge(event, history.merge)) is None:
        return history, []
    history = upgraded(history, event.patient, model, gap_days)
    publisher = assess_admissions(history, [], event.patient, event.received_at, model, gap_days)
    publisher.void(merge.survivor)
    stated = [Sighting(merge.at.timestamp(), event.details)] if event.details else []
    revision = history.revision + len(publisher.scores)
    changes = {"revision": revision, "sightings": with_sightings(history.sightings, stated)}
    moved = history.model_copy(update=changes).model_dump_json()
    left = History(
        format_version=2,
        revision=revision,
        never_alerted=history.never_alerted,
        former_records=history.former_records,
        merge=merge,
        is_merged=True,
    )
    return left, [_forwarded(moved, (merge,), event.received_at), *publisher.scores]


def _take_over(
    history: History, former: History, message: Incoming, model: Model, gap_days: float
) -> Scored:
    history = upgraded(history, message.patient, model, gap_days)
    history = _with_former(history, message.patient, former.former_records)
    fresh = [
        each if each.is_from_version_1 else each._replace(arrival=history.arrivals + each.arrival)
        for each in former.reports
        if each.id not in history.known
    ]
    accounted_for = {*history.known.split(), *(each.id for each in fresh)}
    forgotten = [each for each in former.known.split() if each not in accounted_for]
    inherited = (each._replace(inherited=True) for each in former.sightings)
    # Listed as published, the former admissions are named in `replaces` of those that succeed them.
    succeeded = {
        name: Published("", each.time, each.replaces, each.view)
        for name, each in former.published.items()
        if fresh or history.reports
    }
    counts = {each.time: each for each in (*former.counts, *history.counts)}
    changes = {
        "published": succeeded | history.published,
        "revision": max(history.revision, former.revision),
        "never_alerted": history.never_alerted and former.never_alerted,
        "counts": tuple(counts[time] for time in sorted(counts)),
        "arrivals": history.arrivals + (former.arrivals if fresh else 0),
        "known": history.known_with(forgotten),
        "unbroken": (*history.unbroken, *former.unbroken),
        # Old values keep the urgency that they were given, whichever model is in use by now.
        "urgencies": former.urgencies | history.urgencies,
        "estimated": tuple(dict.fromkeys((*history.estimated, *former.estimated))),
        "sightings": with_sightings(history.sightings, inherited),
        "departures": with_departures(history.departures, former.departures),
    }
    history = history.model_copy(update=changes)
    return rescore(history, fresh, message.patient, message.received_at, model, gap_days)


def _with_former(history: History, patient: Patient, records: Sequence[Patient]) -> History:
    known = (patient, *history.former_records)
    if new := dict.fromkeys(each for each in records if each not in known):
        return history.model_copy(update={"former_records": (*history.former_records, *new)})
    return history


def _unlinked(history: History, event: PatientEvent) -> History:
    """Results that have moved stay where they are, since nothing says whose each was."""
    changes = {
        "is_merged": history.is_merged and not is_ended_by(history.merge, event),
        "former_records": tuple(
            each for each in history.former_records if each != event.unlinked_from
        ),
    }
    after = history.model_copy(update=changes)
    return history if after == history else after


def _forwarded(
    content: LabResult | PatientEvent | str, via: tuple[Merge, ...], received_at: datetime
) -> Forwarded:
    return Forwarded(
        id=content_id("forwarded", via, content if isinstance(content, str) else content.id),
        patient=via[-1].survivor,
        via=via,
        content=content,
        received_at=received_at,
    )
