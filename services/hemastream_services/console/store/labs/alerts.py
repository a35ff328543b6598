"""Alerts and scores: reading them, and acknowledging."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sqlalchemy import Connection, func, select

from hemastream.errors import InputError
from hemastream.runtime.storage.outbox import Outbox
from hemastream_schemas.alerts import (
    Acknowledgement,
    Alert,
    AlertEvent,
    AlertOutcome,
    AlertStatus,
    Audience,
    KnownLeukaemia,
    KnownLeukaemiaEnded,
)
from hemastream_schemas.assessments import Action
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.labs.progress import progress_of
from hemastream_services.console.store.ordering import (
    ACTIONS,
    BENCH,
    EVERYTHING,
    Window,
    searchable,
)
from hemastream_services.console.store.tables import LIVE, VOID, admissions, alert_events, alerts

MAX_COMMENT_CHARS = 2_000


def list_alerts(
    connection: Connection,
    status: AlertStatus | None = None,
    window: Window = EVERYTHING,
    audience: Audience | None = None,
) -> Iterator[Alert]:
    """Open alerts first, by urgency and the longest wait. Closed ones alone come newest first.

    So does the bench's own list: nothing escalates there, and old requests must not bury today's.
    """
    query = select(alerts.c.value)
    if audience:
        for_bench = alerts.c.urgency >= BENCH
        query = query.where(for_bench if audience == "bench" else ~for_bench)
    newest = (alerts.c.raised_at.desc(), alerts.c.alert_id)
    waited = newest if audience == "bench" else (alerts.c.raised_at, alerts.c.alert_id)
    by_urgency = (alerts.c.urgency, *waited)
    if status is None:
        query = query.order_by(alerts.c.status != "open", *by_urgency)
    else:
        order = by_urgency if status == "open" else newest
        query = query.where(alerts.c.status == status).order_by(*order)
    return map(Alert.model_validate_json, connection.scalars(window.apply(query, alerts.c.search)))


def count_open(connection: Connection) -> dict[Action, int]:
    """The doctors' alerts by action, leaving out imported results."""
    query = (
        select(alerts.c.urgency, func.count())
        .where(alerts.c.status == "open", alerts.c.urgency < len(ACTIONS))
        .group_by(alerts.c.urgency)
        .order_by(alerts.c.urgency)
    )
    return {ACTIONS[urgency]: count for urgency, count in connection.execute(query)}


def count_for_bench(connection: Connection) -> int:
    """Open requests, leaving out imported results."""
    waiting = select(func.count()).where(alerts.c.status == "open", alerts.c.urgency == BENCH)
    return connection.scalar(waiting) or 0


def find_alert(connection: Connection, alert_id: str) -> Alert | None:
    value = connection.scalar(select(alerts.c.value).where(alerts.c.alert_id == alert_id))
    return Alert.model_validate_json(value) if value else None


def alerts_starting_with(connection: Connection, start_of_id: str, limit: int) -> list[Alert]:
    starts = alerts.c.alert_id.startswith(start_of_id, autoescape=True)
    values = connection.scalars(select(alerts.c.value).where(starts).limit(limit))
    return [Alert.model_validate_json(value) for value in values]


def alerts_of(connection: Connection, patient_key: str) -> list[Alert]:
    query = select(alerts.c.value).where(alerts.c.patient_key == patient_key)
    return [Alert.model_validate_json(value) for value in connection.scalars(query)]


def history_of(connection: Connection, alert_id: str) -> list[AlertEvent]:
    query = select(alert_events.c.value).where(alert_events.c.alert_id == alert_id)
    values = connection.scalars(query.order_by(alert_events.c.revision))
    return sorted(map(AlertEvent.model_validate_json, values), key=lambda event: event.at)


def list_scores(connection: Connection, window: Window = EVERYTHING) -> Iterator[AdmissionScored]:
    """Each admission's latest score, the newest first and imported ones last."""
    order = [admissions.c[name].desc() for name in ("standing", "received_at", "admission_id")]
    standing = select(admissions.c.admission_id).where(admissions.c.standing > VOID)
    wanted = window.apply(standing.order_by(*order), admissions.c.search)
    query = select(admissions.c.value).where(admissions.c.admission_id.in_(wanted))
    return map(AdmissionScored.model_validate_json, connection.scalars(query.order_by(*order)))


def scores_of(connection: Connection, patient_key: str) -> list[AdmissionScored]:
    query = select(admissions.c.value).where(
        admissions.c.patient_key == patient_key, admissions.c.standing != VOID
    )
    return [AdmissionScored.model_validate_json(value) for value in connection.scalars(query)]


def scores_with_id(connection: Connection, patient_id: str) -> list[AdmissionScored]:
    """Under any authority, or none. The search column narrows it, and ignores letter case."""
    searched, folded = admissions.c.search, searchable(patient_id)
    alike = select(admissions.c.admission_id).where(
        admissions.c.standing > VOID,
        (searched == folded) | searched.startswith(f"{folded}\n", autoescape=True),
    )
    query = select(admissions.c.value).where(admissions.c.admission_id.in_(alike))
    scores = map(AdmissionScored.model_validate_json, connection.scalars(query))
    return [score for score in scores if score.patient.id == patient_id]


def last_live_result(connection: Connection) -> datetime | None:
    query = select(func.max(admissions.c.received_at)).where(admissions.c.standing == LIVE)
    latest: datetime | None = connection.scalar(query)
    return latest


def acknowledge(
    outbox: Outbox,
    alert: Alert,
    seen_revision: int,
    by: str,
    outcome: AlertOutcome | None,
    comment: str,
) -> None:
    """The alert changes when the alert feed has handled the message. None keeps its outcome."""
    comment = comment.replace("\r\n", "\n")  # A browser counts one character and sends two.
    if not by.strip():
        raise InputError("An acknowledgement needs the name of the person who gives it.")
    if not 0 <= seen_revision <= alert.revision:
        raise InputError(f"The alert has no revision {seen_revision}.")
    if len(comment) > MAX_COMMENT_CHARS:
        raise InputError(f"A comment may have {MAX_COMMENT_CHARS:,} characters.")
    with outbox.database.read() as connection:
        standing = progress_of(connection, [alert])[alert.alert_id].outcome
    message = Acknowledgement(
        id=content_id("acknowledgement", alert.alert_id, seen_revision, by, outcome, comment),
        alert_id=alert.alert_id,
        patient=alert.patient,
        seen_revision=seen_revision,
        by=by.strip(),
        comment=comment.strip(),
        outcome=outcome or "under_review",
        keeps_outcome=outcome is None and standing is not None,
        at=datetime.now(UTC),
    )
    with outbox.transaction() as transaction:
        audit.record(transaction.connection, message.by, "acknowledge alert", alert.key)
        transaction.publish(message)


def known_now(alert: Alert) -> KnownLeukaemia | None:
    return alert.known if alert.known and alert.known.until > datetime.now(UTC) else None


def end_known_leukaemia(outbox: Outbox, patient: Patient, by: str) -> None:
    now = datetime.now(UTC)
    message_id = content_id("known leukaemia ended", patient, by, now)
    with outbox.transaction() as transaction:
        audit.record(transaction.connection, by, "end known leukaemia", patient.key)
        transaction.publish(KnownLeukaemiaEnded(id=message_id, patient=patient, by=by, at=now))
