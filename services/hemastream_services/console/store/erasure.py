"""Erasing a patient or a case, and removing old results. The audit log is never touched."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, false, func, select, tuple_

from hemastream_schemas.base import Patient, case_key
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.flow.review_log import IS_WAITING
from hemastream_services.console.store.ordering import BENCH, REVIEWED
from hemastream_services.console.store.tables import (
    admissions,
    alert_events,
    alerts,
    blobs,
    calls,
    cases,
    changes,
    dead_letters,
    deliveries,
    merges,
    reports,
    reviews,
)

Condition = ColumnElement[bool]


@dataclass(frozen=True)
class Removed:
    case_ids: Sequence[str]
    hashes: Sequence[str]
    """To delete from the event store: no remaining report refers to them."""
    admissions: int
    letters_to_check: Sequence[str] = ()
    """Dead letters that contain the id. They may hold other patients too, so they were kept."""
    shared_case_ids: Sequence[str] = ()
    """Cases that lost the patient's revisions, and stay because they are now another's."""


def erase(
    connection: Connection, whom: Patient | str, by: str, merged: Set[str] = frozenset()
) -> Removed:
    """Everything about a patient and the `merged` keys, or about the case with this id."""
    key, name = (whom.key, whom.id) if isinstance(whom, Patient) else (case_key(whom), whom)
    keys = {key, *merged} if isinstance(whom, Patient) else {key}
    named = select(reports.c.case_key).where(reports.c.patient_key.in_(keys))
    ever_theirs = list(
        connection.scalars(select(cases.c.case_id).where(cases.c.case_key.in_(named)))
    )
    theirs: Condition = cases.c.case_key == key
    if isinstance(whom, Patient):
        now_nobodys = cases.c.patient_key.is_(None) & cases.c.case_key.in_(named)
        theirs = cases.c.patient_key.in_(keys) | now_nobodys
    subject = dead_letters.c.subject
    _remove_letters(
        connection,
        subject.in_(keys)
        | subject.in_(select(cases.c.case_key).where(theirs))
        | (subject.in_(named) & (dead_letters.c.patient_id == name)),
    )
    case_ids, hashes = _remove_cases(connection, theirs, also=_their_revisions(keys))
    _remove_alerts(connection, alerts.c.patient_key.in_(keys))
    scored = connection.execute(admissions.delete().where(admissions.c.patient_key.in_(keys)))
    connection.execute(merges.delete().where(merges.c.patient_key.in_(keys)))
    audit.record(connection, by, "erase", *sorted(keys))
    shared = [each for each in ever_theirs if each not in case_ids]
    return Removed(case_ids, hashes, scored.rowcount, _letters_containing(connection, name), shared)


def remove_closed_before(connection: Connection, cutoff: datetime) -> Removed:
    """Open alerts with their scores, unreviewed cases and open dead letters stay at any age.

    Requests to the bench are not kept so: many are never acknowledged.
    """
    recent = select(admissions.c.admission_id).where(admissions.c.received_at >= cutoff)
    _remove_alerts(
        connection,
        ((alerts.c.status != "open") | (alerts.c.urgency >= BENCH))
        & (alerts.c.raised_at < cutoff)
        & ~recent.where(admissions.c.admission_id == alerts.c.admission_id).exists(),
    )
    alerted = select(alerts).where(alerts.c.admission_id == admissions.c.admission_id).exists()
    scored = connection.execute(
        admissions.delete().where(admissions.c.received_at < cutoff, ~alerted)
    )
    _remove_letters(
        connection, (dead_letters.c.status != "open") & (dead_letters.c.failed_at < cutoff)
    )
    closed = (cases.c.urgency == REVIEWED) & (cases.c.received_at < cutoff) & ~IS_WAITING
    return Removed(*_remove_cases(connection, closed, also=false()), scored.rowcount)


def event_hashes_before(connection: Connection, cutoff: datetime) -> list[str]:
    """The events of cases last reported before then, unless a newer case has the same ones."""
    query = (
        select(blobs.c.digest)
        .join(cases, cases.c.case_key == blobs.c.case_key)
        .where(blobs.c.is_events)
        .group_by(blobs.c.digest)
        .having(func.max(cases.c.received_at) < cutoff)
    )
    return list(connection.scalars(query))


def _their_revisions(keys: Set[str]) -> Condition:
    """One that names nobody, as when its tubes conflict, goes with the patient before it."""
    named = reports.alias()
    last_named = (
        select(named.c.patient_key)
        .where(named.c.case_key == reports.c.case_key, named.c.revision <= reports.c.revision)
        .where(named.c.patient_key.is_not(None))
        .order_by(named.c.revision.desc())
        .limit(1)
    )
    their_cases = select(named.c.case_key).where(named.c.patient_key.in_(keys))
    return reports.c.case_key.in_(their_cases) & last_named.scalar_subquery().in_(keys)


def _remove_cases(
    connection: Connection, which: Condition, also: Condition
) -> tuple[list[str], list[str]]:
    """`also` picks single revisions of other cases."""
    found = connection.execute(select(cases.c.case_key, cases.c.case_id).where(which)).all()
    digests: set[str] = set()
    for key, _ in found:
        digests |= _remove_reports(connection, reports.c.case_key == key)
        connection.execute(reviews.delete().where(reviews.c.case_key == key))
        connection.execute(deliveries.delete().where(deliveries.c.case_key == key))
        connection.execute(changes.delete().where(changes.c.subject == key))
        connection.execute(cases.delete().where(cases.c.case_key == key))
    digests |= _remove_reports(connection, also)
    unused = [
        digest
        for digest in sorted(digests)
        if not connection.scalar(select(select(blobs).where(blobs.c.digest == digest).exists()))
    ]
    return [case_id for _, case_id in found], unused


def _remove_reports(connection: Connection, which: Condition) -> set[str]:
    going = select(reports.c.case_key, reports.c.revision).where(which)
    theirs = tuple_(blobs.c.case_key, blobs.c.revision).in_(going)
    digests = set(connection.scalars(blobs.delete().where(theirs).returning(blobs.c.digest)))
    for table in (reviews, deliveries):
        of_them = tuple_(table.c.case_key, table.c.revision).in_(going)
        connection.execute(table.delete().where(of_them))
    connection.execute(reports.delete().where(which))
    return digests


def _remove_alerts(connection: Connection, which: Condition) -> None:
    going = select(alerts.c.alert_id).where(which)
    connection.execute(alert_events.delete().where(alert_events.c.alert_id.in_(going)))
    connection.execute(calls.delete().where(calls.c.alert_id.in_(going)))
    connection.execute(changes.delete().where(changes.c.subject.in_(going)))
    connection.execute(alerts.delete().where(which))


def _remove_letters(connection: Connection, which: Condition) -> None:
    going = select(dead_letters.c.id).where(which)
    connection.execute(changes.delete().where(changes.c.subject.in_(going)))
    connection.execute(dead_letters.delete().where(which))


def _letters_containing(connection: Connection, name: str) -> list[str]:
    letters = connection.execute(
        select(
            dead_letters.c.id, dead_letters.c.source, dead_letters.c.reason, dead_letters.c.payload
        ).execution_options(yield_per=20)
    )
    return [
        letter_id
        for letter_id, source, reason, payload in letters
        if name in source or name in reason or name.encode() in payload
    ]
